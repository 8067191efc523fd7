"""MLIR to PTX and to AMDGCN, whole process, beside stock MLIR; and the SASS that each leads to."""

import re
import subprocess
import tempfile
from pathlib import Path

from tile_kernels import Matmul, branches, chain, copies, stores
from timing import CUDA, ROOT, WARPMAT, Command, milliseconds, print_table

EXAMPLE = (ROOT / "examples/matmul.mlir").read_text()
INSTRUCTION = r"/\*[0-9a-f]{4,}\*/"

SMALL = {"`examples/matmul.mlir`": EXAMPLE, "1x1 tiles": str(Matmul())}
LARGE = {
    "4x4 tiles, 4 steps a round": str(Matmul(tiles=4, steps=4)),
    "4x4 tiles, 32 steps a round": str(Matmul(tiles=4, steps=32)),
    "A chain of 300 products": chain(300),
    "300 products under branches": branches(300),
    "300 products, each stored": stores(300),
    "32 copies of the example": copies(EXAMPLE, 32),
}
LOOPS = {
    **SMALL,
    "1x1, k given at run time": str(Matmul(depth="%K")),
    "1x1, B transposed": str(Matmul(depth="%K", transposes_b=True)),
    "1x1, sizes given at run time": str(Matmul(depth="%K", size="?")),
    "1x1, summed in f16": str(Matmul(depth="%K", sums="f16")),
    "2x2, si8": str(Matmul(tiles=2, depth="%K", factors="si8", sums="i32")),
    "2x2, through shared memory": str(Matmul(tiles=2, depth="%K", is_shared=True)),
    "4x4 tiles": str(Matmul(tiles=4)),
    **{name: text for name, text in LARGE.items() if "4x4" in name},
    "The same, k given at run time": str(Matmul(tiles=4, steps=32, depth="%K")),
}
# Of these, no compiler can know that the rows are aligned.
LOOPS |= {
    f"{tiles}x{tiles}, steps a round: {steps}, offsets given at run time": str(
        Matmul(tiles, steps, depth="%K", has_offsets=True)
    )
    for tiles, steps in [(1, 1), (1, 4), (2, 1), (2, 8), (4, 1), (4, 32), (1, 32)]
}
LOOPS["The same, with a promise of alignment"] = str(
    Matmul(steps=32, depth="%K", has_offsets=True, promises=True)
)


def output(command: Command) -> str:
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


def saved(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def ours(kernel: Path, chip: str) -> Command:
    return [WARPMAT, "compile", kernel, "-t", chip]


def stock(kernel: Path, chip: str) -> Command:
    options = f"cubin-chip={chip} cubin-features=+ptx78 cubin-format=isa"
    return ["mlir-opt-22", kernel, "--convert-scf-to-cf", f"--gpu-lower-to-nvvm-pipeline={options}"]


def stock_ptx(kernel: Path, chip: str) -> str:
    quoted = re.findall(r'assembly = "([^"]*)"', output(stock(kernel, chip)))[0]
    return re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), quoted)


def both_ptx(kernel: Path, chip: str) -> list[Path]:
    return [
        saved(kernel.with_name("ours.ptx"), output(ours(kernel, chip))),
        saved(kernel.with_name("theirs.ptx"), stock_ptx(kernel, chip)),
    ]


def ptxas(ptx: Path, chip: str) -> Command:
    return [CUDA / "bin/ptxas", "-v", f"-arch={chip}", ptx, "-o", ptx.with_suffix(".cubin")]


def aligned_round(body: str) -> int:
    """The instructions of a loop, without the blocks that only load parts of words."""

    def is_narrow(block: str) -> bool:
        loads = re.findall(r"LDG\.E(\.U8|\.U16)?", block)
        return bool(loads) and all(loads) and "MMA" not in block

    blocks = re.split(r"\.L_x_\d+:|(?<=BRA)", body)
    return sum(len(re.findall(INSTRUCTION, block)) for block in blocks if not is_narrow(block))


