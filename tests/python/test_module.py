"""The Python package."""

import json
import pickle
import signal
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
import warpmat
from harness import BIN, ROOT, call
from harness import warpmat as command
from sim.running import ptx

EXAMPLE = ROOT / "examples/matmul.mlir"
MMA = "mma.m16n8k16.row.col.f32.f16.f16.f32"
COUNT = ptx("red.add.u32 [%a_], 1;")


def numbers(shape, kind=np.float16):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(kind)


class Foreign:
    """An array of another library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def test_the_catalogue_answers_as_the_command_does():
    listed = command("list", "-t", "gfx942", "--type", "bf16", "--json").stdout
    assert warpmat.instructions(target="gfx942", type="bf16") == json.loads(listed)
    assert warpmat.instruction(MMA) == json.loads(command("show", MMA, "--json").stdout)
    (best,) = warpmat.instructions(target="sm_90a", type="bf16", best=True)
    assert best["family"] == "wgmma"


def test_a_layout_is_arrays_and_a_picture():
    layout = warpmat.layout(MMA, "d")
    row, col = np.indices((16, 8))
    assert np.array_equal(layout.lanes, row % 8 * 4 + col // 2)
    assert np.array_equal(layout.registers, row // 8 * 2 + col % 2)
    assert layout.places[-1].tolist() == (0, 15, 7, 31, 3, 0, 31)
    assert layout._repr_svg_() == command("layout", MMA, "--operand=d", "--format=svg").stdout
    assert repr(layout) == command("layout", MMA, "--operand=d").stdout
    assert warpmat.layout("v_mfma_f32_16x16x4_4b_f16", "a").lanes.shape == (4, 16, 4)
    assert warpmat.layout("v_wmma_f32_16x16x16_f16", "a", target="gfx1100").lanes.max() == 15


def test_a_source_is_a_path_or_the_code():
    wanted = command("compile", EXAMPLE, "-t", "sm_80").stdout
    text = EXAMPLE.read_text()
    for source in (EXAMPLE, str(EXAMPLE), text, text.encode(), "\ufeff" + text):
        compiled = warpmat.compile(source, target="sm_80")
        assert compiled.text.split(".entry")[1] == wanted.split(".entry")[1]
    assert compiled.launch["kernels"][0]["parameters"][0]["shape"] == [256, 256]
    copy = pickle.loads(pickle.dumps(compiled))
    assert (copy, copy.launch) == (compiled, compiled.launch)
    assert warpmat.compile(EXAMPLE, target="gfx942", emit="hsaco").code.startswith(b"\x7fELF")
    with pytest.raises(FileNotFoundError):
        warpmat.compile("absent.mlir", target="sm_80")


def test_errors_carry_their_diagnostics():
    with pytest.raises(warpmat.Error) as raised:
        warpmat.compile(b"func.func @f() {\n  \xff\n}", target="sm_80")
    found = pickle.loads(pickle.dumps(raised.value)).diagnostic
    assert (found.file, found.line, found.column) == ("<source>", 2, 3)
    assert str(raised.value).startswith("<source>:2:3: error: ")
    assert not isinstance(raised.value, warpmat.UsageError)

    for wrong in ({"target": "sm_81"}, {"target": 80}, {"target": "sm_80", "emit": "exe"}):
        with pytest.raises(warpmat.UsageError):
            warpmat.compile(EXAMPLE, **wrong)
    with pytest.raises(warpmat.Error, match=r"outside|bounds"):
        warpmat.run(COUNT, np.zeros(1, np.uint8), target="sm_90a")
    with pytest.raises(warpmat.UsageError, match="neither a NumPy array"):
        warpmat.run(COUNT, [0], target="sm_90a")


def test_check_returns_its_findings():
    assert warpmat.check(EXAMPLE, target="sm_80") == warpmat.Findings([], [])
    ir = warpmat.compile(EXAMPLE, target="sm_80", emit="llvm").code
    assert "sm_80 and later" in warpmat.check(ir, target="sm_75").errors[0].message


@pytest.mark.parametrize(
    "given_as",
    [
        np.array,
        np.asfortranarray,
        Foreign,
        lambda x: Foreign(x.T.copy().T),
        lambda x: x.astype(x.dtype.newbyteorder()),
    ],
)
def test_a_kernel_changes_any_array_in_place(given_as):
    a, b, c = numbers((256, 256)), numbers((256, 257))[:, 1:], numbers((256, 256), np.float32)
    expected, result = a.astype(np.float32) @ b + c, given_as(c)
    a.flags.writeable = False
    report = warpmat.run(EXAMPLE, a, given_as(b), result, target="sm_80", grid=(8, 8), on="sim")
    assert np.array_equal(getattr(result, "array", result), expected)
    assert report.device == "the simulator"


def test_a_read_only_array_is_never_written():
    count = np.zeros(1, np.uint32)
    count.flags.writeable = False
    with pytest.raises(warpmat.UsageError, match="read-only"):
        warpmat.run(COUNT, count, target="sm_90a")
    assert count == 0


def test_stats_and_tensor_maps():
    count = np.zeros((), np.uint32)
    report = warpmat.run(COUNT, count, target="sm_90a", grid=3, block=[8, 8], stats=True)
    assert count == 192
    assert [line.executions for line in report.stats if line.opcode.startswith("red")] == [6]

    compiled = warpmat.compile(warpmat.matmul_source(64, 64, 64), target="sm_90a")
    (kernel,) = compiled.launch["products"][0]["variants"][0]["launches"]
    arrays = numbers((64, 64)), numbers((64, 64))[::-1].copy(), np.zeros((64, 64), np.float16)
    maps = [
        warpmat.TensorMap(array, one["box"][::-1], one["swizzle"])
        for array, one in zip(arrays, kernel["tensor_maps"], strict=True)
    ]
    shape = {"grid": kernel["blocks"], "shared": kernel["shared_bytes"]}
    warpmat.run(compiled.text, *[None] * 21, *maps, target="sm_90a", **shape)
    assert np.array_equal(arrays[2], arrays[0] @ arrays[1])


@pytest.mark.parametrize("target", ["sm_89", "sm_90a", "gfx950"])
@pytest.mark.parametrize(
    "kind",
    [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.int8, np.float32, np.float64],
)
def test_matmul(kind, target):
    a, b = numbers((40, 48), kind), numbers((56, 48), kind).T
    found = warpmat.matmul(a, b, target=target)
    assert np.array_equal(found, (a.astype(float) @ b.astype(float)).astype(found.dtype))
    assert found.itemsize > 1


@pytest.mark.parametrize("batch", [0, 1, 3])
def test_matmul_with_batches_and_an_epilogue(batch):
    a, b, bias = numbers((batch, 9, 20)), numbers((batch, 20, 11)), numbers((11,), np.float32)
    found = warpmat.matmul(
        Foreign(a), b, target="sm_80", bias=bias, scale=0.5, activation="relu", dtype=np.float32
    )
    assert np.array_equal(found, np.maximum(a @ b * 0.5 + bias, 0))


def test_matmul_refuses_what_does_not_fit():
    square = numbers((8, 8))
    for other, cause in [
        (numbers((9, 8)), "shapes"),
        (numbers((8, 8), np.int64), "no int64"),
        (numbers((8, 8), np.float32), "one type"),
    ]:
        with pytest.raises(warpmat.UsageError, match=cause):
            warpmat.matmul(square, other, target="sm_80")


def test_other_threads_go_on_and_ctrl_c_stops_an_endless_kernel():
    started = np.zeros(1, np.uint32)

    def interrupt():
        while not started[0]:
            pass
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        warpmat.run(ptx("again: st.u32 [%a_], 1; bra again;"), started, target="sm_90a", on="sim")


def test_the_stub_says_what_the_module_has():
    stub = (ROOT / "python/warpmat/_native.pyi").read_text()
    names = [name for name in dir(warpmat._native) if not name.startswith("_")]
    for name in list(names):
        if isinstance(kind := getattr(warpmat._native, name), type):
            names += [field for field in vars(kind) if not field.startswith("_")]
    assert [name for name in names if not any(f"{name}{end}" in stub for end in ":( ")] == []


def test_it_shares_a_process_with_another_llvm():
    script = "import ctypes; ctypes.CDLL('libLLVM.so.22.1', ctypes.RTLD_GLOBAL); import warpmat;"
    script += f"print(warpmat.compile({str(EXAMPLE)!r}, target='sm_80').text)"
    assert "mma.sync" in call(sys.executable, "-c", script, cwd=BIN.parent / "python").stdout


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_tensors_of_pytorch(name):
    torch = pytest.importorskip("torch")
    a, b = (torch.from_numpy(numbers(shape, np.float32)) for shape in ((40, 48), (56, 48)))
    narrow = getattr(torch, name)
    found = warpmat.matmul(a.to(narrow), b.to(narrow).T, target="sm_90a", dtype=np.float32)
    assert np.array_equal(found, (a @ b.T).numpy())


def test_a_compile_does_not_depend_on_those_before_it():
    def named(field):
        kind = f'!llvm.struct<"pair", (i32, {field})>'
        return f"llvm.func @k(%p: !llvm.ptr, %v: {kind}) attributes {{nvvm.kernel}} {{" + (
            f"llvm.store %v, %p : {kind}, !llvm.ptr\nllvm.return }}"
        )

    files = sorted((ROOT / "examples").glob("*.mlir"))
    for chip in ("sm_90a", "gfx942", "sm_80"):
        for file in files:
            alone = call(BIN / "warpmat", "compile", file, "-t", chip, "--emit=llvm").stdout
            assert warpmat.compile(file, target=chip, emit="llvm").text == alone
    for field in ("i32", "f64"):
        assert ".entry k" in warpmat.compile(named(field), target="sm_80").text


def test_views_that_overlap_lose_no_write():
    source = """gpu.module @k { gpu.func @f(%A: memref<4xf32>, %B: memref<4xf32>) kernel {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %x = arith.constant 7.0 : f32
        memref.store %x, %A[%c0] : memref<4xf32>
        memref.store %x, %B[%c1] : memref<4xf32>
        gpu.return } }"""
    x = np.zeros(8, np.float32)
    warpmat.run(source, x[::2], x[::2], target="sm_80", block=1, on="sim")
    assert x[:3].tolist() == [7, 0, 7]
    x = np.zeros(8, np.float32)
    with pytest.raises(warpmat.UsageError, match="overlap"):
        warpmat.run(source, x[:4], x[::2], target="sm_80", block=1, on="sim")


def test_one_narrow_float_is_not_taken_for_another():
    source = "gpu.module @k { gpu.func @f(%A: memref<4xf8E4M3FN>) kernel { gpu.return } }"
    warpmat.run(source, np.ones(4, ml_dtypes.float8_e4m3fn), target="sm_89", on="sim")
    with pytest.raises(warpmat.Error, match="e4m3, and the array has e5m2"):
        warpmat.run(source, np.ones(4, ml_dtypes.float8_e5m2), target="sm_89", on="sim")
