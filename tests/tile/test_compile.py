"""`warpmat compile`: the example, the stages, ordinary code around tiles, and bad input."""

# ruff: noqa: E501  (an instruction stays on one line)

import re
import sys

import numpy as np
import pytest
from harness import BIN, IS_SANITIZED, ROOT, call, ptxas, sass, warpmat
from tile.kernels import (
    Product,
    assemble,
    compile_text,
    kernel,
    numbers,
    options_of,
    product,
    refusal,
    run,
)

from sim import running

sys.path.insert(0, str(ROOT / "bench"))
from tile_kernels import Matmul

EXAMPLE = ROOT / "examples/matmul.mlir"


def example_arrays():
    return [numbers(element, 256, 256, seed=i) for i, element in enumerate(["f16", "f16", "f32"])]


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90"])
def test_the_example_reaches_the_tensor_cores(chip, tmp_path):
    warpmat("compile", EXAMPLE, "-t", chip.upper(), "-o", tmp_path / "k.ptx")
    code = sass(tmp_path / "k.ptx", chip)
    assert "HMMA" in code
    assert "STL" not in code


@pytest.mark.parametrize("unit", ["sm_70", "sm_75", "sm_80", "sm_90", "gfx942", "gfx1100"])
def test_the_example_multiplies(unit):
    arrays = example_arrays()
    np.testing.assert_array_equal(
        run(EXAMPLE.read_text(), unit, arrays, "--grid", "8,8")[2], product(*arrays)
    )


@pytest.mark.parametrize("unit", ["sm_75", "sm_90", "sm_80/wmma"])
def test_llc_makes_the_same_bits_of_the_same_ir(unit, tmp_path):
    chip = unit.partition("/")[0]
    warpmat("compile", EXAMPLE, *options_of(unit), "--emit", "llvm", "-o", tmp_path / "k.ll")
    call("llc-22", f"-mcpu={chip}", "-mattr=+ptx78", tmp_path / "k.ll", "-o", tmp_path / "k.ptx")
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(256, 256)).astype(array.dtype) for array in example_arrays()]
    descriptors = [field for array in arrays for field in (0, array, 0, 256, 256, 256, 1)]
    theirs = running.run(tmp_path / "k.ptx", descriptors, "--grid", "8,8", chip=chip)[2]
    ours = run(EXAMPLE.read_text(), unit, arrays, "--grid", "8,8")[2]
    assert ours.tobytes() == theirs.tobytes()
    np.testing.assert_allclose(ours, product(*arrays), atol=1e-3)


def test_stock_mlir_compiles_the_example_too():
    pipeline = (
        "--gpu-lower-to-nvvm-pipeline=cubin-chip=sm_80 cubin-features=+ptx78 cubin-format=isa"
    )
    assert "wmma.mma" in call("mlir-opt-22", EXAMPLE, "--convert-scf-to-cf", pipeline).stdout


@pytest.mark.parametrize(
    ("library", "symbol"),
    [
        ("LLVMNVPTXCodeGen", "NVPTXTargetMachine"),
        ("MLIRGPUToNVVMTransforms", "WmmaMmaOpToNVVMLowering"),
    ],
)
def test_what_warpmat_replaces_is_not_linked(library, symbol):
    assert symbol in call("nm", f"/usr/lib/llvm-22/lib/lib{library}.a").stdout
    for program in BIN.glob("warpmat*"):
        symbols = call("nm", "--no-sort", program).stdout
        assert " main\n" in symbols
        assert symbol not in symbols
        assert not re.search("libLLVM|libMLIR", call("ldd", program).stdout)


@pytest.mark.parametrize(
    ("unit", "stage", "expected"),
    [
        (
            "sm_80/wmma",
            "nvvm",
            r"nvvm.wmma.load .*eltype = #nvvm.mma_type<f16>, frag = #nvvm.mma_frag<b>",
        ),
        ("sm_70", "nvvm", r"nvvm.wmma.mma .*layoutB = #nvvm.mma_layout<row>, m = 16"),
        ("sm_80", "nvvm", r"nvvm.mma.sync .*shape = #nvvm.shape<m = 16, n = 8, k = 16>"),
        ("gfx942", "rocdl", r"mfma.f32.16x16x16f16"),
    ],
)
def test_stock_mlir_takes_the_lowered_module(unit, stage, expected):
    text = warpmat("compile", EXAMPLE, *options_of(unit), "--emit", stage).stdout
    assert re.search(expected, text)
    assert (
        "_kernel void @matmul" in call("mlir-translate-22", "--mlir-to-llvmir", input=text).stdout
    )


