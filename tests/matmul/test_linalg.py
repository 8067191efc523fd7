"""The ways in which users write a product and its epilogue, and those that are refused."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, warpmat
from matmul.products import TYPES, small
from sim.running import fault, run
from tile.kernels import run as run_tiles

CHIPS = ["sm_80", "sm_90a", "sm_100a", "gfx942"]
A, B, C = "memref<40x24xf16>", "memref<24x56xf16>", "memref<40x56xf32>"
PLAIN = f"linalg.matmul ins(%a, %b : {A}, {B}) outs(%c : {C})"
SAME = "affine_map<(i, j) -> (i, j)>"


def function(parameters, body):
    return f"func.func @f({parameters}) {{\n{body}\nreturn\n}}"


def generic(inputs, output, body):
    """Each operand is a name, a type and the indices. Its element is called %x and its name."""
    every = [*inputs, output]
    maps = ", ".join(f"affine_map<(i, j) -> ({indices})>" for _, _, indices in every)
    names, types = (", ".join(one[part] for one in inputs) for part in (0, 1))
    elements = [kind.split("<")[1].rstrip(">").split("x")[-1] for _, kind, _ in every]
    arguments = ", ".join(
        f"%x{one[0][1:]}: {kind}" for one, kind in zip(every, elements, strict=True)
    )
    return f"""linalg.generic {{indexing_maps = [{maps}],
        iterator_types = ["parallel", "parallel"]}}
        {f"ins({names} : {types})" if inputs else ""} outs({output[0]} : {output[1]}) {{
        ^bb0({arguments}): {body}\nlinalg.yield %r : {elements[-1]} }}"""


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "f.mlir").write_text(text)
        return tmp_path / "f.mlir"

    return write


@pytest.fixture
def abc():
    random = np.random.default_rng(0)
    return [
        small(random, *one) for one in [((40, 24), "f16"), ((24, 56), "f16"), ((40, 56), "f32")]
    ]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_example_takes_tensors(chip):
    random = np.random.default_rng(0)
    x, weights = small(random, (37, 1024), "bf16"), small(random, (512, 1024), "bf16")
    bias, y = small(random, 512, "f32"), np.ones((37, 512), TYPES["bf16"])
    *_, y = run(ROOT / "examples/linear.mlir", [x, weights, bias, y], chip=chip)
    expected = np.maximum(x.astype(np.float32) @ weights.astype(np.float32).T + bias, 0)
    assert np.array_equal(y, expected.astype(y.dtype))


@pytest.mark.parametrize("chip", CHIPS)
def test_two_results_one_transposed_with_scales_by_row_and_indices(file, abc, chip):
    a, b, c = abc
    d, rows, one = "memref<56x40xf16>", "memref<40xf32>", "memref<f32>"
    masked = """%i = linalg.index 0 : index\n%j = linalg.index 1 : index
        %above = arith.cmpi ult, %i, %j : index
        %scaled = arith.mulf %xc, %xrows : f32\n%shifted = arith.addf %scaled, %xone : f32
        %chosen = arith.select %above, %low, %shifted : f32
        %r = arith.truncf %chosen : f32 to f16"""
    inputs = [("%c", C, "i, j"), ("%rows", rows, "i"), ("%one", one, "")]
    text = function(
        f"%a: {A}, %b: {B}, %c: {C}, %d: {d}, %rows: {rows}, %one: {one}, %high: f32",
        f"%low = arith.negf %high : f32\n{PLAIN}\n{generic(inputs, ('%d', d, 'j, i'), masked)}",
    )
    scales = np.arange(40, dtype=np.float32) / 8
    arguments = [a, b, c, np.zeros((56, 40), np.float16), scales, np.array(3, np.float32), 99]
    _, _, sums, turned, *_ = run(file(text), arguments, chip=chip)
    assert np.array_equal(sums, a @ b + c)
    expected = np.where(np.tri(40, 56, dtype=bool), sums * scales[:, None] + 3, -99)
    assert np.array_equal(turned, expected.astype(np.float16).T)


@pytest.mark.parametrize("chip", CHIPS)
def test_named_ops_on_tensors_with_a_broadcast_factor(file, chip):
    a, b, turned, c = (f"tensor<{size}xf16>" for size in ("3x40x24", "56x24", "24x56", "3x40x56"))
    maps = ", ".join(
        f"affine_map<(b, m, n, k) -> ({one})>" for one in ("b, m, k", "k, n", "b, m, n")
    )
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
        %zero = arith.constant dense<0.0> : {c}
        %room = tensor.empty() : {turned}
        %t = linalg.transpose ins(%b : {b}) outs(%room : {turned}) permutation = [1, 0]
        %p = linalg.batch_matmul indexing_maps = [{maps}] ins(%a, %t : {a}, {turned})
            outs(%zero : {c}) -> {c}
        %s = linalg.add ins(%p, %c : {c}, {c}) outs(%c : {c}) -> {c}
        %r = linalg.elementwise kind=#linalg.elementwise_kind<max_signed>
            ins(%s, %zero : {c}, {c}) outs(%s : {c}) -> {c}
        return %r : {c} }}"""
    random = np.random.default_rng(0)
    given = [small(random, shape, "f16") for shape in ((3, 40, 24), (56, 24), (3, 40, 56))]
    *kept, result = run(file(text), [*given, np.ones_like(given[2])], chip=chip)
    assert np.array_equal(result, np.maximum(given[0] @ given[1].T + given[2], 0))
    assert np.array_equal(kept[2], given[2])


