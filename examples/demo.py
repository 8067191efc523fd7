"""Compiles matmul.mlir for sm_90, runs it, and compares the result with NumPy's."""

import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np

EXAMPLES = Path(__file__).resolve().parent
WARPMAT = Path(
    sys.argv[1] if len(sys.argv) > 1 else EXAMPLES.parent / "build/bin/warpmat"
).resolve()
KERNEL = [str(EXAMPLES / "matmul.mlir"), "-t", "sm_90"]
SIZE = 256


def warpmat(*arguments: str, folder: Path | None = None) -> tuple[str, float]:
    """What the command prints, and the milliseconds that it takes."""
    start = time.perf_counter()
    done = subprocess.run(
        [WARPMAT, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout, 1000 * (time.perf_counter() - start)


def compile_kernel() -> None:
    runs = [warpmat("compile", *KERNEL) for _ in range(9)]
    milliseconds = median(taken for _, taken in runs)
    print(f"Compiled examples/matmul.mlir for sm_90 in {milliseconds:.1f} ms, whole process.")
    print("Matrix instructions chosen:")
    chosen = re.findall(r"^\s*((?:w?mma|\w+matrix)\.\S+)", runs[0][0], re.MULTILINE)
    for name, count in Counter(chosen).most_common():
        print(f"  {count:3} x {name}", flush=True)


def run_kernel(folder: Path) -> None:
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, SIZE, SIZE)).astype(np.float16)
    c = random.standard_normal((SIZE, SIZE)).astype(np.float32)
    for name, matrix in {"a": a, "b": b, "c": c}.items():
        np.save(folder / name, matrix)

    launch = ["--grid", "8,8", "--block", "32", "a.npy", "b.npy", "c.npy", "--save", "2=d.npy"]
    _, milliseconds = warpmat("run", *KERNEL, *launch, folder=folder)
    print(f"Compiled and ran the {SIZE}x{SIZE}x{SIZE} product in {milliseconds:.0f} ms.")

    reference = a.astype(np.float64) @ b.astype(np.float64) + c
    error, largest = np.abs(np.load(folder / "d.npy") - reference).max(), np.abs(reference).max()
    print(f"Largest error against NumPy in f64: {error:.1e}, in values up to {largest:.0f}.")
    if not error < 1e-5 * largest:
        raise SystemExit("That is more than sums in f32 explain.")


if __name__ == "__main__":
    compile_kernel()
    with tempfile.TemporaryDirectory() as scratch:
        run_kernel(Path(scratch))
