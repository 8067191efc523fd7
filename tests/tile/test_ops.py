"""The ops other than the product, and tiles that pass through control flow and memory."""

# ruff: noqa: E501  (an instruction stays on one line)

import re

import numpy as np
import pytest
from harness import ROOT
from tile.kernels import (
    DTYPES,
    ELEMENTWISE,
    Product,
    assemble,
    compile_text,
    kernel,
    memref,
    numbers,
    packed,
    product,
    run,
)

UNITS = ["sm_70", "sm_80", "gfx942", "gfx1100"]
LAYOUTS = ["sm_70", "sm_75", "sm_90", "gfx942", "gfx1100", "gfx1201"]
A, B, C = (Product().tile(x) for x in "abc")


@pytest.mark.parametrize(
    ("unit", "shape"), [("sm_72", (16, 16)), ("sm_80", (5, 9)), ("gfx1100", (16, 16))]
)
@pytest.mark.parametrize("kind", ELEMENTWISE)
def test_elementwise(kind, unit, shape):
    for types in ["f16 f16 f32", "f16 f16 f16"] if kind.endswith("f") else ["si8 si8 i32"]:
        one = Product(*shape, 16, types)
        arrays = one.arrays()
        arrays[2][arrays[2] == 0] = 2
        arity = 1 if kind.startswith("negate") else 2
        operands, sums = ", ".join(["%d", "%c"][:arity]), one.tile("c")
        text = one.text(
            f"%e = gpu.subgroup_mma_elementwise {kind} {operands} : ({', '.join([sums] * arity)}) -> {sums}",
            "e",
        )
        one.check(
            unit,
            text,
            lambda a, b, c, arity=arity: ELEMENTWISE[kind](*[product(a, b, c), c][:arity]),
            arrays,
        )


@pytest.mark.parametrize("unit", ["sm_80", "sm_80/wmma", "gfx942"])
@pytest.mark.parametrize("k", [3, 8])
def test_a_constant_factor_adds_nothing_from_its_padding(k, unit):
    one = Product(k=k, types="f32 f32 f32")
    then = f"""%x = arith.constant 2.0 : f32
    %twos = gpu.subgroup_mma_constant_matrix %x : {one.tile("a")}
    %ones = gpu.subgroup_mma_elementwise divf %b, %b : ({one.tile("b")}, {one.tile("b")}) -> {one.tile("b")}
    %e = gpu.subgroup_mma_compute %twos, %ones, %c : {one.tile("a")}, {one.tile("b")} -> {C}"""
    arrays = one.arrays()
    arrays[1][:] = 3
    one.check(unit, one.text(then, "e"), lambda a, b, c: c + 2 * k, arrays)


@pytest.mark.parametrize(
    ("unit", "role", "rows", "cols"),
    [
        ("sm_70", "C", 16, 16),
        ("sm_70", "A", 16, 16),
        ("sm_80", "A", 16, 16),
        ("sm_80", "C", 8, 12),
        ("gfx1100", "A", 16, 16),
        ("gfx942", "C", 8, 24),
    ],
)
def test_the_lanes_own_each_element_once(unit, role, rows, cols):
    """Each lane copies its elements out, and puts them back doubled."""
    tile, lanes = f'!gpu.mma_matrix<{rows}x{cols}xf16, "{role}Op">', 64 if unit == "gfx942" else 32
    memory, seen = f"memref<{rows}x{cols}xf16>", f"memref<{rows * cols // lanes}x{lanes}xf16>"
    body = f"""%lane = gpu.lane_id
    %x = gpu.subgroup_mma_load_matrix %X[%c0, %c0] {{leadDimension = {cols} : index}} : {memory} -> {tile}
    %y = scf.for %i = %c0 to %c{rows * cols // lanes} step %c1 iter_args(%t = %x) -> {tile} {{
      %e = gpu.subgroup_mma_extract_thread_local %t[%i] : {tile} -> f16
      memref.store %e, %S[%i, %lane] : {seen}
      %f = arith.addf %e, %e : f16
      %u = gpu.subgroup_mma_insert_thread_local %f, %t[%i] : f16, {tile} -> {tile}
      scf.yield %u : {tile}
    }}
    %first = gpu.subgroup_mma_extract_thread_local %y[%c1] : {tile} -> f16
    %z = gpu.subgroup_mma_insert_thread_local %first, %y[%c1] : f16, {tile} -> {tile}
    """
    if role == "C":
        body += f"gpu.subgroup_mma_store_matrix %z, %X[%c0, %c0] {{leadDimension = {cols} : index}} : {tile}, {memory}"
    else:
        own = f"!tile.matrix<{rows}x{cols}xf16, a>"
        body += f"%w = builtin.unrealized_conversion_cast %z : {tile} to {own}\n tile.store %w, %X[%c0, %c0] : {own}, {memory}"
    x = np.arange(rows * cols, dtype=np.float16).reshape(rows, cols)
    doubled, copied = run(
        kernel({"X": memory, "S": seen}, body), unit, [x, np.zeros_like(x).reshape(-1, lanes)]
    )
    np.testing.assert_array_equal(np.sort(copied.ravel()), x.ravel())
    np.testing.assert_array_equal(doubled, 2 * x)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("rounds", [0, 3])
