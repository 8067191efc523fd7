"""Sources and options, as the native module takes them."""

import codecs
import os
import re
from pathlib import Path
from typing import TypeVar

from .errors import Diagnostic, UsageError

Source = str | bytes | os.PathLike[str]
Options = TypeVar("Options")


def refusal(message: str) -> UsageError:
    return UsageError(Diagnostic(message))


def filled(options: Options, **values: object) -> Options:
    for name, value in values.items():
        try:
            setattr(options, name, value)
        except TypeError:
            raise refusal(f"{name} cannot be {value!r}") from None
    return options


def read(source: Source) -> tuple[str, bytes]:
    """The name and the contents of a file, or of code that is given as it is."""
    if isinstance(source, str) and re.fullmatch(r".*\.(mlir|ll|bc|ptx)", source, re.IGNORECASE):
        source = Path(source)
    if isinstance(source, os.PathLike):
        name = os.fsencode(source).decode(errors="replace")
        return name, Path(source).read_bytes().removeprefix(codecs.BOM_UTF8)
    contents = (source.encode() if isinstance(source, str) else source).removeprefix(
        codecs.BOM_UTF8
    )
    return "<source>", contents
