"""LLVM's intrinsics that belong to no target, and its rarer instructions."""

import re
import subprocess

import numpy as np
import pytest
from harness import ptxas, warpmat_llc
from kernels import kernel, llc, refusal, run
from nvvm_table import generic_intrinsics
from nvvm_table import kernel as calling

V, M = "<4 x i32>", "<4 x i1>"
ON = f"{M} %m, i32 %n"  # lanes 0 and 2 of the first three
INPUTS = [7, -2, 30, 5, 2, 3, -4, 0]
RESULTS = {
    f"call {V} @llvm.vp.merge({M} %m, {V} %a, {V} %b, i32 %n)": [7, 3, 30, 0],
    f"call {V} @llvm.vp.sdiv({V} %a, {V} %b, {ON})": [3, None, -7, None],
    f"call {V} @llvm.vp.smax({V} %a, {V} %b, {ON})": [7, None, 30, None],
    f"call {V} @llvm.vp.load(ptr %p, {ON})": [7, None, 30, None],
    f"call {V} @llvm.experimental.vp.strided.load(ptr %p, i64 8, {ON})": [7, None, 2, None],
    f"call {V} @llvm.experimental.vp.reverse({V} %a, {ON})": [30, None, 7, None],
    f"call i32 @llvm.vp.reduce.add(i32 100, {V} %a, {ON})": [137],
    f"call i32 @llvm.vp.cttz.elts({V} <i32 0, i32 1, i32 0, i32 1>, i1 0, {ON})": [3],
    f"call i32 @llvm.experimental.cttz.elts({V} <i32 0, i32 0, i32 4, i32 0>, i1 0)": [2],
    f"call {V} @llvm.experimental.vector.compress({V} %a, {M} %m, {V} %b)": [7, 30, 5, 0],
    f"call {V} @llvm.vector.splice.left({V} %a, {V} %b, i32 1)": [-2, 30, 5, 2],
    f"call {V} @llvm.vector.splice.right({V} %a, {V} %b, i32 1)": [5, 2, 3, -4],
    f"call {V} @llvm.experimental.vp.splice({V} %a, {V} %b, i32 1, {ON}, i32 4)": [-2, None, 2, 3],
    f"call {V} @llvm.experimental.vp.splice({V} %a, {V} %b, i32 -1, {ON}, i32 3)": [30, None, 3],
    f"call i32 @llvm.experimental.vector.extract.last.active({V} %a, {M} %m, i32 1)": [5],
    f"call {{{V}, i32}} @llvm.vp.load.ff(ptr %p, {ON})": [7, None, None, None, 1],
    f"call {V} @llvm.stepvector()": [0, 1, 2, 3],
    f"call {V} @llvm.clmul({V} %a, {V} %b)": [14, 2, 40, 0],
    f"call {V} @llvm.sdiv.fix({V} %a, {V} %b, i32 4)": [56, None, -120, None],
    f"call {V} @llvm.sdiv.fix.sat({V} %a, {V} %b, i32 30)": [2**31 - 1, None, -(2**31), None],
}
START = f"""%a = load {V}, ptr %p
    %q = getelementptr {V}, ptr %p, i32 1
    %b = load {V}, ptr %q
    %m = bitcast i4 %bits to {M}
"""


def after(body, folder, size=4):
    text = kernel(START + body, "ptr %p, ptr %out, i4 %bits, i32 %n")
    return run(text, folder, np.array(INPUTS, np.int32), np.zeros(size, np.int32), 13, 3)[
        1
    ].tolist()


@pytest.mark.parametrize("call", RESULTS, ids=lambda call: re.search(r"@([\w.]+)", call)[1])
def test_result(call, tmp_path):
    got = after(f"%r = {call}\nstore {call[5:].split(' @')[0]} %r, ptr %out", tmp_path, 8)
    assert all(wanted in (None, one) for one, wanted in zip(got, RESULTS[call], strict=False)), got