def test_a_code_object_holds_the_kernel_and_its_descriptor(tmp_path):
    warpmat("compile", EXAMPLE, "-t", "gfx942", "--emit", "hsaco", "-o", tmp_path / "k.hsaco")
    dump = call("llvm-objdump-22", "-d", "-T", tmp_path / "k.hsaco").stdout
    assert "matmul.kd" in dump
    assert "v_mfma_f32_16x16x16_f16" in dump


def test_llvm_ir_as_text_as_bitcode_and_from_a_pipe(tmp_path):
    ir = warpmat("compile", EXAMPLE, "-t", "sm_80", "--emit", "llvm").stdout
    call("llvm-as-22", "-o", tmp_path / "k.bc", input=ir)
    direct = warpmat("compile", "-", "-t", "sm_80", input=EXAMPLE.read_text()).stdout
    assert warpmat("compile", "-", "-t", "sm_80", input=ir).stdout == direct
    assert warpmat("compile", tmp_path / "k.bc", "-t", "sm_80").stdout == direct


def test_a_file_with_a_byte_order_mark_and_crlf(tmp_path):
    odd = tmp_path / "my kernel's.MLIR"
    odd.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert (
        warpmat("compile", odd, "-t", "sm_80").stdout
        == warpmat("compile", EXAMPLE, "-t", "sm_80").stdout
    )


def test_host_code_and_launches_beside_the_kernels():
    launch = """gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
               threads(%tx, %ty, %tz) in (%sx = %warp, %sy = %one, %sz = %one) {
      %t = gpu.subgroup_mma_constant_matrix %value : !gpu.mma_matrix<16x16xf32, "COp">
      gpu.subgroup_mma_store_matrix %t, %m[%zero, %zero] {leadDimension = 16 : index}
          : !gpu.mma_matrix<16x16xf32, "COp">, memref<16x16xf32>
      gpu.terminator
    }"""
    text = f"""func.func @main(%value: f32) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %warp = arith.constant 32 : index
      %m = memref.alloc() : memref<16x16xf32>
      linalg.fill ins(%value : f32) outs(%m : memref<16x16xf32>)
      {launch}
      {launch}
      return
    }}"""
    assert len(set(re.findall(r"\.entry (\w+)", assemble(text, "sm_80")))) == 2


@pytest.mark.parametrize("unit", ["sm_80", "gfx942", "gfx1100"])
def test_ordinary_code(unit):
    wave = 64 if unit == "gfx942" else 32
    body = """%x = gpu.global_id x
    %y = gpu.thread_id y
    %group = gpu.subgroup_id : index
    %groups = gpu.num_subgroups : index
    %blocks = gpu.grid_dim x
    %code = affine.apply affine_map<(a, b, c) -> (a + 10 * b + 100 * c)>(%group, %groups, %blocks)
    %small = arith.index_cast %code : index to i32
    %v = memref.load %X[%y, %x] : memref<2x128xf32>
    memref.store %v, %P[%y] : memref<2xf32, #gpu.address_space<private>>
    %w = memref.load %P[%y] : memref<2xf32, #gpu.address_space<private>>
    %e = math.exp %w : f32
    %t = math.tanh %e : f32
    %top = gpu.subgroup_reduce add %t : (f32) -> f32
    %f = arith.sitofp %small : i32 to f32
    %r = arith.addf %top, %f : f32
    memref.store %r, %X[%y, %x] : memref<2x128xf32>"""
    text = kernel(
        {"X": "memref<2x128xf32>"},
        body,
        "private(%P: memref<2xf32, #gpu.address_space<private>>) kernel",
    )
    x = numbers("f32", 2, 128)
    sums = np.tanh(np.exp(x)).reshape(2, -1, wave).sum(2).repeat(wave, 1)
    groups = (np.arange(128) % 64 + [[0], [64]]) // wave
    got = run(text, unit, [x], "--grid", 2, "--block", "64,2")[0]
    np.testing.assert_allclose(got, sums + groups + 10 * (128 // wave) + 200, rtol=1e-5)
    assemble(text, unit)


GOOD = Product(stride=64, corner=(0, 0)).text()
PRIVATE = "memref<96x64xf16, #gpu.address_space<private>>"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%A[%c0, %c0]", "%A[%c0]", "3:6: error: 'memref<96x64xf16>' takes 2 indices, not 1"),
        ("= 64 : index", "= 4294967360 : index", "3:6: error: this 16x16 tile, with a stride of 4294967360, is out of bounds"),
        ("= 64 : index", "= -64 : index", "3:6: error: the stride, -64, is negative"),
        ("96x64xf16", "8x64xf16", "3:6: error: this 16x16 tile, with a stride of 64, is out of bounds"),
        ("96x64xf16", "96x64xf32", "3:6: error: an element in memory is 'f32', but the tile holds 'f16'"),
        ("memref<96x64xf16>", PRIVATE, "3:6: error: a tile lies in global or workgroup memory"),
        ("xf16", "xbf16", "note: !tile.matrix and vector.contract also carry bf16"),
        ("96x64xf16>", "96x64xf16, strided<[1, 96]>>", "note: tile.load and tile.store take any strides"),
        ("<16x16x", "<512x512x", "3:6: error: a tile has 1 to 256 rows and columns, not 512x512"),
        ("xf32", "xi32", "6:6: error: products of f16 and f16 are summed in f32, not s32"),
        ("gpu.return", "gpu.wait\ngpu.return", "9:1: error: there is no lowering of gpu.wait"),
    ],
)  # fmt: skip
def test_a_wrong_kernel_is_refused_with_its_line(old, new, message):
    assert message in refusal(GOOD.replace(old, new))


