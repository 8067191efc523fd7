"""Phis that must not share a register. The random programs found each of these."""

import numpy as np
import pytest
from kernels import kernel, run

PROGRAMS = {
    # The loop's phi is written before the branch that may go round the loop.
    "a loop is skipped": (
        """entry: br i1 %skips, label %end, label %loop
        loop: %i = phi i32 [20, %entry], [%next, %loop]
        %next = add i32 %i, 1
        store i32 %next, ptr %p
        %again = icmp ult i32 %next, 25
        br i1 %again, label %loop, label %end
        end: %result = phi i32 [7, %entry], [%next, %loop]""",
        {1: 7, 0: 25},
    ),
    # The swap overwrites %a after the exit has taken it.
    "a loop ends in a swap": (
        """entry: br i1 %skips, label %end, label %before
        before: br label %loop
        loop: %b = phi i32 [2, %before], [%a, %loop]
        %a = phi i32 [1, %before], [%c, %loop]
        %c = phi i32 [3, %before], [%b, %loop]
        %again = icmp ne i32 %b, 1
        br i1 %again, label %loop, label %end
        end: %result = phi i32 [7, %entry], [%a, %loop]""",
        {1: 7, 0: 3},
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_phis_keep_their_values(name, tmp_path):
    body, results = PROGRAMS[name]
    text = kernel(f"{body}\nstore i32 %result, ptr %p", "ptr %p, i1 %skips")
    for skips, expected in results.items():
        assert run(text, tmp_path, np.int32([0]), skips)[0] == expected
