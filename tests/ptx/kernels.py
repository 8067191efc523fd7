"""Compiles and runs the small kernels of these tests."""

import os

import numpy as np
from harness import call, ptxas, warpmat, warpmat_llc


def llvm(tool, *flags, **options):
    """One of LLVM's own programs, which are slow to abort if they look for symbols."""
    return call(
        f"{tool}-22", *flags, env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}, **options
    )


def llc(*flags, **options):
    return llvm("llc", "-mtriple=nvptx64-nvidia-cuda", *flags, **options)


def assembled(text, folder, chip="sm_80", *flags):
    """The file of PTX for some IR, which ptxas has taken."""
    ptx = folder / "kernel.ptx"
    warpmat_llc(f"-mcpu={chip}", *flags, "-o", ptx, input=text)
    ptxas(ptx, chip, "-O0")
    return ptx


def simulate(ptx, chip, *arguments, threads=1, flags=()):
    """Runs one block on arrays and numbers, and returns the arrays as it left them."""
    words, saved = [], []
    for index, argument in enumerate(arguments):
        if isinstance(argument, np.ndarray):
            np.save(ptx.parent / f"in{index}.npy", argument.view(np.uint8))
            words += [f"in{index}.npy", f"--save={index}=out{index}.npy"]
            saved.append((ptx.parent / f"out{index}.npy", argument.dtype))
        else:
            words.append(argument)
    shape = ["--on=sim", "--grid=1", f"--block={threads}"]
    warpmat("run", ptx, "-t", chip, *shape, *flags, *words, cwd=ptx.parent, timeout=300)
    return [np.load(path).view(kind) for path, kind in saved]
