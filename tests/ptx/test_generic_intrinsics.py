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


def after(body, folder):
    text = kernel(START + body, "ptr %p, ptr %out, i4 %bits, i32 %n")
    return run(text, folder, np.array(INPUTS, np.int32), np.zeros(4, np.int32), 13, 3)[1].tolist()


@pytest.mark.parametrize("call", RESULTS, ids=lambda call: re.search(r"@([\w.]+)", call)[1])
def test_result(call, tmp_path):
    got = after(f"%r = {call}\nstore {call[5:].split(' @')[0]} %r, ptr %out", tmp_path)
    assert all(wanted in (None, one) for one, wanted in zip(got, RESULTS[call], strict=False)), got


def test_stores(tmp_path):
    assert after(f"call void @llvm.vp.store({V} %a, ptr %out, {ON})", tmp_path) == [7, 0, 30, 0]
    pattern = "call void @llvm.experimental.memset.pattern(ptr %out, i32 9, i32 %n, i1 0)"
    assert after(pattern, tmp_path) == [9, 9, 9, 0]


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


# For runtimes that no GPU has, for passes that come before a back end, and for CPUs' vectorisers.
# And what has no clear meaning: a vector for a size, and some of the bits of a byte in memory.
NOT_FOR_A_GPU = re.compile(
    r"llvm\.(eh|seh|objc|xray|(public\.)?type\.test|get\.dynamic\.area|loop\.dependence"
    r"|experimental\.vector\.histogram)|> @llvm\.objectsize"
    r"|llvm\.(masked|vp\.store).*\(<4 x i1> %a0|<4 x i1> @llvm\.(masked|vp\.load)"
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
