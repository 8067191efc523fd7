"""The simulator, whole process: reading the PTX and the arrays, running, and saving the result."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from timing import ROOT, WARPMAT, milliseconds, print_table

sys.path.append(str(ROOT / "tests"))
toolchains, running = import_module("sim.toolchains"), import_module("sim.running")


@dataclass
class Case:
    title: str
    chip: str
    kernel: Path
    arguments: list[Any]
    result: int  # the argument that is saved
    options: list[str]

    def command(self, folder: Path) -> list[str | Path]:
        words = running.words_for(self.arguments, folder)
        saved = f"--save={self.result}={folder / 'out.npy'}"
        return [
            WARPMAT,
            "run",
            self.kernel,
            "-t",
            self.chip,
            "--on=sim",
            *words,
            *self.options,
            saved,
        ]


def normal(*shape: int, dtype: type = np.float16) -> Any:
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def triton(title: str, name: str, chip: str, arguments: list[Any], grid: str) -> Case:
    kernel, options = toolchains.triton(name, "fp32" if name == "softmax" else "fp16", chip)
    return Case(title, chip, kernel, [*arguments, 0, 0], 2, [*options, "--grid", grid])


def plain(title: str, name: str, arguments: list[Any], grid: str, block: str = "256") -> Case:
    options = ["--kernel", name, "--grid", grid, "--block", block]
    return Case(title, "sm_80", toolchains.nvcc("plain", "sm_80"), arguments, 0, options)


def cases() -> Iterator[Case]:
    (a, b), c = normal(2, 1024, 1024), np.zeros((1024, 1024), np.float32)
    units = {"sm_80": "`mma.sync`", "sm_90a": "`wgmma`", "sm_100a": "`tcgen05`"}
    for chip, unit in units.items():
        yield triton(f"Triton, 1024³ f16 product, {unit}", "matmul", chip, [a, b, c, 1024], "8,8")
    narrow = triton(
        "Triton, the same, `mma.sync`, with AVX2", "matmul", "sm_80", [a, b, c, 1024], "8,8"
    )
    narrow.options.append("--host-vectors=avx2")
    yield narrow
    for chip, unit in units.items():
        kernel, arguments, options = toolchains.cutlass_gemm(chip, a, b, c.copy(), c)
        result = next(i for i, one in enumerate(arguments) if i and np.shares_memory(one[1], c))
        yield Case(f"CUTLASS, the same, {unit}", chip, kernel, arguments, result, options)
    attention = [normal(4096, 64), normal(2, 4096, 64), np.zeros((4096, 64), np.float32), 4096]
    for chip, unit in units.items():
        yield triton(
            f"Triton, causal attention, 4096 x 64, {unit}", "attention", chip, attention, "32"
        )
    floats = normal(1024, 1024, dtype=np.float32)
    yield triton("Triton, softmax of 1024 x 1024", "softmax", "sm_80", [floats, 0, c, 1024], "1024")
    example = [a[:256, :256], b[:256, :256], c[:256, :256]]
    for chip in ("sm_80", "gfx90a", "gfx942", "gfx1100"):
        title = f"`examples/matmul.mlir`, 256³, compiled and run for {chip}"
        yield Case(title, chip, ROOT / "examples/matmul.mlir", example, 2, ["--grid", "8,8"])
    yield plain("Plain arithmetic", "arithmetic", [c[:16], 8192], "64")
    yield plain("Divergent: Collatz lengths", "collatz", [c[:256].view(np.int32)], "1024")
    tiles = [c[:512, :512], floats[:512, :512], floats[512:, :512], 512]
    yield plain("512³ f32 product in shared memory", "tiled_product", tiles, "32,32", "16,16")
    yield plain("saxpy of 2²⁰ numbers", "saxpy", [c, floats, 2], "4096")
    yield plain("Tiny: saxpy of 32 numbers", "saxpy", [c[0, :32], floats[0, :32], 2], "1", "32")


def measure(case: Case, folder: Path) -> list[str]:
    command = case.command(folder)
    stats = subprocess.run([*command, "--stats"], check=True, capture_output=True, text=True)
    count = int(stats.stdout.splitlines()[-1].split()[0])
    two, one = milliseconds([*command, "--threads=2"], [*command, "--threads=1"], rounds=2, runs=3)
    return [case.title, f"{count:,}", f"{two:.1f}", f"{one:.1f}", f"{count / one / 1000:.1f}"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(case, Path(folder)) for case in cases()]
    header = ["Kernel", "Warp instructions", "Two cores, ms", "One core, ms", "Million a second"]
    print_table("The simulator (`sim`)", header, rows)
