"""Whole matrix products."""

from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import NAMES, Array, as_array
from ._options import refusal
from .runner import run

Activation = Literal["", "relu", "gelu"]


def matmul_source(
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    *,
    batch: int | None = 1,
    type: str = "f16",
    result_type: str = "",
    transpose_a: bool = False,
    transpose_b: bool = False,
    scale: bool = False,
    bias: bool = False,
    accumulate: bool = False,
    activation: Activation = "",
) -> str:
    """The MLIR that `warpmat matmul` stands for. A size of None comes at run time."""
    m, n, k, batch = (-1 if size is None else size for size in (m, n, k, batch))
    flags = transpose_a, transpose_b, scale, bias, accumulate
    return _native.matmul_source(m, n, k, batch, type, result_type, *flags, activation)


def name_of(kind: np.dtype[np.generic]) -> str:
    if (name := NAMES.get(kind.newbyteorder("="))) is None:
        raise refusal(f"a product has no {kind}; it has {', '.join(map(str, NAMES))}")
    return name


def matmul(
    a: object,
    b: object,
    *,
    target: str,
    bias: object = None,
    scale: float | None = None,
    activation: Activation = "",
    dtype: DTypeLike | None = None,
    tf32: bool = False,
    schedule: str = "",
    on: Literal["auto", "sim", "gpu"] = "auto",
) -> Array:
    """activation(scale * a @ b + bias), by a kernel that is compiled for these sizes.

    The factors are two matrices, or two batches of them. Unless `dtype` says otherwise, the result
    is int32 for integers, float16 for 8-bit floats, and else of the factors' type.
    """
    left, right = as_array(a), as_array(b)
    if (
        left.ndim not in (2, 3)
        or right.ndim != left.ndim
        or right.shape[:-1] != (*left.shape[:-2], left.shape[-1])
    ):
        raise refusal(f"cannot multiply the shapes {left.shape} and {right.shape}")
    kind = name_of(left.dtype)
    if name_of(right.dtype) != kind:
        raise refusal(f"the factors are {left.dtype} and {right.dtype}; give both one type")
    usual = (
        np.int32 if left.dtype.kind in "iu" else np.float16 if left.itemsize == 1 else left.dtype
    )
    whole = np.empty(
        (*left.shape[:-1], right.shape[-1]), np.dtype(dtype or usual).newbyteorder("=")
    )

    result = whole
    if whole.shape[:-2] == (1,):
        left, right, result = left[0], right[0], whole[0]
    are_turned = [not one.flags.c_contiguous and one.mT.flags.c_contiguous for one in (left, right)]
    source = matmul_source(
        left.shape[-2],
        right.shape[-1],
        left.shape[-1],
        batch=len(result) if result.ndim == 3 else 1,
        type=kind,
        result_type=name_of(result.dtype),
        transpose_a=are_turned[0],
        transpose_b=are_turned[1],
        scale=scale is not None,
        bias=bias is not None,
        activation=activation,
    )
    factors = [
        one.mT if turned else one for one, turned in zip((left, right), are_turned, strict=True)
    ]
    extras = [one for one in (bias, scale) if one is not None]
    run(source, *factors, result, *extras, target=target, tf32=tf32, schedule=schedule, on=on)
    return whole
