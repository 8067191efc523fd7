"""Queries of the catalogue, whole process."""

import os

from timing import WARPMAT, milliseconds, print_table

MMA = "mma.m16n8k16.row.col.f32.f16.f16.f32"
QUERIES = [
    "--version",
    f"show {MMA}",
    "show llvm.amdgcn.wmma.f32.16x16x16.f16 -t gfx1201",
    "show mma.m16n8k32.row.col.f32.bf16.bf16.f32",
    "show llvm.nvvm.tcgen05.mma.shared.scale_x",
    "list",
    "list -t sm_90a --type bf16 --best",
    "list -t sm_80 --json",
    "list --json",
    "layout v_mfma_f32_32x32x8_f16 --operand d --format csv",
    "layout wgmma.mma_async.m64n256k16.f32.f16.f16 --operand d",
]


def main() -> None:
    times = milliseconds(*([str(WARPMAT), *query.split()] for query in QUERIES), may_fail=True)
    rows = [
        [f"`warpmat {query}`", f"{time:.1f}"] for query, time in zip(QUERIES, times, strict=True)
    ]
    # AMD's Matrix Instruction Calculator is in no package, so it runs only where its path is given.
    if calculator := os.environ.get("AMD_MATRIX_CALCULATOR"):
        same_layout = ["-a", "cdna3", "-i", "v_mfma_f32_32x32x8_f16", "-R", "-D", "--csv"]
        (time,) = milliseconds([calculator, *same_layout], runs=3)
        rows.append(["AMD's calculator, for that MFMA layout", f"{time:.1f}"])
    print_table("Queries", ["Command", "ms"], rows)
