"""CUTLASS and CUB as nvcc compiles them, with every check on, against NumPy."""

import numpy as np
import pytest
from harness import call
from sim.matrices import encode, packed
from sim.running import run
from sim.toolchains import CUB_KERNELS, cutlass, cutlass_gemm, cutlass_host, nvcc


def result_in(array, chip, kernel, arguments, options):
    """What a kernel of CUTLASS leaves in one of its arrays."""
    results = run(kernel, arguments, *options, chip=chip)
    (out,) = (
        after
        for before, after in zip(arguments[1:], results[1:], strict=True)
        if np.shares_memory(before[1], array)
    )
    return out.reshape(array.shape)


@pytest.mark.conformance
@pytest.mark.parametrize(("m", "n", "k"), [(512, 768, 640), (200, 136, 72)])
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a", "sm_100a"])
def test_cutlass_gemm(chip, m, n, k):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (rows, k)).astype(np.float16) for rows in (m, n))
    c, d = random.integers(-4, 5, (m, n)).astype(np.float32), np.zeros((m, n), np.float32)
    out = result_in(d, chip, *cutlass_gemm(chip, a, b, c, d))
    assert np.array_equal(out, 2 * a.astype(np.float32) @ b.T + 3 * c)


@pytest.mark.conformance
@pytest.mark.parametrize(("padding", "stride"), [(0, 1), (1, 1), (2, 2)])
def test_cutlass_convolution(padding, stride):
    random = np.random.default_rng(0)
    images = random.integers(-4, 5, (3, 9, 14, 72)).astype(np.float16)
    filters = random.integers(-4, 5, (128, 3, 2, 72)).astype(np.float16)
    padded = np.pad(images, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (1, 2))
    expected = np.einsum("nhwcrs,krsc->nhwk", windows[:, ::stride, ::stride], filters, dtype="f4")
    sizes, d = [*images.shape, *filters.shape[:3], padding, stride], np.zeros(expected.shape, "f4")
    launch = cutlass("cutlass_convolution", "sm_90a", sizes, [images, filters, d])
    assert np.array_equal(result_in(d, "sm_90a", *launch), expected)


@pytest.mark.conformance
def test_cutlass_with_a_k_of_96():
    random, size, k = np.random.default_rng(0), 256, 1536
    numbers = random.choice([-3, -1, -0.5, 0, 1.5, 2], (2, size, k))
    factors = random.choice([0.5, 1, 2], (2, size, k // 16))
    places = call(cutlass_host("cutlass_fp4", "sm_103a"), size, size, k, "places").stdout.split()
    order, d = np.argsort(np.array(places, int)), np.zeros((size, size), np.float32)
    arrays = [packed(encode(one, "e2m1"), 4) for one in numbers]
    arrays += [encode(one, "e4m3").astype(np.uint8).ravel()[order] for one in factors]
    launch = cutlass("cutlass_fp4", "sm_103a", [size, size, k], [*arrays, d])
    a, b = numbers * np.repeat(factors, 16, -1)
    assert np.array_equal(result_in(d, "sm_103a", *launch), a @ b.T)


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
