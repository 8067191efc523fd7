"""Kernels as nvcc and Triton compile them. The results are kept in the build folder."""

import hashlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import BIN, CUDA, CUTLASS_INCLUDE, call

INPUTS = Path(__file__).parent / "inputs"
KEPT = BIN.parent / "kernels"
CUB_KERNELS = re.findall(r"__global__ void (\w+)", (INPUTS / "cub_blocks.cu").read_text())
MAP_TYPES = {0: "u1", 1: "u2", 2: "u4", 6: "f2", 7: "f4"}  # by the driver's codes


def kept(source, name):
    """Where the result for this version of a source belongs."""
    path = KEPT / hashlib.sha256(source.read_bytes()).hexdigest()[:8] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def nvcc(name, chip, *flags):
    """The PTX of a file in inputs/."""
    source = INPUTS / f"{name}.cu"
    made = kept(source, f"{name}.{chip}{''.join(flags)}.ptx")
    if not made.exists():
        call(CUDA / "bin/nvcc", "-ptx", "-std=c++17", f"-arch={chip}", *flags, source, "-o", made)
    return made


def triton(name, element, chip):
    """A kernel's PTX, and the options that launch a block of it."""
    source = INPUTS / "triton_kernels.py"
    made = kept(source, f"{name}.{element}.{chip}.ptx")
    if not made.exists():
        made.write_text(call(sys.executable, source, name, element, chip[3:].rstrip("a")).stdout)
    return made, made.read_text().split("\n", 1)[0].split()[1:]


def cutlass_host(name, chip):
    """The program that prints a kernel's launch. The kernel's PTX is beside it."""
    source = INPUTS / f"{name}.cu"
    host = kept(source, f"{chip}/{name}")
    if not host.exists():
        flags = ["-std=c++17", "-w", "-DNDEBUG", "--expt-relaxed-constexpr", "--keep"]
        flags += [f"-arch=compute_{chip[3:]}", f"-code=compute_{chip[3:]}"]
        flags += [f"-DSM={chip[3:].rstrip('a')}", f"-I{CUTLASS_INCLUDE}", f"-L{CUDA / 'lib'}"]
        flags += [f"-I{CUTLASS_INCLUDE.parent / 'tools/util/include'}"]
        call(CUDA / "bin/nvcc", source, *flags, "-o", host, cwd=host.parent)
    return host


def mapped(line, arrays):
    """The settings of a tensor map, and the view of an array that it describes."""
    index, sizes, strides, kind, settings = line.split()
    array = arrays[int(index) - 1].reshape(-1).view(MAP_TYPES[int(kind)])
    sizes, strides = ([int(one) for one in text.split("x")] for text in (sizes, strides))
    return settings, np.lib.stride_tricks.as_strided(array, sizes, [*strides, array.itemsize])


def cutlass(name, chip, sizes, arrays):
    """The PTX, the arguments and the options of a kernel in inputs/ that takes these arrays."""
    host = cutlass_host(name, chip)
    head, struct = subprocess.check_output([host, *map(str, sizes)]).split(b"\n\n", 1)
    options, *maps = head.decode().splitlines()
    fields = []
    for found in re.finditer(rb"map (\d+)", struct):
        settings, view = mapped(maps[int(found[1])], arrays)
        fields.append((f"@{found.start()}={{}}{settings}", view))
    for index, word in enumerate(np.frombuffer(struct, np.uint64).tolist()):
        if word % 2**44 == 0 and 1 <= word >> 44 <= len(arrays):
            fields.append((f"@{8 * index}={{}}", arrays[(word >> 44) - 1]))
    return host.with_suffix(".ptx"), [np.frombuffer(struct, np.uint8), *fields], options.split()


def cutlass_gemm(chip, a, b, c, d):
    """For d = 2 a b' + 3 c."""
    return cutlass("cutlass_gemm", chip, [*c.shape, a.shape[1]], [a, b, c, d])