def test_tiles_pass_through_loops_branches_and_calls(rounds, unit):
    one = Product()
    then = f"""%block = gpu.block_id x
    %end = arith.addi %block, %c{rounds} : index
    %e = scf.for %i = %c0 to %end step %c1 iter_args(%sum = %d) -> {C} {{
      %is_second = arith.cmpi eq, %i, %c1 : index
      %next = scf.if %is_second -> {C} {{
        scf.yield %sum : {C}
      }} else {{
        %more = func.call @step(%a, %b, %sum) : ({A}, {B}, {C}) -> {C}
        scf.yield %more : {C}
      }}
      scf.yield %next : {C}
    }}
    %is_first = arith.cmpi eq, %block, %c0 : index
    %f = arith.select %is_first, %e, %c : {C}
    cf.cond_br %is_first, ^last(%f : {C}), ^last(%c : {C})
    ^last(%g: {C}):"""
    step = f"""func.func private @step(%a: {A}, %b: {B}, %c: {C}) -> {C} {{
      %d = gpu.subgroup_mma_compute %a, %b, %c : {A}, {B} -> {C}
      return %d : {C}
    }}"""
    text = one.text(then, "g").replace("gpu.func", step + "\ngpu.func")
    one.check(unit, text, lambda a, b, c: max(1, rounds) * product(a, b) + c)
    assemble(text, unit)


def test_wmma_takes_one_type_of_tile_loaded_both_ways():
    one = Product()
    then = f"""%turned = gpu.subgroup_mma_load_matrix %B[%c16, %c16] {{leadDimension = 96 : index, transpose}} : {one.memory("b")} -> {B}
    %e = gpu.subgroup_mma_compute %a, %turned, %d : {A}, {B} -> {C}"""
    one.check("sm_70", one.text(then, "e"), lambda a, b, c: product(a, b + b.T, c))


@pytest.mark.parametrize(
    ("unit", "types", "transposed", "instructions"),
    [
        ("sm_75", "f16 f16 f16", "", ["ldmatrix.sync.aligned.m8n8.x4.shared", "x4.trans.shared"]),
        ("sm_90", "bf16 bf16 bf16", "a", ["ldmatrix", "stmatrix.sync.aligned.m8n8.x4.trans"]),
        ("sm_90", "si8 si8 i32", "b", ["ldmatrix", "stmatrix"]),
        ("sm_90", "f32 f32 f32", "b", ["ldmatrix", "stmatrix"]),
        ("sm_80", "si4 si4 i32", "b", ["ldmatrix"]),
        ("sm_70", "f16 f16 f32", "", ["wmma.load.a.sync.aligned.row.m16n16k16.shared"]),
        ("gfx942", "f16 f16 f32", "", ["ds_read"]),
    ],
)
def test_tiles_pass_through_workgroup_memory(unit, types, transposed, instructions):
    one = Product(
        48, 24 if unit != "sm_70" else 16, 64, types, transposed, corner=(0, 0), dialect="tile"
    )
    then, buffers = "", []
    for x in "ab":
        shared = (
            one.memory(x).replace("96x96", "64x96").replace(">", ", #gpu.address_space<workgroup>>")
        )
        place = one.place(x).replace("%", "%S", 1)
        buffers.append(f"%S{x.upper()}: {shared}")
        then += f"tile.store %{x}, {place} : {one.tile(x)}, {shared}\n"
        then += f"%{x}2 = tile.load {place} : {shared} -> {one.tile(x)}\n"
    then += f"%e = tile.mma %a2, %b2, %c : {one.tile('a')}, {one.tile('b')}, {one.tile('c')}"
    text = one.text(then, "e").replace(" kernel {", f" workgroup({', '.join(buffers)}) kernel {{")
    one.check(unit, text)
    code = assemble(text, unit)
    assert all(instruction in code for instruction in instructions)


