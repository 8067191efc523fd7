"""The bundle's kernels and its script, with a mock of the CUDA driver in place of a card."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from catalogue import rows
from gpu.bundle import every_case, megabytes, write_bundle, write_cases
from harness import BIN, call, ptxas
from sim.running import run

from gpu import cases_rows

RECORDED = sorted((Path(__file__).parent / "recorded").glob("*.txt"))


def with_header(case):
    chip, version = next(
        (one for one in case.chips if one.startswith("sm_100a")), case.chips[0]
    ).split("=")
    return f".version {version}\n.target {chip}\n.address_size 64\n{case.ptx}", chip


def test_every_row_is_in_a_kernel():
    used = {word for case in cases_rows.cases() for word in re.findall(r"[\w.:]+", case.ptx)}
    assert [row["name"] for row in rows("nvidia") if row["name"] not in used] == []


@pytest.mark.parametrize("every", [61, pytest.param(1, marks=pytest.mark.conformance)])
def test_ptxas_takes_the_kernels_and_the_simulator_runs_them(tmp_path, every):
    for case in cases_rows.cases(every):
        text, chip = with_header(case)
        (tmp_path / "k.ptx").write_text(text)
        ptxas(tmp_path / "k.ptx", chip, "-O0")
        result = run(text, case.arguments, *case.options, chip=chip)[-1]
        assert len(np.unique(result)) > 2, case.name


@pytest.fixture
def bundle(tmp_path):
    """With a few cases, and the program already built."""
    write_bundle(cases_rows.cases(131), tmp_path / "bundle")
    (tmp_path / "bundle/build/bin").mkdir(parents=True)
    shutil.copy(BIN / "warpmat-compare", tmp_path / "bundle/build/bin")
    return tmp_path / "bundle"


def verdict(done):
    return [
        int(number) for number in re.findall(r"\d+", re.search(".* cases have .*", done.stdout)[0])
    ]


def test_the_script_compares_and_its_recording_can_be_checked_without_a_card(bundle, with_cards):
    for script in bundle.glob("time_*.sh"):
        script.write_text("")
    (bundle / "time_it.sh").write_text("echo timed")
    done = call(bundle / "run.sh", env=with_cards("90"))
    same, wrong, missing = verdict(done)
    assert (wrong, missing) == (0, 0) and same > 8
    assert done.stdout.endswith("timed\n")

    recording = bundle / "recorded/card.txt"
    lines = recording.read_text().splitlines()
    assert lines[0] == "sm_90 Mock 90"
    recording.write_text("\r\n".join([lines[0], lines[1][:-16] + 16 * "0", *lines[3:]]))
    done = call(BIN / "warpmat-compare", "check", bundle / "cases", recording, status=1)
    assert verdict(done) == [same - 2, 1, 1]


def test_the_script_goes_on_after_a_failure_and_keeps_what_differs(bundle, with_cards):
    for script in bundle.glob("time_*.sh"):
        script.unlink()
    lines = (bundle / "cases/cases.txt").read_text().splitlines()
    failing, wrong = [line.split()[0] for line in lines if line.startswith("wgmma")][:2]
    done = call(bundle / "run.sh", env=with_cards("90", FAILS=failing, WRONG=wrong), status=1)
    assert f"{failing}: failed on the card" in done.stdout
    assert f"{wrong}: the bits differ" in done.stdout
    assert verdict(done)[1:] == [2, 0]
    card, simulated = (np.load(path) for path in sorted(bundle.glob("recorded/*.npy")))
    assert np.count_nonzero(card != simulated) == 1


@pytest.mark.conformance
def test_the_whole_bundle_is_small_and_builds_by_itself(tmp_path, with_cards):
    write_bundle(every_case(), tmp_path)
    assert megabytes(tmp_path) < 40
    for script in tmp_path.glob("time_*.sh"):
        script.unlink()
    same, *others = verdict(call(tmp_path / "run.sh", env=with_cards("90") | {"CXX": "g++"}))
    assert same > 1000 and others == [0, 0]


@pytest.mark.conformance
@pytest.mark.skipif(not RECORDED, reason="no card has been recorded")
def test_the_simulator_gives_what_cards_recorded(tmp_path):
    write_cases(every_case(), tmp_path / "cases")
    for recording in RECORDED:
        call(BIN / "warpmat-compare", "check", tmp_path / "cases", recording)
