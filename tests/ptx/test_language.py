"""What the random programs cannot reach: the parts of the IR that only a GPU has."""

# ruff: noqa: E501  (an instruction stays on one line)

import re

import ml_dtypes
import numpy as np
import pytest
from kernels import assembled, kernel, refusal, run, translated

THREAD = "%i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90"])
def test_bfloat_rounds_once_on_every_chip(chip, tmp_path):
    """Three lanes make a pair and a single one."""
    lanes = "<3 x bfloat>"
    operations = {
        f"fadd {lanes} %a, %b": lambda a, b: a + b,
        f"fsub {lanes} %a, %b": lambda a, b: a - b,
        f"fmul {lanes} %a, %b": lambda a, b: a * b,
        f"fdiv {lanes} %a, %b": lambda a, b: a / b,
        f"fneg {lanes} %a": lambda a, _: -a,
        f"call {lanes} @llvm.maximum({lanes} %a, {lanes} %b)": np.maximum,
        f"call {lanes} @llvm.floor({lanes} %a)": lambda a, _: np.floor(a),
        f"select <3 x i1> %less, {lanes} %a, {lanes} %b": lambda a, b: np.where(a < b, a, b),
    }
    body = f"""{THREAD}
        %at = getelementptr {lanes}, ptr %p, i32 %i
        %a = load {lanes}, ptr %at
        %next = getelementptr {lanes}, ptr %at, i32 1
        %b = load {lanes}, ptr %next
        %less = fcmp olt {lanes} %a, %b
    """ + "".join(
        f"""%r{n} = {operation}
        %to{n} = getelementptr [128 x {lanes}], ptr %out, i32 {n}, i32 %i
        store {lanes} %r{n}, ptr %to{n}
        """
        for n, operation in enumerate(operations)
    )
    data = np.random.default_rng(0).normal(0, 9, (129, 4)).astype(ml_dtypes.bfloat16)
    data[:2, 0] = np.nan, np.inf
    out = np.zeros((len(operations), 128, 4), data.dtype)
    _, got = run(kernel(body, "ptr %p, ptr %out"), tmp_path, data, out, chip=chip, threads=128)
    a, b = data[:-1, :3].astype("f4"), data[1:, :3].astype("f4")
    expected = np.array([compute(a, b) for compute in operations.values()]).astype(data.dtype)
    np.testing.assert_array_equal(got[..., :3].astype("f4"), expected.astype("f4"))


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90"])
def test_wide_numbers_become_bfloat_without_a_second_rounding(chip, tmp_path):
    text = kernel(
        """%a = fptrunc double %x to bfloat
        %b = sitofp i64 %n to bfloat
        %one = insertvalue [2 x bfloat] poison, bfloat %a, 0
        %two = insertvalue [2 x bfloat] %one, bfloat %b, 1
        store [2 x bfloat] %two, ptr %p""",
        "ptr %p, double %x, i64 %n",
    )
    above_a_tie = 2**40 + 2**32 + 1
    out = np.zeros(2, ml_dtypes.bfloat16)
    (got,) = run(text, tmp_path, out, above_a_tie, -above_a_tie, chip=chip)
    assert list(got.astype("f8")) == [2**40 + 2**33, -(2**40) - 2**33]


@pytest.mark.parametrize("flags", [[], ["-nvptx-short-ptr"]])
def test_initialisers_hold_numbers_and_addresses(flags, tmp_path):
    text = kernel(
        """%link = load ptr, ptr getelementptr (i8, ptr @packed, i64 1), align 1
        %entry = load {ptr, ptr}, ptr %link
        %function = extractvalue {ptr, ptr} %entry, 0
        %number = extractvalue {ptr, ptr} %entry, 1
        %x = load i16, ptr %number
        %y = call i16 %function(i16 %x)
        store i16 %y, ptr %p""",
        before="""@packed = global <{i8, ptr}> <{i8 1, ptr @"the.table"}>
        @"the.table" = internal constant {ptr, ptr} {ptr @twice, ptr getelementptr (i16,
            ptr addrspacecast (ptr addrspace(4) @0 to ptr), i64 2)}
        @0 = private addrspace(4) constant [3 x i16] [i16 1, i16 2, i16 -21]
        define internal i16 @twice(i16 %x) { %y = add i16 %x, %x  ret i16 %y }""",
    )
    assert run(text, tmp_path, np.int16([0]), flags=flags)[0] == -42


