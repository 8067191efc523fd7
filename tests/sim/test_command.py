"""Arguments, .npy files and the other things that `warpmat run` takes from its user."""

import io
import random
import struct

import numpy as np
import pytest
from harness import ROOT, call, warpmat
from sim.running import fault, keep_seed, launch, ptx, run

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def storing(kind):
    return f"""{HEADER} .entry k(.param .u64 out, .param .{kind} x) {{
        .reg .b64 %out; .reg .{kind} %x; ld.param.u64 %out, [out];
        ld.param.{kind} %x, [x]; st.global.{kind} [%out], %x; }}"""


@pytest.mark.parametrize(
    ("kind", "text", "packing", "value"),
    [("u32", "-3", "i", -3), ("s32", "0xff", "i", 255), ("u64", str(2**64 - 1), "Q", 2**64 - 1),
     ("b32", "-2.5", "f", -2.5), ("b32", "7", "i", 7), ("b64", "1e-3", "d", 1e-3),
     ("f32", "3", "f", 3), ("f32", "-.5", "f", -0.5), ("f64", "-inf", "d", -np.inf),
     ("b16", "1.5", "e", 1.5), ("u8", "-1", "B", 255)],
)  # fmt: skip
def test_a_number_takes_its_parameters_type(kind, text, packing, value):
    (out,) = run(storing(kind), [np.zeros(8, np.uint8), text])
    assert struct.unpack_from(packing, out) == (value,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "takes 2 arguments, and 1 is given"), ([1, 2], "3 are given"), (["1.5"], "is an integer"),
     (["4294967296"], "does not fit"), (["x"], "neither a number nor"), (["0.npy"], "is a number"),
     ([1, "--grid", "0"], "is 1 to"), ([1, "--grid", "1,,2"], "whole numbers"),
     ([1, "--grid", "1,1,1,1"], "one to three"), ([1, "--block", "64,64"], "at most 1024 threads"),
     ([1, "--kernel", "z"], "the file has k"), ([1, "--shared", "999999"], "at most"),
     ([1, "--save", "1=x.npy"], "is a number"), ([1, "--save", "2=x.npy"], "there are 2"),
     ([1, "--save", "x.npy"], "N=OUT.npy"), ([1, "--save", "0=./0.npy"], "never written"),
     ([1, "--cluster", "2", "--grid", "3"], "not made of clusters")],
)  # fmt: skip
def test_a_wrong_command_line_is_refused(arguments, message):
    assert message in fault(storing("u32"), [np.zeros(8, np.uint8)], *arguments, status=2)


def test_the_block_is_by_default_what_the_kernel_requires():
    kernel = ptx("mov.u32 %r0, %ntid.y; st.u32 [%a_], %r0;").replace(") {", ") .reqntid 32, 3 {", 1)
    assert run(kernel, [np.zeros(1, np.uint32)])[0] == 3
    assert "requires --block 32,3,1" in fault(kernel, [0], "--block", 96, status=2)


def test_a_struct_is_the_bytes_of_an_array():
    kernel = f"""{HEADER} .entry k(.param .u8 first, .param .align 16 .b8 s[32], .param .u64 out) {{
        .reg .b64 %d<2>; ld.param.u64 %d0, [out]; ld.param.u64 %d1, [s + 24]; st.u64 [%d0], %d1;
        }}"""
    assert run(kernel, [1, np.arange(4), np.zeros(1, int)])[1] == 3
    assert "32 bytes" in fault(kernel, [1, np.arange(3), 0])


def test_a_struct_holds_pointers_as_fields():
    kernel = f"""{HEADER} .entry k(.param .align 16 .b8 s[16]) {{ .reg .b64 %d<2>;
        ld.param.v2.u64 {{%d0, %d1}}, [s]; st.u64 [%d1], %d0; }}"""
    out = np.zeros(1, int)
    assert run(kernel, [np.array([7, 0]), ("@8={}", out)])[1] == 7
    assert "struct that has 16" in fault(kernel, [np.arange(2), ("@9={}", out)], status=2)
    assert "must follow a struct" in fault(kernel, [("@8={}", out), np.arange(2)], status=2)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_do_not_matter(end):
    kernel = "\ufeff" + storing("u32").replace("\n", f" // \u00e9{end}") + "\0"
    assert run(kernel, [np.zeros(1, np.uint32), 5])[0] == 5
    assert fault(kernel, [0, 5]).startswith("k.ptx:6:")


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def run_on_file(folder, contents, status=0):
    """Adds 1 to the second word."""
    (folder / "k.ptx").write_text(ptx("red.add.u32 [%a_ + 4], 1;"))
    (folder / "a b.npy").write_bytes(contents)
    keep_seed(contents)
    words = ["k.ptx", "-t", "sm_90a", "--on", "sim", "--block", 1, "a b.npy", "--save", "0=out.npy"]
    done = warpmat("run", *words, cwd=folder, status=status, errors="replace")
    assert (folder / "a b.npy").read_bytes() == contents
    return done


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_every_form_of_npy_file_gives_the_same(tmp_path, version, order, dtype):
    array = np.arange(24).reshape(2, 3, 4)
    run_on_file(tmp_path, saved(array.astype(dtype, order), version))
    array[0, 0, 1] += 1
    assert np.array_equal(np.load(tmp_path / "out.npy"), array)


GOOD = saved(np.arange(4, dtype=np.int32))


