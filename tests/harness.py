"""Where the programs under test and their peers are, and how to call them."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("WARPMAT_BUILD", ROOT / "build")) / "bin"
IS_SANITIZED = "ASAN_OPTIONS" in os.environ  # as the test presets of the sanitizers have it
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
CUDA = SITE_PACKAGES / "nvidia/cu13"
CUTLASS_INCLUDE = SITE_PACKAGES / "cutlass_library/source/include"

# Chips that CUDA 13 dropped or renamed.
CUDA_12_CHIPS = ("sm_70", "sm_72", "sm_101", "sm_101a", "sm_101f")


def call(*command, status=0, **options):
    """Runs a command and checks its exit status, unless that is None."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert status in (None, done.returncode), (
        f"{' '.join(words)} exited with {done.returncode}\n{done.stderr[-4000:]}"
    )
    return done


def warpmat(*arguments, **options):
    return call(BIN / "warpmat", *arguments, **options)


def warpmat_llc(*arguments, **options):
    return call(BIN / "warpmat-llc", *arguments, **options)


def ptxas(ptx_file, chip, *flags, **options):
    """Assembles a file into a .cubin beside it."""
    home = SITE_PACKAGES / "nvidia/cuda_nvcc" if chip in CUDA_12_CHIPS else CUDA
    cubin = Path(ptx_file).with_suffix(".cubin")
    return call(home / "bin/ptxas", f"-arch={chip}", ptx_file, "-o", cubin, *flags, **options)


def sass(ptx_file, chip):
    ptxas(ptx_file, chip)
    return call(CUDA / "bin/nvdisasm", "-c", Path(ptx_file).with_suffix(".cubin")).stdout


def reference(name):
    """A path in other people's reference data, which is kept beside the checkout."""
    path = Path(os.environ.get("WARPMAT_REFERENCE", ROOT.parent / "shared/reference")) / name
    if not path.exists():
        pytest.skip(f"no reference data at {path}")
    return path