@pytest.mark.skipif(IS_SANITIZED, reason="ThreadSanitizer does not survive the end of a stack")
def test_nesting_that_is_too_deep_is_an_error():
    assert "nested too deeply" in refusal("gpu.module @m attributes {x = " + "[" * 200_000)


def test_a_truncated_file_is_an_error():
    for length in range(0, len(GOOD) - 2, 37):
        assert re.match(
            r"k.mlir(:\d+:\d+)?: error: ", compile_text(GOOD[:length], "sm_80", status=1).stderr
        )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.mlir", "-t", "sm_80"], 1, "missing.mlir"),
        ([EXAMPLE, "-t", "sm_81"], 2, "sm_80"),
        ([EXAMPLE, "-t", "sm_80", "--family", "mfma"], 2, "mma or wmma"),
        ([EXAMPLE, "-t", "gfx942", "--emit", "ptx"], 2, "rocdl, llvm, amdgcn or hsaco"),
        ([EXAMPLE, "-t", "sm_80", "--ptx", "6.0"], 2, "7.0"),
    ],
)
def test_after_an_error_the_output_is_as_it_was(arguments, status, message, tmp_path):
    (tmp_path / "out").write_text("before")
    assert message in warpmat("compile", *arguments, "-o", tmp_path / "out", status=status).stderr
    assert (tmp_path / "out").read_text() == "before"


def test_a_low_ptx_version_is_served_by_older_instructions():
    assert "movmatrix" in compile_text(GOOD, "sm_80").stdout
    assert "movmatrix" not in compile_text(GOOD, "sm_80", "--ptx", "7.0").stdout


@pytest.mark.parametrize("unit", ["sm_80", "gfx1100"])
def test_every_kind_of_structured_control_flow(unit):
    body = """%t = gpu.thread_id x
    %count = scf.while (%i = %c0) : (index) -> index {
      %more = arith.cmpi ult, %i, %t : index
      scf.condition(%more) %i : index
    } do {
    ^bb0(%i: index):
      %third = arith.remui %i, %c3 : index
      %step = scf.index_switch %third -> index
      case 0 { scf.yield %c1 : index }
      default { scf.yield %c2 : index }
      %next = arith.addi %i, %step : index
      scf.yield %next : index
    }
    %sum = scf.parallel (%j) = (%c0) to (%count) step (%c1) init (%c0) -> index {
      %is_low = arith.cmpi ult, %j, %c5 : index
      %term = scf.if %is_low -> index { scf.yield %j : index } else { scf.yield %c1 : index }
      scf.reduce(%term : index) {
      ^bb0(%x: index, %y: index):
        %z = arith.addi %x, %y : index
        scf.reduce.return %z : index
      }
    }
    scf.forall (%k) in (2) {
      %small = arith.index_cast %sum : index to i32
      memref.store %small, %X[%t, %k] : memref<32x2xi32>
    }"""
    got = run(kernel({"X": "memref<32x2xi32>"}, body), unit, [np.zeros((32, 2), np.int32)])[0]
    counts = [t + (t % 3 == 2) for t in range(32)]
    assert got.tolist() == [2 * [sum(j if j < 5 else 1 for j in range(n))] for n in counts]


