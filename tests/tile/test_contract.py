"""vector.contract, with what feeds and stores it."""

# ruff: noqa: E501  (an instruction stays on one line)

import numpy as np
import pytest
from tile.kernels import assemble, kernel, memref, numbers, product, refusal, run

WHOLE = "{in_bounds = [true, true]}"


def contract(a, b, c, maps="mk kn mn", operands="%a, %b, %c"):
    listed = ", ".join(f"affine_map<(m, n, k) -> ({x}, {y})>" for x, y in maps.split())
    kinds = '["parallel", "parallel", "reduction"]'
    return f"vector.contract {{indexing_maps = [{listed}], iterator_types = {kinds}}} {operands} : {a}, {b} into {c}"


def in_place(element, sums, then="", maps="mk kn mn", result="d"):
    """A product of 16x16 matrices, stored over C."""
    memories = {
        "A": memref(element, 16, 16),
        "B": memref(element, 16, 16),
        "C": memref(sums, 16, 16),
    }
    vectors = [kind.replace("memref", "vector") for kind in memories.values()]
    body = ""
    for (name, memory), vector in zip(memories.items(), vectors, strict=True):
        body += f"%pad{name} = ub.poison : {memory[13:-1]}\n"
        body += f"%{name.lower()} = vector.transfer_read %{name}[%c0, %c0], %pad{name} {WHOLE} : {memory}, {vector}\n"
    body += f"%d = {contract(*vectors, maps)}\n{then}\n"
    return kernel(
        memories,
        body
        + f"vector.transfer_write %{result}, %C[%c0, %c0] {WHOLE} : {vectors[2]}, {memories['C']}",
    )


def operands(element, sums):
    return [numbers(kind, 16, 16, seed=i) for i, kind in enumerate([element, element, sums])]


@pytest.mark.parametrize(
    ("element", "sums", "unit"),
    [
        ("bf16", "f32", "sm_80"),
        ("f8E4M3FN", "f32", "sm_89"),
        ("si4", "i32", "sm_80"),
        ("si4", "i32", "gfx942"),
        ("f16", "f16", "sm_70"),
    ],
)
def test_types(element, sums, unit):
    arrays, text = operands(element, sums), in_place(element, sums)
    np.testing.assert_array_equal(run(text, unit, arrays)[2], product(*arrays))
    code = assemble(text, unit)
    assert "mma.sync" in code or "v_mfma" in code


@pytest.mark.parametrize("maps", ["mk nk mn", "km kn mn", "mk kn nm", "nk km mn"])
def test_indexing_maps(maps):
    a, b, c = arrays = operands("f16", "f32")
    expected = np.einsum("{},{}->{}".format(*maps.split()), a.astype(float), b.astype(float)) + c
    np.testing.assert_array_equal(
        run(in_place("f16", "f32", maps=maps), "sm_80", arrays)[2], expected
    )


def test_widened_factors_and_an_elementwise_epilogue():
    narrow, wide = "vector<16x16xi8>", "vector<16x16xi32>"
    then = f"""%x = arith.extui %a : {narrow} to {wide}
    %y = arith.extsi %b : {narrow} to {wide}
    %e = {contract(wide, wide, wide, operands="%x, %y, %d")}
    %zero = arith.constant dense<0> : {wide}
    %is_low = arith.cmpi slt, %e, %zero : {wide}
    %f = arith.select %is_low, %c, %e : vector<16x16xi1>, {wide}
    %g = vector.transpose %f, [1, 0] : {wide} to {wide}"""
    a, b, c = arrays = operands("si8", "i32")
    sums = product(a.view(np.uint8), b, product(a, b, c))
    got = run(in_place("si8", "i32", then, result="g"), "sm_80", arrays)[2]
    np.testing.assert_array_equal(got, np.where(sums < 0, c, sums).T)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80", "gfx1100"])
