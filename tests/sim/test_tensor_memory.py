"""tcgen05.mma's kinds and options on 128 rows, against NumPy. CUTLASS and Triton cover its pairs of
blocks, its swizzles and its scale factors."""

import numpy as np
import pytest
from sim.matrices import core_matrices, decode, encode, packed, places, width
from sim.running import fault, launch, ptx
from sim.test_rows import numbers, thin_out

N, A_COLUMN, META_COLUMN, COLUMNS = 64, 64, 96, 128
KINDS = {
    "f16": ("f16", 0),
    "bf16": ("f16", 1),
    "tf32": ("tf32", 2),
    "s8": ("i8", 1),
    "e5m2": ("f8f6f4", 1),
}
ISSUED = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [m];"
WAIT = "W: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra W;"
FREE = f"bar.sync 0; @%p2 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, {COLUMNS};"


def kernel(instruction, a_fields, b_fields, wait=WAIT, ending=FREE):
    """`cells` is tensor memory as [lane][column]. `tiles` has A, and 8 KiB on B."""
    registers = "{" + ", ".join(f"%r{100 + i}" for i in range(COLUMNS)) + "}"
    loads, stores = zip(
        *(
            (f"ld.b32 %r{100 + i}, [%d0 + {4 * i}];", f"st.b32 [%d0 + {4 * i}], %r{100 + i};")
            for i in range(COLUMNS)
        ),
        strict=True,
    )
    body = f""".shared .align 1024 .b8 s[16384]; .shared .align 8 .b64 m, loaded;
        .shared .b32 start;
        setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p2, %t, 32; setp.eq.u32 %p3, 0, 0;
        @%p0 mbarrier.init.shared.b64 [m], 1; @%p0 mbarrier.init.shared.b64 [loaded], 1;
        @%p2 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [start], {COLUMNS}; bar.sync 0;
        ld.shared.b32 %r0, [start]; and.b32 %r1, %t, 96; mad.lo.u32 %r1, %r1, 65536, %r0;
        mad.wide.u32 %d0, %t, {4 * COLUMNS}, %cells_; {"".join(loads)}
        tcgen05.st.sync.aligned.32x32b.x{COLUMNS}.b32 [%r1], {registers}; bar.sync 0;
        @!%p0 bra DONE;
        mbarrier.arrive.expect_tx.shared.b64 _, [loaded], 16384;
        cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes
            [s], [%tiles_], 16384, [loaded];
        L: mbarrier.try_wait.parity.shared.b64 %p1, [loaded], 0; @!%p1 bra L;
        mov.u64 %d1, s; shr.u64 %d1, %d1, 4; add.u64 %d2, %d1, {512 | b_fields | 1 << 46};
        add.u64 %d1, %d1, {a_fields | 1 << 46}; {instruction}; {ISSUED}
        DONE: {wait} tcgen05.ld.sync.aligned.32x32b.x{COLUMNS}.b32 {registers}, [%r1];
        {"".join(stores)} {ending}"""
    return ptx(body, "cells tiles", "sm_100a")


