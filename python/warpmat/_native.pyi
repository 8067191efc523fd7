import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .errors import Diagnostic

version: str

class _Targeted:
    target: str
    ptx: str
    family: str
    wave: int

class Query(_Targeted):
    vendor: str
    generation: str
    type: str
    shape: str
    best: bool

class LayoutQuery:
    def __init__(
        self,
        name: str,
        operand: str,
        among: Query,
        settings: Mapping[str, int],
        swizzle: str,
        transposed: bool,
        /,
    ) -> None: ...

class CompileOptions(_Targeted):
    schedule: str
    tf32: bool
    fuse: bool
    short_pointers: bool

class Device(enum.Enum):
    auto = 0
    sim = 1
    gpu = 2

class SimulatorOptions:
    threads: int
    max_steps: int
    check_races: bool
    stats: bool

class RunOptions(_Targeted):
    schedule: str
    tf32: bool
    device: Device
    timed: bool
    kernel: str
    grid: list[int]
    cluster: list[int]
    block: list[int]
    shared_bytes: int
    simulator: SimulatorOptions

def instructions_json(query: Query, /) -> str: ...
def instruction_json(name: str, query: Query, /) -> str: ...
def draw_layout(query: LayoutQuery, format: str, /) -> str: ...
def layout_of(query: LayoutQuery, /) -> bytes: ...
def compile(
    name: str, contents: bytes, stage: str, options: CompileOptions, /
) -> tuple[bytes, Callable[[], str]]: ...
def check(
    name: str, contents: bytes, options: CompileOptions, /
) -> tuple[list[Diagnostic], list[Diagnostic]]: ...
def matmul_source(
    m: int,
    n: int,
    k: int,
    batch: int,
    type: str,
    result_type: str,
    transpose_a: bool,
    transpose_b: bool,
    scale: bool,
    bias: bool,
    accumulate: bool,
    activation: str,
    /,
) -> str: ...
def run(
    name: str,
    contents: bytes,
    arguments: Sequence[
        str | tuple[NDArray[Any], str, str, Sequence[int], Sequence[int] | None, int, str]
    ],
    options: RunOptions,
    /,
) -> tuple[str, str, list[str], int, list[tuple[str, int, str, int, int, int]], float]: ...
def view_of(array: object, /) -> tuple[NDArray[Any], int]: ...
