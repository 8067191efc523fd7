"""Runs the benchmarks named on the command line, or all: each is a bench_<name>.py here."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    every = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    for name in sys.argv[1:] or every:
        importlib.import_module(f"bench_{name}").main()
