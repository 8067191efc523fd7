"""What a kernel adds up to is refused just where ptxas would refuse it."""

import pytest
from harness import ptxas
from kernels import assembled, llc, refusal

SHARED = """@s = internal addrspace(3) global [{} x i8] undef
@t = internal addrspace(3) global [1024 x i8] undef
define internal void @f(i32 %i) noinline {{
  %a = getelementptr i8, ptr addrspace(3) @s, i32 %i
  store volatile i8 1, ptr addrspace(3) %a
  ret void
}}
define ptx_kernel void @k(i32 %i) {{
  %a = getelementptr i8, ptr addrspace(3) @t, i32 %i
  store volatile i8 1, ptr addrspace(3) %a
  call void @f(i32 %i)
  ret void
}}"""
GROUPS = """define internal void @f(ptr addrspace(3) %p) noinline {{
  call void @llvm.nvvm.tcgen05.alloc.shared.cg{}(ptr addrspace(3) %p, i32 32)
  ret void
}}
define ptx_kernel void @k(ptr addrspace(3) %p, ptr addrspace(6) %t) {{
  call void @f(ptr addrspace(3) %p)
  call void @llvm.nvvm.tcgen05.shift.down.cg1(ptr addrspace(6) %t)
  ret void
}}"""
WIDE_LOAD = """define ptx_kernel void @k(ptr addrspace(6) %t, ptr %p) {} {{
  %v = call <128 x i32> @llvm.nvvm.tcgen05.ld.32x32b.x128(ptr addrspace(6) %t, i1 0)
  store <128 x i32> %v, ptr %p
  ret void
}}"""
LOWERED = """define ptx_kernel void @k(ptr %p) "nvvm.maxntid"="384" "nvvm.minctasm"="1" {{
  call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 {})
  store i32 1, ptr %p
  ret void
}}"""
CONSTANT = """@c = addrspace(4) global i32 1
define ptx_kernel void @k(ptr %p, ptr addrspace({}) %q) {{
  store ptr addrspacecast (ptr addrspace(4) @c to ptr), ptr %p
  ret void
}}"""
F64_PRODUCT = """define ptx_kernel void @k(ptr %p, double %x) "nvvm.maxnreg"="{}" {{
  %d = call {{double, double, double, double}} @llvm.nvvm.mma.m16n8k4.row.col.f64(
      double %x, double %x, double %x, double %x, double %x, double %x, double %x)
  store {{double, double, double, double}} %d, ptr %p
  ret void
}}"""
BLOCKS = '"nvvm.reqntid"="32,2" "nvvm.minctasm"="{}"'


@pytest.mark.parametrize(
    ("chip", "text", "most", "more", "message"),
    [("sm_80", SHARED, 48128, 48129, "49153 bytes of shared memory"),
     ("sm_100f", SHARED, 48128, 48129, "49153 bytes of shared memory"),
     ("sm_90a", SHARED, 231424, 231425, "232449 bytes of shared memory"),
     ("sm_120a", SHARED, 100352, 100353, "101377 bytes of shared memory"),
     ("sm_100a", GROUPS, 1, 2, "must agree"),
     ("sm_100a", WIDE_LOAD, '"nvvm.maxnreg"="146"', '"nvvm.maxnreg"="145"', "needs 146"),
     ("sm_100a", WIDE_LOAD, '"nvvm.maxntid"="384"', '"nvvm.maxntid"="385"', "a thread 128"),
     ("sm_100a", WIDE_LOAD, BLOCKS.format(6), BLOCKS.format(7), "a thread 128"),
     ("sm_90", F64_PRODUCT, 64, 63, "needs 64"),
     ("sm_90a", LOWERED, 168, 176, "has only 168"),
     ("sm_80", CONSTANT, 1, 4, "generic pointer")],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_limit(chip, text, most, more, message, tmp_path):
    ptxas(assembled(text.format(most), tmp_path, chip), chip)
    assert message in refusal(text.format(more), chip=chip)
    theirs = tmp_path / "llc.ptx"
    llc(f"-mcpu={chip}", "-mattr=+ptx88", "-o", theirs, input=text.format(more))
    assert ptxas(theirs, chip, status=None).returncode != 0


@pytest.mark.parametrize(("space", "most"), [(3, 49152), (4, 65536)])
def test_the_padding_between_variables_counts(tmp_path, space, most):
    def two(second):
        value = "undef" if space == 3 else "zeroinitializer"
        return f"""@a = addrspace({space}) global [1 x i8] {value}
            @b = addrspace({space}) global [{second} x i8] {value}, align 1024
            define ptx_kernel void @k() {{
              load volatile i8, ptr addrspace({space}) @b
              load volatile i8, ptr addrspace({space}) @a
              ret void
            }}"""

    assembled(two(most - 1024), tmp_path)
    assert str(most + 1) in refusal(two(most - 1023))
