"""Every schedule gives NumPy's numbers, under the simulator's checks of races and waits."""

import pytest
from matmul.products import Case

TA, TB = "--transpose-a", "--transpose-b"
FUSED = "--scale --bias --accumulate --activation relu"

STAGED = [
    Case("sm_80", 256, 256, 192, schedule="tile=128x128x32,warps=2x2,stages=4"),
    Case("sm_80", 136, 264, 200, "bf16", f"{TA} {FUSED}", "tile=128x256x64,split=1"),
    Case("sm_80", 70, 50, 90, flags=TB, result="f32"),
    Case("sm_80", 67, 45, 83, flags=f"{TA} {TB} --bias --activation gelu"),
    Case("sm_86", 128, 128, 256, "i8", schedule="tile=128x128,split=1"),
    Case("sm_80", 100, 72, 144, "u8", f"{TB} --scale", result="f16"),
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
    for m, n, k in [(1, 1, 1), (0, 8, 8), (8, 0, 8), (8, 8, 0), (1, 24, 40), (24, 1, 40), (24, 40, 1)]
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