@pytest.mark.parametrize(
    ("contents", "message"),
    [(b"", "not a .npy file"), (GOOD[:40], "ends within its header"), (GOOD[:-1], "promises 16"),
     (b"PK\3\4", ".npz"), (saved(np.array(["text"])), "not one of numbers"),
     (saved(np.zeros(2, "i4,f4")), "structured"), (GOOD.replace(b"(4,)", b"(-4)"), "malformed")],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_bad_npy_file_is_named_with_its_cause(tmp_path, contents, message):
    error = run_on_file(tmp_path, contents, status=1).stderr
    assert error.startswith("a b.npy: error:")
    assert message in error
    assert not (tmp_path / "out.npy").exists()


def test_damaged_npy_headers_never_crash(tmp_path):
    choose = random.Random(0)
    for _ in range(150):
        damaged = bytearray(saved(np.zeros((2, 3), ">c8", "F")))
        for _ in range(choose.randint(1, 3)):
            damaged[choose.randrange(6, 75)] = choose.choice(b"019(),'{}[ LVf\0\xff")
        assert run_on_file(tmp_path, bytes(damaged), status=None).returncode in (0, 1)


def example_arrays():
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 256, 256)).astype(np.float16)
    return [a, b, np.ones((256, 256), np.float32)]


EXAMPLE = ROOT / "examples/matmul.mlir"


@pytest.mark.parametrize("chip", ["sm_70", "sm_80", "sm_90", "gfx942", "gfx1100"])
def test_the_example_runs_from_mlir(chip):
    a, b, c = example_arrays()
    done, arrays = launch(EXAMPLE, [a, b, c], "--grid", "8,8", chip=chip)
    assert np.array_equal(arrays[2], a.astype(np.float32) @ b + c)
    assert ("is not known; the simulator uses" in done.stderr) == (chip == "gfx1100")


@pytest.mark.parametrize("family", ["mma", "wmma"])
def test_llc_makes_ptx_with_the_same_result(tmp_path, family):
    arrays = [one / np.float16(3) for one in example_arrays()]
    warpmat(
        "compile",
        EXAMPLE,
        "-t",
        "sm_80",
        "--family",
        family,
        "--emit",
        "llvm",
        "-o",
        tmp_path / "k.ll",
    )
    call("llc-22", "-mcpu=sm_80", "-mattr=+ptx80", tmp_path / "k.ll", "-o", tmp_path / "k.ptx")
    ours = run(EXAMPLE, arrays, "--grid", "8,8", "--family", family, chip="sm_80")[2]
    descriptors = [part for array in arrays for part in (0, array, 0, 256, 256, 256, 1)]
    assert np.array_equal(
        run(tmp_path / "k.ptx", descriptors, "--grid", "8,8", chip="sm_80")[2], ours
    )


def test_a_memref_is_checked_against_its_array():
    a, b, c = example_arrays()
    assert "must be of float16, not float32" in fault(EXAMPLE, [c, b, c])
    assert "is 256x256, and the array is 256x128" in fault(EXAMPLE, [a, b[:, :128], c])
    assert "needs a .npy file" in fault(EXAMPLE, [a, 0, c], status=2)


def test_a_fault_names_the_line_of_mlir():
    error = fault(EXAMPLE, example_arrays(), "--grid", "8,9")
    assert (
        "subgroup_mma_load_matrix %C"
        in EXAMPLE.read_text().splitlines()[int(error.split(":")[1]) - 1]
    )


def test_a_dynamic_memref_takes_the_shape_of_its_array(tmp_path):
    (tmp_path / "k.mlir").write_text("""gpu.module @m {
      gpu.func @k(%a: memref<?x?xf32>, %x: f32) kernel {
        %one = arith.constant 1 : index
        %cols = memref.dim %a, %one : memref<?x?xf32>
        %last = arith.subi %cols, %one : index
        memref.store %x, %a[%one, %last] : memref<?x?xf32>
        gpu.return
    } }""")
    (a,) = run(tmp_path / "k.mlir", [np.zeros((2, 3), np.float32), -2])
    assert a.tolist() == [[0, 0, 0], [0, 0, -2]]


def test_no_output_replaces_another_or_the_source(tmp_path):
    source = (ROOT / "examples/matmul.mlir").read_text()
    (tmp_path / "k.mlir").write_text(source)
    (tmp_path / "k.ptx").write_text(ptx(""))
    np.save(tmp_path / "a.npy", np.zeros(1))
    compiling = "compile", "k.mlir", "-t", "sm_80"
    running = "run", "k.ptx", "-t", "sm_90a", "--on", "sim", "a.npy"
    for words, message in [
        ((*compiling, "-o", "x", "--launch", "./x"), "the same file"),
        ((*compiling, "-o", "./k.mlir"), "never written"),
        ((*running, "--save", "0=x", "--save", "0=x"), "the same file"),
        ((*running, "--save", "0=k.ptx"), "never written"),
    ]:
        assert message in warpmat(*words, cwd=tmp_path, status=2).stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.npy", "k.mlir", "k.ptx"]
    assert (tmp_path / "k.mlir").read_text() == source


def test_ptx_may_come_through_a_pipe():
    error = warpmat("run", "-", "-t", "sm_90a", "--on", "sim", 0, input=ptx("trap;"), status=1)
    assert "block 0,0,0" in error.stderr
