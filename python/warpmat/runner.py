"""Kernels on arrays in host memory, on a GPU or on the simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._arrays import NAMES, Array, as_array
from ._options import Source, filled, read, refusal

Sizes = int | Sequence[int]


@dataclass(frozen=True)
class TensorMap:
    """The descriptor through which tensor copies (TMA) reach an array."""

    array: Any
    box: Sequence[int]
    swizzle: int = 0
    settings: str = ""
    """The rest, as on the command line: "fill=nan:steps=2x1"."""


class LineStats(NamedTuple):
    file: str
    line: int
    opcode: str
    executions: int
    bank_conflicts: int
    sectors: int


@dataclass(frozen=True)
class Report:
    device: str  # "the simulator", or the GPU's name
    printed: str  # by the kernel
    notes: list[str]  # on arithmetic that is only assumed
    instructions: int  # executed by warps, on the simulator
    stats: list[LineStats]
    microseconds: float  # if it was timed


class Buffers:
    """A kernel works on an array itself if it can, and otherwise on a dense copy."""

    def __init__(self) -> None:
        self.copies: dict[object, tuple[Array, Array]] = {}
        self.direct: list[Array] = []

    def argument(
        self, value: object
    ) -> str | tuple[Array, str, str, Sequence[int], Sequence[int] | None, int, str]:
        if isinstance(value, int | np.integer | np.bool_):
            return str(int(value))
        if isinstance(value, float | np.floating):
            return repr(float(value))
        if value is None:
            return "0"
        mapped = value if isinstance(value, TensorMap) else None
        array = self.dense(as_array(mapped.array if mapped else value))
        kind = array.dtype.kind if array.dtype.kind in "biufc" else "V"
        types = f"{kind}{array.itemsize}", NAMES.get(array.dtype, "")
        described = array.reshape(-1).view(np.uint8), *types, array.shape
        if mapped:
            return (*described, mapped.box, mapped.swizzle, mapped.settings)
        return (*described, None, 0, "")

    def dense(self, array: Array) -> Array:
        if array.dtype.hasobject:
            raise refusal("an array of Python objects cannot go to a kernel")
        if array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative:
            self.direct.append(array)
            return array
        view = array.ctypes.data, array.shape, array.strides, array.dtype
        if view not in self.copies:
            self.copies[view] = array, np.array(array, array.dtype.newbyteorder("="), order="C")
        return self.copies[view][1]

    def overlapping(self) -> list[Array]:
        """What the kernel has of arrays that overlap a copied one, where no write would be seen."""
        copied = list(self.copies.values())
        found: list[Array] = []
        for index, (array, copy) in enumerate(copied):
            for other, given in copied[:index] + [(one, one) for one in self.direct]:
                if np.shares_memory(array, other):
                    found += [copy, given]
        return found

    def write_back(self) -> None:
        changed = [
            (array, copy)
            for array, copy in self.copies.values()
            if array.astype(copy.dtype, copy=False).tobytes() != copy.tobytes()
        ]
        for array, copy in changed:
            if not array.flags.writeable:
                raise refusal("the kernel wrote to an array that is read-only")
            array[...] = copy


def run(
    source: Source,
    *arguments: object,
    target: str,
    grid: Sizes = (),
    block: Sizes = (),
    cluster: Sizes = (),
    shared: int = 0,
    kernel: str = "",
    on: Literal["auto", "sim", "gpu"] = "auto",
    ptx: str = "",
    family: str = "",
    wave: int = 0,
    schedule: str = "",
    tf32: bool = False,
    stats: bool = False,
    check_races: bool = True,
    max_steps: int = 0,
    threads: int = 0,
    timed: bool = False,
) -> Report:
    """As `warpmat run`, but the kernel changes the arrays in place. An argument is a number, None
    for a null pointer, a NumPy array, any array with DLPack in host memory, or a `TensorMap`."""
    if on not in _native.Device.__members__:
        raise refusal(f"on is 'auto', 'sim' or 'gpu', not {on!r}")
    options = filled(_native.RunOptions(), target=target, ptx=ptx, family=family, wave=wave)
    filled(options, schedule=schedule, tf32=tf32, kernel=kernel, shared_bytes=shared)
    filled(options, device=_native.Device[on], timed=timed)
    for name, sizes in {"grid": grid, "block": block, "cluster": cluster}.items():
        filled(options, **{name: np.atleast_1d(sizes).tolist()})
    filled(
        options.simulator,
        stats=stats,
        check_races=check_races,
        max_steps=max_steps,
        threads=threads,
    )

    buffers = Buffers()
    given = [buffers.argument(value) for value in arguments]
    overlapping = [(array, array.tobytes()) for array in buffers.overlapping()]
    device, printed, notes, count, lines, time = _native.run(*read(source), given, options)
    if any(array.tobytes() != before for array, before in overlapping):
        raise refusal("the kernel wrote to one of two views that overlap; both must then be dense")
    buffers.write_back()
    return Report(device, printed, notes, count, [LineStats(*line) for line in lines], time)
