"""warpmat-llc beside llc on real kernels: time, memory, and the machine code that ptxas makes."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from corpus import HELD_OUT, KERNELS, Kernel
from extremes import EXTREMES, LARGEST
from timing import CUDA, WARPMAT_LLC, Command, milliseconds, print_table

REPEATS = 4


@dataclass
class Assembled:
    instructions: int
    registers: int
    spilled_bytes: int
    milliseconds: float


def run(command: Command) -> str:
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


def assemble(ptx: Path, chip: str) -> Assembled:
    # As Triton does, since with `debug` ptxas does not optimise.
    ptx.write_text(ptx.read_text().replace(", debug", "", 1))
    cubin, start = ptx.with_suffix(".cubin"), time.perf_counter()
    report = run([CUDA / "bin/ptxas", "-v", f"-arch={chip}", ptx, "-o", cubin])
    elapsed = 1000 * (time.perf_counter() - start)
    listing = run([CUDA / "bin/nvdisasm", "-c", cubin])
    return Assembled(
        len(re.findall(r"^\s+/\*[0-9a-f]+\*/\s+(?!NOP)\S", listing, re.M)),
        max(map(int, re.findall(r"Used (\d+) registers", report))),
        sum(map(int, re.findall(r"(\d+) bytes spill stores", report))),
        elapsed,
    )


def peak_megabytes(command: Command) -> float:
    return int(run(["/usr/bin/time", "-f%M", *command]).split()[-1]) / 1024


def stage_milliseconds(reports: list[str], stage: str) -> float:
    return median(float(re.findall(rf"{stage}: (\S+)", report)[0]) for report in reports)


def measure(kernel: Kernel, folder: Path) -> dict[str, tuple[float, float]]:
    """Each figure, for us and for llc."""
    source, files = kernel.build(), [folder / "ours.ptx", folder / "llc.ptx"]
    ours: Command = [WARPMAT_LLC, *kernel.flags, source, "-o", files[0]]
    llc: Command = ["llc-22", *kernel.flags, source, "-o", files[1]]
    our_time, llc_time = milliseconds(ours, llc, rounds=2, runs=3)
    reports = [run([*ours, "-time-passes"]) for _ in range(9)]
    # llc can do its work several times in one process. Each time it reads the file, as we do.
    (repeated,) = milliseconds([*llc, f"-time-compilations={1 + REPEATS}"], rounds=1, runs=3)
    llc_translation = (repeated - llc_time) / REPEATS - stage_milliseconds(reports, "read")
    our_code, llc_code = (assemble(file, kernel.chip) for file in files)
    return {
        "IR to PTX, ms": (stage_milliseconds(reports, "translate"), llc_translation),
        "process, ms": (our_time, llc_time),
        "to a cubin, ms": (our_time + our_code.milliseconds, llc_time + llc_code.milliseconds),
        "peak MB": (peak_megabytes(ours), peak_megabytes(llc)),
        "SASS instructions": (our_code.instructions, llc_code.instructions),
        "registers": (our_code.registers, llc_code.registers),
        "spilled bytes": (our_code.spilled_bytes, llc_code.spilled_bytes),
    }


def rounded(number: float) -> str:
    return f"{number:.3g}" if number < 100 else f"{number:.0f}"


def compare_with_llc(folder: Path) -> None:
    results = {kernel: measure(kernel, folder) for kernel in KERNELS}
    figures = list(results[KERNELS[0]])

    def summary(kernels: list[Kernel], combine: Callable[[list[float]], float]) -> list[str]:
        pairs = ([results[kernel][figure] for kernel in kernels] for figure in figures[:-1])
        ratios = (combine([ours / llc for ours, llc in column]) for column in pairs)
        return [f"{ratio:.3f}" if ratio > 0.5 else f"1 / {1 / ratio:.1f}" for ratio in ratios]

    rows = [
        ["geometric mean", *summary(KERNELS, geometric_mean)],
        ["the third held out", *summary(HELD_OUT, geometric_mean)],
        ["worst", *summary(KERNELS, max)],
    ]
    print_table("warpmat-llc over llc -O3", ["ratio", *figures[:-1]], rows)
    rows = [
        [
            f"{kernel}{' †' if kernel in HELD_OUT else ''}",
            *(f"{rounded(ours)} / {rounded(llc)}" for ours, llc in result.values()),
        ]
        for kernel, result in results.items()
    ]
    print_table("warpmat-llc / llc -O3", ["kernel", *figures], rows)


def instructions_to_translate(arguments: Command, folder: Path) -> int:
    """Counted by callgrind, so that neither the caches nor the clock have a say."""
    program = folder / "warpmat-llc"
    run(["llvm-strip-22", "--strip-debug", WARPMAT_LLC, "-o", program])  # valgrind lacks DWARF 5
    counting = [f"--callgrind-out-file={folder}/counts", "--toggle-collect=*ptx::translate[*"]
    report = run(["valgrind", "--tool=callgrind", *counting, program, *arguments])
    return int(re.findall(r"Collected : (\d+)", report)[0])


def measure_growth(folder: Path) -> None:
    source, rows = folder / "large.ll", []
    arguments: Command = [*LARGEST.flags, source, "-o", folder / "large.ptx"]
    command: Command = [WARPMAT_LLC, *arguments]
    for make, size in EXTREMES.items():
        figures, counts = [], []
        for n in (size, 10 * size, 30 * size):
            source.write_text(make(n))
            reports = [run([*command, "-time-passes"]) for _ in range(5)]
            stages = (stage_milliseconds(reports, stage) for stage in ("read", "translate"))
            figures.append([*stages, peak_megabytes(command)])
            counts += [instructions_to_translate(arguments, folder)] if n <= 10 * size else []
        cells = (" → ".join(map(rounded, column)) for column in zip(*figures, strict=True))
        work = f"{counts[1] / counts[0]:.1f}x"
        rows.append([make.__name__.replace("_", " "), str(size), work, *cells])
    header = ["input", "n", "work at 10 n", "LLVM reads, ms", "IR to PTX, ms", "peak MB"]
    print_table("warpmat-llc at n, 10 n and 30 n", header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_with_llc(Path(folder))
        measure_growth(Path(folder))
