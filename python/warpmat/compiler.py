"""MLIR and LLVM IR to the code of a GPU. A source is a path, or the code itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from . import _native
from ._options import Source, filled, read
from .errors import Diagnostic


@dataclass(frozen=True, repr=False)
class Compiled:
    code: bytes
    _launch_json: Callable[[], str] = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.code, partial(str, self._launch_json()))

    @property
    def text(self) -> str:
        return self.code.decode()

    @cached_property
    def launch(self) -> dict[str, Any]:
        """The kernels and their parameters, and how to launch each product."""
        described: dict[str, Any] = json.loads(self._launch_json())
        return described


@dataclass(frozen=True)
class Findings:
    errors: list[Diagnostic]  # faults that are certain
    warnings: list[Diagnostic]  # those that are possible


def compile(
    source: Source,
    *,
    target: str,
    emit: str = "",
    ptx: str = "",
    family: str = "",
    wave: int = 0,
    schedule: str = "",
    tf32: bool = False,
    fuse: bool = False,
    short_pointers: bool = False,
) -> Compiled:
    """As `warpmat compile`. For NVIDIA, `fuse` lets any multiplication and addition become an fma,
    and `short_pointers` says that the LLVM IR has 32-bit pointers to shared memory."""
    options = filled(_native.CompileOptions(), target=target, ptx=ptx, family=family, wave=wave)
    filled(options, schedule=schedule, tf32=tf32, fuse=fuse, short_pointers=short_pointers)
    return Compiled(*_native.compile(*read(source), emit, options))


def check(
    source: Source,
    *,
    target: str,
    ptx: str = "",
    family: str = "",
    wave: int = 0,
    schedule: str = "",
    tf32: bool = False,
) -> Findings:
    """As `warpmat check`. It raises only for a source that cannot be read or lowered."""
    options = filled(_native.CompileOptions(), target=target, ptx=ptx, family=family, wave=wave)
    filled(options, schedule=schedule, tf32=tf32)
    return Findings(*_native.check(*read(source), options))