def strided_product(file, chip, layouts, sizes=(40, 56, 24), kind="f16", result="f32"):
    """Each layout is an offset and two strides. The gaps between elements must stay as they are."""
    m, n, k = sizes
    random, types, buffers, views = np.random.default_rng(0), [], [], []
    for shape, name, (offset, *steps) in zip(
        [(m, k), (k, n), (m, n)], [kind, kind, result], layouts, strict=True
    ):
        types.append(f"memref<{shape[0]}x{shape[1]}x{name}, strided<{steps}, offset: {offset}>>")
        buffers.append(np.zeros(offset + np.dot(np.subtract(shape, 1), steps) + 1, TYPES[name]))
        strides = np.multiply(steps, buffers[-1].itemsize)
        views.append(np.lib.stride_tricks.as_strided(buffers[-1][offset:], shape, strides))
        views[-1][...] = small(random, shape, name)
        if (offset, *steps) == (0, shape[1], 1):  # run wants a dense memref in its own shape
            buffers[-1] = views[-1]
    body = "linalg.matmul ins(%a, %b : {}, {}) outs(%c : {})".format(*types)
    source = file(function("%a: {}, %b: {}, %c: {}".format(*types), body))
    found = run(source, buffers, chip=chip)[2]
    views[2] += views[0].astype(TYPES[result]) @ views[1].astype(TYPES[result])
    assert np.array_equal(found, buffers[2])
    return warpmat("compile", source, "-t", chip).stderr


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("layouts", "suits_tma"),
    [
        ([(8, 32, 1), (16, 64, 1), (4, 60, 1)], True),
        ([(0, 1, 48), (8, 1, 24), (1, 1, 41)], True),
        ([(1, 32, 1), (0, 57, 1), (3, 59, 1)], False),
        ([(2, 26, 1), (4, 60, 1), (0, 56, 1)], False),
        ([(0, 50, 2), (0, 3, 75), (0, 170, 3)], False),
        ([(0, 0, 1), (0, 1, 0), (0, 56, 1)], False),
    ],
)
def test_strides_and_offsets(file, chip, layouts, suits_tma):
    said = strided_product(file, chip, layouts)
    if chip.endswith("a"):
        assert ("note: staged, since" in said) != suits_tma


@pytest.mark.conformance
@pytest.mark.parametrize("chip", CHIPS)
def test_elements_past_2_to_the_31(file, chip):
    layouts = [(0, 2**24 + 16, 1), (0, 1, 32), (0, 56, 1)]
    strided_product(file, chip, layouts, (136, 56, 32), "i8", "i32")


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("k", [24, 23])
def test_strides_that_come_at_run_time(file, abc, chip, k):
    a, b, c = abc[0][:, :k].copy(), abc[1][:k], abc[2]
    half, single = (f"memref<?x?x{kind}, strided<[?, ?], offset: ?>>" for kind in ("f16", "f32"))
    body = f"linalg.matmul ins(%a, %b : {half}, {half}) outs(%c : {single})"
    source = file(function(f"%a: {half}, %b: {half}, %c: {single}", body))
    assert np.array_equal(run(source, [a, b, c], chip=chip)[2], a @ b + c)
    said = fault(source, [a, b[1:], c], chip=chip)
    assert f"dimension 0 of argument 1 is {k - 1}, and must equal dimension 1 of argument 0" in said


