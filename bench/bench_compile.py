"""MLIR to PTX and to AMDGCN, whole process, beside stock MLIR; and the SASS that each leads to."""

import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from timing import ROOT, WARPMAT, Command, milliseconds, print_table

CUDA = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"
CHIP = "sm_80"


def blocked_matmul(tiles: int, depth: int) -> str:
    """A warp owns tiles x tiles of C, and each round of its loop takes `depth` steps of 16 in k."""
    a, b, c = (
        f'!gpu.mma_matrix<16x16x{t}, "{r}Op">'
        for t, r in zip(("f16", "f16", "f32"), "ABC", strict=True)
    )
    half, single = "memref<1024x1024xf16>", "memref<1024x1024xf32>"
    stride = "{leadDimension = 1024 : index}"
    grid = [(i, j) for i in range(tiles) for j in range(tiles)]
    steps = sorted({*range(max(tiles, depth) + 1), 64})
    lines = [f"gpu.module @m {{ gpu.func @k(%A: {half}, %B: {half}, %C: {single}) kernel {{"]
    lines += [f"%n{i} = arith.constant {16 * i} : index" for i in steps]
    for name, axis in (("i", "y"), ("j", "x")):
        lines += [
            f"%{axis} = gpu.block_id {axis}",
            f"%{name} = arith.muli %{axis}, %n{tiles} : index",
        ]
        lines += [f"%{name}{t} = arith.addi %{name}, %n{t} : index" for t in range(tiles)]
    load = "gpu.subgroup_mma_load_matrix"
    lines += [f"%c{i}_{j} = {load} %C[%i{i}, %j{j}] {stride} : {single} -> {c}" for i, j in grid]
    carried = ", ".join(f"%s0_{i}_{j} = %c{i}_{j}" for i, j in grid)
    sums = ", ".join([c] * len(grid))
    lines += [f"%d:{len(grid)} = scf.for %k = %n0 to %n64 step %n{depth}"]
    lines += [f"iter_args({carried}) -> ({sums}) {{"]
    for k in range(depth):
        lines += [f"%k{k} = arith.addi %k, %n{k} : index"]
        for t in range(tiles):
            lines += [f"%a{k}_{t} = {load} %A[%i{t}, %k{k}] {stride} : {half} -> {a}"]
            lines += [f"%b{k}_{t} = {load} %B[%k{k}, %j{t}] {stride} : {half} -> {b}"]
        lines += [
            f"%s{k + 1}_{i}_{j} = gpu.subgroup_mma_compute %a{k}_{i}, %b{k}_{j}, %s{k}_{i}_{j}"
            f" : {a}, {b} -> {c}"
            for i, j in grid
        ]
    lines += [f"scf.yield {', '.join(f'%s{depth}_{i}_{j}' for i, j in grid)} : {sums} }}"]
    lines += [
        f"gpu.subgroup_mma_store_matrix %d#{n}, %C[%i{i}, %j{j}] {stride} : {c}, {single}"
        for n, (i, j) in enumerate(grid)
    ]
    return "\n".join([*lines, "gpu.return } }"])


def output(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def stock(kernel: Path) -> Command:
    pipeline = f"cubin-chip={CHIP} cubin-features=+ptx78 cubin-format=isa opt-level=3"
    return [
        "mlir-opt-22",
        kernel,
        "--convert-scf-to-cf",
        f"--gpu-lower-to-nvvm-pipeline={pipeline}",
    ]


def ptx_in(stock_output: str) -> str:
    quoted = re.findall(r'assembly = "([^"]*)"', stock_output)[0]
    return re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), quoted)


def inner_loop(ptx: Path) -> str:
    """Instructions for each HMMA in the loop that has the most of them, and registers."""
    cubin = ptx.with_suffix(".cubin")
    command: Command = [CUDA / "ptxas", "-v", f"-arch={CHIP}", ptx, "-o", cubin]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    sass = output([CUDA / "nvdisasm", "-c", cubin])
    loops = re.findall(r"(?=(\.L_x_\d+):(.*?BRA `\(\1\)))", sass, re.DOTALL)
    body = max(
        [text for _, text in loops if "HMMA" in text] or [sass], key=lambda text: text.count("HMMA")
    )
    length = len(re.findall(r"/\*[0-9a-f]{4,}\*/", body))
    registers, spilt = (
        re.findall(rf"(\d+) {what}", said)[0] for what in ("registers", "bytes spill stores")
    )
    return f"{length / body.count('HMMA'):.2f}, {registers}, {spilt}"


def nvidia(kernels: dict[str, Path], folder: Path) -> None:
    ours_ptx, their_ptx = folder / "ours.ptx", folder / "theirs.ptx"
    times, loops = [], []
    for name, kernel in kernels.items():
        ours: Command = [WARPMAT, "compile", kernel, "-t", CHIP]
        ours_ptx.write_text(output(ours))
        their_ptx.write_text(ptx_in(output(stock(kernel))))
        assemble: list[Command] = [
            [CUDA / "ptxas", f"-arch={CHIP}", ptx, "-o", folder / "timed.cubin"]
            for ptx in (ours_ptx, their_ptx)
        ]
        we, they = milliseconds(ours, stock(kernel))
        our_ptxas, their_ptxas = milliseconds(*assemble, rounds=1, runs=3)
        times.append(
            [
                name,
                f"{we:.1f}",
                f"{they:.1f}",
                f"{they / we:.1f}x",
                f"{we + our_ptxas:.0f}",
                f"{they + their_ptxas:.0f}",
            ]
        )
        loops.append([name, inner_loop(ours_ptx), inner_loop(their_ptx)])
    header = ["Kernel", "warpmat", "mlir-opt", "Ratio", "warpmat + ptxas", "mlir-opt + ptxas"]
    print_table(f"MLIR to PTX for {CHIP}, in ms", header, times)
    title = "The inner loop in SASS: instructions for each HMMA, registers, bytes spilt"
    print_table(title, ["Kernel", "warpmat", "mlir-opt"], loops)


def amd(kernels: dict[str, Path], folder: Path) -> None:
    """Stock MLIR cannot lower tiles for AMD, so it starts from what warpmat makes of them."""
    rocdl, llvm, rows = folder / "kernel.mlir", folder / "kernel.ll", []
    for name, kernel in kernels.items():
        ours: Command = [WARPMAT, "compile", kernel, "-t", "gfx942"]
        rocdl.write_text(output([*ours, "--emit", "rocdl"]))
        translate: Command = ["mlir-translate-22", "--mlir-to-llvmir", rocdl]
        llvm.write_text(output(translate))
        we, *they = milliseconds(
            ours, translate, ["llc-22", "-mcpu=gfx942", llvm, "-o", "-"], rounds=1, runs=5
        )
        rows.append([name, f"{we:.0f}", f"{sum(they):.0f}", f"{sum(they) / we:.1f}x"])
    print_table(
        "MLIR to AMDGCN for gfx942, in ms",
        ["Kernel", "warpmat", "mlir-translate + llc", "Ratio"],
        rows,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kernels = {"examples/matmul.mlir": ROOT / "examples/matmul.mlir"}
        for tiles, depth in ((1, 1), (4, 4), (4, 32)):
            path = kernels[f"{tiles}x{tiles} tiles, unrolled {depth} times"] = (
                folder / f"{tiles}_{depth}.mlir"
            )
            path.write_text(blocked_matmul(tiles, depth))
        nvidia(kernels, folder)
        amd(kernels, folder)
