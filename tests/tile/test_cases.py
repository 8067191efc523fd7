"""The kernels in inputs/, on most of which stock MLIR 22 fails its users."""

import re

import numpy as np
import pytest
from tile.kernels import ELEMENTWISE, INPUTS, assemble, numbers, product, refusal, run

UNITS = ["sm_70", "sm_80", "gfx942", "gfx1100"]
# The first of UNITS and the last have no unit for these, and the error names a chip that does.
LACKING = {
    ("sm_70", "si8"): "sm_72", ("sm_70", "ui8"): "sm_72",
    ("sm_70", "f32"): "sm_80", ("gfx1100", "f32"): "gfx908",
    ("sm_70", "f64"): "sm_80", ("gfx1100", "f64"): "gfx90a",
}  # fmt: skip

REFUSED = {
    "bad_divergent_address": "13:10: error: the address of this load of a tile must be the same",
    "bad_divergent_branch": "needs the whole warp, but thread 0 reaches it without thread 7",
    "bad_index_count": "12:10: error: 'memref<64x64xf16>' takes 2 indices, not 1",
    "bad_index_count3": "12:10: error: 'memref<64x64xf16>' takes 2 indices, not 3",
    "bad_ld_overflow": "12:10: error: this 16x16 tile, with a stride of 4294967360, is out of",
    "bad_memref_f32_as_f16": "12:10: error: an element in memory is 'f32', but the tile holds",
    "bad_out_of_bounds": "12:10: error: this 16x16 tile, with a stride of 8, is out of bounds",
    "private_memory": "14:10: error: a tile lies in global or workgroup memory",
    "bf16": "note: !tile.matrix and vector.contract also carry bf16",
    "fp8": "note: !tile.matrix and vector.contract also carry",
    "i4": "note: !tile.matrix and vector.contract also carry",
    "i8_signless": "note: !tile.matrix and vector.contract also carry",
    "strided_column_major": "note: tile.load and tile.store take any strides",
}

PASSED_THROUGH = {
    "nvgpu_bf16": ("sm_80", "m16n8k16.row.col.f32.bf16.bf16.f32"),
    "nvgpu_i4": ("sm_80", "m16n8k64.row.col.satfinite.s32.s4.s4.s32"),
    "nvvm_mma_sync_bf16": ("sm_80", "m16n8k16.row.col.f32.bf16.bf16.f32"),
    "nvvm_mma_sync_i4": ("sm_80", "m16n8k64.row.col.s32.s4.s4.s32"),
    "amdgpu_mfma_bf16": ("gfx942", "v_mfma_f32_16x16x16_bf16"),
    "amdgpu_mfma_fp8": ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
    "amdgpu_wmma_bf16": ("gfx1201", "v_wmma_f32_16x16x16_bf16"),
    "amdgpu_wmma_fp8": ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8"),
    "amdgpu_wmma_i4": ("gfx1201", "v_wmma_i32_16x16x16_iu4"),
}

CONTRACTIONS = {
    "contract_bf16": ("bf16", "f32", ["sm_80", "gfx942"]),
    "contract_fp8": ("f8E4M3FN", "f32", ["sm_89", "gfx1201"]),
    "contract_i4": ("si4", "i32", ["sm_80", "gfx942"]),
}

OF_THEIR_OWN = ["matmul_global_space", "miscompile_guarded_mma"]
PRODUCTS = sorted(
    {path.stem for path in INPUTS.glob("*.mlir")}
    - {*REFUSED, *PASSED_THROUGH, *CONTRACTIONS, *OF_THEIR_OWN}
)

# The matrix whose corner is A, where that is not the first argument itself.
FACTORS = {
    "constant_tf32_a": np.ones_like,
    "elementwise_addf_tf32_a": lambda a: 2 * a,
    "odd_ld_vs_stride": lambda a: a.reshape(-1, 16),
    "odd_misaligned_base": lambda a: a[:, 1:],
    "subview": lambda a: a[16:, 16:],
    "transpose_a": np.transpose,
}


def source(name):
    return (INPUTS / f"{name}.mlir").read_text()


def tile_in(text, matrix):
    rows, cols, element = re.search(rf"!f{matrix} = .*<(\d+)x(\d+)x(\w+)", text).groups()
    return int(rows), int(cols), element