def test_stores(tmp_path):
    assert after(f"call void @llvm.vp.store({V} %a, ptr %out, {ON})", tmp_path) == [7, 0, 30, 0]
    pattern = "call void @llvm.experimental.memset.pattern(ptr %out, i32 9, i32 %n, i1 0)"
    assert after(pattern, tmp_path) == [9, 9, 9, 0]


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        (
            f"experimental.vector.match({V} %a, <3 x i32> <i32 5, i32 -2, i32 7>, {M} %m)",
            [1, 0, 0, 1],
        ),
        ("loop.dependence.war.mask(ptr %p, ptr %q, i64 8)", [1, 1, 0, 0]),
        ("loop.dependence.war.mask(ptr %q, ptr %p, i64 8)", [1, 1, 1, 1]),
        ("loop.dependence.raw.mask(ptr %q, ptr %p, i64 6)", [1, 1, 1, 0]),
        ("loop.dependence.raw.mask(ptr %p, ptr %p, i64 4)", [1, 1, 1, 1]),
    ],
)
def test_masks(call, wanted, tmp_path):
    body = f"%r = call {M} @llvm.{call}\n%w = zext {M} %r to {V}\nstore {V} %w, ptr %out"
    assert after(body, tmp_path) == wanted


def test_partial_sums_keep_the_total(tmp_path):
    body = f"""%all = load <8 x i32>, ptr %p
        %r = call {V} @llvm.vector.partial.reduce.add({V} %b, <8 x i32> %all)
        store {V} %r, ptr %out"""
    assert sum(after(body, tmp_path)) == sum(INPUTS) + sum(INPUTS[4:])


@pytest.mark.parametrize(
    ("update", "wanted"),
    [("add", [13, -2, 33, 5]), ("umin", [3, -2, 3, 5]), ("umax", [7, -2, 30, 5]),
     ("uadd.sat", [13, -2, 33, 5])],
)  # fmt: skip
def test_a_histogram_counts_each_lane_of_a_bucket(update, wanted, tmp_path):
    body = f"""store {V} %a, ptr %out
        %at = getelementptr i32, ptr %out, {V} <i32 0, i32 1, i32 2, i32 0>
        call void @llvm.experimental.vector.histogram.{update}(<4 x ptr> %at, i32 %n, {M} %m)"""
    assert after(body, tmp_path) == wanted


@pytest.mark.parametrize("bits", [1, 4, 11])
def test_masked_lanes_are_packed_as_in_any_vector(bits, tmp_path):
    vector = f"<8 x i{bits}>"
    body = f"""%m = bitcast i8 %enabled to <8 x i1>
        %x = call {vector} @llvm.masked.load(ptr %p, <8 x i1> %m, {vector} splat (i{bits} 1))
        store {vector} %x, ptr %loaded
        call void @llvm.masked.store({vector} %x, ptr %stored, <8 x i1> %m)"""
    source, before = np.random.default_rng(bits).integers(0, 256, (2, 12), np.uint8)
    text = kernel(body, "ptr %p, ptr %loaded, ptr %stored, i8 %enabled")
    _, loaded, stored = run(text, tmp_path, source, np.zeros(12, np.uint8), before, 0b01101101)
    mask = sum((2**bits - 1) << (lane * bits) for lane in (0, 2, 3, 5, 6))
    ones = sum(1 << (lane * bits) for lane in range(8))
    source, before, loaded, stored = (
        int.from_bytes(one.tobytes(), "little") for one in (source, before, loaded, stored)
    )
    assert loaded == source & mask | ones & ~mask
    assert stored == source & mask | before & ~mask


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("memcpy.element.unordered.atomic(ptr align 4 %out, ptr align 4 %q", [2, 3, -4, 5]),
        ("memmove.element.unordered.atomic(ptr align 4 %next, ptr align 4 %out", [7, 7, -2, 30]),
        ("memset.element.unordered.atomic(ptr align 4 %next, i8 1", [7, *[0x01010101] * 3]),
    ],
)
def test_blocks_of_atomic_elements(call, wanted, tmp_path):
    body = f"""store {V} %a, ptr %out
        %next = getelementptr i32, ptr %out, i32 1
        call void @llvm.{call}, i32 12, i32 4)"""
    assert after(body, tmp_path) == wanted


def test_the_bits_of_a_format_that_has_no_arithmetic(tmp_path):
    body = """%x = load fp128, ptr %p
        %y = load fp128, ptr %q
        %minus = fneg fp128 %y
        %r = call fp128 @llvm.copysign(fp128 %x, fp128 %minus)
        store fp128 %r, ptr %out
        %is_subnormal = call i1 @llvm.is.fpclass(fp128 %r, i32 16)
        %flag = getelementptr fp128, ptr %out, i32 1
        store i1 %is_subnormal, ptr %flag"""
    assert after(body, tmp_path, 5) == [7, -2, 30, 5 - 2**31, 1]
    assert "cannot compute with ppc_fp128" in refusal(kernel("fneg ppc_fp128 %x", "ppc_fp128 %x"))


