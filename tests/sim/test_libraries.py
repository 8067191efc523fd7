"""CUTLASS and CUB as nvcc compiles them, with every check on, against NumPy."""

import numpy as np
import pytest
from sim.running import run
from sim.toolchains import CUB_KERNELS, cutlass_gemm, nvcc


@pytest.mark.conformance
@pytest.mark.parametrize(("m", "n", "k"), [(512, 768, 640), (200, 136, 72)])
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a", "sm_100a"])
def test_cutlass_gemm(chip, m, n, k):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, k)).astype(np.float16) for rows in (m, n))
    c, d = random.integers(-4, 5, (m, n)).astype(np.float32), np.zeros((m, n), np.float32)
    kernel, arguments, options = cutlass_gemm(chip, a, b, c, d)
    results = run(kernel, arguments, *options, chip=chip)
    (out,) = (
        after
        for before, after in zip(arguments[1:], results[1:], strict=True)
        if np.shares_memory(before[1], d)
    )
    assert np.array_equal(out.reshape(m, n), 2 * a.astype(np.float32) @ b.T + 3 * c)


PRIMITIVES = {
    "scan": lambda data: data.cumsum(1),
    "reduce": lambda data: data.sum(1, keepdims=True),
    "histogram": lambda data: [np.bincount(row, minlength=512) for row in data],
    "sort": np.sort,
}


@pytest.mark.parametrize("chip", ["sm_80", pytest.param("sm_100a", marks=pytest.mark.conformance)])
@pytest.mark.parametrize("kernel", CUB_KERNELS)
def test_cub(kernel, chip):
    data = np.random.default_rng(0).integers(0, 512, (3, 512), np.int32)
    options = ["--kernel", kernel, "--grid", 3, "--block", 128]
    (out,) = run(nvcc("cub_blocks", chip), [data], *options, chip=chip)
    expected = np.array(PRIMITIVES[kernel.split("_")[0]](data))
    assert np.array_equal(out[:, : expected.shape[1]], expected)
