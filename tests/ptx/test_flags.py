"""The command line of warpmat-llc."""

import re

import pytest
from harness import warpmat_llc
from kernels import kernel, llc, llvm, refusal, translated

FLOATS = kernel(
    """%a = fmul float %x, %x
    %b = fadd float %a, %y
    %c = fdiv float %b, %y
    %d = call float @llvm.sqrt(float %c)
    %e = call afn float @llvm.sqrt(float %d)
    %f = fdiv afn float %e, %x
    %g = fmul contract float %f, %x
    %h = fadd contract float %g, %y
    %i = call float @llvm.fmuladd(float %h, float %x, float %y)
    store float %i, ptr %p""",
    "ptr %p, float %x, float %y",
)


def arithmetic(ptx):
    return re.findall(r"\b(?:mul|add|fma|div|sqrt)\.\S*f32", ptx)


@pytest.mark.parametrize(
    "flags",
    [
        "-O3",
        "-fp-contract=fast",
        "--fp-contract off",
        "-fp-contract=on",
        "-nvptx-fma-level=0",
        "-nvptx-fma-level=2",
        "-fp-contract=fast -nvptx-fma-level=0",
        "-nvptx-fma-level=1 -fp-contract=off",
        "-O0 -fp-contract=fast",
        *(f"-nvptx-prec-divf32={level} -denormal-fp-math-f32=preserve-sign" for level in range(4)),
        "-nvptx-prec-sqrtf32=0",
        "-nvptx-prec-sqrtf32",
        "-denormal-fp-math=preserve-sign",
        "-denormal-fp-math=positive-zero",
    ],
)
def test_precision_is_as_in_llc(flags):
    theirs = llc("-mcpu=sm_80", *flags.split(), input=FLOATS).stdout
    assert arithmetic(translated(FLOATS, *flags.split())) == arithmetic(theirs)


def test_short_pointers_are_as_in_llc():
    text = "define ptr addrspace(3) @f(ptr addrspace(3) %p) { ret ptr addrspace(3) %p }"
    for flags, width in (([], 64), (["-nvptx-short-ptr"], 32)):
        for ptx in (translated(text, *flags), llc(*flags, input=text).stdout):
            assert f".param .b{width} f_param_0" in ptx


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("", ".version 6.3\n.target sm_75"),
        ("-march=nvptx64 -mcpu=sm_90a", ".version 8.0\n.target sm_90a"),
        ("--mcpu sm_80 -mattr=+ptx87 -O=2", ".version 8.7\n.target sm_80"),
        ("-mattr=+sm_86,+ptx75,+ptx72 -mtriple=nvptx64--", ".version 7.5\n.target sm_86"),
    ],
)
def test_the_target(flags, header):
    assert header in warpmat_llc(*flags.split(), input=FLOATS).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-march=nvptx", "nvptx64"),
        ("-mtriple=nvptx-nvidia-cuda", "nvptx64"),
        ("-mtriple=nvptx64-nvidia-nvcl", "CUDA"),
        ("-mcpu=sm_60", "sm_70"),
        ("-mcpu=gfx942", "AMD"),
        ("-mattr=+ptx63", "7.0"),
        ("-mattr=+fast", "unknown feature"),
        ("-filetype=obj", "asm|null"),
        ("-O4", "0|1|2|3"),
        ("-nvptx-emit-init-fini-kernel=0", "unknown flag"),
        ("-nvvm-reflect-add=x", "NAME=NUMBER"),
        ("a.ll b.ll", "one input"),
        ("-o", "needs a value"),
    ],
)
def test_what_might_change_results_is_never_ignored(flags, message):
    assert message in refusal(FLOATS, *flags.split(), status=2)


def test_a_module_for_another_target_needs_the_triple():
    text = f'target triple = "nvptx-nvidia-cuda"\n{FLOATS}'
    assert "only nvptx64" in refusal(text)
    assert translated(text, "-mtriple=nvptx64-nvidia-cuda") == translated(FLOATS)


def test_text_and_bitcode_give_a_file_beside_them(tmp_path):
    saved = b"\xef\xbb\xbf" + FLOATS.replace("\n", "\r\n").encode()
    (tmp_path / "text.ll").write_bytes(saved)
    llvm("llvm-as", "-o", tmp_path / "bits.bc", input=FLOATS)
    for name in ("text.ll", "bits.bc"):
        warpmat_llc("-mcpu=sm_80", tmp_path / name)
        assert (tmp_path / name).with_suffix(".s").read_text() == translated(FLOATS)


def test_an_error_has_its_place_and_leaves_the_output_alone(tmp_path):
    (tmp_path / "k.ll").write_text(FLOATS.replace("fadd float %a", "fadd float %z"))
    (tmp_path / "k.s").write_text("old")
    assert warpmat_llc("k.ll", cwd=tmp_path, status=1).stderr.startswith("k.ll:4:21: error: ")
    assert (tmp_path / "k.s").read_text() == "old"


def test_damaged_bitcode_is_an_error_or_compiles(tmp_path):
    llvm("llvm-as", "-o", tmp_path / "k.bc", input=FLOATS)
    whole, refused = (tmp_path / "k.bc").read_bytes(), 0
    for place in range(8, len(whole), 16):
        (tmp_path / "k.bc").write_bytes(whole[:place] + b"\xff\x55" + whole[place + 2 :])
        done = warpmat_llc(tmp_path / "k.bc", status=None, timeout=60, errors="replace")
        assert done.returncode == 0 or (done.returncode == 1 and "error: " in done.stderr)
        refused += done.returncode
    assert refused > 10


def test_flags_without_effect_still_take_their_values():
    flags = "-relocation-model", "pic", "-frame-pointer", "all"
    assert translated(kernel(""), *flags) == translated(kernel(""))