def mapped(file, values, result, body, chip="sm_80"):
    """An epilogue on `values` that ignores the product, but for its shape."""
    names = {"bfloat16": "bf16", "float16": "f16", "float32": "f32", "float8_e5m2": "f8E5M2"}
    names |= {"float64": "f64", "float8_e4m3fn": "f8E4M3FN", "float8_e4m3fnuz": "f8E4M3FNUZ"}
    given, made = names[values.dtype.name], names[np.dtype(result).name]
    size = f"{len(values) // 256}x256"
    a, b, x, y = (
        f"memref<{one}>"
        for one in (f"{size}xf16", "256x256xf16", f"{size}x{given}", f"{size}x{made}")
    )
    steps = f"""%v = {body.format(given, made)}\n%never = arith.cmpf uno, %xc, %xc : f16
        %r = arith.select %never, %xy, %v : {made}"""
    text = f"linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {a})\n"
    text += generic([("%c", a, "i, j"), ("%x", x, "i, j")], ("%y", y, "i, j"), steps)
    source = file(function(f"%a: {a}, %b: {b}, %c: {a}, %x: {x}, %y: {y}", text))
    zeros = np.zeros((len(values) // 256, 256), np.float16)
    arguments = [zeros, np.zeros((256, 256), np.float16), zeros, values.reshape(zeros.shape)]
    return run(source, [*arguments, zeros.astype(result)], chip=chip)[4].ravel()


def every(kind):
    size = np.dtype(kind).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(kind)


def assert_same_numbers(found, expected):
    found, expected = found.astype(np.float32), expected.astype(np.float32)
    assert np.array_equal(found, expected, equal_nan=True)
    assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("chip", ["sm_90a", "gfx942"])
@pytest.mark.parametrize("kind", ["e4m3", "e5m2", "e4m3fnuz"])
def test_casts_of_8_bit_floats_are_those_of_ml_dtypes(file, chip, kind):
    narrow, cast = TYPES[kind], "arith.{}f %xx : {{}} to {{}}".format
    halves = every(np.float16)
    for values in (
        halves,
        np.nextafter(halves.astype(np.float32), np.inf),
        every(ml_dtypes.bfloat16),
    ):
        assert_same_numbers(
            mapped(file, values, narrow, cast("trunc"), chip), values.astype(narrow)
        )
    assert_same_numbers(mapped(file, every(narrow), np.float16, cast("ext"), chip), every(narrow))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "ulps"), [(np.float32, 2), (np.float64, 8)])
def test_erf(file, kind, ulps):
    x = np.concatenate([np.linspace(-7, 7, 65536), every(ml_dtypes.bfloat16)], dtype=kind)
    found, exact = mapped(file, x, kind, "math.erf %xx : {}"), np.vectorize(math.erf)(x)
    assert np.array_equal(np.isnan(found), np.isnan(x))
    assert np.nanmax(abs(found - exact) / np.spacing(abs(exact).astype(kind))) < ulps


def test_mlirs_own_functions_serve_for_the_rest(file):
    x = np.linspace(-9, 9, 4096, dtype=np.float32)
    for name in ("tanh", "exp"):
        found = mapped(file, x, np.float32, f"math.{name} %xx : {{}}", "sm_90a")
        np.testing.assert_allclose(found, getattr(np, name)(x), rtol=2e-6)


def test_each_function_of_a_file_is_scheduled_and_its_name_stays_text(file, abc):
    one = function(f"%a: {A}, %b: {B}, %c: {C}", PLAIN)
    main = "func.func @main() { return }"
    source = file("\n".join([one.replace("@f", '@"a b\\0A}"'), one.replace("@f", "@a_b__"), main]))
    described = source.with_suffix(".json")
    text = warpmat("compile", source, "-t", "sm_80", "--launch", described).stdout
    assert text.count(".entry a_b__") == 2
    assert json.loads(described.read_text())["products"][0]["name"] == "a b\n}"
    assert np.array_equal(run(source, abc, "--kernel", "a_b__")[2], abc[0] @ abc[1] + abc[2])
    assert "say with --kernel" in fault(source, abc, status=2)


SQUARE = "memref<8x8xf32>"
SQUARES = f"%a: {SQUARE}, %b: {SQUARE}, %c: {SQUARE}, %v: memref<8xf32>"
ADD = "%r = arith.addf %xa, %xc : f32"


