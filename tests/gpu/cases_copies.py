"""Tensor copies through each kind of map. Shared memory is read back only where they write."""

import numpy as np
from gpu.case import Case
from sim.test_copies import one_load

NUMBERS = np.random.default_rng(0).standard_normal((3, 5, 7, 32)).astype(np.float32)
ROWS = NUMBERS.reshape(-1, 32)
PIXELS = ":lower=-1x-2:upper=-1x0:steps=1x1x2x1"
LOADS = {
    "steps": ("sm_90a", ROWS, ":box=7x4:steps=3x1", "2d {0, 1}], [m]", 48),
    "nan": ("sm_90a", ROWS, ":box=4x8:fill=nan", "2d {28, -1}], [m]", 128),
    "tf32": ("sm_90a", ROWS, ":box=8x32:type=tf32", "2d {0, 0}], [m]", 1024),
    "im2col": ("sm_90a", NUMBERS, f":box=40x4:mode=im2col{PIXELS}",
               "4d.im2col {4, 2, 2, 0}], [m], {1, 2}", 640),
    "w": ("sm_100a", NUMBERS, ":box=12x32:swizzle=128:mode=w:lower=-1:upper=-1",
          "4d.im2col::w {0, 1, 1, 0}], [m], {4, 1}", 2048),
    "w128": ("sm_100a", NUMBERS, ":box=1x16:swizzle=64:mode=w128",
             "4d.im2col::w::128 {0, 1, 1, 0}], [m], {0, 0}", 8192),
    **{f"atom{atom}": ("sm_100a", ROWS, f":box=8x32:swizzle=128:atom={atom}",
                       "2d {0, 0}], [m]", 1024)
       for atom in ("32", "32flip", "64")},
    "b4": ("sm_100a", ROWS.view(np.uint8), ":box=2x128:type=b4x16_p64",
           "2d {128, 0}], [m]", 256, 128),
}  # fmt: skip


def cases():
    for name, (chip, *load) in LOADS.items():
        if name != "b4":  # its padding is undefined
            yield Case(f"copy.{name}", [chip], *one_load(*load, chip=chip), [])
