"""Every schedule gives NumPy's numbers, under the simulator's checks of races and waits."""

import random
import re

import numpy as np
import pytest
from matmul.products import TYPES, Case
from sim.running import launch, ptx

TA, TB = "--transpose-a", "--transpose-b"
FUSED = "--scale --bias --accumulate --activation relu"

STAGED = [
    Case("sm_80", 256, 256, 192, schedule="tile=128x128x32,warps=2x2,stages=4"),
    Case("sm_80", 136, 264, 200, "bf16", f"{TA} {FUSED}", "tile=128x256x64,split=1"),
    Case("sm_80", 70, 50, 90, flags=TB, result="f32"),
    Case("sm_80", 67, 45, 83, flags=f"{TA} {TB} --bias --activation gelu"),
    Case("sm_86", 128, 128, 256, "i8", schedule="tile=128x128,split=1"),
    Case("sm_80", 100, 72, 144, "u8", f"{TB} --scale", result="f32"),
    Case("sm_89", 96, 80, 304, "e4m3", TB),
    Case("sm_89", 48, 80, 100, "e5m2", TA),
    Case("sm_80", 72, 68, 52, "f32", FUSED),
    Case("sm_80", 65, 33, 47, "f32", f"{TA} {TB}"),
    Case("sm_80", 72, 68, 52, "f32", options="--tf32"),
    Case("sm_80", 70, 66, 50, "f64", FUSED),
    Case("sm_90", 70, 66, 50, "f64", f"{TA} {TB}"),
    Case("sm_75", 40, 40, 40, "f64"),
    Case("sm_75", 136, 72, 104),
    Case("sm_75", 64, 64, 128, "i8", TB),
    Case("sm_70", 136, 72, 104, flags="--bias"),
    Case("sm_70", 33, 35, 37, flags=f"{TA} {TB}"),
    Case("sm_80", 64, 64, 64, options="--family wmma"),
    Case("sm_120", 64, 96, 128, "e4m3", TB, batch=2),
]

AMD = [
    Case("gfx908", 64, 96, 80, "bf16"),
    Case("gfx90a", 70, 66, 50, "f64", TB),
    Case("gfx90a", 64, 64, 128, "u8"),
    Case("gfx942", 256, 128, 128, flags=FUSED, schedule="tile=128x128,split=1"),
    Case("gfx942", 67, 45, 83, "f32", TA),
    Case("gfx942", 64, 64, 64, "f32", options="--tf32"),
    Case("gfx942", 64, 80, 160, "e4m3fnuz", TB),
    Case("gfx950", 96, 64, 200, "bf16", f"{TA} {TB}"),
    Case("gfx950", 64, 64, 256, "e4m3", TB),
    Case("gfx1100", 72, 88, 104, flags="--bias --activation gelu"),
    Case("gfx1100", 40, 40, 40, "f32", options="--wave 64"),
    Case("gfx1201", 64, 64, 96, "i8", TB, options="--wave 64"),
    Case("gfx1250", 64, 64, 160, "e4m3", batch=2),
]


def by_tma(chip):
    return [
        Case(chip, 512, 512, 320, schedule="tile=128x256,cluster=2,split=1,processors=2"),
        Case(chip, 392, 264, 200, "bf16", f"{TB} {FUSED}", "tile=128x128,cluster=2,processors=4"),
        Case(chip, 136, 72, 136, flags=f"{TA} --activation gelu", result="f32"),
        Case(chip, 200, 37, 72, flags=f"{TA} {TB} --bias", batch=3, schedule="processors=2"),
        Case(chip, 130, 144, 400, "e4m3", f"{TB} --scale", "tile=128x128,split=1"),
        Case(chip, 128, 256, 272, "i8", TB, "tile=128x256,split=1"),
        Case(chip, 64, 64, 100, "f32", TB, options="--tf32"),
        Case(chip, 1, 256, 1024, flags=f"{TB} --bias", schedule="split=5"),
        Case(chip, 72, 80, 88, dynamic="bmnk", batch=2, flags="--bias"),
    ]


