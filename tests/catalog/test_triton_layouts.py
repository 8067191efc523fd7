"""The layouts of gfx950 and gfx1250, which AMD's calculator lacks, against Triton's."""

import pytest
from catalogue import layout

pytestmark = pytest.mark.conformance


def triton_places(theirs, shape):
    """(row, col) for each (lane, slot)."""
    from triton._C.libtriton import gluon_ir, ir

    if not hasattr(theirs, "reg_bases"):
        context = ir.context()
        ir.load_dialects(context)
        builder = gluon_ir.GluonOpBuilder(context)
        theirs = builder.to_linear_layout(theirs._to_ir(builder), shape)
    places = {(0, 0): (0, 0)}
    steps = [((1 << i, 0), basis) for i, basis in enumerate(theirs.lane_bases)]
    steps += [((0, 1 << i), basis) for i, basis in enumerate(theirs.reg_bases)]
    for (lanes, slots), (rows, cols) in steps:
        places |= {
            (lane + lanes, slot + slots): (row ^ rows, col ^ cols)
            for (lane, slot), (row, col) in places.items()
        }
    return places


def our_places(name, matrix, *options):
    return {
        (lane, (32 * register + low) // (high - low + 1)): (row, col)
        for _, row, col, lane, register, low, high in layout(name, matrix, *options)
    }


def unit(name, shape):
    from triton.experimental.gluon.language import amd

    if "mfma" in name:
        return amd.AMDMFMALayout(4, shape, transposed=False, warps_per_cta=[1, 1])
    return amd.AMDWMMALayout(3, transposed=False, warps_per_cta=[1, 1], instr_shape=shape)


# Triton takes the run of k that a lane holds as given, so that much is ours.
@pytest.mark.parametrize(
    ("name", "m", "k", "run"),
    [
        ("v_mfma_f32_16x16x32_f16", 16, 32, 8),
        ("v_mfma_i32_32x32x32_i8", 32, 32, 16),
        ("v_mfma_f32_16x16x128_f8f6f4", 16, 128, 16),
        ("v_mfma_f32_32x32x64_f8f6f4", 32, 64, 16),
        ("v_wmma_f32_16x16x4_f32", 16, 4, 2),
        ("v_wmma_f16_16x16x32_f16", 16, 32, 8),
        ("v_wmma_f32_16x16x128_f8f6f4", 16, 128, 16),
    ],
)
def test_matrices(name, m, k, run):
    from triton.experimental.gluon.language import DotOperandLayout

    parent = unit(name, [m, m, k])
    assert our_places(name, "d") == triton_places(parent, [m, m])
    assert our_places(name, "a") == triton_places(DotOperandLayout(0, parent, run), [m, k])
    assert our_places(name, "b") == triton_places(DotOperandLayout(1, parent, run), [k, m])


@pytest.mark.parametrize(
    ("name", "m", "k"),
    [
        ("v_mfma_scale_f32_16x16x128_f8f6f4", 16, 128),
        ("v_mfma_scale_f32_32x32x64_f8f6f4", 32, 64),
        ("v_wmma_scale_f32_16x16x128_f8f6f4", 16, 128),
    ],
)
def test_scale_factors(name, m, k):
    from triton.experimental.gluon.language import DotOperandLayout, amd

    scales = (
        amd.cdna4.get_mfma_scale_layout if "mfma" in name else amd.gfx1250.get_wmma_scale_layout
    )
    for index, matrix in enumerate(["scale_a", "scale_b"]):
        shape = [m, k // 32]  # for B too
        theirs = triton_places(
            scales(DotOperandLayout(index, unit(name, [m, m, k]), 16), shape), shape
        )
        ours = {
            place: element[:: 1 - 2 * index] for place, element in our_places(name, matrix).items()
        }
        assert len(ours) == m * k // 32
        assert ours.items() <= theirs.items()