class Problem:
    def __init__(self, element="f16", sparse=False):
        random, k = np.random.default_rng(0), (512 if sparse else 256) // width(element)
        self.element, self.sparse = element, sparse
        self.total = "s32" if element == "s8" else "f32"
        self.a, self.b = numbers(random, element, (128, k)), numbers(random, element, (k, N + 8))
        self.c = numbers(random, self.total, (128, N))
        self.cells, stored = np.zeros((128, COLUMNS), np.uint32), self.a
        self.name = f"tcgen05.mma{'.sp' * sparse}.cta_group::1.kind::{KINDS[element][0]}"
        if sparse:
            stored, meta, _ = thin_out(random, self.a, element)
            stored = stored.reshape(128, -1)
            _, rows, cols, lane, register, low, _ = places(self.name, "meta")
            np.bitwise_or.at(
                self.cells,
                (lane, META_COLUMN + register),
                meta[rows, cols].astype(np.uint32) << low.astype(np.uint32),
            )
        self.cells[:, :N] = encode(self.c, self.total)
        self.cells[:, A_COLUMN : A_COLUMN + 8] = packed(
            encode(stored, element), width(element)
        ).view(np.uint32)
        self.tiles = [
            core_matrices(encode(one, element)[None], width(element)) for one in (stored, self.b.T)
        ]

    def run(self, a="%d1", options=0, mask="", after="", name=None, **settings):
        code, d_code = KINDS[self.element][1], 2 if self.total == "s32" else 1
        fields = (
            options
            | self.sparse << 2
            | d_code << 4
            | code << 7
            | code << 10
            | N // 8 << 17
            | 8 << 24
        )
        meta = f"[%r0 + {META_COLUMN}], " * self.sparse
        text = kernel(
            f"{name or self.name} [%r0], {a}, %d2, {meta}{fields}, {mask} %p3 {after}",
            *(one[1] for one in self.tiles),
            **settings,
        )
        arguments = [self.cells, np.concatenate([np.resize(one[0], 8192) for one in self.tiles])]
        if settings:
            return fault(text, arguments, "--block", 128, chip="sm_100a")
        self.done, (self.after, _) = launch(text, arguments, "--block", 128, chip="sm_100a")
        return decode(self.after[:, :N], self.total)

    def product(self):
        return self.a @ self.b[:, :N]


@pytest.mark.parametrize("a", ["%d1", f"[%r0 + {A_COLUMN}]"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("element", KINDS)
def test_kinds(element, sparse, a):
    problem = Problem(element, sparse)
    assert np.array_equal(problem.run(a), problem.product() + problem.c)


def test_negation_a_scaled_sum_and_idle_lanes():
    problem = Problem()
    expected = problem.c / 4 - problem.product()
    expected[[0, 33, 34]] = problem.c[[0, 33, 34]]
    assert np.array_equal(problem.run(options=1 << 13, mask="{1, 6, 0, 0},", after=", 2"), expected)


@pytest.mark.parametrize(
    ("skipped", "first", "pattern"),
    [(0, 0, "0000111"), (0, 1, "1110000"), (1, 1, "1100001"), (2, 0, "0011100")],
)
def test_zeroed_and_shifted_columns_as_in_the_manuals_examples(skipped, first, pattern):
    problem, mask = Problem(), skipped | first << 32 | 1 << 39 | 2 << 40 | 3 << 48 | 2 << 56
    d = problem.run(after=f", {mask}", name=problem.name.replace("mma", "mma.ws"))
    is_used = np.resize([digit == "0" for digit in pattern], N)
    assert np.array_equal(d, problem.a @ problem.b[:, 2 : N + 2] * is_used + problem.c)


def test_a_shift_says_that_its_direction_is_assumed():
    problem = Problem()
    d = problem.run(f"[%r0 + {A_COLUMN}]", name=problem.name + ".ashift")
    assert np.array_equal(d, problem.product() + problem.c)
    rows = [row + (row % 32 < 31) for row in range(128)]
    assert np.array_equal(problem.after[:, A_COLUMN:], problem.cells[rows, A_COLUMN:])
    assert "is not known" in problem.done.stderr


def test_a_result_cannot_be_loaded_before_its_commit_has_been_waited_for():
    assert "loaded before a tcgen05.commit" in Problem().run(wait="bar.sync 0;")


def test_a_product_cannot_overtake_the_load_of_the_last_one():
    again = f"tcgen05.cp.cta_group::1.128x256b [%r0], {128 | 1 << 46}; {FREE}"
    error = Problem().run(ending=f"setp.eq.u32 %p0, %t, 96; @%p0 {again}")
    assert "race in column 0 of tensor memory" in error


def test_tensor_memory_must_be_freed():
    assert "has not freed" in Problem().run(ending="")