def test_a_masked_load_touches_only_its_lanes(tmp_path):
    text = kernel(
        """%mask = bitcast i4 %bits to <4 x i1>
        %x = call <4 x i32> @llvm.masked.load(ptr %p, <4 x i1> %mask, <4 x i32> splat (i32 9))
        store <4 x i32> %x, ptr %q""",
        "ptr %p, ptr %q, i4 %bits",
    )
    _, got = run(text, tmp_path, np.int32([1, 2, 3]), np.zeros(4, "i4"), 0b0101)
    assert list(got) == [1, 9, 3, 9]


def test_a_compressed_store_packs_its_lanes(tmp_path):
    text = kernel(
        """%mask = bitcast i4 %bits to <4 x i1>
        %x = load <4 x i32>, ptr %p
        call void @llvm.masked.compressstore(<4 x i32> %x, ptr %p, <4 x i1> %mask)""",
        "ptr %p, i4 %bits",
    )
    assert list(run(text, tmp_path, np.int32([1, 2, 3, 4]), 0b1010)[0]) == [2, 4, 3, 4]


NEAR = 'metadata !"round.tonearest", metadata !"fpexcept.strict"'


@pytest.mark.parametrize(
    ("kind", "call", "expected"),
    [
        ("i8", "smul.fix(i8 -24, i8 40, i32 4)", np.int8([-60])),
        ("i8", "smul.fix.sat(i8 -100, i8 100, i32 2)", np.int8([-128])),
        ("i8", "umul.fix.sat(i8 100, i8 100, i32 2)", np.uint8([255])),
        ("<8 x i1>", "get.active.lane.mask(i32 5, i32 8)", np.uint8([0b111])),
        ("half", f"experimental.constrained.fdiv(half 1.0, half 4.0, {NEAR})", np.float16([0.25])),
        ("float", f"experimental.constrained.sqrt(float 9.0, {NEAR})", np.float32([3])),
        ("half", f"experimental.constrained.sitofp(i32 -5, {NEAR})", np.float16([-5])),
    ],
)  # fmt: skip
def test_rare_intrinsics(kind, call, expected, tmp_path):
    text = kernel(f"%x = call {kind} @llvm.{call}\nstore {kind} %x, ptr %p")
    assert run(text, tmp_path, np.zeros_like(expected))[0] == expected


def test_narrow_atomics_of_many_threads_leave_their_neighbours_alone(tmp_path):
    text = kernel(
        f"""{THREAD}
        %which = urem i32 %i, 3
        %at = getelementptr i8, ptr %p, i32 %which
        atomicrmw add ptr %at, i8 5 monotonic"""
    )
    (got,) = run(text, tmp_path, np.uint8([0, 100, 200, 7]), threads=96)
    assert list(got) == [160, 4, 104, 7]


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("atomicrmw add ptr %p, i32 1 monotonic", "atom.relaxed.sys.global.add.u32"),
        ('atomicrmw or ptr %p, i64 1 syncscope("block") acq_rel', "atom.acq_rel.cta.global.or.b64"),
        (
            'atomicrmw fadd ptr %p, float 1.0 syncscope("device") seq_cst',
            "fence.sc.gpu atom.acquire.gpu.global.add.f32",
        ),
        ("cmpxchg ptr %p, i32 0, i32 1 release acquire", "atom.acq_rel.sys.global.cas.b32"),
        ("load atomic i32, ptr %p seq_cst, align 4", "fence.sc.sys ld.acquire.sys.global.b32"),
        ("store atomic i8 0, ptr %p release, align 1", "st.release.sys.global.u8"),
        ("load atomic volatile i32, ptr %p monotonic, align 4", "ld.mmio.relaxed.sys.global.b32"),
        ('fence syncscope("cluster") acquire', "fence.acq_rel.cluster"),
    ],
)
def test_atomics_keep_their_ordering_and_scope(instruction, expected, tmp_path):
    ptx = assembled(kernel(instruction), tmp_path, "sm_90").read_text()
    assert re.findall(r"\t((?:atom|fence|ld|st)\.(?!param)[\w.]+)", ptx) == expected.split()


