"""What the manual's pages on tiles and the checker show."""

import re

import numpy as np
from harness import ROOT, warpmat
from tile.kernels import INPUTS, numbers, product, run


def block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)[1]


def test_the_kernel_finds_the_greatest_magnitudes():
    a, b = numbers("bf16", 11, 32), numbers("bf16", 24, 32)
    for unit in ("sm_80", "gfx942"):
        got = run(block("docs/tile.md", "mlir"), unit, [a, b, np.zeros((11, 1), np.float32)])[2]
        np.testing.assert_array_equal(got, abs(product(a, b.T)).max(1, keepdims=True))


def test_the_error_shown_is_the_one_printed():
    command, printed = block("docs/checker.md", "console").split("\n", 1)
    assert warpmat(*command.split()[2:], status=1, cwd=INPUTS).stderr == printed
