"""Timing, and where the programs are, shared by the benchmarks."""

import json
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WARPMAT = ROOT / "build/bin/warpmat"
WARPMAT_LLC = ROOT / "build/bin/warpmat-llc"
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
CUDA = SITE_PACKAGES / "nvidia/cu13"

Command = Sequence[str | Path]
Job = Callable[[], object]


@cache
def built_module() -> Any:
    sys.path.insert(0, str(ROOT / "build/python"))
    return import_module("warpmat")


def timed(job: Job) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - start)


def in_process(job: Job) -> float:
    """The median, after one call that is not counted."""
    return median([timed(job) for _ in range(8)][1:])


def milliseconds(
    *commands: Command, rounds: int = 3, runs: int = 10, may_fail: bool = False
) -> list[float]:
    """The median time of each command. They take turns, so that they meet the same noise."""
    times: list[list[float]] = [[] for _ in commands]
    lines = [shlex.join(map(str, command)) for command in commands]
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        options = ["--shell=none", "--warmup=1", f"--runs={runs}", f"--export-json={report.name}"]
        options += ["--ignore-failure"] if may_fail else []
        for _ in range(rounds):
            subprocess.run(["hyperfine", *options, *lines], check=True, capture_output=True)
            results = json.loads(Path(report.name).read_text())["results"]
            for kept, result in zip(times, results, strict=True):
                kept += result["times"]
    return [1000 * median(kept) for kept in times]


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, as docs/benchmarks.md has it."""
    print(f"## {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print()