VIEWS = {
    "subview": ("memref.subview %X[%row, 8] [16, 16] [1, 1] : !x to", "strided<[64, 1], offset: ?>", lambda x: x[1:17, 8:24]),
    "moving": ("memref.subview %X[2, %row] [16, 16] [1, 1] : !x to", "strided<[64, 1], offset: ?>", lambda x: x[2:18, 1:17]),
    "sparse": ("memref.subview %X[0, 0] [16, 16] [2, 3] : !x to", "strided<[128, 3]>", lambda x: x[:32:2, :48:3]),
    "columns": ("memref.reinterpret_cast %X to offset: [0], sizes: [16, 16], strides: [1, 64] : !x to", "strided<[1, 64]>", lambda x: x.T[:16, :16]),
    "unknown": ("memref.reinterpret_cast %X to offset: [%row], sizes: [16, 16], strides: [%row, 1] : !x to", "strided<[?, 1], offset: ?>", lambda x: x[0][1 + np.add.outer(range(16), range(16))]),
}  # fmt: skip


@pytest.mark.parametrize("unit", ["sm_70", "sm_80"])
@pytest.mark.parametrize("view", VIEWS)
def test_views_of_a_memref(view, unit):
    op, layout, expected = VIEWS[view]
    viewed, tile = f"memref<16x16xf16, {layout}>", "!tile.matrix<16x16xf16, acc>"
    body = f"""%v = {op} {viewed}
    %t = tile.load %v[%c0, %c0] : {viewed} -> {tile}
    tile.store %t, %Y[%c0, %c0] : {tile}, memref<16x16xf16>"""
    text = "!x = memref<64x64xf16>\n" + kernel(
        {"X": "!x", "Y": "memref<16x16xf16>", "row": "index"}, body
    )
    x = np.arange(2048, dtype=np.float16).repeat(2).reshape(64, 64) + numbers("f16", 64, 64)
    np.testing.assert_array_equal(
        run(text, unit, [x, np.zeros((16, 16), np.float16), 1])[1], expected(x)
    )


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("rows", "cols"), [(16, 32), (5, 17), (0, 9), (-4, 3), (99, 1 << 40)])
def test_extents_and_strides_given_at_run_time(rows, cols, unit):
    tile, flat = "!tile.matrix<16x32xf16, a>", "memref<?xf16>"
    body = f"""%t = tile.load %X[%c1] stride %step extent(%rows, %cols) : {flat} -> {tile}
    tile.store %t, %Y[%c0] stride %c32 : {tile}, {flat}
    tile.store %t, %Z[%c0] stride %c32 extent(%rows, %c16) : {tile}, {flat}"""
    text = kernel(
        {"X": flat, "Y": flat, "Z": flat, "step": "index", "rows": "index", "cols": "index"}, body
    )
    held = np.zeros((16, 32), np.float16)
    inside = held[: max(rows, 0), :cols]
    inside[:] = numbers("f16", *inside.shape)
    # The source ends with its last element, so that a read past the extent is a fault.
    source = np.pad(inside, ((0, 0), (0, 35 - inside.shape[1]))).ravel()
    source = np.append(np.float16(9), source[: max(0, source.size - 35 + inside.shape[1])])
    blank = np.full(512, 7, np.float16)
    _, whole, part = run(text, unit, [source, blank, blank, 35, rows, cols])
    np.testing.assert_array_equal(whole.reshape(16, 32), held)
    blank.reshape(16, 32)[: max(rows, 0), :16] = held[: max(rows, 0), :16]
    np.testing.assert_array_equal(part, blank)


@pytest.mark.parametrize("unit", LAYOUTS)
@pytest.mark.parametrize(
    ("kind", "line", "m", "n"),
    [("add", "row", 32, 32), ("max", "col", 21, 13), ("min", "row", 5, 35)],
)
def test_reductions(kind, line, m, n, unit):
    one = Product(m, n, dialect="tile")
    text = one.text(
        f"%e = tile.reduce {kind} per {line} %d : {one.tile('d')} -> {one.tile('d')}", "e"
    )
    reduce = {"add": np.sum, "max": np.max, "min": np.min}[kind]
    one.check(
        unit, text, lambda a, b, c: reduce(product(a, b, c), axis=int(line == "row"), keepdims=True)
    )