def test_an_address_space_that_ptx_lacks_is_generic(tmp_path):
    body = f"""%far = addrspacecast ptr %q to ptr addrspace(11)
        %r = load {V}, ptr addrspace(11) %far
        store {V} %r, ptr %out"""
    assert after(body, tmp_path) == INPUTS[4:]


def test_assembly_that_jumps(tmp_path):
    """Threads count down in steps of three, and leave by the label for their remainder."""
    assembly = (
        "{ .reg .pred p; setp.eq.u32 p, $1, 1; @p bra ${2:l}; sub.u32 $0, $1, 3;"
        " setp.ge.u32 p, $1, 3; @p bra $3; setp.eq.u32 p, $1, 2; @p bra $4; }"
    )
    body = f"""e: %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        br label %again
        again: %left = phi i32 [%i, %e], [%less, %again]
        %rounds = phi i32 [0, %e], [%more, %again]
        %more = add i32 %rounds, 10
        %less = callbr i32 asm "{assembly}", "=&r,r,!i,!i,!i"(i32 %left)
          to label %end [label %one, label %again, label %two]
        one: br label %end
        two: br label %end
        end: %rest = phi i32 [0, %again], [1, %one], [2, %two]
        %v = add i32 %rounds, %rest
        %out = getelementptr i32, ptr %p, i32 %i
        store i32 %v, ptr %out"""
    (got,) = run(kernel(body), tmp_path, np.zeros(8, np.int32), threads=8)
    assert got.tolist() == [i // 3 * 10 + i % 3 for i in range(8)]


def test_a_computed_goto(tmp_path):
    table = (
        "[3 x ptr] [ptr blockaddress(@k, %b), ptr blockaddress(@k, %a), ptr blockaddress(@k, %c)]"
    )
    body = """e: %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %at = getelementptr ptr, ptr @table, i32 %i
        %to = load ptr, ptr %at
        indirectbr ptr %to, [label %a, label %c, label %b, label %c]
        a: br label %c
        b: br label %c
        c: %v = phi i32 [1, %a], [2, %b], [3, %e], [3, %e]
        %out = getelementptr i32, ptr %p, i32 %i
        store i32 %v, ptr %out"""
    text = kernel(body, before=f"@table = internal constant {table}")
    assert run(text, tmp_path, np.zeros(3, np.int32), threads=3)[0].tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    "call",
    ["call i32 @llvm.fptosi.sat(<4 x float> %x)", "call <4 x i32> @llvm.fptoui.sat(float 1.0)",
     "call <4 x float> @llvm.ldexp(<4 x float> %x, i32 1)"],
)  # fmt: skip
def test_lanes_must_match(call):
    assert "PTX has nothing for llvm." in refusal(kernel(call, "<4 x float> %x"))


# For runtimes that no GPU has, and for passes that come before a back end. And what has no
# meaning: a vector for a size, and a mask that is not of bits.
NOT_FOR_A_GPU = re.compile(
    r"llvm\.(eh|seh|objc|xray|(public\.)?type\.test)|> @llvm\.objectsize"
    r"|(i32|float)> @llvm\.loop\.dependence"
)


def assembles(compiler, text, folder):
    ptx = folder / "k.ptx"
    done = compiler("-mcpu=sm_90", "-mattr=+ptx87", "-o", ptx, input=text, status=None, timeout=5)
    return done, done.returncode == 0 and ptxas(ptx, "sm_90", "-c", status=None).returncode == 0


@pytest.mark.conformance
def test_each_that_llc_compiles(tmp_path):
    taken, missing = set(), []
    for one in generic_intrinsics():
        text = calling(one, "k", {index: values[0] for index, values in one.immediates.items()})
        done, is_right = assembles(warpmat_llc, text, tmp_path)
        assert is_right or done.returncode == 1, text
        if is_right:
            taken.add(one.name)
        elif "in function" in done.stderr and not NOT_FOR_A_GPU.search(text):
            try:
                missing += [text] * assembles(llc, text, tmp_path)[1]
            except subprocess.TimeoutExpired:
                continue
    print(f"{len(taken)} generic intrinsics compile")
    assert not missing, "".join(missing)
    assert len(taken) > 200
