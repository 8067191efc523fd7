"""Our code together with llc's, and with libdevice."""

import math
import os
import re

import numpy as np
import pytest
from harness import CUDA, call, ptxas, warpmat
from kernels import kernel, llc, simulate, translated

# What each callee takes after one byte, and returns.
TYPES = [
    "i1", "i8", "i16", "i24", "i48", "i64", "i128", "half", "bfloat", "float", "double", "ptr",
    "<2 x i8>", "<3 x i8>", "<4 x i8>", "<3 x i16>", "<2 x half>", "<3 x float>", "<8 x i32>",
    "<2 x double>", "{i8, i32, i16}", "<{i8, i64}>", "[3 x i16]", "{<2 x i16>, [2 x i8], double}",
]  # fmt: skip
STRUCT = "ptr byval([3 x i16]) align 8"


def callees():
    text = "".join(
        f"define {kind} @f{i}(i8 %first, {kind} %x) {{ ret {kind} %x }}\n"
        for i, kind in enumerate(TYPES)
    )
    return f"""{text}
    @number = global i32 1000
    define signext i8 @narrow(i8 signext %x, {STRUCT} %s) {{
      %at = getelementptr i16, ptr %s, i8 %x
      store i16 1, ptr %s
      %y = load i8, ptr %at
      ret i8 %y
    }}
    define i32 @sum(i32 %first, ...) {{
      %list = alloca ptr
      call void @llvm.va_start(ptr %list)
      %at = load ptr, ptr %list
      %rest = load {{i32, double}}, ptr %at
      %a = extractvalue {{i32, double}} %rest, 0
      %real = extractvalue {{i32, double}} %rest, 1
      %b = fptosi double %real to i32
      %two = add i32 %first, %a
      %three = add i32 %two, %b
      ret i32 %three
    }}"""


def caller():
    """Slot i of `out` gets slot i of `in`, by way of a direct and an indirect call."""
    declarations = "".join(f"declare {kind} @f{i}(i8, {kind})\n" for i, kind in enumerate(TYPES))
    calls = "".join(
        f"""%from{i} = getelementptr <32 x i8>, ptr %in, i32 {i}
        %to{i} = getelementptr <32 x i8>, ptr %out, i32 {i}
        %a{i} = load {kind}, ptr %from{i}
        %b{i} = call {kind} @f{i}(i8 1, {kind} %a{i})
        %either{i} = select i1 %yes, ptr @f{i}, ptr null
        %c{i} = call {kind} %either{i}(i8 1, {kind} %b{i})
        store {kind} %c{i}, ptr %to{i}
        """
        for i, kind in enumerate(TYPES)
    )
    return kernel(
        f"""{calls}
        %byte = call signext i8 @narrow(i8 signext 2, {STRUCT} %from5)
        %word = sext i8 %byte to i32
        %thousand = load i32, ptr @number
        %total = call i32 (i32, ...) @sum(i32 %word, i32 %thousand, double 20000.0)
        store i32 %total, ptr %sum""",
        "ptr %in, ptr %out, ptr %sum, i1 %yes",
        f"""{declarations}@number = external global i32
        declare signext i8 @narrow(i8 signext, {STRUCT})
        declare i32 @sum(i32, ...)""",
    )


def by_llc(text):
    return llc("-mcpu=sm_80", "-mattr=+ptx70", input=text).stdout


def joined_and_run(calling, called, folder):
    """nvlink compares the prototypes. For the simulator the two become one file."""
    for name, text in (("calling", calling), ("called", called)):
        (folder / f"{name}.ptx").write_text(text)
        ptxas(folder / f"{name}.ptx", "sm_80", "--compile-only", "-O0")
    objects = ["calling.cubin", "called.cubin"]
    linked = call(CUDA / "bin/nvlink", "-arch=sm_80", *objects, "-o", "all.cubin", cwd=folder)
    assert not linked.stderr
    rest = re.sub(r"^\.extern [^;]*;", "", calling.split(".address_size 64")[1], flags=re.M)
    (folder / "all.ptx").write_text(called + rest)
    data = np.random.default_rng(0).integers(0, 256, (len(TYPES), 32), np.uint8)
    data[0], data[5, 4] = 1, 0xFE
    return simulate(folder / "all.ptx", "sm_80", data, np.zeros_like(data), np.int32([0]), 1)


