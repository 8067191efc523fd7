"""Adds the timing of whole products on an H100 to the GPU bundle: prebuilt kernels of warpmat,
Triton and stock MLIR, and a table of their launches that gpu_host/time_matmul.cu reads."""

import json
import math
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton_matmul
from bench_compile import saved, stock_ptx
from bench_matmul import Product, use_one_ptxas
from tile_kernels import Matmul
from timing import CUDA, Command

CHIP, PROCESSORS, CANDIDATES = "sm_90a", 132, 6
WORKSPACE = "p4"  # after A, B, D and the bias

TRANSFORMER = [(4096, 12288, 4096), (4096, 4096, 11008), (8192, 11008, 4096), (2048, 768, 3072)]
PRODUCTS = [
    *(Product(CHIP, "f16", (size, size, size)) for size in (512, 1024, 2048, 4096, 8192)),
    *(Product(CHIP, "bf16", (size, size, size), turned=True) for size in (4096, 8192)),
    *(Product(CHIP, "bf16", sizes, turned=True) for sizes in TRANSFORMER),
    *(Product(CHIP, "bf16", (m, 4096, 4096), turned=True) for m in (1, 16, 64, 128)),
    Product(CHIP, "bf16", (8, 1024, 16384), turned=True),
    *(Product(CHIP, "bf16", (m, 11008, 4096), turned=True, fused=True) for m in (32, 4096)),
]


@dataclass
class Entry:
    label: str
    ptx: str
    launches: list[
        list[str | int]
    ]  # kernel, blocks in x and y, threads, cluster, shared, arguments
    workspace_bytes: int = 0
    result: str = "p2"


def tensor_map(buffer: int, sizes: Sequence[int], box: Sequence[int], swizzle: int) -> str:
    return f"m{buffer} {sizes[0]} {sizes[1]} {box[0]} {box[1]} {swizzle}"


def ours(product: Product, folder: Path) -> Iterator[Entry]:
    def described(*options: str) -> tuple[str, Any]:
        command: Command = [*product.command(), "--launch", folder / "launch.json", *options]
        ptx = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return ptx, json.loads((folder / "launch.json").read_text())["products"][0]

    for rank, schedule in enumerate(described()[1]["candidates"][:CANDIDATES]):
        ptx, about = described("--schedule", schedule)
        variant = about["variants"][0]
        buffers = {one["name"]: one["parameter"] for one in about["arguments"]}
        common = [
            f"l{one['equals']}" if "equals" in one else f"p{one['parameter']}"
            for one in about["arguments"]
        ]
        common += [WORKSPACE] if variant["workspace_bytes"] else []
        launches = [
            [
                one["kernel"],
                one["blocks"],
                1,
                one["threads"],
                one["cluster"],
                one["shared_bytes"],
                *common,
            ]
            + [
                tensor_map(buffers[m["pointer"]], m["sizes"], m["box"], m["swizzle"])
                for m in one["tensor_maps"]
            ]
            for one in variant["launches"]
        ]
        label = f"warpmat{'(default)' * (rank == 0)}:{schedule}"
        yield Entry(label, ptx, launches, variant["workspace_bytes"])


def tritons(product: Product) -> Iterator[Entry]:
    m, n, k = product.sizes
    large = [
        ((128, 256, 64), 8, 3, 0),
        ((128, 128, 64), 4, 4, 0),
        ((128, 256, 64), 8, 3, PROCESSORS),
    ]
    skinny = [((16, 32, 256), 4, 4, 0), ((64, 64, 128), 4, 4, 0), ((64, 64, 128), 4, 4, PROCESSORS)]
    for tile, warps, stages, blocks in skinny if m <= 512 else large:
        built = triton_matmul.build(
            CHIP,
            product.kind,
            product.sizes,
            tile,
            warps,
            stages,
            product.turned,
            product.fused,
            blocks,
        )
        matrices = ["p0", "p1", "p2"]
        for i, (box, swizzle) in enumerate(built.tensor_maps):
            rows, cols = [(m, k), (n, k) if product.turned else (k, n), (m, n)][i]
            matrices[i] = (
                f"{tensor_map(i, (cols, rows), box[::-1], swizzle)} i{rows} i{cols} l{cols} l1"
            )
        grid = blocks or math.ceil(m / tile[0]) * math.ceil(n / tile[1])
        shape: list[str | int] = [built.name, grid, 1, 32 * warps, 1, built.shared_bytes]
        label = f"Triton:{'TMA,' * bool(blocks)}tile={'x'.join(map(str, tile))}"
        yield Entry(label, built.ptx, [[*shape, *matrices, "p3", "l0", "l0"]])


def stock_mlirs(product: Product, folder: Path) -> Iterator[Entry]:
    """It has only f16, and no way to narrow its sums."""
    size = product.sizes[0]
    if product != Product(CHIP, "f16", (size, size, size)):
        return
    for tiles in (2, 4):
        kernel = saved(folder / "stock.mlir", str(Matmul(tiles, 2)).replace("1024", str(size)))
        memrefs = [f"{one} {one} l0 l{size} l{size} l{size} l1" for one in ("p0", "p1", WORKSPACE)]
        across, ptx = size // (16 * tiles), stock_ptx(kernel, "sm_90")
        launch: list[str | int] = ["k", across, across, 32, 1, 0, *memrefs, "l0"]
        yield Entry(
            f"MLIR:wmma,tile={16 * tiles}x{16 * tiles}", ptx, [launch], 4 * size**2, WORKSPACE
        )


def write_timing(bundle: Path, products: Sequence[Product], assembles: bool = True) -> None:
    use_one_ptxas()
    folder = bundle / "matmul"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copytree(Path(__file__).parent / "gpu_host", bundle, dirs_exist_ok=True)
    lines: list[list[str | int]] = []
    for product in products:
        lines.append(
            ["product", product.kind, *product.sizes, int(product.turned), int(product.fused)]
        )
        for entry in [*ours(product, folder), *tritons(product), *stock_mlirs(product, folder)]:
            code = folder / f"{len(lines)}.ptx"
            code.write_text(entry.ptx)
            if assembles:
                ptx, code = code, code.with_suffix(".cubin")
                subprocess.run([CUDA / "bin/ptxas", f"-arch={CHIP}", ptx, "-o", code], check=True)
                ptx.unlink()
            lines += [["launch", *launch] for launch in entry.launches]
            lines.append(["time", entry.label, code.name, entry.workspace_bytes, entry.result])
    (folder / "table.txt").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))


if __name__ == "__main__":
    write_timing(Path(sys.argv[1]), PRODUCTS)
