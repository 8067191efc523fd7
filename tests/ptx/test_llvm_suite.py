"""LLVM's own NVPTX tests, from Debian's source package: what llc and ptxas take, we take."""

import os
import re
import shlex
from pathlib import Path

import pytest
from harness import BIN, call, ptxas, warpmat_llc
from kernels import llvm

SOURCES = """deb-src http://deb.debian.org/debian bookworm main
deb-src http://deb.debian.org/debian-security bookworm-security main
"""
KEPT_FLAGS = re.compile(
    r"--?(nvptx-(short-ptr|prec-|approx-)|fp-contract|denormal|nvvm-reflect-add)"
)


def llvm_tests():
    home = Path(os.environ.get("WARPMAT_LLVM_SOURCE", BIN.parent / "llvm-source"))
    tests = home / "llvm/test/CodeGen/NVPTX"
    if not tests.exists():
        (home / "lists/partial").mkdir(parents=True, exist_ok=True)
        (home / "sources.list").write_text(SOURCES)
        places = {
            "Etc::SourceList": home / "sources.list",
            "Etc::SourceParts": "-",
            "State::Lists": home / "lists",
            "Cache": home,
        }
        apt = ["apt-get", *(f"-oDir::{name}={place}" for name, place in places.items())]
        call(*apt, "update")
        call(*apt, "source", "--download-only", "llvm-toolchain-22", cwd=home)
        archive = next(home.glob("*.orig.tar.xz"))
        call(
            "tar",
            "xf",
            archive,
            "--strip-components=1",
            "--wildcards",
            "*/llvm/test/CodeGen/NVPTX",
            cwd=home,
        )
        archive.unlink()
    return sorted(tests.glob("*.ll"))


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
    for test in llvm_tests():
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
