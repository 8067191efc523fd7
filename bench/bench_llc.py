"""warpmat-llc beside llc on real kernels: time, memory, and the machine code that ptxas makes."""

import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from corpus import CUDA, HELD_OUT, KERNELS, Kernel
from timing import WARPMAT_LLC, Command, milliseconds, print_table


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


def translation_milliseconds(command: Command) -> float:
    reports = (run([*command, "-time-passes"]) for _ in range(9))
    return median(float(re.findall(r"translate: (\S+)", report)[0]) for report in reports)


def measure(kernel: Kernel, folder: Path) -> dict[str, tuple[float, float]]:
    """Each figure, for us and for llc."""
    source, files = kernel.build(), [folder / "ours.ptx", folder / "llc.ptx"]
    ours: Command = [WARPMAT_LLC, *kernel.flags, source, "-o", files[0]]
    llc: Command = ["llc-22", *kernel.flags, source, "-o", files[1]]
    # opt loads the same library, and reads and verifies as llc does: the rest is llc's translation.
    reading: Command = ["opt-22", "-disable-output", kernel.flags[0], source]
    our_time, llc_time, reading_time = milliseconds(ours, llc, reading, rounds=2, runs=3)
    our_code, llc_code = (assemble(file, kernel.chip) for file in files)
    return {
        "IR to PTX, ms": (translation_milliseconds(ours), llc_time - reading_time),
        "process, ms": (our_time, llc_time),
        "to a cubin, ms": (our_time + our_code.milliseconds, llc_time + llc_code.milliseconds),
        "peak MB": (peak_megabytes(ours), peak_megabytes(llc)),
        "SASS instructions": (our_code.instructions, llc_code.instructions),
        "registers": (our_code.registers, llc_code.registers),
        "spilled bytes": (our_code.spilled_bytes, llc_code.spilled_bytes),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = {kernel: measure(kernel, Path(folder)) for kernel in KERNELS}
    figures = list(results[KERNELS[0]])
    rows = [
        [str(kernel), *(f"{ours:.4g} / {llc:.5g}" for ours, llc in result.values())]
        for kernel, result in results.items()
    ]
    for title, kernels in (("all", KERNELS), ("the third held out", HELD_OUT)):
        means = (
            geometric_mean(
                results[kernel][figure][0] / results[kernel][figure][1] for kernel in kernels
            )
            for figure in figures[:-1]
        )
        cells = (f"{mean:.3f}" if mean > 0.9 else f"1 / {1 / mean:.2f}" for mean in means)
        rows.append([f"**geometric mean of the ratio, {title}**", *cells, ""])
    print_table("warpmat-llc / llc -O3", ["kernel", *figures], rows)