@pytest.mark.parametrize("sides", [(translated, by_llc), (by_llc, translated)])
def test_calls_cross_between_our_objects_and_those_of_llc(sides, tmp_path):
    data, out, total = joined_and_run(sides[0](caller()), sides[1](callees()), tmp_path)
    expected = joined_and_run(by_llc(caller()), by_llc(callees()), tmp_path)[1]
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(out[:, 0], data[:, 0])
    assert total == 21000 - 2


MATH = kernel(
    """%x = load float, ptr %p
    %cosine = getelementptr float, ptr %p, i32 1
    call void @__nv_sincosf(float %x, ptr %p, ptr %cosine)
    %root = call float @__nv_sqrtf(float %x)
    %wide = fpext float %root to double
    %power = call double @__nv_pow(double %wide, double 0.75)
    store double %power, ptr %q""",
    "ptr %p, ptr %q",
    """declare void @__nv_sincosf(float, ptr, ptr)
    declare float @__nv_sqrtf(float)
    declare double @__nv_pow(double, double)""",
)


def compile_file(text, folder, *options, home=CUDA, status=0):
    (folder / "k.ll").write_text(text)
    environment = os.environ | {"CUDA_HOME": str(home)}
    return warpmat("compile", "k.ll", *options, cwd=folder, env=environment, status=status).stderr


def test_compile_links_what_is_called_of_libdevice(tmp_path):
    compile_file(MATH, tmp_path, "-t", "sm_80", "-o", "k.ptx")
    ptxas(tmp_path / "k.ptx", "sm_80")
    text = (tmp_path / "k.ptx").read_text()
    assert "__nv_" not in text
    assert text.count(".visible") == 1
    assert "sqrt.rn.f32" in text
    both, power = simulate(tmp_path / "k.ptx", "sm_80", np.float32([2**30, 0]), np.zeros(1))
    np.testing.assert_allclose(both, [math.sin(2**30), math.cos(2**30)], rtol=3e-7)
    np.testing.assert_allclose(power, 2**11.25, rtol=1e-15)


def test_a_wrong_declaration_of_libdevice_is_an_error(tmp_path):
    text = kernel("call double @__nv_sinf(double 1.0)", before="declare double @__nv_sinf(double)")
    assert "float (float)" in compile_file(text, tmp_path, "-t", "sm_80", status=1)


def test_a_cubin_is_what_ptxas_makes_of_our_ptx(tmp_path):
    compile_file(MATH, tmp_path, "-t", "sm_90a", "--emit", "cubin", "-o", "ours.cubin")
    compile_file(MATH, tmp_path, "-t", "sm_90a", "-o", "k.ptx")
    ptxas(tmp_path / "k.ptx", "sm_90a")
    ours, theirs = (
        call(CUDA / "bin/nvdisasm", "-c", tmp_path / name).stdout
        for name in ("ours.cubin", "k.cubin")
    )
    assert "MUFU" in ours
    assert ours == theirs


def test_what_ptxas_objects_to_is_passed_on(tmp_path):
    text = kernel('call void asm sideeffect "frobnicate.b32;", ""()')
    options = ["-t", "sm_80", "--emit", "cubin", "-o", "k.cubin"]
    assert re.search(r"line \d+.*frobnicate", compile_file(text, tmp_path, *options, status=1))
    assert not (tmp_path / "k.cubin").exists()


def test_a_missing_toolkit_is_named(tmp_path):
    """CUDA_HOME is the only place to look once it is set."""
    message = compile_file(MATH, tmp_path, "-t", "sm_80", home=tmp_path, status=1)
    assert re.search(r"__nv_sincosf is in NVIDIA's libdevice.*CUDA_HOME", message)
    options = ["-t", "sm_80", "--emit", "cubin"]
    message = compile_file(kernel(""), tmp_path, *options, home=tmp_path, status=1)
    assert re.search(r"ptxas.*CUDA_HOME", message)
