"""Kernels that Triton compiled, with every check on, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from sim.running import run
from sim.toolchains import triton

pytestmark = pytest.mark.conformance
CHIPS = ["sm_80", "sm_90a", "sm_100a"]
TYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "fp8e5": ml_dtypes.float8_e5m2,
}


def run_triton(name, element, chip, a, b, out, n, grid):
    kernel, options = triton(name, element, chip)
    scratch = np.zeros(1 << 16, np.uint8)
    return run(kernel, [a, b, out, n, scratch, 0], "--grid", grid, *options, chip=chip)[2]


@pytest.mark.parametrize(
    ("name", "element", "chip"),
    [("matmul", element, chip) for element in TYPES for chip in CHIPS]
    + [("matmul_by_maps", "fp16", chip) for chip in CHIPS[1:]],
)
def test_matmul(name, element, chip):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 256, 256)).astype(TYPES[element])
    out = run_triton(name, element, chip, a, b, np.zeros((256, 256), np.float32), 256, "2,2")
    assert np.array_equal(out, a.astype(np.float64) @ b.astype(np.float64))


@pytest.mark.parametrize("chip", ["sm_100a", "sm_120a"])
def test_block_scaled_matmul(chip):
    random = np.random.default_rng(0)
    values = random.integers(-4, 5, (2, 256, 256)).astype(ml_dtypes.float8_e4m3fn)
    exponents = random.integers(125, 130, (2, 256, 8), np.uint8)
    a, b = (
        np.append(one.view(np.uint8), factors)
        for one, factors in zip(values, exponents, strict=True)
    )
    assert "block_scale" in triton("scaled_matmul", "u8", chip)[0].read_text()
    out = run_triton(
        "scaled_matmul", "u8", chip, a, b, np.zeros((256, 256), np.float32), 256, "2,2"
    )
    left, right = values.astype(np.float64) * np.repeat(2.0 ** (exponents - 127.0), 32, -1)
    assert np.array_equal(out, left @ right.T)


def softmax(scores):
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("chip", CHIPS)
def test_softmax(chip):
    a = np.random.default_rng(0).standard_normal((5, 1008)).astype(np.float32)
    out = run_triton("softmax", "fp32", chip, a, a, np.zeros_like(a), 1008, 5)
    np.testing.assert_allclose(out, softmax(a.astype(np.float64)), rtol=1e-5)


@pytest.mark.parametrize("chip", CHIPS)
def test_attention(chip):
    inputs = np.random.default_rng(0).standard_normal((3, 256, 64)).astype(np.float16)
    out = run_triton(
        "attention", "fp16", chip, inputs[0], inputs[1:], np.zeros((256, 64), np.float32), 256, 2
    )
    queries, keys, values = inputs.astype(np.float64)
    scores = np.where(np.tri(256, dtype=bool), queries @ keys.T / 8, -np.inf)
    np.testing.assert_allclose(out, softmax(scores) @ values, atol=2e-3)
