"""LLVM's own NVPTX tests, from Debian's source package: what llc and ptxas take, we take."""

import random
import re
import shlex

import pytest
from harness import ptxas, warpmat_llc
from kernels import llvm
from library.test_mutants import mutant
from llvm_source import NVPTX_TESTS, llvm_source

FUNCTION = re.compile(r"^define .*?^}", re.M | re.S)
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
@pytest.mark.parametrize("seed", range(4))
def test_mutants_are_refused_or_assemble(seed, tmp_path):
    """One function at a time, also as a kernel, on other chips and in other spaces."""
    dice, ptx, taken = random.Random(seed), tmp_path / "out.ptx", 0
    texts = [test.read_text() for test in sorted(llvm_source(NVPTX_TESTS).glob("*.ll"))]
    texts = [text for text in texts if " asm " not in text and FUNCTION.search(text)]
    faults = []
    for _ in range(2500):
        text = dice.choice(texts)
        chip = dice.choice(2 * [target_of(text)[0]] + ["sm_75", "sm_90a", "sm_100a"])
        text = FUNCTION.sub("", text) + dice.choice(FUNCTION.findall(text))
        if dice.random() < 0.3:
            text = text.replace("define void", "define ptx_kernel void")
        if dice.random() < 0.3:
            text = re.sub(
                r"addrspace\(\d+\)", f"addrspace({dice.choice([0, 1, 3, 4, 5, 7])})", text
            )
        text, flags = mutant(text, dice), ["-mtriple=nvptx64", f"-mcpu={chip}", "-o", ptx]
        done = warpmat_llc(*flags, input=text, status=None, errors="replace")
        assert done.returncode in (0, 1), text
        # ptxas takes minutes over arrays and vectors of many thousands.
        if done.returncode == 0 and not re.search(r"[<[]\d{4,} x|i\d{4}", text):
            assembled = assembles(ptx, chip)
            faults += [f"{chip}: {assembled.stderr}{text}"] * (assembled.returncode != 0)
            taken += 1
    assert not faults, "\n".join(faults)
    print(f"{taken} mutants compile and assemble")
    assert taken > 500


@pytest.mark.conformance
@pytest.mark.parametrize("chip", ["sm_70", "sm_80", "sm_90", "sm_100"])
def test_what_llvm_stress_writes(chip, tmp_path):
    for seed in range(100):
        text = llvm("llvm-stress", f"-seed={chip[3:]}{seed}", "-size=120").stdout
        warpmat_llc(f"-mcpu={chip}", "-o", tmp_path / "out.ptx", input=text)
        assert assembles(tmp_path / "out.ptx", chip).returncode == 0, seed
