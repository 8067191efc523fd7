"""LLVM's and MLIR's own tests, from Debian's source package."""

import os
from pathlib import Path

from harness import BIN, call

NVPTX_TESTS = "llvm/test/CodeGen/NVPTX"
CUDA_INTEGRATION_TESTS = "mlir/test/Integration/GPU/CUDA"
SOURCES = """deb-src http://deb.debian.org/debian bookworm main
deb-src http://deb.debian.org/debian-security bookworm-security main
"""


def llvm_source(folder):
    """One of the folders above, downloaded the first time."""
    home = Path(os.environ.get("WARPMAT_LLVM_SOURCE", BIN.parent / "llvm-source"))
    if not (home / folder).exists():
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
        wanted = [f"*/{NVPTX_TESTS}", f"*/{CUDA_INTEGRATION_TESTS}"]
        call("tar", "xf", archive, "--strip-components=1", "--wildcards", *wanted, cwd=home)
        archive.unlink()
    return home / folder