def test_a_kernel_copies_a_struct_only_if_it_may_write_it():
    def translation(attribute, use):
        struct = f"ptr byval([64 x i32]) {attribute} %s, i32 %i"
        return translated(kernel(f"%at = getelementptr i32, ptr %s, i32 %i\n{use}", struct))

    escape = 'call void asm sideeffect "// $0", "l"(ptr %at)'
    assert ".local" not in translation("", "load volatile i32, ptr %at")
    assert ".local" in translation("", escape)
    constant = translation('"nvvm.grid_constant"', escape)
    assert ".local" not in constant
    assert "cvta.param" in constant


def test_the_variables_of_unoptimised_ir_go_into_registers():
    body = """%variable = alloca ptr
        store ptr %p, ptr %variable
        %q = load ptr, ptr %variable
        store i32 1, ptr %q"""
    ptx = translated(kernel(body))
    assert "st.global" in ptx
    assert ".local" not in ptx


def test_floats_go_in_pairs_from_sm_100(tmp_path):
    text = kernel(
        """%x = load <3 x float>, ptr %p
        %y = fmul <3 x float> %x, <float 2.0, float 3.0, float 4.0>
        store <3 x float> %y, ptr %p"""
    )
    assert list(run(text, tmp_path, np.float32([1, 2, 3, 4]), chip="sm_100")[0]) == [2, 6, 12, 4]
    assert translated(text, chip="sm_100").count("mul.rn.f32x2") == 1
    assert "f32x2" not in translated(text, chip="sm_90")
    assert "f32x2" not in translated(text, "-nvptx-no-f32x2", chip="sm_100")


def test_shared_addresses_have_32_bits():
    text = kernel(
        f"{THREAD}\n%at = getelementptr i32, ptr addrspace(3) @s, i32 %i\n"
        "store i32 1, ptr addrspace(3) %at",
        before="@s = internal addrspace(3) global [64 x i32] undef",
    )
    assert re.search(r"st\.shared\.b32 \[%r\d+\]", translated(text))


def test_neighbouring_accesses_are_joined_unless_a_store_may_come_between():
    def translation(attribute):
        body = """%a = load i32, ptr %p, align 8
            store i32 0, ptr %q
            %next = getelementptr i32, ptr %p, i32 1
            %b = load i32, ptr %next"""
        return translated(kernel(body, f"ptr {attribute} %p, ptr noalias %q"))

    assert "ld.global.nc.v2.b32" in translation("noalias readonly")
    assert ".v2" not in translation("")


def test_a_tied_accumulator_is_not_moved_inside_its_loop():
    """ptxas would wait for a wgmma that is still writing it."""
    text = kernel(
        """entry: br label %loop
        loop: %sum = phi float [0.0, %entry], [%next, %loop]
        %next = call float asm sideeffect "// accumulate $0", "=f,0"(float %sum)
        %again = load volatile i1, ptr %p
        br i1 %again, label %loop, label %end
        end: store float %next, ptr %p"""
    )
    loop = re.search(r"BB1:(.*) bra ", translated(text), re.S)[1]
    assert "accumulate" in loop
    assert "mov" not in loop