@pytest.mark.parametrize(
    ("unit", "element"),
    [(unit, "f16") for unit in LAYOUTS] + [("sm_80", "f32"), ("sm_80", "f64"), ("gfx90a", "f64")],
)
@pytest.mark.parametrize("role", ["a", "b"])
def test_a_result_becomes_a_factor(role, unit, element):
    one = Product(24, 24, 24, f"{element} {element} {element}", dialect="tile")
    factors = "%p, %b" if role == "a" else "%a, %p"
    then = f"""%p = tile.cast %d : {one.tile("d")} -> {one.tile(role)}
    %e = tile.mma {factors}, %c : {one.tile("a")}, {one.tile("b")}, {one.tile("c")}"""
    arrays = [np.sign(x) for x in one.arrays()]

    def twice(a, b, c):
        return product(product(a, b, c), b, c) if role == "a" else product(a, product(a, b, c), c)

    one.check(unit, one.text(then, "e"), twice, arrays)
    if role == "a" and element == "f16" and unit in ("sm_75", "sm_90"):
        assert "shfl" not in compile_text(one.text(then, "e"), unit).stdout


@pytest.mark.parametrize("unit", UNITS)
def test_a_map_knows_its_place_and_reads_memory(unit):
    one = Product(5, 20, dialect="tile")
    then = f"""%e = tile.map(%d) : ({one.tile("d")}) -> {one.tile("d")} {{
    ^bb0(%x: f32, %row: index, %col: index):
      %r = arith.subi %c20, %col : index
      %i = arith.addi %r, %c15 : index
      %j = arith.addi %row, %c16 : index
      %bias = memref.load %C[%j, %i] : {one.memory("c")}
      %y = arith.addf %x, %bias : f32
      tile.yield %y : f32
    }}"""
    one.check(unit, one.text(then, "e"), lambda a, b, c: product(a, b, c) + c[:, ::-1])


