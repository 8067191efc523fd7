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


def cutlass_gemm(chip, a, b, c, d):
    """The PTX, the arguments and the options with which CUTLASS computes d = 2 a b' + 3 c."""
    source = INPUTS / "cutlass_gemm.cu"
    host = kept(source, f"{chip}/host")
    if not host.exists():
        flags = [
            "-std=c++17",
            "-w",
            "-DNDEBUG",
            "--expt-relaxed-constexpr",
            f"-DSM={chip[3:].rstrip('a')}",
        ]
        flags += [f"-arch=compute_{chip[3:]}", f"-code=compute_{chip[3:]}", "--keep"]
        paths = [f"-I{CUTLASS_INCLUDE}", f"-L{CUDA / 'lib'}"]
        call(CUDA / "bin/nvcc", source, *flags, *paths, "-o", host, cwd=host.parent)
    sizes = map(str, [*c.shape, a.shape[1]])
    options, struct = subprocess.check_output([host, *sizes]).split(b"\n", 1)

    arrays, fields = [None, a, b, c, d], []
    for found in re.finditer(rb"map (\d)([^\0]+)", struct):
        fields.append((f"@{found.start()}={{}}{found[2].decode()}", arrays[int(found[1])][None]))
    for index, word in enumerate(np.frombuffer(struct, np.uint64).tolist()):
        if word % 2**44 == 0 and 1 <= word >> 44 <= 4:
            fields.append((f"@{8 * index}={{}}", arrays[word >> 44]))
    arguments = [np.frombuffer(struct, np.uint8), *fields]
    return host.with_name("cutlass_gemm.ptx"), arguments, options.decode().split()
