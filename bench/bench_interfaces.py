"""The same jobs, small and large, through the command line, the library and Python."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tile_kernels import Matmul
from timing import ROOT, WARPMAT, Command, Job, built_module, in_process, milliseconds, print_table


class Argument(ctypes.Structure):
    _fields_ = (
        ("text", ctypes.c_char_p), ("data", ctypes.c_void_p), ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_size_t), ("shape", ctypes.c_void_p), ("box", ctypes.c_void_p),
        ("swizzle", ctypes.c_int64), ("settings", ctypes.c_char_p),
    )  # fmt: skip


def from_library(name: str, *arguments: object, **options: str) -> Job:
    """The C interface, which is a thin front on the C++ one."""
    library = ctypes.CDLL(str(ROOT / "build/lib/libwarpmat.so"))
    function = getattr(library, f"warpmat_{name}")
    function.restype = ctypes.c_void_p
    words = [word.encode() for pair in options.items() for word in pair]
    pairs = (ctypes.c_char_p * (len(words) + 1))(*words, None)

    def job() -> None:
        result = ctypes.c_void_p(function(*arguments, pairs))
        if library.warpmat_status(result) != 0:
            raise RuntimeError(f"warpmat_{name} failed")
        library.warpmat_free(result)

    return job


def source(file: Path) -> tuple[bytes, bytes, ctypes.c_size_t]:
    return file.name.encode(), file.read_bytes(), ctypes.c_size_t(file.stat().st_size)


def row(name: str, command: Command, library: Job, python: Job) -> list[str]:
    times = (
        *milliseconds([WARPMAT, *command], rounds=1, runs=7),
        in_process(library),
        in_process(python),
    )
    return [name, *(f"{one:.3g}" for one in times)]


def catalogue_rows(warpmat: Any) -> list[list[str]]:
    small, large = "v_wmma_f32_16x16x16_bf16", "wgmma.mma_async.m64n248k16.f32.bf16.bf16"
    return [
        row(
            "show one instruction",
            ["show", large, "--json"],
            from_library("show", large.encode()),
            lambda: warpmat.instruction(large),
        ),
        row(
            "list gfx1201",
            ["list", "-t", "gfx1201", "--json"],
            from_library("list", target="gfx1201"),
            lambda: warpmat.instructions(target="gfx1201"),
        ),
        row("list everything", ["list", "--json"], from_library("list"), warpmat.instructions),
        row(
            "layout, 16x16",
            ["layout", small, "--operand=d", "-t", "gfx1201", "--format=json"],
            from_library("layout", small.encode(), b"d", target="gfx1201"),
            lambda: warpmat.layout(small, "d", target="gfx1201"),
        ),
        row(
            "layout, 64x248",
            ["layout", large, "--operand=d", "--format=json"],
            from_library("layout", large.encode(), b"d"),
            lambda: warpmat.layout(large, "d"),
        ),
    ]


def compiler_row(warpmat: Any, name: str, verb: str, file: Path, chip: str) -> list[str]:
    return row(
        f"{verb} {name} for {chip}",
        [verb, file, "-t", chip],
        from_library(verb, *source(file), target=chip),
        lambda: getattr(warpmat, verb)(file, target=chip),
    )


def run_row(warpmat: Any, size: int, chip: str, folder: Path) -> list[str]:
    file = folder / "product.mlir"
    file.write_text(warpmat.matmul_source(size, size, size))
    arrays = np.random.default_rng(0).standard_normal((3, size, size)).astype(np.float16)
    np.save(folder / "a.npy", arrays[0])
    shape = np.array([size, size])
    given = (Argument * 3)(
        *(Argument(None, one.ctypes.data, b"f2", 2, shape.ctypes.data) for one in arrays)
    )
    return row(
        f"run a product of {size}^3 for {chip}",
        ["run", file, "-t", chip, "--on=sim", *[folder / "a.npy"] * 3],
        from_library("run", *source(file), given, ctypes.c_size_t(3), target=chip, on="sim"),
        lambda: warpmat.matmul(arrays[0], arrays[1], target=chip, on="sim"),
    )


def main() -> None:
    warpmat = built_module()
    with tempfile.TemporaryDirectory() as name:
        folder, attention = Path(name), ROOT / "examples/attention.mlir"
        large, lowered = folder / "large.mlir", folder / "large.ll"
        large.write_text(str(Matmul(tiles=3, steps=16)))
        lowered.write_bytes(warpmat.compile(large, target="sm_86", emit="llvm").code)
        inputs = [
            ("attention", "compile", attention, "sm_86"),
            ("attention", "compile", attention, "gfx90a"),
            ("144 tile products", "compile", large, "sm_86"),
            ("their LLVM IR", "compile", lowered, "sm_86"),
            ("linear.mlir", "compile", ROOT / "examples/linear.mlir", "sm_90a"),
            ("attention", "check", attention, "sm_86"),
            ("144 tile products", "check", large, "sm_86"),
        ]
        rows = catalogue_rows(warpmat) + [compiler_row(warpmat, *one) for one in inputs]
        runs = [(40, "sm_86"), (904, "sm_86"), (904, "sm_90a"), (904, "gfx90a")]
        rows += [run_row(warpmat, *one, folder) for one in runs]
    print_table("Each interface, in ms", ["Job", "Command line", "C and C++", "Python"], rows)
