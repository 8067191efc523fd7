"""Inputs on which llc fails, and faults that users of other tools have reported."""

import re

import numpy as np
import pytest
from harness import ROOT, ptxas, warpmat_llc
from kernels import assembled, kernel, refusal, run, translated

CASES = ROOT / "tests/check/inputs"
CHIPS = ["sm_70", "sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a"]


def case(name):
    return (CASES / f"{name}.ll").read_text()


@pytest.mark.parametrize(
    ("name", "chips", "instruction"),
    [
        ("wmma_f16_32x8", CHIPS, "wmma.load.a"),
        ("sink_wmma_load", CHIPS, "wmma.load.c"),
        ("ldmatrix_shared", CHIPS[1:], "ldmatrix"),
        ("mma_b1_xor", CHIPS[1:], "mma.sync"),
        ("mma_f16", CHIPS[2:], "mma.sync"),
        ("miscompile_guarded_mma", CHIPS[2:], "mma.sync"),
        ("wmma_bf16", CHIPS[2:], "wmma.mma"),
        ("mma_fp8", CHIPS[3:], "mma.sync"),
        ("mma_f64_16x8x4", CHIPS[4:], "mma.sync"),
        ("wgmma_fence", ["sm_90a"], "wgmma.fence"),
    ],
)
def test_an_instruction_compiles_once_or_its_chips_are_named(name, chips, instruction, tmp_path):
    for chip in CHIPS:
        if chip in chips:
            assert assembled(case(name), tmp_path, chip).read_text().count(instruction) == 1
        else:
            message = refusal(case(name), chip=chip)
            assert f"{chip} does not have {instruction}" in message
            assert re.search(rf"it is on .*{chips[0].removesuffix('a')}", message)


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("mma_fp8", "-mcpu=sm_89 -mattr=+ptx80", "needs PTX 8.4"),
        ("ldmatrix_shared", "-mcpu=sm_75 -mattr=+ptx63", "needs PTX 6.5"),
        ("ldmatrix_global", "", "this pointer is in global memory"),
        ("ldmatrix_kernel_arg", "", "in global memory, as those that a kernel is given are"),
        ("wmma_load_local", "", "this pointer is in local memory"),
        ("mma_bad_layout", "", "m16n8k16.row.col"),
        ("movmatrix", "", "warpmat show"),
        ("wgmma_mma_async", "-mcpu=sm_90a", "warpmat show"),
        ("mfma_f16", "-mtriple=nvptx64", "it is on gfx"),
    ],
)
def test_an_error_says_what_would_work(name, flags, message):
    assert message in refusal(case(name), *flags.split())


def test_a_matrix_load_stays_before_the_branch():
    ptx = translated(case("sink_wmma_load"))
    assert ptx.index("wmma.load") < ptx.index(" bra ")


def test_maximum_keeps_a_nan_without_the_modifier_of_sm_80(tmp_path):
    text = kernel(
        """%a = load <4 x float>, ptr %p
        %b = shufflevector <4 x float> %a, <4 x float> %a, <4 x i32> <i32 1, i32 0, i32 3, i32 2>
        %c = call <4 x float> @llvm.maximum(<4 x float> %a, <4 x float> %b)
        store <4 x float> %c, ptr %p"""
    )
    (got,) = run(text, tmp_path, np.float32([np.nan, 1, 2, 3]), chip="sm_75")
    np.testing.assert_array_equal(got, [np.nan, np.nan, 3, 3])
    assert ".NaN" not in translated(text, chip="sm_75")
    assert ".NaN" in translated(text, chip="sm_80")


def test_a_parameter_of_four_bits(tmp_path):
    text = kernel("%y = sext i4 %x to i32\nstore i32 %y, ptr %p", "ptr %p, i4 %x")
    assert ".param .u8 k_param_1" in translated(text)
    assert run(text, tmp_path, np.int32([0]), 0xF)[0] == -1


def test_a_load_of_one_bit_reads_one_byte(tmp_path):
    text = kernel(
        "%x = load i1, ptr %p\n%y = zext i1 %x to i32\nstore i32 %y, ptr %q", "ptr %p, ptr %q"
    )
    assert run(text, tmp_path, np.uint8([1]), np.int32([7]))[1] == 1