def test_a_matrix_product_accumulates_in_place():
    text = kernel(
        """entry: br label %loop
        loop: %sum = phi {double, double} [zeroinitializer, %entry], [%next, %loop]
        %c0 = extractvalue {double, double} %sum, 0
        %c1 = extractvalue {double, double} %sum, 1
        %x = load volatile double, ptr %p
        %next = call {double, double} @llvm.nvvm.mma.m8n8k4.row.col.f64(double %x, double %x,
                                                                        double %c0, double %c1)
        %again = fcmp olt double %x, 1.0
        br i1 %again, label %loop, label %end
        end: store {double, double} %next, ptr %p"""
    )
    assert re.search(r"mma\S+ (\{.*?\}), .*, \1;", translated(text))


def test_code_for_other_chips_is_never_translated(tmp_path):
    text = kernel(
        """%chip = call i32 @__nvvm_reflect(ptr @name)
        %is_new = icmp sge i32 %chip, 900
        br i1 %is_new, label %new, label %done
        new: call void @llvm.nvvm.griddepcontrol.wait()
        br label %done
        done: store i32 %chip, ptr %p""",
        before='@name = private constant [12 x i8] c"__CUDA_ARCH\\00"\n'
        "declare i32 @__nvvm_reflect(ptr)",
    )
    assert run(text, tmp_path, np.int32([0]), chip="sm_86")[0] == 860
    assert "griddepcontrol" in translated(text, chip="sm_90")


def test_kernel_attributes_become_directives(tmp_path):
    attributes = '"nvvm.reqntid"="64,2" "nvvm.maxnreg"="40" "nvvm.cluster_dim"="2,1,1"'
    text = f"define ptx_kernel void @k() {attributes} {{ ret void }}"
    directives = ".reqntid 64, 2\n.maxnreg 40\n.explicitcluster\n.reqnctapercluster 2, 1, 1\n"
    assert directives in assembled(text, tmp_path, "sm_90").read_text()


def test_debug_information_is_reduced_to_lines(tmp_path):
    text = """define ptx_kernel void @k(ptr %p) !dbg !3 {
      store i32 1, ptr %p, !dbg !4
      ret void
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "a\\22\\0Ab.cu", directory: "/src")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "k", file: !1, unit: !0, spFlags: DISPFlagDefinition)
    !4 = !DILocation(line: 7, column: 3, scope: !3)"""
    ptx = assembled(text, tmp_path).read_text()
    assert ".loc 1 7 3\n\tst.global" in ptx
    assert '.file 1 "/src/a__b.cu"' in ptx
    bad = text.replace("store i32 1, ptr %p", "fadd fp128 poison, poison")
    assert ":7:3: error: " in refusal(bad)


@pytest.mark.parametrize("name", ["__local0", "__param0", "__result", "func_retval0", "k_param_0"])
def test_a_variable_may_have_a_name_like_those_that_we_invent(name, tmp_path):
    text = kernel(
        f"""%stack = alloca i32
        store volatile i32 1, ptr %stack
        %x = call i32 @get(ptr @{name})
        store i32 %x, ptr %p""",
        before=f"""@{name} = internal global i32 21
        define i32 @get(ptr %at) {{
          %a = load i32, ptr %at
          %b = load i32, ptr @{name}
          %sum = add i32 %a, %b
          ret i32 %sum
        }}""",
    )
    assert run(text, tmp_path, np.int32([0]))[0] == 42


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (kernel("call float @llvm.pow(float 2.0, float 3.0)"), "call libdevice's __nv_ function"),
        (kernel("call float @llvm.sin(float 2.0)"), "mark the call 'afn'"),
        (kernel("call i32 @llvm.nvvm.shfl.up.i32(i32 0, i32 1, i32 0)"), "shfl.sync"),
        (kernel("call i1 @llvm.nvvm.vote.all(i1 0)"), "the form with .sync"),
        (kernel("call void @llvm.nvvm.barrier.cta.sync.all(i32 16)"), "from 0 to 15, not 16"),
        (
            kernel("call <1 x float> @llvm.matrix.transpose(<1 x float> poison, i32 1, i32 1)"),
            "lower-matrix-intrinsics",
        ),
        ("@t = thread_local global i32 0", "no thread-local variables"),
        (kernel('fence syncscope("agent") acquire'), "no scope 'agent'"),
        (kernel('call void asm "$1", "r"(i32 0)'), "write '$$'"),
        (kernel('call void asm "", "x"(i32 0)'), "no constraint 'x'"),
        (kernel("call void @k(ptr %p)"), "launched, but not called"),
        (kernel("%a = alloca i8, align 16777216\nstore ptr %a, ptr %p"), "an alignment is at most"),
        ("define void @f(ptr byval(i8) align 256 %p) { ret void }", "at most 128"),
        ('define ptx_kernel void @k() "nvvm.maxnreg"="0" { ret void }', "a positive number"),
        ("@c = addrspace(4) global [70000 x i8] undef", "const memory, which has 65536"),
        ("@inlined_at = global i8 0", "not reserved"),
        ("@s = addrspace(3) global i32 1", "shared memory cannot be initialised"),
        ("@a = global ptr @b\n@b = global ptr @a", "leads back to it"),
        ('@"a.b" = global i32 0', "cannot spell the external name 'a.b'"),
    ],
)
def test_what_ptx_cannot_say_is_an_error(text, message):
    assert message in refusal(text)


