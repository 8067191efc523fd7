"""What compile says of a product's kernels, and the options that choose them."""

import re

import numpy as np
import pytest
from harness import ROOT, sass, warpmat
from matmul.products import Case, launch_words, small
from sim.running import fault, launch, run, words_for


def launch_as_described(code, product, arrays, chip):
    """Does with the JSON what a user's launcher would, on the bare PTX."""
    values = {}
    for argument in product["arguments"]:
        array, dimension = arrays[argument["parameter"]], argument.get("dimension", 0)
        numbers = {
            "size": array.shape[dimension],
            "stride": array.strides[dimension] // array.itemsize,
        }
        values[argument["name"]] = (
            array if argument["kind"] == "pointer" else numbers.get(argument["kind"], 0)
        )

    def value(quantity):
        return values.get(quantity, quantity)

    def holds(rule):
        given = value(rule["argument"])
        return rule["least"] <= given <= rule["most"] and given % rule["multiple_of"] == 0

    variant = next(one for one in product["variants"] if all(map(holds, one["conditions"])))
    workspace = [np.zeros(variant["workspace_bytes"], np.uint8)][: variant["workspace_bytes"]]
    for kernel in variant["launches"]:
        tiles = -(-value(product["m"]) // kernel["rows"]) * -(
            -value(product["n"]) // kernel["cols"]
        )
        blocks = value(product["batch"]) * tiles * kernel["splits"] * kernel["cluster"]
        blocks = min(blocks, kernel["most_blocks"] or blocks)
        assert kernel["blocks"] in (None, blocks)
        arguments, options = launch_words(kernel, values, blocks, workspace)
        after = run(code, arguments, *options, chip=chip)
        workspace = after[3 : 3 + len(workspace)]
    return variant, after[-1 if len(kernel["tensor_maps"]) == 3 else 2]


@pytest.mark.parametrize(
    ("case", "kind", "kernels"),
    [
        (Case("sm_80", 100, 72, 56), "staged", ["matmul"]),
        (Case("sm_90a", 300, 200, 56, dynamic="mnk"), "wgmma", ["matmul"]),
        (Case("sm_90a", 300, 200, 55, dynamic="mnk"), "staged", ["matmul_general"]),
        (Case("sm_90a", 8, 64, 512, schedule="split=4"), "wgmma", ["matmul", "matmul_sum"]),
    ],
    ids=str,
)
def test_the_json_is_enough_to_launch(tmp_path, case, kind, kernels):
    random = np.random.default_rng(0)
    a, b, d = (
        small(random, shape, "f16")
        for shape in [(case.m, case.k), (case.k, case.n), (case.m, case.n)]
    )
    variant, d = launch_as_described(*case.compile(tmp_path), [a, b, d], case.chip)
    assert variant["schedule"].startswith(kind)
    assert [one["kernel"] for one in variant["launches"]] == kernels
    assert np.array_equal(d, a @ b)


@pytest.mark.parametrize(
    ("chip", "parts"),
    [
        ("sm_80", ["LDGSTS", "LDSM", "HMMA"]),
        ("sm_90a", ["UTMALDG.2D.MULTICAST", "HGMMA.64x256x16", "USETMAXREG", "STSM", "UTMASTG"]),
        ("sm_100a", ["UTMALDG", "UTCHMMA", "LDTM", "UTMASTG"]),
    ],
)
def test_a_large_product_gets_what_the_chip_has(tmp_path, chip, parts):
    case = Case(chip, 8192, 8192, 8192, "bf16")
    text = sass(case.compile(tmp_path)[0], chip)
    assert [part for part in parts if part not in text] == []
    if chip == "sm_90a":  # with fewer, setmaxnreg would wait for ever
        assert "Used 168 registers" in case.assemble(tmp_path)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case("sm_90", 64, 64, 64), "wgmma needs the target sm_90a"),
        (Case("sm_90a", 64, 64, 63), "the rows of A are not known to be aligned"),
        (Case("sm_90a", 64, 64, 64, "e4m3"), "B would have to be transposed"),
        (Case("sm_90a", 64, 64, 64, "f32"), "--tf32 is not given"),
        (Case("sm_100a", 64, 64, 64, "f64"), "tcgen05 has no product of f64"),
    ],
    ids=str,
)
def test_compile_says_why_it_falls_back(case, reason):
    assert re.search(f"^note: staged, since .*{reason}", warpmat(*case.words()).stderr, re.M)


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90a", "sm_100a", "gfx942"])
def test_every_candidate_can_be_asked_for_and_is_right(tmp_path, chip):
    case = Case(chip, 136, 264, 520, schedule="processors=4")
    candidates = case.compile(tmp_path)[1]["candidates"]
    assert len(set(candidates)) >= 6
    for case.schedule in candidates:
        assert case.compile(tmp_path)[1]["variants"][0]["schedule"] == case.schedule
        case.check(tmp_path)


