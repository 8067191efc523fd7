"""Writes the folder that a GPU host needs. Each cases_*.py here has a `cases()` that yields
`Case`s, and every file in host/ is copied beside run.sh."""

import hashlib
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from harness import ROOT
from sim.running import plain_array, split_argument

HERE = Path(__file__).parent
SOURCES = ["CMakeLists.txt", "LICENSE", "cmake", "include", "tools/warpmat-compare"]
SOURCES += [f"src/{part}" for part in ("support", "target", "catalog", "sim", "gpu", "runner")]


def every_case():
    for module in sorted(HERE.glob("cases_*.py")):
        yield from import_module(f"gpu.{module.stem}").cases()


def write_cases(cases, folder):
    """Files are named by their contents, so that cases share them."""
    folder.mkdir(parents=True)
    names, kept = {}, []

    def array_file(array):
        if id(array) not in names:
            plain = plain_array(array)
            digest = hashlib.sha256(f"{plain.dtype} {plain.shape}".encode() + plain.tobytes())
            names[id(array)] = f"{digest.hexdigest()[:12]}.npy"
            kept.append(array)
            np.save(folder / names[id(array)], plain)
        return names[id(array)]

    lines = []
    for case in cases:
        kernel = f"{hashlib.sha256(case.ptx.encode()).hexdigest()[:12]}.ptx"
        (folder / kernel).write_text(case.ptx)
        words = [
            pattern.format(array_file(value) if isinstance(value, np.ndarray) else value)
            for pattern, value in map(split_argument, case.arguments)
        ]
        fields = [case.name, ",".join(case.chips), kernel, *map(str, case.options), *words]
        lines.append("\t".join(fields) + "\n")
    (folder / "cases.txt").write_text("".join(lines))


def write_bundle(cases, folder):
    for part in ("source", "cases", "build"):  # what a card recorded stays
        shutil.rmtree(folder / part, ignore_errors=True)
    shutil.copytree(HERE / "host", folder, dirs_exist_ok=True)
    fmt = {"/usr/include/fmt": "fmt", "/usr/share/doc/libfmt-dev/copyright": "fmt/LICENSE"}
    copies = {ROOT / name: name for name in SOURCES}
    copies |= {Path(path): f"third_party/{name}" for path, name in fmt.items()}
    for source, name in copies.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / "source" / name)
    write_cases(cases, folder / "cases")


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


if __name__ == "__main__":
    bundle = Path(sys.argv[1])
    write_bundle(every_case(), bundle)
    print(f"{bundle} has {megabytes(bundle):.0f} MB. Copy it to a GPU host, and start its run.sh.")
