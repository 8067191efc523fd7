"""Calls, state spaces, divergence, collectives and printf, as nvcc compiles them."""

import math

import numpy as np
import pytest
from sim.running import fault, launch, ptx, run
from sim.toolchains import nvcc


def fibonacci(n):
    return round(((1 + math.sqrt(5)) / 2) ** n / math.sqrt(5))


def by_value(t):
    values = [t, 1, 2, 3, 4, 5]
    return 1000 * ((t if t % 6 else 100) + (100 if t % 6 == 5 else 5) + 1) + values[t % 6]


def lanes(t):
    warp = range(t // 32 * 32, t // 32 * 32 + 32)
    value = (t - 3 if t % 8 >= 3 else t) + 1000 * (t // 16 * 16 + 5)
    if t % 2:
        return value + sum(warp[1::2]) + 1
    return value + sum(other % 3 == t % 3 for other in warp[::2]) + (t ^ 2)


def packed(t):
    a, b = np.array([[t * 0x01020305 % 2**32], [0x80407F01]], np.uint32)
    distances = abs(a.view(np.uint8).astype(int) - b.view(np.uint8)).astype(np.uint8)
    sums = np.clip(a.view(np.int16).astype(int) + b.view(np.int16), -32768, 32767).astype(np.int16)
    greater = -(a.view(np.int8) > b.view(np.int8)).astype(np.int8)
    words = [one.view(np.int32)[0] for one in (distances, sums, greater)]
    return int(words[0] ^ words[1] ^ words[2]) ^ int(distances.sum())


EXPECTED = {
    "calls": lambda t: 2 * (t % 12) if t // 3 % 2 else fibonacci(t % 12),
    "by_value": by_value,
    "spaces": lambda t: 1 + [5, [2, 3, 5, 7, 11][t % 5], 0][t % 3],
    "lanes": lanes,
    "lock": lambda t: 16 + sum(range(64)),
    "chain": lambda t: t // 64 + 1,
    "named_barrier": lambda t: (t ^ 63) * (t % 64 < 32),
    "neighbours": lambda t: t ^ 64,
    "whole_grid": lambda t: (t + 128) % 256,
    "packed": packed,
}
SHAPE = ["--grid", 4, "--block", 64]


@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
@pytest.mark.parametrize("kernel", EXPECTED)
def test_each_thread_has_its_number(kernel, flag):
    (out,) = run(
        nvcc("language", "sm_90", flag), [np.zeros(256, np.int32)], "--kernel", kernel, *SHAPE
    )
    assert out.tolist() == [EXPECTED[kernel](t) for t in range(256)]


def test_printf_comes_in_the_order_of_blocks_and_assert_names_its_line():
    kernel, out = nvcc("language", "sm_90", "-lineinfo"), np.zeros(256, np.int32)
    done, _ = launch(kernel, [out], "--kernel", "prints", *SHAPE)
    assert done.stdout == "".join(f"{t}|ab  | 0.50|10000000000|z%\n" for t in range(33, 256, 64))
    out[130] = 1
    error = fault(kernel, [out], "--kernel", "prints", *SHAPE)
    assert "language.cu:" in error.splitlines()[0]
    assert "assertion `out[thread()] == 0` failed" in error
    assert "block 2,0,0, warp 0, lane 2" in error
    out[[130, 163]] = 0, 1
    assert "had printed:\n161|ab" in fault(kernel, [out], "--kernel", "prints", *SHAPE)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_block_can_wait_for_later_ones_that_a_gpu_would_hold(threads):
    body = """setp.eq.u32 %p0, %t, 0; @!%p0 ret; red.add.u32 [%a_], 1; ld.u32 %r1, [%a_ + 4];
        L: ld.acquire.gpu.u32 %r0, [%a_]; setp.lt.u32 %p0, %r0, %r1; @%p0 bra L;"""
    kernel, options = ptx(body), ["--block", 1024, "--threads", threads, "--grid"]
    assert run(kernel, [np.array([0, 300], np.int32)], *options, 400)[0].tolist() == [400, 300]
    assert "deadlock" in fault(kernel, [np.array([0, 9], np.int32)], *options, 8)
    assert "no GPU holds more" in fault(kernel, [np.array([0, 400], np.int32)], *options, 400)


# Early blocks take longest, so that later ones on other threads would overtake them.
DELAY = """sub.u32 %r1, 40, %b; mul.lo.u32 %r1, %r1, 500;
    L: sub.u32 %r1, %r1, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L; mad.wide.u32 %d0, %b, 4, %a_;"""


@pytest.mark.parametrize(
    "body",
    ["st.u32 [%a_], %b;",
     "ld.u32 %r0, [%a_]; mad.lo.u32 %r0, %r0, 3, %b; st.u32 [%a_], %r0;",
     "ld.u32 %r0, [%d0]; add.u32 %r0, %r0, 1; st.u32 [%d0 + 4], %r0;",
     "atom.exch.b32 %r0, [%a_], %b; st.u32 [%d0 + 4], %r0;",
     "ld.u32 %r0, [%a_]; st.u32 [%d0 + 4], %r0; red.add.u32 [%a_], 1;"],
)  # fmt: skip
def test_blocks_that_meet_in_global_memory_give_the_same_on_any_threads(body, monkeypatch):
    monkeypatch.setenv("TSAN_OPTIONS", "report_bugs=0")  # they do race, and are then run again
    kernel, start = ptx(DELAY + body), np.arange(33, dtype=np.uint32) * 7
    results = [
        run(kernel, [start], "--grid", 32, "--block", 1, "--threads", n)[0] for n in (1, 2, 8)
    ]
    assert not np.array_equal(results[0], start)
    assert all(np.array_equal(one, results[0]) for one in results)


@pytest.mark.parametrize(
    "step", ["bar.red.and.pred %p1, 0, %p1;", "add.u32 %r1, %r1, 1;", "st.local.u32 [own], %r0;"]
)
def test_a_wait_for_a_later_block_may_do_more_than_poll(step):
    body = f""".local .u32 own;
        setp.eq.u32 %p0, %b, 1; @%p0 st.volatile.global.u32 [%a_], 5; @%p0 ret;
        L: ld.volatile.global.u32 %r0, [%a_]; setp.eq.u32 %p1, %r0, 0; {step} @%p1 bra L;
        st.global.u32 [%a_ + 4], %r0;"""
    (out,) = run(ptx(body), [np.zeros(2, np.int32)], "--grid", 2, "--max-steps", 10**8)
    assert out.tolist() == [5, 5]


def test_the_clock_advances_within_a_loop():
    body = """mov.u32 %r0, %clock;
        L: add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 10; @%p0 bra L;
        mov.u32 %r1, %clock; sub.u32 %r1, %r1, %r0; st.global.u32 [%a_], %r1;"""
    assert 30 <= run(ptx(body), [np.zeros(1, np.int32)])[0][0] <= 33


def test_printf_takes_widths_for_pointers_and_negative_precisions():
    text = ", ".join(map(str, b"[%8p] [%.*f]\0"))
    before = f""".global .b8 format[] = {{{text}}};
        .extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 v);"""
    body = """.local .align 8 .b8 list[24];
        st.local.u64 [list], 4660; st.local.u32 [list + 8], -1; st.local.f64 [list + 16], 1.5;
        cvta.local.u64 %d0, list; cvta.global.u64 %d1, format; call (%r0), vprintf, (%d1, %d0);"""
    done, _ = launch(ptx(body, before=before), [0], "--block", 1)
    assert done.stdout == "[  0x1234] [1.500000]"


def test_a_computed_operand_is_unpacked_whole():
    body = """mov.b32 %r0, 0x11112222; mov.b32 {%h0, %h1}, %r0 + 1;
        st.global.v2.b16 [%a_], {%h0, %h1};"""
    assert run(ptx(body), [np.zeros(1, np.int32)])[0][0] == 0x11112223
