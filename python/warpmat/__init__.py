"""A compiler, catalogue and simulator for the matrix units of GPUs."""

from . import _native
from .catalog import Layout, instruction, instructions, layout
from .compiler import Compiled, Findings, check, compile
from .errors import Diagnostic, Error, UsageError
from .products import matmul, matmul_source
from .runner import LineStats, Report, TensorMap, run

__version__ = _native.version
__all__ = [
    "Compiled",
    "Diagnostic",
    "Error",
    "Findings",
    "Layout",
    "LineStats",
    "Report",
    "TensorMap",
    "UsageError",
    "check",
    "compile",
    "instruction",
    "instructions",
    "layout",
    "matmul",
    "matmul_source",
    "run",
]
