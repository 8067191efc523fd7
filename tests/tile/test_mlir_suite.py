"""MLIR's own integration tests for CUDA, from Debian's source package, with their host code."""

import re

import numpy as np
import pytest
from harness import call
from llvm_source import CUDA_INTEGRATION_TESTS, llvm_source
from tile.kernels import assemble, options_of

from sim import running

pytestmark = pytest.mark.conformance


def counting(rows, cols, kind, divisor=1):
    return (np.arange(rows * cols).reshape(rows, cols) / divisor).astype(kind)


def filled(value, rows, cols, kind):
    return np.full((rows, cols), value, kind)


WMMA = ["sm_70", "sm_75", "sm_80", "sm_90/wmma", "gfx1100", "gfx1201"]
COLUMNS = np.tile(np.arange(16, dtype=np.float16), (16, 1))
ONES = [filled(1, 16, 16, "f2"), filled(0, 16, 16, "f4")]
F64 = [filled(1, 8, 4, "f8"), filled(1, 4, 8, "f8"), filled(3.14, 8, 8, "f8"), np.zeros((8, 8))]
# What the host code passes, which of those it prints, and the units that can run the kernel.
KERNELS = {
    "wmma-matmul-f16": ([COLUMNS, filled(0, 16, 16, "f2")], 0, WMMA),
    "wmma-matmul-f32": (ONES, 1, WMMA),
    "sm80/wmma-matmul-f64": (F64, 3, ["sm_80", "sm_80/wmma", "sm_90"]),
    "sm80/transform-mma-sync-matmul-f32": (
        [counting(*shape, "f4") for shape in [(16, 4), (4, 8), (16, 8)]], 2, ["sm_80"],
    ),
    "sm80/transform-mma-sync-matmul-f16-f16-accum": (
        [counting(*shape, "f2", 64) for shape in [(16, 16), (16, 8), (16, 8)]], 2, ["sm_80"],
    ),
}  # fmt: skip


def source(name):
    return (llvm_source(CUDA_INTEGRATION_TESTS) / f"{name}.mlir").read_text()


def transformed(text):
    """A file that brings its own schedule is given to mlir-opt first, as its commands say."""
    if "-transform-interpreter" not in text:
        return text
    done = call("mlir-opt-22", "-transform-interpreter", input=text).stdout
    return re.sub(r"(?ms)^  module attributes \{transform.*?^  \}", "", done)


def launch(text, unit, arguments, folder, *options):
    (folder / "k.mlir").write_text(transformed(text))
    _, chip, *family = options_of(unit)
    return running.launch(folder / "k.mlir", arguments, *family, *options, chip=chip)


@pytest.mark.parametrize(
    ("name", "unit"), [(name, unit) for name in KERNELS for unit in KERNELS[name][2]]
)
def test_a_tensor_core_kernel_gives_what_its_file_expects(name, unit, tmp_path):
    text, (arguments, printed, _) = source(f"TensorCore/{name}"), KERNELS[name]
    got = launch(text, unit, arguments, tmp_path)[1][printed]
    rows = re.findall(r"CHECK(?:-NEXT)?: +\[([-\d., ]+)\]", text)[-len(got) :]
    expected = [[float(number) for number in row.split(",")] for row in rows]
    assert [[float(f"{number:g}") for number in row] for row in got.tolist()] == expected
    assemble(transformed(text), unit)


def test_the_kernel_that_only_prints(tmp_path):
    done, (_, sums) = launch(source("TensorCore/wmma-matmul-f32-bare-ptr"), "sm_70", ONES, tmp_path)
    assert "Success" in done.stdout
    assert (sums == 16).all()


def test_the_other_kernels_assemble():
    """dump-ptx has a kernel that returns a value, which ptxas refuses of any compiler."""
    folder = llvm_source(CUDA_INTEGRATION_TESTS)
    paths = [path for path in folder.rglob("*.mlir") if path.stem != "dump-ptx"]
    assert len(paths) > 30
    for path in paths:
        assemble(transformed(path.read_text()), "sm_90a")
