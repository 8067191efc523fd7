# mypy: ignore-errors
"""Kernels in Triton. As a program, prints the LLVM IR of one: NAME TYPE SM."""

import os
import sys
import tempfile

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def add(a, b, out, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(a + at, at < n) + tl.load(b + at, at < n), at < n)


@triton.jit
def softmax(a, b, out, n):
    at = tl.arange(0, 2048)
    row = tl.load(a + tl.program_id(0) * n + at, at < n, -float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * n + at, weights / tl.sum(weights), at < n)


@triton.jit
def layer_norm(a, b, out, n):
    at = tl.arange(0, 4096)
    row = tl.load(a + tl.program_id(0) * n + at, at < n, 0).to(tl.float32)
    centred = tl.where(at < n, row - tl.sum(row) / n, 0)
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(out + tl.program_id(0) * n + at, scaled * tl.load(b + at, at < n), at < n)


@triton.jit
def dropout(a, b, out, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    kept = tl.where(tl.rand(n, at) > 0.25, tl.load(a + at, at < n) / 0.75, 0)
    tl.store(out + at, kept, at < n)


@triton.jit
def sort_and_sum(a, b, out, n):
    at = tl.program_id(0) * n + tl.arange(0, 1024)
    tl.store(out + at, tl.cumsum(tl.sort(tl.load(a + at))))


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
    tl.store(out + rows * n + columns, total, (rows < n) & (columns < n))


@triton.jit
def attention(a, b, out, n):
    rows, features = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    query = tl.load(a + rows[:, None] * 64 + features[None, :])
    highest, weight = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, n, 64):
        others = first + tl.arange(0, 64)
        scores = tl.dot(query, tl.load(b + others[None, :] * 64 + features[:, None])) * 0.18
        scores = tl.where(rows[:, None] >= others[None, :], scores, -1e6)
        higher = tl.maximum(highest, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        values = tl.load(b + (n + others[:, None]) * 64 + features[None, :])
        total = tl.dot(shares.to(values.dtype), values, total * fade[:, None])
        highest, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + rows[:, None] * 64 + features[None, :], total / weight[:, None])


if __name__ == "__main__":
    name, element, sm = sys.argv[1:]
    signature = dict.fromkeys(["a", "b", "out"], f"*{element}") | {"n": "i32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = triton.compiler.ASTSource(globals()[name], signature, attrs=aligned)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        print(triton.compile(source, GPUTarget("cuda", int(sm), 32)).asm["llir"])