@pytest.mark.parametrize("unit", ["sm_80", "gfx942", "gfx1201"])
@pytest.mark.parametrize("length", [1, 75])
def test_the_attention_example(length, unit):
    rng = np.random.default_rng(length)
    q, k, v = (rng.normal(size=(length, 64)).astype(DTYPES["bf16"]) for _ in range(3))
    text = (ROOT / "examples/attention.mlir").read_text()
    got = run(
        text, unit, [q, k, v, np.zeros((length, 64), np.float32)], "--grid", -(-length // 16)
    )[3]
    weights = np.tril(np.exp(product(q, k.T) / 8))
    np.testing.assert_allclose(got, product(weights / weights.sum(1, keepdims=True), v), atol=0.01)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80/wmma"])
def test_wmma_hands_widened_sums_to_another_product(unit):
    one, halves = Product(32, 16), '!gpu.mma_matrix<32x16xf16, "COp">'
    a, b, c = map(one.tile, "abc")
    then = f"""%zero = arith.constant 0.0 : f16
    %none = gpu.subgroup_mma_constant_matrix %zero : {halves}
    %short = gpu.subgroup_mma_compute %a, %b, %none : {a}, {b} -> {halves}
    %long = gpu.subgroup_mma_elementwise extf %short : ({halves}) -> {c}
    %e = gpu.subgroup_mma_compute %a, %b, %long : {a}, {b} -> {c}"""
    one.check(unit, one.text(then, "e"), lambda a, b, c: 2 * product(a, b))


@pytest.mark.parametrize("unit", ["sm_90", "gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("element", "role", "corner"),
    [("si4", "a", 0), ("si4", "b", 0), ("si4", "acc", 3), ("f6E2M3FN", "a", 1)],
)
def test_a_store_of_narrow_elements_leaves_their_neighbours(element, role, corner, unit):
    tile, memory = f"!tile.matrix<16x32x{element}, {role}>", memref(element, 24, 64)
    body = f"""%t = tile.load %X[%c0, %c0] : {memory} -> {tile}
    tile.store %t, %Y[%c1, %c{corner}] : {tile}, {memory}"""
    text = kernel({"X": memory, "Y": memory}, body)
    x, y = (numbers(element, 24, 64, seed=i) for i in range(2))
    got = run(text, unit, [x, y])[1]
    y[1:17, corner : corner + 32] = x[:16, :32]
    np.testing.assert_array_equal(got, packed(y))
    assemble(text, unit)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("transposed", ["", "ab"])
@pytest.mark.parametrize(("start", "stride"), [(8, 40), (1, 40), (8, 33), (4, 36)])
def test_alignment_that_only_the_run_can_tell(start, stride, transposed, unit):
    one = Product(16, 16, 32, transposed=transposed, corner=(0, 0), dialect="tile")
    text = one.text().replace("%D: ", "%start: index, %stride: index, %D: ")
    for x in "AB":
        text = text.replace(f"%{x}[%c0, %c0]", f"%{x}[%c0, %start] stride %stride")
    a, b, c, d = one.arrays()
    got = run(text, unit, [a, b, c, start, stride, d])[3]
    a, b = (x.ravel()[start : start + 32 * stride].reshape(32, stride) for x in (a, b))
    a, b = (a[:32, :16].T, b[:16, :32].T) if transposed else (a[:16, :32], b[:32, :16])
    np.testing.assert_array_equal(one.window("d", got), product(a, b, one.window("c", c)))
    if unit == "sm_80":
        code = compile_text(text, unit).stdout
        assert "movmatrix" in code
        assert re.search(r"ld.global.[bu]16", code)


@pytest.mark.parametrize("unit", ["sm_80", "gfx1100"])
def test_a_warp_reads_what_its_other_lanes_stored(unit):
    """Each round doubles a tile that lies one row further down."""
    tile, memory = "!tile.matrix<16x16xf32, acc>", "memref<20x16xf32>"
    body = f"""scf.for %i = %c0 to %c4 step %c1 {{
      %t = tile.load %X[%i, %c0] : {memory} -> {tile}
      %u = tile.map(%t) : ({tile}) -> {tile} {{
      ^bb0(%x: f32):
        %y = arith.addf %x, %x : f32
        tile.yield %y : f32
      }}
      tile.store %u, %X[%i, %c0] : {tile}, {memory}
    }}"""
    text, x = kernel({"X": memory}, body), numbers("f32", 20, 16)
    got = run(text, unit, [x])[0]
    for i in range(4):
        x[i : i + 16] *= 2
    np.testing.assert_array_equal(got, x)
    assert re.search("bar.warp.sync|wave barrier", compile_text(text, unit).stdout)


def test_sums_that_stay_in_their_lanes_need_no_barrier():
    assert "bar." not in compile_text((ROOT / "examples/matmul.mlir").read_text(), "sm_80").stdout


@pytest.mark.parametrize("unit", ["sm_80", "gfx942"])
@pytest.mark.parametrize("narrow", [name for name in DTYPES if re.match("f[864]E", name)])
def test_a_map_converts_narrow_floats(narrow, unit):
    """Every value of the type, the ties between them, and what lies beside and beyond those."""
    kind, width = DTYPES[narrow], int(narrow[1])
    codes = (np.arange(1024) % 2**width).astype(np.uint8).view(kind).reshape(32, 32)
    values = codes.astype(np.float32).ravel()
    ties = (values[:256] + values[1:257]) / 2
    rare = [0, -1e-30, 1e-45, 1e30, -np.inf, 1.1 * np.nanmax(values[np.isfinite(values)])]
    rare += [np.nan] * (width == 8)
    sides = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
    wide = np.concatenate([ties, *sides, rare, values])[:1024].astype(np.float32).reshape(32, 32)

    def convert(op, source, result, into, out_of):
        given, made = (f"!tile.matrix<32x32x{one}, a>" for one in (source, result))
        return f"""%{op}0 = tile.load %{out_of}[%c0, %c0] : {memref(source, 32, 32)} -> {given}
        %{op}1 = tile.map(%{op}0) : ({given}) -> {made} {{
        ^bb0(%x: {source}):
          %y = arith.{op} %x : {source} to {result}
          tile.yield %y : {result}
        }}
        tile.store %{op}1, %{into}[%c0, %c0] : {made}, {memref(result, 32, 32)}
        """

    memories = {x: memref(narrow if x in "AD" else "f32", 32, 32) for x in "ABCD"}
    body = convert("extf", narrow, "f32", "B", "A") + convert("truncf", "f32", narrow, "D", "C")
    _, widened, _, narrowed = run(kernel(memories, body), unit, [codes, wide, wide, codes])
    np.testing.assert_array_equal(widened.ravel(), values)
    if width == 8:
        np.testing.assert_array_equal(narrowed.astype(float), wide.astype(kind).astype(float))
    else:
        np.testing.assert_array_equal(narrowed, packed(wide.astype(kind)))


def test_an_argument_can_say_that_it_is_less_aligned():
    text = Product().text()
    less = text.replace("%A: memref<96x96xf16>", "%A: memref<96x96xf16> {llvm.align = 2}")
    narrow = r"ld\.global\.[bu]16"
    assert not re.search(narrow, compile_text(text, "sm_80").stdout)
    assert re.search(narrow, compile_text(less, "sm_80").stdout)
