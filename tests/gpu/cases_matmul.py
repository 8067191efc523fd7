"""Whole products, under each schedule, on random numbers."""

import tempfile
from pathlib import Path

import numpy as np
from gpu.case import Case
from gpu.cases_kernels import running_code_for

from matmul import products

TA, TB = "--transpose-a", "--transpose-b"
# sm_80's tiles are small enough for the shared memory of every later chip.
PRODUCTS = [
    products.Case("sm_75", 136, 72, 104),
    products.Case("sm_80", 136, 264, 200, "bf16", TB, "tile=128x128x32,stages=4,split=1"),
    products.Case("sm_80", 67, 45, 83, "f16", f"{TA} --bias --activation relu", "split=1"),
    products.Case("sm_80", 128, 128, 256, "i8", "", "tile=128x128,split=1"),
    products.Case("sm_80", 72, 68, 52, "f32", "", "tile=64x64,stages=3,split=1"),
    *(
        products.Case(chip, *sizes, kind, flags, f"{tile},split=1,processors=2")
        for chip in ("sm_90a", "sm_100a")
        for sizes, kind, flags, tile in [
            ((392, 264, 320), "f16", "", "tile=128x256,cluster=2"),
            ((264, 136, 200), "bf16", f"{TB} --bias --activation relu", "tile=128x128,cluster=2"),
            ((136, 37, 136), "f16", f"{TA} {TB}", "tile=128x64,cluster=1"),
            ((130, 144, 400), "e4m3", TB, "tile=128x128,cluster=1"),
            ((128, 256, 272), "i8", TB, "tile=128x256,cluster=1"),
        ]
    ),
]


def cases():
    random = np.random.default_rng(0)
    for index, product in enumerate(PRODUCTS):
        with tempfile.TemporaryDirectory() as folder:
            code, about = product.compile(Path(folder))
            text = code.read_text()
        scale = 30 if product.kind == "i8" else 1
        arrays = [
            (scale * random.standard_normal(one["shape"])).astype(products.TYPES[kind])
            for one, kind in zip(
                about["parameters"], 2 * [product.kind] + 2 * [product.result_kind], strict=False
            )
        ]
        values = {
            one["name"]: arrays[one["parameter"]]
            if one["kind"] == "pointer"
            else one.get("equals", 0)
            for one in about["arguments"]
        }
        (kernel,) = about["variants"][0]["launches"]
        arguments, options = products.launch_words(kernel, values, kernel["blocks"])
        yield Case(
            f"matmul.{product.chip}.{index}",
            running_code_for(product.chip),
            text,
            arguments,
            options,
        )
