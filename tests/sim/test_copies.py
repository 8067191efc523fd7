"""Bulk and tensor copies, against the manual's definitions."""

import numpy as np
import pytest
from sim.running import fault, ptx, run

START = """.shared .align 1024 .b8 s[4096]; .shared .align 8 .b64 m;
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
     (":box=4x16:swizzle=32", "no longer than the swizzle"), (":swizzle=32", "a tensor map is")],
)  # fmt: skip
def test_a_wrong_tensor_map_is_refused(suffix, message):
    assert message in fault(ptx(""), [("{}" + suffix, numbered(8, 16))], status=2)
