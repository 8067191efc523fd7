"""Bulk and tensor copies, against the manual's definitions."""

import numpy as np
import pytest
from sim.matrices import packed
from sim.running import fault, ptx, run

START = """.shared .align 1024 .b8 s[8192]; .shared .align 8 .b64 m;
    setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [m], 1;
    barrier.cluster.arrive; barrier.cluster.wait; setp.eq.and.u32 %p2, %b, 0, %p0;"""
LOAD = "shared::cluster.global.mbarrier::complete_tx::bytes"
FINISH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


def receive(size):
    """Waits for `size` bytes, and copies them as they lie to this block's part of `out`."""
    return f"""@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [m], {size};
        W: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra W;
        mad.wide.u32 %d0, %b, {size}, %out_;
        @%p0 cp.async.bulk.global.shared::cta.bulk_group [%d0], [s], {size}; {FINISH}
        barrier.cluster.arrive; barrier.cluster.wait;"""


def numbered(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
@pytest.mark.parametrize(("row", "column"), [(3, 8), (-2, -4), (10, 36), (50, 0)])
def test_a_box_is_swizzled_filled_with_zeros_and_multicast(swizzle, row, column):
    a, width = numbered(20, 40), max(swizzle, 16) // 4
    body = f"""{START} @%p2 cp.async.bulk.tensor.2d.{LOAD}.multicast::cluster
        [s], [%map, {{{column}, {row}}}], [m], 3; {receive(64 * width)}""".replace("%map", "%map_")
    arguments = [
        (f"{{}}:box=16x{width}:swizzle={swizzle}", a),
        np.ones((2, 4 * width, 4), np.int32),
    ]
    _, out = run(ptx(body, "map out"), arguments, "--cluster", 2)
    box = np.pad(a, 64)[64 + row :, 64 + column :][:16, :width].reshape(-1, 4)
    chunk = np.arange(len(box))
    assert np.array_equal(out, 2 * [box[chunk ^ chunk // 8 % (width // 4)]])


@pytest.mark.parametrize(("verb", "operation"), [("cp.async", ""), ("cp.reduce.async", ".add")])
def test_a_stored_box_is_cut_at_the_tensors_edges(verb, operation):
    box, before = numbered(2, 3, 8), numbered(3, 4, 12) * 100
    body = f"""{START} @%p0 cp.async.bulk.{LOAD} [s], [%a_], 192, [m]; {receive(192)}
        @%p0 {verb}.bulk.tensor.3d.global.shared::cta{operation}.bulk_group
            [%map_, {{8, 2, 1}}], [s];
        {FINISH}"""
    arguments = [box, np.zeros_like(box), ("{}:box=2x3x8", before)]
    _, copied, after = run(ptx(body, "a out map"), arguments)
    before[1:, 2:, 8:] = box[:, :2, :4] + before[1:, 2:, 8:] * bool(operation)
    assert np.array_equal(copied, box)
    assert np.array_equal(after, before)


def test_four_rows_are_gathered():
    a, kind = numbered(9, 16), LOAD.replace("global", "global.tile::gather4")
    body = f"""{START} @%p0 cp.async.bulk.tensor.2d.{kind} [s], [%map_, {{4, 7, 0, 99, 2}}], [m];
        {receive(128)}"""
    arguments = [("{}:box=1x8", a), np.ones((4, 8), np.int32)]
    _, out = run(ptx(body, "map out", "sm_100a"), arguments, chip="sm_100a")
    assert np.array_equal(out, a[[7, 0, 0, 2], 4:12] * [[1], [1], [0], [1]])


def one_load(array, suffix, copy, size, sent=None, chip="sm_100a"):
    """A kernel and its arguments. It gives the first bytes of shared memory after one tensor copy,
    which signals `sent` of them."""
    kind, operands = copy.split(" ", 1)
    wait = receive(size).replace(f"[m], {size}", f"[m], {sent or size}")
    body = f"{START} @%p0 cp.async.bulk.tensor.{kind}.{LOAD} [s], [%map_, {operands}; {wait}"
    return ptx(body, "map out", chip), [("{}" + suffix, array), np.zeros(size, np.uint8)]


def loaded(array, *how):
    return run(*one_load(array, *how), chip="sm_100a")[1].view(array.dtype)


def test_steps_skip_rows_and_nan_fills_the_outside():
    a = numbered(6, 4).astype(np.float32)
    out = loaded(a, ":box=7x4:steps=3x1:fill=nan", "2d {0, 1}], [m]", 48).reshape(3, 4)
    assert np.array_equal(out[:2], a[[1, 4]])
    assert out[2].view(np.uint32).tolist() == 4 * [0x7FF77FF7]


def test_tf32_is_rounded_to_nearest_even_on_its_way_in():
    a = np.array([0x3F801000, 0x3F803000, 0x3FFFF001, 0x7F800001], np.uint32).view(np.float32)
    out = loaded(a, ":box=4:type=tf32", "1d {0}], [m]", 16).view(np.uint32)
    assert out.tolist() == [0x3F800000, 0x3F804000, 0x40000000, 0x7F800001]


def test_a_short_row_takes_the_whole_width_of_its_swizzle():
    a = numbered(8, 4)
    out = loaded(a, ":box=8x4:swizzle=128", "2d {0, 0}], [m]", 1024, 128).reshape(8, 8, 4)
    assert np.array_equal(out[range(8), range(8)], a)


@pytest.mark.parametrize(("atom", "piece"), [("32", 32), ("64", 64), ("32flip", 32)])
def test_a_swizzle_moves_whole_atoms(atom, piece):
    a, count = numbered(8, 32), 128 // piece
    out = loaded(a, f":box=8x32:swizzle=128:atom={atom}", "2d {0, 0}], [m]", 1024).reshape(8, 8, 4)
    if "flip" in atom:
        out[1::2] = np.roll(out[1::2], 2, -1)
    for row, pieces in enumerate(out.reshape(8, count, -1)):
        assert np.array_equal(pieces[np.arange(count) ^ row % count].ravel(), a[row])


@pytest.mark.parametrize(("kind", "each"), [("b4x16_p64", 8), ("b6x16_p32", 12)])
def test_narrow_elements_are_padded(kind, each):
    a = numbered(2, 16 * each).astype(np.uint8)
    out = loaded(a, f":box=2x128:type={kind}", "2d {128, 0}], [m]", 256, 16 * each)
    assert np.array_equal(out.reshape(2, 8, 16)[..., :each].reshape(2, -1), a[:, 8 * each :])


def test_six_bits_lose_their_padding_on_the_way_out():
    box = numbered(128).astype(np.uint8) * 3
    body = f"""{START} @%p0 cp.async.bulk.{LOAD} [s], [%out_], 128, [m]; {receive(128)}
        @%p0 cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map_, {{0}}], [s]; {FINISH}"""
    arguments = [box, ("{}:box=128:type=b6x16_p32", np.zeros(96, np.uint8))]
    _, after = run(ptx(body, "out map", "sm_100a"), arguments, chip="sm_100a")
    assert np.array_equal(after, packed(box & 63, 6))


def test_im2col_takes_the_pixels_under_one_tap_of_a_filter():
    a, settings = numbered(2, 5, 7, 4), ":box=20x4:mode=im2col:lower=-1x-2:upper=-1x0:steps=1x1x2x1"
    out = loaded(a, settings, "4d.im2col {0, 2, 2, 0}], [m], {1, 2}", 320).reshape(20, 4)
    bases = [(n, h, w) for n in range(2) for h in range(-1, 4) for w in range(-2, 7, 2)]
    padded = np.pad(a, [(0, 0), (2, 2), (2, 2), (0, 0)])
    pixels = [padded[n, h + 4, w + 3] for n, h, w in bases[bases.index((0, 2, 2)) :][:20]]
    assert np.array_equal(out, pixels)


def test_a_wide_im2col_stays_in_its_row_of_each_image():
    a = numbered(3, 2, 4, 4)
    out = loaded(a, ":box=5x4:mode=w:upper=-1", "4d.im2col::w {0, 1, 1, 0}], [m], {2, 1}", 112)
    assert np.array_equal(out.reshape(7, 4), a[:, 1, 1:].reshape(-1, 4)[1:8])


def test_a_copy_must_have_the_mode_of_its_map():
    body = f"{START} cp.async.bulk.tensor.3d.im2col.{LOAD} [s], [%a_, {{0, 0, 0}}], [m], {{0}};"
    assert "map is for .tile" in fault(ptx(body), [("{}:box=1x1x4", numbered(2, 2, 4))])


def test_a_sink_leaves_its_element_alone():
    body = """st.global.v4.b64 [%a_], {7, _, 9, _};
        ld.global.v4.b64 {%d0, _, _, _}, [%a_ + 32]; st.b64 [%a_ + 24], %d0;"""
    (out,) = run(ptx(body, chip="sm_100a"), [np.arange(5)], "--block", 1, chip="sm_100a")
    assert out.tolist() == [7, 1, 9, 4, 4]


def test_a_multimem_address_is_one_place():
    body = """multimem.red.add.u32 [%a_], 2; bar.sync 0; multimem.ld_reduce.max.u32 %r0, [%a_];
        multimem.st.u32 [%a_ + 4], %r0;"""
    assert run(ptx(body), [np.ones(2, np.uint32)])[0].tolist() == [65, 65]


def test_st_async_reaches_the_other_block():
    body = f"""{START} xor.b32 %r0, %b, 1; mov.u32 %r1, s; mad.lo.u32 %r1, %t, 8, %r1;
        mov.u32 %r2, m;
        mapa.shared::cluster.u32 %r1, %r1, %r0; mapa.shared::cluster.u32 %r2, %r2, %r0;
        st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%r1], {{%b, %t}}, [%r2];
        {receive(256)}"""
    (out,) = run(ptx(body, "out"), [np.zeros((2, 32, 2), np.int32)], "--cluster", 2)
    assert out.tolist() == [[[1 - b, t] for t in range(32)] for b in range(2)]


@pytest.mark.parametrize("size", [0, 5, 16])
def test_cp_async_fills_the_rest_with_zeros(size):
    body = f""".shared .align 16 .b8 s[16]; cp.async.cg.shared.global [s], [%a_], 16, {size};
        cp.async.wait_all; ld.shared.v2.b64 {{%d0, %d1}}, [s]; st.v2.b64 [%a_], {{%d0, %d1}};"""
    (out,) = run(ptx(body), [np.ones(16, np.uint8)], "--block", 1)
    assert out.tolist() == size * [1] + (16 - size) * [0]


def test_a_mask_picks_bytes_of_each_chunk():
    body = f""".shared .align 16 .b8 s[32];
        cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%a_], [s], 32, 0x8003; {FINISH}"""
    (out,) = run(ptx(body, chip="sm_100a"), [np.zeros(32, np.uint8)], chip="sm_100a")
    assert np.flatnonzero(out).tolist() == [0, 1, 15, 16, 17, 31]


def test_st_bulk_writes_zeros():
    body = """.shared .align 16 .b8 s[32]; st.bulk.weak.shared::cta [s + 8], 16, 0;
        ld.shared.v2.b64 {%d0, %d1}, [s + 16]; st.v2.b64 [%a_], {%d0, %d1};"""
    (out,) = run(ptx(body, chip="sm_100a"), [np.ones(2, int)], "--block", 1, chip="sm_100a")
    assert out.tolist() == [0, -1]


@pytest.mark.parametrize(
    ("suffix", "message"),
    [(":box=4", "as many dimensions"), (":box=4x3", "multiples of 16"), (":box=300x4", "1 to 256"),
     (":box=4x16:swizzle=32", "no longer than the swizzle"), (":swizzle=32", "a tensor map is"),
     (":box=4x4:fill=nan", "only floats"), (":box=4x4:mode=im2col", "3 to 5 dimensions"),
     (":box=4x4:steps=9x1", "a step of 1 to 8"), (":box=4x4:lower=1", "only im2col"),
     (":box=4x4:type=b4x16", "one of bytes"), (":box=4x4:fil=nan", "'fil' is not one of")],
)  # fmt: skip
def test_a_wrong_tensor_map_is_refused(suffix, message):
    assert message in fault(ptx(""), [("{}" + suffix, numbered(8, 16))], status=2)
