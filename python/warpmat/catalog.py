"""The matrix instructions of NVIDIA and AMD. Options are those of `warpmat list` and `layout`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._options import filled

PLACE = np.dtype(
    [(name, np.intc) for name in ("block", "row", "col", "lane", "register", "bit_lo", "bit_hi")]
)


def instructions(
    *,
    target: str = "",
    ptx: str = "",
    wave: int = 0,
    vendor: str = "",
    generation: str = "",
    family: str = "",
    type: str = "",
    shape: str = "",
    best: bool = False,
) -> list[dict[str, Any]]:
    """All that is known of each instruction that passes the filters, as `warpmat list --json`."""
    query = filled(_native.Query(), target=target, ptx=ptx, wave=wave, vendor=vendor)
    filled(query, generation=generation, family=family, type=type, shape=shape, best=best)
    rows: list[dict[str, Any]] = json.loads(_native.instructions_json(query))
    return rows


def instruction(
    name: str, *, target: str = "", ptx: str = "", wave: int = 0, type: str = ""
) -> dict[str, Any]:
    """The same for PTX text, an AMD mnemonic or an LLVM intrinsic."""
    query = filled(_native.Query(), target=target, ptx=ptx, wave=wave, type=type)
    row: dict[str, Any] = json.loads(_native.instruction_json(name, query))
    return row


class Layout:
    """Where each element of an operand is. A notebook shows it as a picture."""

    def __init__(self, query: _native.LayoutQuery) -> None:
        self._query = query
        #: A record for each place, ordered by element. In shared memory, a register is a byte.
        self.places: NDArray[np.void] = np.frombuffer(_native.layout_of(query), PLACE)

    @property
    def lanes(self) -> NDArray[np.intc]:
        """The first lane that holds each element, by block if there are several, row and column."""
        return self._matrix("lane")

    @property
    def registers(self) -> NDArray[np.intc]:
        """The register of that lane."""
        return self._matrix("register")

    def _matrix(self, field: str) -> NDArray[np.intc]:
        at = tuple(self.places[axis] for axis in ("block", "row", "col"))
        matrix = np.full([axis.max() + 1 for axis in at], -1, np.intc)
        cells, first = np.unique(np.ravel_multi_index(at, matrix.shape), return_index=True)
        matrix.flat[cells] = self.places[field][first]
        return matrix if len(matrix) > 1 else matrix.squeeze(0)

    def svg(self) -> str:
        return _native.draw_layout(self._query, "svg")

    _repr_svg_ = svg

    def __repr__(self) -> str:
        return _native.draw_layout(self._query, "table")


def layout(
    name: str,
    operand: str,
    *,
    target: str = "",
    ptx: str = "",
    wave: int = 0,
    type: str = "",
    shape: str = "",
    settings: Mapping[str, int] | None = None,
    swizzle: int | str = "none",
    transposed: bool = False,
) -> Layout:
    among = filled(_native.Query(), target=target, ptx=ptx, wave=wave, type=type, shape=shape)
    return Layout(
        _native.LayoutQuery(name, operand, among, dict(settings or {}), str(swizzle), transposed)
    )