def test_a_phi_keeps_the_space_of_a_constant_pointer(tmp_path):
    body = """store volatile i32 1, ptr addrspace(3) @s
        %c = icmp eq i32 %n, 0
        br i1 %c, label %a, label %b
        a: br label %b
        b: %q = phi ptr [%p, %0], [addrspacecast (ptr addrspace(3) inttoptr (i64 16 to ptr addrspace(3)) to ptr), %a]
        %is = call i1 @llvm.nvvm.isspacep.shared(ptr %q)
        %r = zext i1 %is to i32
        store i32 %r, ptr %p"""
    text = kernel(body, "ptr %p, i32 %n", "@s = addrspace(3) global i32 undef")
    assert "cvta.shared" in assembled(text, tmp_path).read_text()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("%r = call <4 x i32> @llvm.experimental.vp.strided.load.v4i32.p0.i8(ptr %p, i8 64, <4 x i1> splat (i1 1), i32 4)", [0, 16, 32, 48]),
        ("%r = call <4 x i32> @llvm.vector.interleave2(<2 x i32> %v, <2 x i32> <i32 7, i32 8>)", [0, 7, 1, 8]),
        ("%w = load <8 x i32>, ptr %p\n%s = call {<4 x i32>, <4 x i32>} @llvm.vector.deinterleave2(<8 x i32> %w)\n%r = extractvalue {<4 x i32>, <4 x i32>} %s, 1", [1, 3, 5, 7]),
        ("%n = call i32 @llvm.experimental.get.vector.length(i64 4294967297, i32 4, i1 0)\n%r = insertelement <4 x i32> zeroinitializer, i32 %n, i32 0", [4, 0, 0, 0]),
    ],
)  # fmt: skip
def test_lanes_of_rarer_vector_intrinsics(tmp_path, call, expected):
    body = f"%v = load <2 x i32>, ptr %p\n{call}\nstore <4 x i32> %r, ptr %p"
    assert run(kernel(body), tmp_path, np.arange(64, dtype=np.int32))[0][:4].tolist() == expected


def test_an_intrinsic_that_stays_is_named_and_ends_the_expansion():
    body = """%s = call <4 x i32> @llvm.vp.add(<4 x i32> %a, <4 x i32> %a, <4 x i1> %m, i32 %n)
        %r = call <4 x i32> @llvm.vp.fadd(<4 x i32> %a, <4 x i32> %s, <4 x i1> %m, i32 %n)
        store <4 x i32> %r, ptr %p"""
    error = refusal(kernel(body, "ptr %p, <4 x i32> %a, <4 x i1> %m, i32 %n"))
    assert "vp.fadd" in error.splitlines()[0]
