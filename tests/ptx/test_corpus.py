"""The benchmark's real kernels give the same results on the simulator from our PTX and llc's."""

import dataclasses
import re
import sys

import numpy as np
import pytest
from harness import ROOT, warpmat_llc
from kernels import llc, simulate

sys.path.insert(0, str(ROOT / "bench"))
from corpus import KERNELS

pytestmark = pytest.mark.conformance
SIZE = 1 << 16


def struct_of(kernel, arrays, folder):
    """CUTLASS's parameters, and the words that put the arrays' addresses in them."""
    marks = [0x7A7A00000000 + (i << 32) for i in range(3)]
    host_part = dataclasses.replace(kernel, macro="HOST_PART")
    llc(*kernel.flags, host_part.build(), "-o", folder / "h.ptx")
    size = int(re.search(r"kernel_param_0\[(\d+)\]", (folder / "ours.ptx").read_text())[1])
    (struct,) = simulate(folder / "h.ptx", kernel.chip, *marks, kernel.n, np.zeros(size // 8, "u8"))
    fields = [(8 * i, marks.index(word)) for i, word in enumerate(struct) if word in marks]
    return [struct, *((offset, arrays[which]) for offset, which in fields)]


def launches_of_cub(ptx):
    """Each kernel of a device-wide algorithm, with its threads and its arguments."""
    generator = np.random.default_rng(1)
    keys, n = generator.integers(0, 1 << 32, SIZE, dtype="u4"), 2000
    zeros, empty = np.zeros(SIZE, "u4"), np.zeros(1, "u1")
    bins = np.cumsum(np.bincount(keys[:n] & 255, minlength=256)).astype("u4")
    starts, numbers = np.concatenate([zeros[:1], bins[:-1]]), generator.random(SIZE, "f4")
    tiles, first = [np.zeros(1, "u8"), (0, zeros)], np.zeros(2, "u8")
    launches = {
        "SingleTile": (256, keys, zeros, 0, 0, n, 0, 32, empty),
        "Histogram": (128, zeros, keys, 3 * n, 0, 32, empty),
        "ExclusiveSum": (256, keys),
        "Onesweep": (384, zeros, zeros, zeros, starts, zeros, keys, 0, 0, n, 0, 8, empty),
        "ScanInit": (128, *tiles, 50),
        "DeviceScanKernel": (288, numbers, zeros, *tiles, 0, empty, first, n),
    }
    names = re.findall(r"\.entry (\w+)", ptx.read_text())
    return [(name, *launches[stem]) for name in names for stem in launches if stem in name]


def launches_of(kernel, folder):
    if kernel.source == "cub_device":
        return launches_of_cub(folder / "ours.ptx")
    numbers = np.random.default_rng(1).random((2, SIZE)) * (100 if kernel.element == "int8" else 1)
    arrays = [*numbers.astype(kernel.element), np.zeros(SIZE, "u4")]
    (name,) = re.findall(r"\.entry (\w+)", (folder / "ours.ptx").read_text())
    if kernel.source in ("gemm", "convolution") and not kernel.macro:
        return [(name, 128, *struct_of(kernel, arrays, folder))]
    scratch = [0, 0] if kernel.source == "triton_kernels" else []
    return [(name, 256 if kernel.name == "simt" else 128, *arrays, kernel.n, *scratch)]


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_same_results_as_llc(kernel, tmp_path):
    files = tmp_path / "ours.ptx", tmp_path / "llc.ptx"
    warpmat_llc(*kernel.flags, kernel.build(), "-o", files[0])
    llc(*kernel.flags, kernel.build(), "-o", files[1])
    launches = launches_of(kernel, tmp_path)
    assert launches
    for name, threads, *arguments in launches:
        shared = 0 if kernel.source.startswith(("cub", "plain")) else 65536
        flags = [f"--kernel={name}", f"--shared={shared}"]
        ours, theirs = (
            simulate(file, kernel.chip, *arguments, threads=threads, flags=flags) for file in files
        )
        given = [one[1] if isinstance(one, tuple) else one for one in arguments]
        given = [one.tobytes() for one in given if isinstance(one, np.ndarray)]
        assert [one.tobytes() for one in theirs] != given, "it did nothing"
        for got, expected in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(got.view("u1"), expected.view("u1"))