BY_TMA = [*by_tma("sm_90a"), *by_tma("sm_100a"), Case("sm_100f", 128, 128, 256, "e5m2", TA)]

EDGES = [
    Case(chip, m, n, k, flags="--bias --accumulate", dynamic=dynamic)
    for chip in ("sm_80", "sm_90a", "gfx942")
    for dynamic in ("", "mnk")
    for m, n, k in [
        (1, 1, 1),
        (0, 8, 8),
        (8, 0, 8),
        (8, 8, 0),
        (1, 24, 40),
        (24, 1, 40),
        (24, 40, 1),
    ]
]

SPLIT = [
    Case("sm_80", 16, 128, 2048, flags=FUSED),
    Case("sm_80", 5, 77, 999, flags=TB, schedule="split=7", batch=2),
    Case("gfx942", 16, 64, 1024, "i8", schedule="split=3"),
]


@pytest.mark.parametrize("case", STAGED + AMD + BY_TMA + EDGES + SPLIT, ids=str)
def test_gives_numpys_numbers(tmp_path, case):
    case.check(tmp_path)


@pytest.mark.parametrize("case", STAGED + AMD[::3] + BY_TMA + SPLIT, ids=str)
def test_assembles_without_spills_or_warnings(tmp_path, case):
    case.assemble(tmp_path)


@pytest.mark.parametrize("case", BY_TMA, ids=str)
def test_takes_the_chips_best_schedule(tmp_path, case):
    _, product = case.compile(tmp_path)
    first = product["variants"][0]
    assert first["schedule"].startswith("wgmma" if case.chip == "sm_90a" else "tcgen05")
    assert first["reason"] == ""


def random_case(seed):
    pick = random.Random(seed).choice
    kinds = {
        "sm_70": "f16 f32",
        "sm_72": "f16 i8 u8",
        "sm_75": "f16 i8 f32 f64",
        "sm_80": "f16 bf16 i8 f32 f64",
        "sm_86": "f16 u8 f32",
        "sm_89": "bf16 e4m3 e5m2",
        "sm_90a": "f16 bf16 e4m3 i8 f32 f64",
        "sm_100a": "f16 bf16 e5m2 i8 f32",
        "sm_120": "bf16 e4m3",
        "gfx908": "f16 bf16 i8 f32 f64",
        "gfx90a": "f16 bf16 u8 f64",
        "gfx942": "f16 bf16 e4m3fnuz i8 f32",
        "gfx950": "f16 e4m3 i8 f64",
        "gfx1100": "f16 bf16 i8 f32 f64",
        "gfx1201": "bf16 e4m3 i8",
        "gfx1250": "f16 e5m2 i8 f32",
    }
    chip = pick(list(kinds))
    kind = pick(kinds[chip].split())
    step = pick([1, 2, 4, 16, 16, 64])
    m, n, k = (step * pick(range(1, 1 + pick([64, 320, 320]) // step)) for _ in "mnk")
    flags = [pick(["", flag]) for flag in (TA, TB, "--bias", "--accumulate")]
    flags.append(pick(["", "--activation relu", "" if "8" in kind else "--activation gelu"]))
    # On so few processors, small products get the tiles of large ones.
    schedule = pick(["", "processors=2", "processors=2"])
    options = pick(["", "--tf32"]) if kind == "f32" else ""
    if chip in ("sm_80", "sm_86") and (options or kind != "f32"):
        options += pick(["", " --family wmma"])
    dynamic = pick(["", "", "m", "k", "bmnk"])
    return Case(
        chip, m, n, k, kind, " ".join(flags), schedule, dynamic, pick([1, 1, 2]), "", options
    )


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(i, marks=pytest.mark.conformance) for i in range(30, 600))]
)
def test_random_products(tmp_path, seed):
    case = random_case(seed)
    print(case)
    case.check(tmp_path)
    case.assemble(tmp_path)


def conflicts_in(done):
    return sum(int(count) for count in re.findall(r"^ *\d+ +(\d+) +\d+ ", done.stdout, re.M))


def conflicts(case, folder, k):
    """Bank conflicts in all, on the simulator, with k made so long."""
    case = Case(**vars(case) | {"k": k, "schedule": "processors=1,split=1," + case.schedule})
    return conflicts_in(case.check(folder, "--stats"))