def expected_of(name, text, a, b, c):
    (m, k, _), (_, n, _) = tile_in(text, "a"), tile_in(text, "b")
    a = FACTORS.get(name, np.asarray)(a)[:m, :k]
    b = (b.T if name in ("transpose_b", "transpose_b_load_only") else b)[:k, :n]
    c = (c.T if name == "transpose_c" else c)[:m, :n] * (name != "constant_c")
    d = product(a, b, c)
    if kind := re.search(r"%e = \S+elementwise (\w+) %d(,?)", text):
        d = ELEMENTWISE.get(kind[1], np.asarray)(*([d, c] if kind[2] else [d]))
    return d.T if name == "transpose_c" else d


def check_product(name, unit):
    text = source(name)
    if has_it := LACKING.get((unit, tile_in(text, "a")[2])):
        assert re.search(rf"error: {unit} does not have.*{has_it}", refusal(text, unit))
        return False
    shapes = [(64, 17 if name == "odd_ld17" else 64), *3 * [(64, 64)]]
    a, b, c, d = arrays = [
        numbers(tile_in(text, matrix)[2], *shape, seed=ord(matrix))
        for matrix, shape in zip("abcd", shapes, strict=True)
    ]
    c[c == 0] = 2
    got = run(text, unit, arrays)[3]
    wanted = expected_of(name, text, a, b, c)
    d[: wanted.shape[0], : wanted.shape[1]] = wanted
    if name == "insert_thread_local":
        assert (got[got != d] == 1).all()
        assert (got != d).sum() + (wanted == 1).sum() >= lanes_of(unit) >= (got != d).sum() > 0
    else:
        np.testing.assert_array_equal(got, d)
    return True


def lanes_of(unit):
    return 64 if unit.startswith("gfx9") else 32


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_right_numbers(name, unit):
    check_product(name, unit)


@pytest.mark.conformance
@pytest.mark.parametrize("unit", [*UNITS, "sm_90", "sm_80/wmma", "gfx90a", "gfx950"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_the_assembler_accepts_it(name, unit):
    if check_product(name, unit):
        assemble(source(name), unit)


@pytest.mark.parametrize("unit", ["sm_80", "gfx942"])
@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name, unit):
    message = refusal(source(name), unit)
    assert re.match(r"k.mlir:\d+:\d+: error: ", message)
    assert REFUSED[name] in message


@pytest.mark.parametrize("name", PASSED_THROUGH)
def test_the_vendors_ops_pass_through_and_are_checked(name):
    unit, instruction = PASSED_THROUGH[name]
    assert instruction in assemble(source(name), unit)
    for lacking in ("sm_70", "gfx1100"):
        reason = "does not have|is for NVIDIA|in waves of 32"
        assert re.match(rf"k.mlir:\d+:\d+: error: .*({reason})", refusal(source(name), lacking))


@pytest.mark.parametrize("name", CONTRACTIONS)
def test_contractions(name):
    element, sums, units = CONTRACTIONS[name]
    arrays = [numbers(kind, 16, 16, seed=i) for i, kind in enumerate([element, element, sums])]
    for unit in units:
        np.testing.assert_array_equal(run(source(name), unit, arrays)[2], product(*arrays))
        assert re.search(r"mma\.sync|v_mfma|v_wmma", assemble(source(name), unit))


@pytest.mark.parametrize("unit", UNITS)
def test_memrefs_in_the_global_space(unit):
    a, b, c = numbers("f16", 32, 1024), numbers("f16", 1024, 1024), numbers("f32", 32, 1024)
    got = run(source("matmul_global_space"), unit, [a, b, c], "--grid", "1,2")[2]
    np.testing.assert_array_equal(got[:, :16], product(a, b[:, :16], c[:, :16]))


def test_a_product_stays_out_of_a_branch_that_only_some_lanes_take():
    """The simulator faults if it does not. Lanes 0 to 19 hold rows 0 to 4 and 8 to 12 of A."""
    factors = [np.ones((32, 4, 2), np.float16), np.ones((32, 2, 2), np.float16)]
    sums = np.zeros((32, 2, 2), np.float32)
    got = run(source("miscompile_guarded_mma"), "sm_80", [*factors, sums, 20])[2]
    assert (got[:20] == 16).all()
    assert (got[20:] == 0).all()