def test_division_of_128_bits_is_inline(tmp_path):
    text = kernel(
        """%a = load i128, ptr %p
        %b = zext i8 %x to i128
        %c = sdiv i128 %a, %b
        store i128 %c, ptr %p""",
        "ptr %p, i8 %x",
    )
    number = np.frombuffer((-(10**30)).to_bytes(16, "little", signed=True), np.uint8)
    (got,) = run(text, tmp_path, number, 250)
    assert int.from_bytes(got, "little", signed=True) == -4 * 10**27
    assert "call" not in translated(text)


def test_vectors_are_as_their_elements(tmp_path):
    text = kernel(
        """%h = load <8 x half>, ptr %halves
        %f = fpext <8 x half> %h to <8 x float>
        store <8 x float> %f, ptr %floats
        %a = load <4 x i8>, ptr %bytes
        %b = shufflevector <2 x i8> %two, <2 x i8> %two, <4 x i32> <i32 0, i32 1, i32 1, i32 0>
        %c = srem <4 x i8> %a, %b
        store <4 x i8> %c, ptr %bytes""",
        "ptr %halves, ptr %floats, ptr %bytes, <2 x i8> %two",
    )
    halves, dividends = np.arange(-3, 5, dtype="f2") / 4, np.int8([-100, 100, -128, 127])
    got = run(text, tmp_path, halves, np.zeros(8, "f4"), dividends, np.int8([7, -9]))
    np.testing.assert_array_equal(got[1], halves)
    np.testing.assert_array_equal(got[2], np.fmod(dividends, [7, -9, -9, 7]))


def test_a_callee_writes_its_own_copy_of_an_aligned_struct(tmp_path):
    struct = "ptr byval({i32, i32}) align 16"
    text = kernel(
        f"""%theirs = call i32 @change(i32 %n, {struct} %s)
        %own = load i32, ptr %s
        %both = insertvalue [2 x i32] poison, i32 %theirs, 0
        %all = insertvalue [2 x i32] %both, i32 %own, 1
        store [2 x i32] %all, ptr %p""",
        f"i32 %n, {struct} %s, ptr %p",
        f"""define i32 @change(i32 %n, {struct} %s) {{
          %old = atomicrmw add ptr %s, i32 %n monotonic
          %new = load i32, ptr %s
          ret i32 %new
        }}""",
    )
    _, got = run(text, tmp_path, 5, np.int32([30, 40]), np.int32([0, 0]))
    assert list(got) == [35, 30]
    assert ".param .u32 k_param_0,\n\t.param .align 16 .b8 k_param_1[8]" in translated(text)


def test_a_block_that_never_returns_does_not_run_into_a_barrier():
    text = kernel(
        """br i1 %c, label %bad, label %good
        bad: call void @stop() noreturn
        unreachable
        good: call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)""",
        "i1 %c",
        "declare void @stop() noreturn",
    )
    assert re.search(r"call\.uni stop, \(\);\s+}\s+exit;\s+\$L\w+:\s+bar\.sync", translated(text))


@pytest.mark.parametrize(
    ("shape", "word", "count"), [("k16.row.col.bf16", "i32", 4), ("k32.row.col.bf16", "i32", 8)]
)
def test_the_selectors_of_a_sparse_product_are_those_of_ptxas(shape, word, count, tmp_path):
    def product(selector):
        operands = ", ".join(count * [f"{word} %x"] + 4 * ["float 0.0"])
        call = f"@llvm.nvvm.mma.sp.m16n8{shape}({operands}, i32 %x, i32 {selector})"
        return kernel(f"call {{float, float, float, float}} {call}", "i32 %x")

    ptx, verdicts = translated(product(0)), []
    for selector in range(4):
        (tmp_path / "k.ptx").write_text(ptx.replace(", 0;\n\tret", f", {selector};\n\tret"))
        ours = warpmat_llc("-mcpu=sm_80", input=product(selector), status=None)
        verdicts.append(ours.returncode == 0)
        assert verdicts[-1] == (ptxas(tmp_path / "k.ptx", "sm_80", status=None).returncode == 0)
    assert sum(verdicts) == 16 // count


def test_one_register_of_ldmatrix_has_braces(tmp_path):
    load = "call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16(ptr addrspace(3) %p)"
    ptx = assembled(kernel(load, "ptr addrspace(3) %p"), tmp_path).read_text()
    assert re.search(r"ldmatrix\S+ \{%r\d+\}, \[", ptx)
