"""Shapes, types, transposes and alignments on every kind of matrix unit, against NumPy."""

# ruff: noqa: E501  (an instruction stays on one line)

import itertools
import json
import random

import numpy as np
import pytest
from harness import warpmat
from tile.kernels import (
    AMD,
    NVIDIA,
    Product,
    assemble,
    compile_text,
    kernel,
    numbers,
    product,
    refusal,
    run,
)

UNITS = NVIDIA + AMD
SHAPES = [(16, 16, 16), (16, 8, 16), (32, 8, 16), (8, 32, 16), (16, 16, 32), (32, 32, 32), (64, 64, 16), (8, 8, 4), (16, 16, 8), (24, 40, 48), (5, 7, 3), (17, 33, 19), (1, 1, 1)]  # fmt: skip
PLACES = [(96, (16, 16)), (96, (0, 0)), (96, (3, 1)), (96, (1, 4)), (97, (16, 16)), (98, (2, 2))]

# The units that have each product, besides those that lack nothing.
SINCE_AMPERE = ["sm_80", "sm_80/wmma", "sm_90"]
CDNA = ["gfx908", "gfx90a", "gfx942", "gfx950"]
WITH_INTEGERS = ["sm_72", *UNITS[1:]]
WITH_NIBBLES = ["sm_75", "sm_80", "sm_90", *AMD]
WITH_FP8 = ["sm_89", "sm_90", "sm_120a", "gfx950", "gfx1201", "gfx1250"]
WITH_FP4 = ["sm_120a", "gfx950", "gfx1250"]
TYPES = {
    "f16 f16 f32": UNITS,
    "f16 f16 f16": UNITS,
    "f32 f32 f32": [*SINCE_AMPERE, *CDNA, "gfx1250"],
    "f64 f64 f64": [*SINCE_AMPERE, *CDNA[1:]],
    "si8 si8 i32": WITH_INTEGERS,
    "ui8 ui8 i32": WITH_INTEGERS,
    "ui8 si8 i32": WITH_INTEGERS,
    "si8 ui8 i32": WITH_INTEGERS,
    "bf16 bf16 f32": SINCE_AMPERE + AMD,
    "bf16 bf16 bf16": SINCE_AMPERE + AMD,
    "si4 si4 i32": WITH_NIBBLES,
    "ui4 si4 i32": WITH_NIBBLES,
    "si8 ui4 i32": WITH_NIBBLES,
    "f8E4M3FN f8E5M2 f32": WITH_FP8,
    "f8E5M2 f8E5M2 f16": WITH_FP8,
    "f8E4M3FNUZ f8E5M2FNUZ f32": ["gfx942"],
    "f4E2M1FN f4E2M1FN f32": WITH_FP4,
    "f6E2M3FN f4E2M1FN f32": WITH_FP4,
    "f8E4M3FN f6E3M2FN f32": WITH_FP4,
}
PAIRS = [(types, unit) for types, units in TYPES.items() for unit in units]


def case(types, shape, transposed="", place=PLACES[0]):
    in_gpu_dialect = set(types.split()) <= {"f16", "f32", "f64", "si8", "ui8", "i32"}
    return Product(*shape, types, transposed, *place, "gpu" if in_gpu_dialect else "tile")


def drawn(types, rng):
    transposed = "".join(x for x in "abcd" if rng.random() < 0.4)
    return case(types, rng.choice(SHAPES), transposed, rng.choice(PLACES))


@pytest.mark.parametrize(("types", "unit"), PAIRS)
def test_every_type_on_every_unit(types, unit):
    case(types, (32, 32, 64), "b").check(unit)
    drawn(types, random.Random(types + unit)).check(unit)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80", "gfx942", "gfx1100"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_shape(shape, unit):
    case("f16 f16 f32", shape).check(unit)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80"])
@pytest.mark.parametrize("transposed", ["a", "b", "ab", "c", "d", "abcd"])
def test_transposes(transposed, unit):
    case("f16 f16 f16", (32, 16, 32), transposed).check(unit)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80"])
@pytest.mark.parametrize("place", PLACES, ids=str)
def test_alignments(place, unit):
    case("f16 f16 f32", SHAPES[0], "", place).check(unit)


@pytest.mark.parametrize(("types", "unit"), random.Random(1).sample(PAIRS, 24))
def test_the_assembler_accepts_it(types, unit):
    code = assemble(drawn(types, random.Random(unit + types)).text(), unit)
    assert "mma" in code or "v_mfma" in code