@pytest.mark.parametrize("padding", [0, 1])
def test_a_loop_over_matrices_of_any_size(padding, unit):
    halves, sums = "vector<16x16xf16>", "vector<16x16xf32>"
    body = f"""%pad = arith.constant {padding}.0 : f16
    %zero = arith.constant dense<0.0> : {sums}
    %x = gpu.block_id x
    %i = affine.apply affine_map<(x) -> (16 * x)>(%x)
    %depth = memref.dim %A, %c1 : memref<?x?xf16>
    %sum = scf.for %k = %c0 to %depth step %c16 iter_args(%c = %zero) -> {sums} {{
      %a = vector.transfer_read %A[%i, %k], %pad : memref<?x?xf16>, {halves}
      %b = vector.transfer_read %B[%c0, %k], %pad {{permutation_map = affine_map<(i, j) -> (j, i)>}} : memref<?x?xf16>, {halves}
      %d = {contract(halves, halves, sums)}
      scf.yield %d : {sums}
    }}
    vector.transfer_write %sum, %C[%i, %c0] : {sums}, memref<?x?xf32>"""
    text = kernel({"A": "memref<?x?xf16>", "B": "memref<?x?xf16>", "C": "memref<?x?xf32>"}, body)
    a, b = numbers("f16", 21, 37), numbers("f16", 9, 37)
    got = run(text, unit, [a, b, np.zeros((21, 9), np.float32)], "--grid", 2)[2]
    np.testing.assert_array_equal(got, product(a, b.T) + padding * 11)


def test_another_use_of_the_result_is_refused():
    text = in_place("f16", "f32", "%x = vector.extract %d[0, 0] : f32 from vector<16x16xf32>")
    assert "k.mlir:10:6: error: this vector.extract cannot use a product" in refusal(text)


@pytest.mark.parametrize("unit", ["sm_70", "sm_80", "gfx942"])
@pytest.mark.parametrize("sizes", ["16x3x16", "?x?x?"])
def test_transfers_that_skip_a_dimension_or_repeat_a_row(sizes, unit):
    halves, sums = "vector<16x16xf16>", "vector<16x16xf32>"
    memories = {"A": f"memref<{sizes}xf16>", "C": "memref<16xf32>", "D": f"memref<{sizes}xf32>"}

    def mapped(text):
        return f"{{in_bounds = [true, true], permutation_map = affine_map<{text}>}}"

    body = f"""%half = ub.poison : f16
    %single = ub.poison : f32
    %a = vector.transfer_read %A[%c0, %c1, %c0], %half {mapped("(i, j, k) -> (i, k)")} : {memories["A"]}, {halves}
    %b = vector.transfer_read %A[%c0, %c2, %c0], %half {mapped("(i, j, k) -> (k, i)")} : {memories["A"]}, {halves}
    %c = vector.transfer_read %C[%c0], %single {mapped("(i) -> (0, i)")} : {memories["C"]}, {sums}
    %r = vector.transfer_read %C[%c0], %single {mapped("(i) -> (i, 0)")} : {memories["C"]}, {sums}
    %d = {contract(halves, halves, sums)}
    %e = arith.mulf %d, %r : {sums}
    vector.transfer_write %e, %D[%c0, %c1, %c0] {mapped("(i, j, k) -> (i, k)")} : {sums}, {memories["D"]}"""
    a, c, d = numbers("f16", 16, 3, 16), numbers("f32", 16), numbers("f32", 16, 3, 16)
    got = run(kernel(memories, body), unit, [a, c, d])[2]
    d[:, 1] = product(a[:, 1], a[:, 2].T, c) * c[:, None]
    np.testing.assert_array_equal(got, d)


@pytest.mark.parametrize("unit", ["sm_80", "gfx1100"])
def test_a_product_of_each_threads_own_stays_off_the_matrix_unit(unit):
    memory, square = "memref<64x2xf32>", "vector<2x2xf32>"
    body = f"""%t = gpu.thread_id x
    %row = arith.muli %t, %c2 : index
    %pad = ub.poison : f32
    %a = vector.transfer_read %X[%row, %c0], %pad {WHOLE} : {memory}, {square}
    %d = {contract(square, square, square, operands="%a, %a, %a")}
    vector.transfer_write %d, %X[%row, %c0] {WHOLE} : {square}, {memory}"""
    x = numbers("f32", 32, 2, 2)
    got = run(kernel({"X": memory}, body), unit, [x.reshape(64, 2)])[0]
    np.testing.assert_array_equal(got.reshape(x.shape), x @ x + x)