def inner_loop(ptx: Path, chip: str) -> str:
    """Instructions for each product in the inner loop that has the most of them, and what is spilt.
    Where ptxas has unrolled the loop away, the whole kernel counts."""
    spilt = int(re.findall(r"(\d+) bytes spill stores", output(ptxas(ptx, chip)))[0])
    sass = output([CUDA / "bin/nvdisasm", "-c", ptx.with_suffix(".cubin")])
    found = re.findall(r"(?=(\.L_x_\d+):(.*BRA `\(\1\) ;))", sass, re.DOTALL)
    bodies = [text for _, text in found if "MMA" in text]
    inner = [one for one in bodies if sum(other in one for other in bodies) == 1]
    body = max(inner or [sass], key=lambda text: text.count("MMA"))
    length, products = len(re.findall(INSTRUCTION, body)), body.count("MMA")
    taken = aligned_round(body) if inner else length
    text = f"{taken / products:.2f}" + f" of {length / products:.2f}" * (taken < length)
    return text + (f", spills {spilt} B" if spilt else "")


def nvidia(folder: Path, chip: str = "sm_80") -> None:
    rows = []
    for name, text in (SMALL | LARGE).items():
        kernel = saved(folder / "k.mlir", text)
        we, they = milliseconds(ours(kernel, chip), stock(kernel, chip), runs=5)
        assembling = [ptxas(ptx, chip) for ptx in both_ptx(kernel, chip)]
        our_rest, their_rest = milliseconds(*assembling, rounds=1, runs=2)
        cubins = [f"{we + our_rest:.0f}", f"{they + their_rest:.0f}"]
        rows.append([name, f"{we:.1f}", f"{they:.1f}", f"{they / we:.1f}x", *cubins])
    header = ["Kernel", "warpmat", "mlir-opt", "Ratio", "warpmat + ptxas", "mlir-opt + ptxas"]
    print_table(f"MLIR to PTX for {chip}, in ms", header, rows)


def loops(folder: Path) -> None:
    chips, rows = ["sm_80", "sm_90"], []
    for name, text in LOOPS.items():
        kernel = saved(folder / "k.mlir", text)
        rows.append(
            [name, *(inner_loop(p, chip) for chip in chips for p in both_ptx(kernel, chip))]
        )
    header = [f"{chip}, {who}" for chip in chips for who in ("warpmat", "mlir-opt")]
    print_table("SASS instructions for each product in the inner loop", ["Kernel", *header], rows)


def amd(folder: Path, chip: str = "gfx942") -> None:
    """Stock MLIR cannot lower tiles for AMD, so it starts from what warpmat makes of them."""
    rows = []
    for name, text in list((SMALL | LARGE).items())[:4]:
        kernel = saved(folder / "k.mlir", text)
        lowered = output([*ours(kernel, chip), "--emit", "rocdl"])
        rocdl = saved(folder / "rocdl.mlir", lowered)
        module = saved(folder / "module.mlir", "gpu.module @m {\n" + lowered.split("\n", 1)[1])
        passes = [f"--rocdl-attach-target=chip={chip}", "--gpu-module-to-binary=format=isa"]
        translate: Command = ["mlir-translate-22", "--mlir-to-llvmir", rocdl]
        llvm = saved(folder / "k.ll", output(translate))
        we, whole, *parts = milliseconds(
            ours(kernel, chip),
            ["mlir-opt-22", module, *passes],
            translate,
            ["llc-22", f"-mcpu={chip}", llvm, "-o", "-"],
            rounds=1,
            runs=5,
        )
        peers = [f"{peer:.0f} ({peer / we:.1f}x)" for peer in (whole, sum(parts))]
        rows.append([name, f"{we:.0f}", *peers])
    header = ["Kernel", "warpmat", "mlir-opt", "mlir-translate + llc"]
    print_table(f"MLIR to AMDGCN for {chip}, in ms", header, rows)


def growth(folder: Path) -> None:
    makers = {
        "Products in a chain": (chain, 300),
        "Products under branches": (branches, 300),
        "Copies of the example": (lambda count: copies(EXAMPLE, count), 32),
    }
    rows = []
    for name, (make, count) in makers.items():
        kernels = [saved(folder / f"{n}.mlir", make(n)) for n in (count, 10 * count)]
        usual, tenfold = milliseconds(*(ours(k, "sm_80") for k in kernels), rounds=1, runs=5)
        rows.append([name, str(count), f"{usual:.0f}", f"{tenfold:.0f}", f"{tenfold / usual:.1f}x"])
    header = ["Input", "N", "Time for N", "For 10 N", "Ratio"]
    print_table("Ten times the size, in ms", header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for table in (nvidia, loops, amd, growth):
            table(Path(name))