def square(a="%a", b="%b", c="%c"):
    return f"linalg.matmul ins({a}, {b} : {SQUARE}, {SQUARE}) outs({c} : {SQUARE})\n"


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        (square() + square(), 3, "one product"),
        (square(c="%a"), 1, "written while other elements of it are read"),
        (f"%t = memref.alloc() : {SQUARE}\n" + square(c="%t"), 3, "neither returned nor stored"),
        (
            f"%t = memref.alloc() : {SQUARE}\n{square(c='%t')}"
            f"linalg.copy ins(%t : {SQUARE}) outs(%c : {SQUARE})",
            2,
            "read before anything is written",
        ),
        (
            f"%t = memref.alloc() : {SQUARE}\nlinalg.exp ins(%a : {SQUARE}) outs(%t : {SQUARE})\n"
            + square(a="%t"),
            4,
            "A must be a parameter",
        ),
        (
            square() + f"linalg.reduce {{arith.addf}} ins(%c : {SQUARE}) outs(%v : memref<8xf32>)"
            " dimensions = [1]",
            3,
            "reduces",
        ),
        (
            square()
            + generic([("%a", SQUARE, "i, j")], ("%c", SQUARE, "i, j"), ADD)
            .replace("ins(%a", "ins(%c")
            .replace("-> (i, j)>,", "-> (j, i)>,"),
            2,
            "only one element of the product",
        ),
        (square() + f"memref.copy %c, %a : {SQUARE} to {SQUARE}", 3, "memref.copy cannot be fused"),
        ("scf.execute_region {\n" + square() + "scf.yield }", 3, "no loops or branches"),
    ],
)
def test_refusals_name_the_line_and_the_cause(file, body, line, cause):
    said = warpmat("compile", file(function(SQUARES, body)), "-t", "sm_80", status=1).stderr
    assert f"f.mlir:{line}:" in said
    assert cause in said


@pytest.mark.parametrize(
    ("kinds", "chip", "cause"),
    [
        ("bf16 bf16 f32", "sm_75", "sm_80 and later"),
        ("f8E4M3FN f8E4M3FN f32", "sm_80", "sm_89"),
        ("f16 bf16 f32", "sm_80", "no product of f16 and bf16"),
        ("f32 f32 f16", "sm_80", "no product of f32 and f32 into f16"),
        ("i32 i32 i32", "sm_80", "no product of s32"),
        ("i4 i4 i32", "sm_80", "8 to 64 bits"),
    ],
)
def test_types_that_cannot_be_multiplied(file, kinds, chip, cause):
    types = [f"memref<8x8x{kind}>" for kind in kinds.split()]
    body = "linalg.matmul ins(%a, %b : {}, {}) outs(%c : {})".format(*types)
    source = file(function("%a: {}, %b: {}, %c: {}".format(*types), body))
    said = warpmat("compile", source, "-t", chip, status=1).stderr
    assert said.startswith(f"{source}:")
    assert cause in said


def test_an_epilogue_past_the_limit_is_refused(file):
    steps = [f"%s{i + 1} = arith.addf %s{i}, %xc : f32" for i in range(20000)]
    body = "\n".join(["%s0 = arith.negf %xc : f32", *steps, "%r = arith.negf %s20000 : f32"])
    source = file(function(SQUARES, square() + generic([], ("%c", SQUARE, "i, j"), body)))
    assert "at most 1000 steps" in warpmat("compile", source, "-t", "sm_80", status=1).stderr


def test_an_integer_division_at_a_ragged_edge():
    a, b, d = "memref<20x64xi8>", "memref<64x20xi8>", "memref<20x20xi32>"
    text = f"""func.func @f(%A: {a}, %B: {b}, %S: {d}, %D: {d}) {{
        linalg.matmul ins(%A, %B: {a}, {b}) outs(%D: {d})
        linalg.div ins(%D, %S: {d}, {d}) outs(%D: {d})
        return
    }}"""
    divisors = np.arange(1, 401, dtype=np.int32).reshape(20, 20)
    arrays = [np.ones((20, 64), np.int8), np.full((64, 20), 9, np.int8), divisors, divisors * 0]
    assert np.array_equal(run_tiles(text, "sm_80", arrays)[3], 64 * 9 // divisors)


def test_the_note_names_no_target_that_would_not_help():
    sizes = "--m", 256, "--n", 256, "--k", 256
    assert "needs the target sm_90a" in warpmat("matmul", "-t", "sm_90", *sizes).stderr
    assert "sm_90a" not in warpmat("matmul", "-t", "sm_90", *sizes, "--type", "f64").stderr
