"""The kernels in inputs/, on which stock LLVM 22 aborts or miscompiles."""

import re
from pathlib import Path

import pytest
from harness import call, warpmat
from tile.kernels import assemble

INPUTS = Path(__file__).parent / "inputs"

# A chip that has the instruction, one that lacks it, and how the error there names the first.
LEGAL = {
    "ldmatrix_shared": ("sm_75", "sm_70", "sm_75 and later"),
    "mfma_f16": ("gfx908", "gfx1100", "gfx908"),
    "mfma_fp8": ("gfx942", "gfx90a", "gfx942 and gfx950"),
    "mfma_i8_gfx908": ("gfx908", "gfx942", "gfx908 and gfx90a"),
    "mfma_xf32": ("gfx942", "gfx950", "it is on gfx942"),
    "miscompile_guarded_mma": ("sm_80", "sm_75", "sm_80 and later"),
    "mma_b1_xor": ("sm_75", "sm_70", "sm_75 and later"),
    "mma_f16": ("sm_80", "sm_75", "sm_80 and later"),
    "mma_f64_16x8x4": ("sm_90", "sm_80", "sm_90 and later"),
    "mma_fp8": ("sm_89", "sm_86", "sm_89 and later"),
    "sink_wmma_load": ("sm_70", "gfx942", "NVIDIA"),
    "wgmma_fence": ("sm_90a", "sm_90", "it is on sm_90a"),
    "wmma_bf16": ("sm_80", "sm_75", "sm_80 and later"),
    "wmma_f16_32x8": ("sm_70", "gfx1100", "NVIDIA"),
    "wmma_gfx11_w32": ("gfx1100", "gfx942", "gfx1100"),
}
ILLEGAL = [
    ("ldmatrix_global", "sm_80", "reaches shared memory, but this pointer is in global memory"),
    ("ldmatrix_kernel_arg", "sm_80", "in global memory, as a kernel's arguments are"),
    ("wmma_load_local", "sm_80", "this pointer is in local memory"),
    ("mfma_bad_modifiers", "gfx90a", "blgp of v_mfma_f32_16x16x16f16 is 0 to 7, not 9"),
    ("wmma_gfx11_w32", "gfx1201", "(<8 x half>, <8 x half>, <8 x float>), not <8 x float> (<16"),
    ("wmma_gfx11_w32", "gfx1100 --wave 64", "takes <4 x float> (<16 x half>"),
    ("mma_bad_layout", "sm_80", "the nearest is llvm.nvvm.mma.m16n8k16.row.col.f32.f32"),
    ("mma_fp8", "sm_89 --ptx 8.0", "PTX 8.4"),
    ("movmatrix", "sm_80", "inline assembly, which `warpmat show movmatrix"),
    ("wgmma_mma_async", "sm_90a", "inline assembly, which `warpmat show wgmma"),
    *((name, lacking, message) for name, (_, lacking, message) in LEGAL.items()),
]


def test_every_input_is_used():
    assert {path.stem for path in INPUTS.iterdir()} == {name for name, _, _ in ILLEGAL}


@pytest.mark.parametrize("name", LEGAL)
def test_it_compiles_where_the_chip_has_it(name):
    path, chip = INPUTS / f"{name}.ll", LEGAL[name][0]
    assert warpmat("check", path, "-t", chip).stderr == ""
    assemble(path.read_text(), chip, suffix=".ll")


@pytest.mark.parametrize("command", ["check", "compile"])
@pytest.mark.parametrize(("name", "target", "message"), ILLEGAL)
def test_the_error_gives_the_cause(name, target, message, command):
    done = warpmat(command, f"{name}.ll", "-t", *target.split(), status=1, cwd=INPUTS)
    assert re.match(rf"{name}\.ll(:\d+:\d+)?: error: ", done.stderr)
    assert message in done.stderr


@pytest.mark.parametrize("name", ["sink_wmma_load", "miscompile_guarded_mma"])
def test_llvm_no_longer_moves_a_collective_under_a_branch(name):
    def verdict_after_opt(ir):
        optimised = call("opt-22", "-O2", "-S", input=ir).stdout
        return warpmat("check", "-", "-t", "sm_80", input=optimised, status=None).stderr

    path = INPUTS / f"{name}.ll"
    assert "needs the whole warp" in verdict_after_opt(path.read_text())
    assert verdict_after_opt(warpmat("compile", path, "-t", "sm_80", "--emit", "llvm").stdout) == ""
