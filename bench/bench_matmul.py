"""Whole products beside Triton: compile time, and the main loop in SASS."""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import triton_matmul
from timing import CUDA, WARPMAT, Command, built_module, milliseconds, print_table, timed


@dataclass
class Product:
    chip: str
    kind: str
    sizes: tuple[int, int, int]
    turned: bool = False
    fused: bool = False

    def __str__(self) -> str:
        extras = ", B transposed" * self.turned + ", bias, GELU" * self.fused
        return f"{self.chip} {self.kind} {'x'.join(map(str, self.sizes))}{extras}"

    def compile(self, emit: str) -> object:
        """From Python, as Triton is called."""
        warpmat = built_module()
        epilogue = {"bias": True, "activation": "gelu"} if self.fused else {}
        text = warpmat.matmul_source(
            *self.sizes, type=self.kind, transpose_b=self.turned, **epilogue
        )
        return warpmat.compile(text, target=self.chip, emit=emit)

    def command(self) -> Command:
        words = [f"--{name}={size}" for name, size in zip("mnk", self.sizes, strict=True)]
        words += ["--transpose-b"] * self.turned + ["--bias", "--activation=gelu"] * self.fused
        return [WARPMAT, "matmul", "-t", self.chip, "--type", self.kind, *words]


PRODUCTS = [
    product
    for chip in ("sm_80", "sm_90a", "sm_100a")
    for product in (
        Product(chip, "f16", (4096, 4096, 4096)),
        Product(chip, "bf16", (8192, 11008, 4096), turned=True, fused=True),
        Product(chip, "f16", (3000, 5000, 1000), turned=True),
        Product(chip, "bf16", (16, 4096, 4096), turned=True),
    )
]


def main_loop(cubin: Path, kernel: str) -> list[str]:
    """The shortest loop that holds a matrix instruction, with the loops that wait inside it."""
    sass = subprocess.check_output([CUDA / "bin/nvdisasm", "-c", cubin], text=True)
    sass = sass.split(f"\n.text.{kernel}:")[1].split("//-----")[0]
    loops = re.findall(r"(?=(\.L_x_\d+):(.*BRA[^\n]*`\(\1\)))", sass, re.DOTALL)
    bodies = [re.findall(r"/\*[0-9a-f]{4,}\*/ +(.*?);", text) for _, text in loops]
    # ptxas puts the retry of a wait out of line, and jumps back from there.
    fitting = [
        body for body in bodies if any("MMA" in line for line in body) and "EXIT" not in body
    ]
    return min(fitting, key=len)


def per_step(loop: list[str], products: int) -> float:
    """Instructions in one step along k, of so many products, however often it is unrolled."""
    return len(loop) * products / sum("MMA" in line for line in loop)


def compare(product: Product, folder: Path) -> list[tuple[float, float]]:
    """Ours and Triton's: the times to PTX and to a cubin, and the length of the main loop."""
    cubin, launch = folder / "ours.cubin", folder / "launch.json"
    to_cubin: Command = [*product.command(), "--emit=cubin", "-o", cubin]
    subprocess.run([*to_cubin, "--launch", launch], check=True, capture_output=True)
    variant = json.loads(launch.read_text())["products"][0]["variants"][0]
    schedule = dict(re.findall(r"(\w+)=(\w+)", variant["schedule"]))
    tile = [int(side) for side in schedule["tile"].split("x")]
    warps = math.prod(map(int, schedule["warps"].split("x"))) if "warps" in schedule else 0

    # Triton gets our tile and warps. It keeps a whole tile of results in shared memory.
    stages = int(schedule["stages"]) - (0 if warps else 1)
    warps = warps or (tile[0] // 16 if product.chip == "sm_90a" else 4)
    blocks = variant["launches"][0]["most_blocks"]
    settings = (product.chip, product.kind, product.sizes, tile, warps, stages)
    theirs, ours = [], []
    for _ in range(6):
        theirs.append(triton_matmul.build(*settings, product.turned, product.fused, blocks))
        ours.append([timed(partial(product.compile, emit)) for emit in ("ptx", "cubin")])
    to_ptx, assembled = map(median, zip(*ours[1:], strict=True))
    peer = [median(one.to_ptx for one in theirs[1:]), median(one.to_cubin for one in theirs[1:])]
    times = [(to_ptx, peer[0]), (milliseconds(product.command())[0], peer[0]), (assembled, peer[1])]

    (folder / "theirs.cubin").write_bytes(theirs[0].cubin)
    our_loop = main_loop(cubin, "matmul")
    products = sum("MMA" in line for line in our_loop)
    their_loop = per_step(main_loop(folder / "theirs.cubin", theirs[0].name), products)
    return [*times, (len(our_loop), their_loop)]


def ratio(value: float) -> str:
    return f"{value:.2f}" if value > 0.1 else f"1/{1 / value:.0f}"


def use_one_ptxas() -> None:
    os.environ["CUDA_HOME"] = str(CUDA)
    for name in ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"):
        os.environ[name] = str(CUDA / "bin/ptxas")


def main() -> None:
    use_one_ptxas()
    with tempfile.TemporaryDirectory() as folder:
        figures = [compare(product, Path(folder)) for product in PRODUCTS]
    rows = [
        [str(product), *(f"{we:.3g} / {they:.0f} = {ratio(we / they)}" for we, they in pairs)]
        for product, pairs in zip(PRODUCTS, figures, strict=True)
    ]
    ratios = [[we / they for we, they in column] for column in zip(*figures, strict=True)]
    rows.append(["Geometric mean", *(ratio(geometric_mean(column)) for column in ratios)])
    (start,) = milliseconds([sys.executable, "-c", "import triton"], rounds=1, runs=5)
    rows.append(["Starting Python and Triton, which is not counted", "", f"{start:.0f}", "", ""])
    header = [
        "Product",
        "To PTX, ms",
        "Ours as a process",
        "To a cubin, ms",
        "SASS in the main loop",
    ]
    print_table("Matrix products: warpmat / Triton", header, rows)
