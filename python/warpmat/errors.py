from dataclasses import dataclass, field


@dataclass(frozen=True)
class Diagnostic:
    """Lines and columns count from 1, and are 0 where they are not known."""

    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    text: str = field(default="", repr=False)  # as the command line prints it, with its notes

    def __str__(self) -> str:
        return self.text.rstrip("\n") or self.message


class Error(Exception):
    """A fault in the input or in its kernel."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class UsageError(Error, ValueError):
    """A wrong option or argument."""
