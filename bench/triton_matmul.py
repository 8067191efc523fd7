"""Triton's kernels for a product of known size, of the two kinds that warpmat schedules."""

# mypy: ignore-errors
# Triton reads these functions' annotations as its own types.

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def place(index, down: tl.constexpr, across: tl.constexpr):
    top = index // (8 * across) * 8
    height = min(down - top, 8)
    inside = index % (8 * across)
    return top + inside % height, inside // height


@triton.jit
def finish(total, bias, cols, n: tl.constexpr, fused: tl.constexpr):
    if fused:
        total += tl.load(bias + cols, cols < n).to(tl.float32)[None, :]
        total *= 0.5 + 0.5 * tl.erf(total * 0.7071067811865476)
    return total


@triton.jit
def by_pointers(
    a, b, d, bias, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr, bm: tl.constexpr,
    bn: tl.constexpr, bk: tl.constexpr, turned: tl.constexpr, fused: tl.constexpr,
    blocks: tl.constexpr,
):  # fmt: skip
    row, col = place(tl.program_id(0), (m + bm - 1) // bm, (n + bn - 1) // bn)
    rows, cols, depth = row * bm + tl.arange(0, bm), col * bn + tl.arange(0, bn), tl.arange(0, bk)
    left = a + (rows % m)[:, None] * k + depth[None, :]
    if turned:
        right = b + depth[:, None] + (cols % n)[None, :] * k
    else:
        right = b + depth[:, None] * n + (cols % n)[None, :]
    total = tl.zeros((bm, bn), tl.float32)
    for step in range(0, k, bk):
        if k % bk == 0:
            total = tl.dot(tl.load(left), tl.load(right), total)
        else:
            one = tl.load(left, depth[None, :] < k - step, 0.0)
            total = tl.dot(one, tl.load(right, depth[:, None] < k - step, 0.0), total)
        left += bk
        right += bk if turned else bk * n
    total = finish(total, bias, cols, n, fused)
    is_inside = (rows < m)[:, None] & (cols < n)[None, :]
    tl.store(d + rows[:, None] * n + cols[None, :], total, is_inside)


@triton.jit
def by_tensor_maps(
    a, b, d, bias, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr, bm: tl.constexpr,
    bn: tl.constexpr, bk: tl.constexpr, turned: tl.constexpr, fused: tl.constexpr,
    blocks: tl.constexpr,
):  # fmt: skip
    down: tl.constexpr = (m + bm - 1) // bm
    across: tl.constexpr = (n + bn - 1) // bn
    for index in range(tl.program_id(0), down * across, blocks):
        row, col = place(index, down, across)
        total = tl.zeros((bm, bn), tl.float32)
        for step in range(0, k, bk):
            right = b.load([col * bn, step]).T if turned else b.load([step, col * bn])
            total = tl.dot(a.load([row * bm, step]), right, total)
        total = finish(total, bias, col * bn + tl.arange(0, bn), n, fused)
        d.store([row * bm, col * bn], total.to(d.dtype))


@dataclass
class Built:
    ptx: str
    cubin: bytes
    name: str
    shared_bytes: int
    tensor_maps: list[tuple[list[int], int]]  # the box and the swizzle of each
    to_ptx: float  # milliseconds, in a process that has Triton loaded
    to_cubin: float


def build(
    chip: str,
    kind: str,
    sizes: Sequence[int],
    tile: Sequence[int],
    warps: int,
    stages: int,
    turned: bool,
    fused: bool,
    blocks: int,
) -> Built:
    """With `blocks`, a persistent kernel that takes tensor maps."""
    element = {"f16": "fp16", "bf16": "bf16"}[kind]
    bm, bn, bk = tile
    boxes = {"a": [bm, bk], "b": [bn, bk] if turned else [bk, bn], "d": [bm, bn]}
    signature = {
        name: f"tensordesc<{element}{box}>" if blocks else f"*{element}"
        for name, box in boxes.items()
    }
    names = ["m", "n", "k", "bm", "bn", "bk", "turned", "fused", "blocks"]
    constants = dict(zip(names, [*sizes, *tile, turned, fused, blocks], strict=True))
    signature |= {"bias": f"*{element}"} | dict.fromkeys(constants, "constexpr")
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(3 if blocks else 0, 4)}
    source = triton.compiler.ASTSource(
        by_tensor_maps if blocks else by_pointers, signature, constants, aligned
    )
    heard = {}
    triton.knobs.compilation.listener = lambda times, **_: heard.update(times=times)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        target = GPUTarget("cuda", int(chip.removeprefix("sm_").rstrip("a")), 32)
        kernel = triton.compile(source, target, {"num_warps": warps, "num_stages": stages})
        spent = dict(heard["times"].lowering_stages)
        whole = (heard["times"].ir_initialization + sum(spent.values())) / 1000
        code, about = kernel.asm, kernel.metadata
        maps = [
            (one["block_size"], [0, 32, 64, 128][one["swizzle"]])
            for one in about.tensordesc_meta or []
        ]
        times = whole - spent["cubin"] / 1000, whole
        return Built(code["ptx"], code["cubin"], about.name, about.shared, maps, *times)