@pytest.mark.parametrize("chip", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize("types", ["f16 f16 f32", "f16 f16 f16", "ui4 si4 i32"])
def test_waves_of_64_where_32_is_usual(types, chip):
    drawn(types, random.Random(types + chip)).check(chip, options=["--wave", 64])


@pytest.mark.conformance
@pytest.mark.parametrize("types", TYPES)
def test_every_chip_computes_it_or_names_those_that_do(types):
    forms = json.loads(warpmat("list", "--json", "--type", "f16").stdout)
    for chip in sorted({chip for form in forms for chip in form["targets"]}):
        one = drawn(types, random.Random(types + chip))
        tried = compile_text(one.text(), chip, "--emit", "llvm", status=None)
        if tried.returncode == 0:
            one.check(chip)
        else:
            assert f"error: {chip} does not have" in tried.stderr
            assert chip not in TYPES[types]


@pytest.mark.conformance
@pytest.mark.parametrize(("types", "unit"), PAIRS)
def test_the_whole_matrix(types, unit):
    places = itertools.cycle(PLACES[:5])
    for shape, transposed in itertools.product(SHAPES, ["", "b", "acd"]):
        one = case(types, shape, transposed, next(places))
        one.check(unit)
        if transposed == "b":
            assemble(one.text(), unit)


@pytest.mark.parametrize("transposed", ["", "b"])
def test_b_is_loaded_two_registers_at_a_time(transposed):
    ptx = compile_text(case("f16 f16 f16", (16, 32, 16), transposed).text(), "sm_80").stdout
    assert ptx.count("ld.global.v2.b32") == 4


@pytest.mark.parametrize("unit", ["sm_75", "sm_80", "gfx1201"])
@pytest.mark.parametrize("turned", [(0, 0, 0), (1, 1, 1), (1, 0, 1), (0, 1, 0)], ids=str)
def test_the_order_in_which_a_product_is_held_does_not_show(turned, unit):
    """Not in edges, in a map's positions, nor when B is also loaded the other way."""
    x, a, b, c = (
        "memref<32x32xf16>",
        *(f"!tile.matrix<32x32xf16, {role}>" for role in ("a", "b", "acc")),
    )
    ways = ["{transpose}" * one for one in turned]
    body = f"""%a = tile.load %A[%c0, %c0] extent(%rows, %c32) : {x} -> {a}
    %sums0 = tile.load %D[%c0, %c0] {{transpose}} : {x} -> {c}"""
    for i, way in enumerate(ways):
        edge = "extent(%c32, %cols)" if i == 1 else ""
        body += f"""
        %b{i} = tile.load %B[%c0, %c0] {edge} {way} : {x} -> {b}
        %sums{i + 1} = tile.mma %a, %b{i}, %sums{i} : {a}, {b}, {c}"""
    body += f"""
    %d = tile.map(%sums3) : ({c}) -> {c} {{
    ^bb0(%sum: f16, %row: index, %col: index):
      %number = arith.index_cast %col : index to i32
      %term = arith.sitofp %number : i32 to f16
      %total = arith.addf %sum, %term : f16
      tile.yield %total : f16
    }}
    tile.store %d, %D[%c0, %c0] extent(%c32, %cols) : {c}, {x}"""
    text = kernel({"A": x, "B": x, "D": x, "rows": "index", "cols": "index"}, body)
    left, right, before = (numbers("f16", 32, 32, seed=seed) for seed in range(3))
    for rows, cols in [(32, 32), (19, 27)]:
        total = sum(right.T if one else right for one in turned)
        sums = product(left * (np.arange(32) < rows)[:, None], total, before.T) + np.arange(32)
        got = run(text, unit, [left, right, before, rows, cols])[2]
        np.testing.assert_array_equal(got, np.where(np.arange(32) < cols, sums, before))


@pytest.mark.parametrize("unit", ["sm_80", "sm_80/wmma"])
def test_f32_is_rounded_to_the_nearest_tf32(unit):
    one = case("f32 f32 f32", (16, 16, 8))
    arrays = one.arrays()
    arrays[0][:] = 1 + 2.0**-10 - 2.0**-13
    one.check(
        unit, arrays=arrays, reference=lambda a, b, c: product(np.full(a.shape, 1 + 2.0**-10), b, c)
    )


@pytest.mark.parametrize(
    ("unit", "instruction"),
    [
        ("sm_70", "wmma.mma.sync.aligned.row.row.m32n8k16.f32.f32"),
        ("sm_75", "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"),
        ("sm_80", "\tmma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"),
        ("sm_90/wmma", "wmma.mma.sync.aligned.row.row.m32n8k16.f32.f32"),
        ("gfx942", "v_mfma_f32_16x16x16_f16"),
        ("gfx950", "v_mfma_f32_16x16x32_f16"),
        ("gfx1100", "v_wmma_f32_16x16x16_f16"),
        ("gfx1250", "v_wmma_f32_16x16x32_f16"),
    ],
)
def test_the_best_instruction_is_chosen(unit, instruction):
    assert instruction in compile_text(Product(32, 8, 32).text(), unit).stdout


@pytest.mark.parametrize(
    ("types", "unit", "has_it"),
    [
        ("f64 f64 f64", "sm_75", "sm_80"),
        ("si8 si8 i32", "sm_70", "sm_72"),
        ("f32 f32 f32", "gfx1100", "gfx908"),
    ],
)
def test_a_type_that_the_chip_lacks_names_those_that_have_it(types, unit, has_it):
    message = refusal(Product(types=types).text(), unit)
    assert message.startswith(f"k.mlir:6:6: error: {unit} does not have")
    assert has_it in message