@pytest.mark.parametrize("unit", ["sm_80", "gfx942"])
def test_what_mlir_puts_on_the_stack(unit):
    body = """%own = memref.alloca() : memref<index>
    %size = memref.dim %X, %which : memref<?x?xi64>
    memref.store %size, %own[] : memref<index>
    %again = memref.load %own[] : memref<index>
    %wide = arith.index_cast %again : index to i64
    memref.store %wide, %X[%c0, %c0] : memref<?x?xi64>"""
    text = kernel({"X": "memref<?x?xi64>", "which": "index"}, body)
    assert run(text, unit, [np.zeros((3, 5), np.int64), 1], "--block", 1)[0][0, 0] == 5
    assemble(text, unit)


def test_amd_reaches_a_kernels_buffers_as_global_memory():
    code = assemble(EXAMPLE.read_text(), "gfx942")
    assert "global_load" in code
    assert not re.search("flat_load|v_accvgpr_mov", code)


def test_a_long_loop_carries_its_pointers_and_does_not_spill(tmp_path):
    text = str(Matmul(tiles=4, steps=8))
    (tmp_path / "k.ptx").write_text(compile_text(text, "sm_80").stdout)
    assert " 0 bytes spill stores" in ptxas(tmp_path / "k.ptx", "sm_80", "-v").stderr
    a, b, c = (
        numbers("f16", 1024, 1024),
        numbers("f16", 1024, 1024, seed=1),
        numbers("f32", 1024, 1024),
    )
    got = run(text, "sm_80", [a, b, c, 0])[2]
    np.testing.assert_array_equal(got[:64, :64], product(a[:64], b[:, :64], c[:64, :64]))


@pytest.mark.parametrize(("chip", "stage"), [("sm_80", "nvvm"), ("gfx942", "rocdl")])
def test_lowered_mlir_compiles_again(chip, stage):
    lowered = warpmat("compile", ROOT / "examples/matmul.mlir", "-t", chip, "--emit", stage).stdout
    assert re.search("mma.sync|v_mfma", assemble(lowered, chip))


def test_a_loop_keeps_its_hints():
    loop = "scf.for %i = %c0 to %n step %c1 { memref.store %i, %A[%i] : memref<?xindex> }"
    hint = " {loop_annotation = #llvm.loop_annotation<unroll = <disable = true>>}"
    for body, has_hint in [(loop, False), (loop + hint, True)]:
        text = kernel({"A": "memref<?xindex>", "n": "index"}, body)
        assert ("nounroll" in assemble(text, "sm_80")) == has_hint


@pytest.mark.parametrize(
    "names",
    [
        "%x = memref.get_global @s : {0}\n%y = memref.get_global @s : {0}",
        "%x = arith.select %c, %A, %B : {1}\n%y = memref.cast %A : {1} to {1}",
        "%y = arith.select %c, %A, %B : {1}\n%x = memref.cast %A : {1} to {1}",
    ],
)
def test_lanes_meet_between_accesses_to_one_buffer_by_two_names(names):
    plain, tile = "memref<16x16xf16>", "!tile.matrix<16x16xf16, acc>"
    shared = "memref<16x16xf16, #gpu.address_space<workgroup>>"
    buffer = shared if "@s" in names else plain
    body = f"""{names.format(shared, plain)}
        %a = tile.load %C[%c0, %c0] : {plain} -> {tile}
        tile.store %a, %x[%c0, %c0] : {tile}, {buffer}
        %b = tile.load %y[%c0, %c0] {{transpose}} : {buffer} -> {tile}
        tile.store %b, %D[%c0, %c0] : {tile}, {plain}"""
    parameters = dict.fromkeys("ABCD", plain) | {"c": "i1"}
    code = assemble(
        kernel(parameters, body, beside=f'memref.global "private" @s : {shared}'), "sm_80"
    )
    assert re.search(r"\tst\..*bar.warp.sync.*\tld", code, re.S)