@pytest.mark.parametrize(
    ("chip", "schedule", "cause"),
    [
        ("sm_80", "wgmma", "sm_80 has no wgmma"),
        ("sm_80", "tile=96x128", "powers of two"),
        ("sm_80", "tile=256x256", "too large for its registers"),
        ("sm_80", "tile=128x256x64,stages=4", "more shared memory"),
        ("sm_80", "cluster=2", "a cluster has 1 block"),
        ("sm_80", "split=4096", "at least one tile deep"),
        ("sm_75", "stages=3", "2 stages where the factors pass through registers"),
        ("sm_90a", "tile=128x128x32", "128 bytes deep"),
        ("sm_90a", "tile=128", "should be like tile=128x128"),
        ("sm_90a", "stages=0", "from 1 to"),
        ("sm_90a", "depth=4", "a schedule has no 'depth=4'"),
    ],
)
def test_a_schedule_that_does_not_fit_is_refused_with_the_rule(tmp_path, chip, schedule, cause):
    words = Case(chip, 512, 512, 512, schedule=schedule).words()
    assert (
        cause in warpmat(*words, "-o", tmp_path / "k", "--launch", tmp_path / "j", status=2).stderr
    )
    assert not list(tmp_path.iterdir())


def test_options_that_would_do_nothing_are_refused():
    tiles = ROOT / "examples/matmul.mlir"
    assert (
        "has kernels of its own"
        in warpmat("compile", tiles, "-t", "sm_80", "--tf32", status=2).stderr
    )
    source_only = ["matmul", "-t", "sm_80", "--emit", "mlir", "--launch", "-"]
    assert "there is no --launch" in warpmat(*source_only, status=2).stderr
    assert "its own launch shape" in fault(ROOT / "examples/linear.mlir", [], "--grid", 2, status=2)


@pytest.mark.parametrize(
    "case", [Case("sm_80", 8, 64, 512, schedule="split=4"), Case("sm_90a", 64, 64, 64)], ids=str
)
def test_a_product_runs_on_a_card(tmp_path, with_cards, case):
    random = np.random.default_rng(0)
    a, b, d = (
        small(random, shape, "f16")
        for shape in [(case.m, case.k), (case.k, case.n), (case.m, case.n)]
    )
    warpmat(*case.words(), "--emit", "mlir", "-o", tmp_path / "k.mlir")
    done, (_, _, d) = launch(
        tmp_path / "k.mlir",
        [a, b, d],
        *case.choices,
        chip=case.chip,
        on=None,
        env=with_cards("80 90"),
    )
    assert "ran on Mock" in done.stderr
    assert np.array_equal(d, a @ b)


def test_tune_lists_the_candidates_by_their_time_on_a_card(tmp_path, with_cards):
    case = Case("sm_80", 64, 64, 64)
    warpmat(*case.words(), "--emit", "mlir", "-o", tmp_path / "k.mlir")
    arrays = words_for([np.ones((64, 64), np.float16)] * 3, tmp_path)
    words = ["tune", tmp_path / "k.mlir", "-t", "sm_80", *arrays]
    table = re.findall(
        r"([\d.]+) us  --schedule (.*)", warpmat(*words, env=with_cards("80")).stdout
    )
    assert {schedule for _, schedule in table} == set(case.compile(tmp_path)[1]["candidates"])
    times = [float(time) for time, _ in table]
    assert times == sorted(times)
    for time, case.schedule in table:  # the mock takes a microsecond for each block
        launches = case.compile(tmp_path)[1]["variants"][0]["launches"]
        assert float(time) == sum(one["blocks"] for one in launches)
    assert "no CUDA-capable device" in warpmat(*words, env=with_cards(""), status=1).stderr
