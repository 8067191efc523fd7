"""Any array in host memory, seen as NumPy's."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._options import refusal

Array = NDArray[Any]

# By DLPack's codes.
KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
FOREIGN_TYPES = {
    4: ml_dtypes.bfloat16,
    10: ml_dtypes.float8_e4m3fn,
    11: ml_dtypes.float8_e4m3fnuz,
    12: ml_dtypes.float8_e5m2,
    13: ml_dtypes.float8_e5m2fnuz,
    14: ml_dtypes.float8_e8m0fnu,
}
# The catalogue's names.
NAMES = {
    np.dtype(kind): name
    for kind, name in [
        (np.float16, "f16"), (ml_dtypes.bfloat16, "bf16"), (np.float32, "f32"), (np.float64, "f64"),
        (ml_dtypes.float8_e4m3fn, "e4m3"), (ml_dtypes.float8_e4m3fnuz, "e4m3fnuz"),
        (ml_dtypes.float8_e5m2, "e5m2"), (ml_dtypes.float8_e5m2fnuz, "e5m2fnuz"),
        (np.int8, "i8"), (np.uint8, "u8"), (np.int32, "i32"),
    ]
}  # fmt: skip


def as_array(value: object) -> Array:
    """It shares the memory of `value`."""
    if isinstance(value, np.ndarray):
        return value
    if not hasattr(value, "__dlpack__"):
        raise refusal(f"a {type(value).__name__} is neither a NumPy array nor one with DLPack")
    try:
        raw, code = _native.view_of(value)
    except RuntimeError:
        raise refusal(
            f"this {type(value).__name__} is not an array in host memory that DLPack can share"
        ) from None
    return raw.view(
        f"{KINDS[code]}{raw.itemsize}" if code in KINDS else FOREIGN_TYPES.get(code, raw.dtype)
    )
