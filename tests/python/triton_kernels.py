import triton
import triton.language as tl


@triton.jit
def scale_rows(x, out, factor, cols, stride, block: tl.constexpr):
    at = tl.arange(0, block)
    row = tl.load(x + tl.program_id(0) * stride + at, at < cols)
    tl.store(out + tl.program_id(0) * cols + at, row * factor + 1, at < cols)


@triton.autotune([triton.Config({"step": step}) for step in (32, 64)], key=[])
@triton.jit
def product(a, b, d, size: tl.constexpr, step: tl.constexpr):
    rows, cols = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, size)
    total = tl.zeros((64, size), tl.float32)
    for first in range(0, size, step):
        depth = first + tl.arange(0, step)
        left = tl.load(a + rows[:, None] * size + depth[None, :])
        total = tl.dot(left, tl.load(b + depth[:, None] * size + cols[None, :]), total)
    tl.store(d + rows[:, None] * size + cols[None, :], total)


@triton.jit
def double(source, target):
    target.store([0, 32], 2 * source.load([32, 0]))


@triton.jit
def double_with_own_descriptors(x, out):
    source = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [32, 32])
    double(source, tl.make_tensor_descriptor(out, [64, 64], [64, 1], [32, 32]))
