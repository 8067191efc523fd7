"""Whole kernels: ours, Triton's, CUTLASS's and CUB's. Those that use .approx instructions are left
out, since the simulator does not claim their bits."""

import numpy as np
from catalogue import chips
from gpu.case import Case
from harness import ROOT, warpmat
from sim.toolchains import CUB_KERNELS, cutlass_gemm, nvcc, triton


def running_code_for(chip):
    """The chips that run PTX which was written for one."""
    portable = [other for other in chips("nvidia") if other[-1].isdigit()]
    return [chip] if chip[-1] == "a" else [one for one in portable if int(one[3:]) >= int(chip[3:])]


def cases():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 256, 256)).astype(np.float16)
    c = random.standard_normal((256, 256)).astype(np.float32)

    memrefs = [part for array in (a, b, c) for part in (0, array, 0, 256, 256, 256, 1)]
    for chip, family in [("sm_70", "wmma"), ("sm_75", "mma"), ("sm_80", "mma")]:
        text = warpmat(
            "compile", ROOT / "examples/matmul.mlir", "-t", chip, "--family", family
        ).stdout
        yield Case(f"example.{chip}", running_code_for(chip), text, memrefs, ["--grid", "8,8"])

    for chip in ("sm_80", "sm_90a", "sm_100a"):
        kernel, options = triton("matmul", "fp16", chip)
        options += ["--grid", "2,2"]
        yield Case(
            f"triton.{chip}",
            running_code_for(chip),
            kernel.read_text(),
            [a, b, c, 256, 0, 0],
            options,
        )
        kernel, arguments, options = cutlass_gemm(chip, a, b, c, np.zeros_like(c))
        # Other chips of sm_80's kind have too little shared memory for it.
        yield Case(f"cutlass.{chip}", [chip], kernel.read_text(), arguments, options)

    text, data = nvcc("cub_blocks", "sm_80").read_text(), random.integers(0, 512, 1536, np.int32)
    for name in CUB_KERNELS:
        if not name.startswith("reduce"):  # those leave all threads but one an undefined result
            options = ["--kernel", name, "--grid", 3, "--block", 128]
            yield Case(f"cub.{name}", running_code_for("sm_80"), text, [data], options)
