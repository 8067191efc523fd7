"""What AMD's kernels do besides products, from LLVM IR, in waves of both sizes."""

import numpy as np
import pytest
from sim.running import fault, run

KERNEL = """
@lds = addrspace(3) global [128 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %t
  store i32 %t, ptr addrspace(3) %own
  {body}
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %value, ptr addrspace(1) %at
  ret void
}}"""
MIRROR = """%other = sub i32 127, %t
  %from = getelementptr i32, ptr addrspace(3) @lds, i32 %other
  %value = load i32, ptr addrspace(3) %from"""
CASES = {
    "lane": ("""%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
        %value = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)""", lambda t, wave: t % wave),
    "first": ("%value = call i32 @llvm.amdgcn.readfirstlane(i32 %t)", lambda t, wave: t - t % wave),
    "permute": ("""%byte = mul i32 %t, 12
        %value = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %t)""",
        lambda t, wave: t - t % wave + 3 * t % wave),
    "ballot": ("""%odd = trunc i32 %t to i1
        %all = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
        %count = call i64 @llvm.ctpop.i64(i64 %all)
        %value = trunc i64 %count to i32""", lambda t, wave: wave // 2),
    "barrier": (f"call void @llvm.amdgcn.s.barrier()\n{MIRROR}", lambda t, wave: 127 - t),
}  # fmt: skip


@pytest.mark.parametrize(("chip", "wave"), [("gfx942", 64), ("gfx1100", 32), ("gfx1100", 64)])
@pytest.mark.parametrize("name", CASES)
def test_lanes_and_waves_talk(tmp_path, name, chip, wave):
    body, expected = CASES[name]
    (tmp_path / "k.ll").write_text(KERNEL.format(body=body))
    options = ["--block", 128, "--wave", wave]
    (out,) = run(tmp_path / "k.ll", [np.zeros(128, np.int32)], *options, chip=chip)
    assert out.tolist() == [expected(t, wave) for t in range(128)]


def test_waves_race_without_a_barrier(tmp_path):
    (tmp_path / "k.ll").write_text(KERNEL.format(body=MIRROR))
    error = fault(tmp_path / "k.ll", [np.zeros(128, np.int32)], "--block", 128, chip="gfx942")
    assert "error: race at offset" in error
