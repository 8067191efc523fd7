"""Kernels in Triton, each of (a, b, out, n). As a program, prints the PTX of one: NAME TYPE SM.
Its first line is a comment with the options that launch a block of it."""

import os
import sys
import tempfile

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def matmul(a, b, out, n):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    inner = tl.arange(0, 32)
    left, right = a + rows * n + inner[None, :], b + inner[:, None] * n + columns
    total = tl.zeros((128, 128), tl.float32)
    for _ in range(0, n, 32):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += 32
        right += 32 * n
    tl.store(out + rows * n + columns, total)


@triton.jit
def matmul_by_maps(a, b, out, n):
    """With tensor maps that the kernel makes itself."""
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [64, 128])
    result = tl.make_tensor_descriptor(out, [n, n], [n, 1], [128, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, n, 64):
        total = tl.dot(left.load([row, k]), right.load([k, column]), total)
    result.store([row, column], total)


@triton.jit
def scaled_matmul(a, b, out, n):
    """`a` and the transposed `b` have n x n of e4m3, and then a ue8m0 factor for every 32."""
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns, inner, parts = (
        tl.program_id(1) * 128 + tl.arange(0, 128),
        tl.arange(0, 128),
        tl.arange(0, 4),
    )
    total = tl.zeros((128, 128), tl.float32)
    for k in range(0, n, 128):
        left = tl.load(a + rows * n + k + inner[None, :])
        right = tl.load(b + columns[None, :] * n + k + inner[:, None])
        of_left = tl.load(a + n * n + (rows * n + k) // 32 + parts[None, :])
        of_right = tl.load(b + n * n + (columns[:, None] * n + k) // 32 + parts[None, :])
        total = tl.dot_scaled(left, of_left, "e4m3", right, of_right, "e4m3", total)
    tl.store(out + rows * n + columns[None, :], total)


@triton.jit
def softmax(a, b, out, n):
    at = tl.arange(0, 1024)
    row = tl.load(a + tl.program_id(0) * n + at, at < n, -float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * n + at, weights / tl.sum(weights), at < n)


@triton.jit
def attention(a, b, out, n):
    """Causal. `a` has n queries of 64 features, and `b` the keys and then the values."""
    rows, features = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, 64)
    query = tl.load(a + rows[:, None] * 64 + features[None, :])
    highest, weight = tl.full((128,), -float("inf"), tl.float32), tl.zeros((128,), tl.float32)
    total = tl.zeros((128, 64), tl.float32)
    for first in range(0, tl.program_id(0) * 128 + 128, 64):
        others = first + tl.arange(0, 64)
        scores = tl.dot(query, tl.load(b + others[None, :] * 64 + features[:, None])) * 0.125
        scores = tl.where(rows[:, None] >= others[None, :], scores, -1e6)
        higher = tl.maximum(highest, tl.max(scores, 1))
        shares, fade = tl.exp(scores - higher[:, None]), tl.exp(highest - higher)
        values = tl.load(b + (n + others[:, None]) * 64 + features[None, :])
        total = tl.dot(shares.to(values.dtype), values, total * fade[:, None])
        highest, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + rows[:, None] * 64 + features[None, :], total / weight[:, None])


if __name__ == "__main__":
    name, element, sm = sys.argv[1:]
    signature = {"a": f"*{element}", "b": f"*{element}", "out": "*fp32", "n": "i32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = triton.compiler.ASTSource(globals()[name], signature, attrs=aligned)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        kernel = triton.compile(source, GPUTarget("cuda", int(sm), 32))
        print(f"// --block {32 * kernel.metadata.num_warps} --shared {kernel.metadata.shared}")
        print(kernel.asm["ptx"])