UNITS = [
    *(Case("sm_80", 0, 0, 0, kind) for kind in ("f16", "i8", "f32", "f64")),
    *(Case("sm_80", 0, 0, 0, kind, options="--family wmma") for kind in ("f16", "i8", "f64")),
    *(Case("sm_80", 0, 0, 0, "f32", options=f"--tf32 {more}") for more in ("", "--family wmma")),
    Case("sm_70", 0, 0, 0),
    Case("sm_72", 0, 0, 0, "i8"),
    Case("sm_75", 0, 0, 0),
    Case("sm_89", 0, 0, 0, "e4m3"),
    Case("sm_90a", 0, 0, 0),
    Case("sm_100a", 0, 0, 0),
    *(Case("gfx942", 0, 0, 0, kind) for kind in ("f16", "i8", "f32")),
    Case("gfx1100", 0, 0, 0),
    Case("gfx1201", 0, 0, 0),
]
SIZES = [(128, 256, 0), (16, 64, 0), (30, 14, 2)]
MORE_SIZES = [
    (m - odd, n - odd, odd) for m, n in [(128, 128), (16, 64), (32, 16)] for odd in (1, 2, 4)
]


@pytest.mark.parametrize("flags", ["", f"{TA} {TB}"])
@pytest.mark.parametrize(
    ("m", "n", "odd"),
    [*SIZES, *(pytest.param(*sizes, marks=pytest.mark.conformance) for sizes in MORE_SIZES)],
)
@pytest.mark.parametrize("unit", UNITS, ids=str)
def test_the_main_loop_has_no_bank_conflicts(tmp_path, unit, m, n, odd, flags):
    """With `odd`, the rows are aligned to only so many elements."""
    case = Case(**vars(unit) | {"m": m, "n": n, "flags": flags})
    assert conflicts(case, tmp_path, 512 + odd) == conflicts(case, tmp_path, 256 + odd)


def test_the_count_of_conflicts_can_tell():
    body = ".shared .b32 s[64]; mov.u32 %r0, s; mad.lo.u32 %r0, %t, 8, %r0; st.shared.b32 [%r0], 0;"
    assert conflicts_in(launch(ptx(body, ""), [], "--stats")[0]) == 1


@pytest.mark.parametrize(
    ("chip", "kind", "options", "bits"),
    [
        ("sm_80", "f32", "", 19),
        ("sm_90a", "f32", "", 19),
        ("gfx942", "f32", "", 19),
        ("sm_80", "f32", "--tf32", 10),
        ("sm_90a", "f32", "--tf32", 9),
        ("sm_90a", "f64", "", 47),
        ("sm_90a", "bf16", "", 15),
        # Left to the matrix unit alone, these sums would keep 6 bits or fewer.
        ("sm_90a", "e4m3", "", 10),
        ("sm_89", "e4m3", "", 10),
    ],
)
def test_long_sums_of_positive_numbers_keep_their_bits(tmp_path, chip, kind, options, bits):
    result = "f64" if kind == "f64" else "f32"
    case = Case(chip, 64, 64, 4096, kind, TB, "split=1", result=result, options=options)
    a, b = np.random.default_rng(0).random((2, 64, 4096)).astype(TYPES[kind])
    _, (_, _, d) = case.run(tmp_path, [a, b, np.zeros((64, 64), TYPES[result])])
    error = abs(d / (a.astype(np.float64) @ b.astype(np.float64).T) - 1).max()
    assert error < 2.0 ** (1 - bits)


def test_a_split_gives_the_same_bits_in_any_order_of_blocks(tmp_path):
    case = Case("sm_80", 8, 512, 4096, result="f32")
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in ((8, 4096), (4096, 512)))
    assert len(case.compile(tmp_path)[1]["variants"][0]["launches"]) == 2
    one, other = (
        case.run(tmp_path, [a, b, np.zeros((8, 512), np.float32)], "--threads", threads)[1][2]
        for threads in (1, 5)
    )
    assert one.any()
    assert np.array_equal(one, other)
