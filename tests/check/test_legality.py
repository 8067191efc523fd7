"""Chips, versions, types, immediates, address spaces, alignment and bounds."""

# ruff: noqa: E501  (an instruction stays on one line)

import pytest
from tile.kernels import compile_text

LDMATRIX = "call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16"
LOAD = "call double @llvm.nvvm.wmma.m8n8k4.load.a.row.stride.f64"
FP8 = "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"
MFMA = "call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> poison, <4 x half> poison, <4 x float> poison"
WMMA = "call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> poison, <16 x half> poison, <8 x float> poison)"


def shared(offset):
    return f"ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @buffer, i32 {offset})"


def assembly(text):
    return f'call void asm sideeffect "{text}", ""()'


def sparse(selector):
    registers = "{d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1, b2, b3}, {c0, c1, c2, c3}"
    return assembly(
        f"mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {registers}, e, {selector};"
    )


def module(instruction, chip):
    convention = "ptx_kernel" if chip.startswith("sm_") else "amdgpu_kernel"
    return f"""@buffer = internal addrspace(3) global [512 x i8] undef, align 16
    define {convention} void @k(ptr %p) {{
      %stack = alloca [512 x i8]
      {instruction}
      ret void
    }}"""


@pytest.mark.parametrize(
    ("instruction", "options", "message"),
    [
        (f"{LDMATRIX}({shared(496)})", "sm_75", None),
        (f"{LDMATRIX}({shared(0)})", "sm_70", "sm_75 and later"),
        (f"{LDMATRIX}({shared(0)})", "sm_75 --ptx 6.4", "6.5"),
        (f"{LDMATRIX}({shared(0)})", "gfx942", "NVIDIA"),
        (f"{LDMATRIX}({shared(8)})", "sm_75", "multiple of 16 bytes, but is 8 past one"),
        (f"{LDMATRIX}({shared(512)})", "sm_75", "out of bounds"),
        (f"{LDMATRIX}(ptr %p)", "sm_75", "in global memory, as a kernel's arguments are"),
        (f"{LOAD}({shared(0)}, i32 8)", "sm_80", None),
        (f"{LOAD}({shared(0)}, i32 9)", "sm_80", "it reaches 536 bytes from byte 0 of 'buffer', which has 512"),
        (f"{LOAD}(ptr %stack, i32 4)", "sm_80", "in local memory"),
        (assembly(f"{{ .reg .b32 t; {FP8} a, b, c, d; }}"), "sm_89", None),
        (assembly(f"{{ .reg .b32 t; {FP8} a, b, c, d; }}"), "sm_80", f"sm_80 does not have {FP8}; it is on sm_89 and later"),
        (assembly(FP8.replace("row.col", "row.row") + " a, b, c, d;"), "sm_89", "layouts other than .row.col"),
        (assembly("ldmatrix.sync.aligned.m8n8.x1.global.b16 {r}, [p];"), "sm_80", "reaches shared memory, not global"),
        (sparse(1).replace("a2, a3", "a2"), "sm_80", "has 4 registers, not 3"),
        (assembly("wgmma.commit_group.sync.aligned;"), "sm_90", "it is on sm_90a"),
        (sparse(1), "sm_80", None),
        (sparse(2), "sm_80", "is 0 or 1, not 2"),
        (f"{MFMA}, i32 0, i32 0, i32 1)", "gfx90a", None),
        (f"{MFMA}, i32 0, i32 0, i32 9)", "gfx90a", "blgp of v_mfma_f32_16x16x16f16 is 0 to 7, not 9"),
        (f"{MFMA}, i32 0, i32 0, i32 0)", "gfx1100", "gfx1100 does not have"),
        (assembly("s_nop 0\\0Av_mfma_f32_16x16x8_xf32 a, b, c, d"), "gfx90a", "it is on gfx942"),
        (WMMA, "gfx1100", None),
        (WMMA, "gfx1201", "takes <8 x float> (<8 x half>, <8 x half>, <8 x float>), not <8 x float> (<16 x half>"),
        (WMMA, "gfx1100 --wave 64", "in waves of 64"),
    ],
)  # fmt: skip
def test_legality(instruction, options, message):
    chip, *others = options.split()
    text = module(instruction, chip)
    done = compile_text(
        text, chip, *others, command="check", status=int(message is not None), suffix=".ll"
    )
    assert (message or "") in done.stderr
    assert done.stderr.startswith("k.ll: error: ") if message else done.stderr == ""


def test_a_stride_must_keep_rows_aligned():
    fragment = "{float, float, float, float, float, float, float, float}"
    load = f"call {fragment} @llvm.nvvm.wmma.m16n16k16.load.c.row.stride.f32.p0(ptr %p, i32 17)"
    done = compile_text(module(load, "sm_80"), "sm_80", status=1, suffix=".ll")
    assert "must be a multiple of 4 elements, not 17" in done.stderr
    assert "note: in function 'k', at: " in done.stderr


def test_what_llvm_cannot_compile_for_amd_is_an_error():
    text = "define amdgpu_kernel void @k() {\ncall void @llvm.amdgcn.s.barrier.signal(i32 -1)\nret void\n}"
    assert (
        "k.ll: error: LLVM cannot compile this for gfx908"
        in compile_text(text, "gfx908", status=1, suffix=".ll").stderr
    )
