"""LLVM's own NVPTX tests, from Debian's source package: what llc and ptxas take, we take."""

import re
import shlex

import pytest
from harness import ptxas, warpmat_llc
from kernels import llvm
from llvm_source import NVPTX_TESTS, llvm_source

KEPT_FLAGS = re.compile(
    r"--?(nvptx-(short-ptr|prec-|approx-)|fp-contract|denormal|nvvm-reflect-add)"
)


def target_of(text):
    """The newest chip that the file's commands name, or sm_75, and that command's other flags."""
    commands = [line for line in re.findall(r"RUN: *(llc [^|\n]*)", text) if "nvptx " not in line]
    chips = [
        (int(number), letter, line)
        for line in commands
        for number, letter in re.findall(r"sm_(\d+)([af]?)", line)
    ]
    number, letter, line = max(chips, default=(0, "", "".join(commands[:1])))
    chip = f"sm_{max(number, 75)}{letter}"
    return chip, [flag for flag in shlex.split(line.rstrip("\\")) if KEPT_FLAGS.match(flag)]


def assembles(ptx, chip):
    return ptxas(ptx, chip, "--compile-only", "-O0", status=None)


@pytest.mark.conformance
def test_what_llc_compiles(tmp_path):
    ptx, faults, passed = tmp_path / "out.ptx", {}, 0
    for test in sorted(llvm_source(NVPTX_TESTS).glob("*.ll")):
        chip, flags = target_of(test.read_text())
        flags += ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={chip}", test, "-o", ptx]
        ours = warpmat_llc(*flags, status=None)
        assert ours.returncode in (0, 1), test
        outcome = ours if ours.returncode else assembles(ptx, chip)
        if outcome.returncode == 0:
            passed += 1
            continue
        version = "-mattr=+ptx88" if chip.startswith("sm_101") else "-mattr=+ptx90"
        theirs = llvm("llc", version, *flags, status=None)
        llc_takes_it = theirs.returncode == 0 and assembles(ptx, chip).returncode == 0
        if llc_takes_it or (ours.returncode == 0 and " asm " not in test.read_text()):
            faults[test.name] = outcome.stderr[:400]
    print(f"{passed} files compile and assemble")
    assert not faults, "\n".join(f"{name}: {why}" for name, why in faults.items())
    assert passed > 400


@pytest.mark.conformance
@pytest.mark.parametrize("chip", ["sm_70", "sm_80", "sm_90", "sm_100"])
def test_what_llvm_stress_writes(chip, tmp_path):
    for seed in range(100):
        text = llvm("llvm-stress", f"-seed={chip[3:]}{seed}", "-size=120").stdout
        warpmat_llc(f"-mcpu={chip}", "-o", tmp_path / "out.ptx", input=text)
        assert assembles(tmp_path / "out.ptx", chip).returncode == 0, seed
