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


def kernel(body, parameters="ptr %p", before=""):
    return f"{before}\ndefine ptx_kernel void @k({parameters}) {{\n{body}\nret void\n}}\n"


def translated(text, *flags, chip="sm_80"):
    return warpmat_llc(f"-mcpu={chip}", *flags, input=text).stdout


def refusal(text, *flags, chip="sm_80", status=1):
    done = warpmat_llc(f"-mcpu={chip}", *flags, input=text, status=status, timeout=60)
    assert not done.stdout
    return done.stderr


def assembled(text, folder, chip="sm_80", *flags):
    """The file of PTX for some IR, which ptxas has taken."""
    ptx = folder / "kernel.ptx"
    warpmat_llc(f"-mcpu={chip}", *flags, "-o", ptx, input=text)
    ptxas(ptx, chip, "-O0")
    return ptx


def simulate(ptx, chip, *arguments, threads=1, flags=()):
    """Runs one block on arrays and numbers, and returns the arrays as it left them. After the
    bytes of a struct, an offset with an array puts a pointer there."""
    words, saved = [], []
    for argument in arguments:
        offset, value = argument if isinstance(argument, tuple) else (None, argument)
        if not isinstance(value, np.ndarray):
            words.append(value)
            continue
        index = len(words) - len(saved)
        np.save(ptx.parent / f"in{index}.npy", value.view(np.uint8))
        field = "" if offset is None else f"@{offset}="
        words += [f"{field}in{index}.npy", f"--save={index}=out{index}.npy"]
        saved.append((ptx.parent / f"out{index}.npy", value.dtype))
    shape = ["--on=sim", "--grid=1", f"--block={threads}"]
    warpmat("run", ptx, "-t", chip, *shape, *flags, *words, cwd=ptx.parent, timeout=300)
    return [np.load(path).view(kind) for path, kind in saved]


def run(text, folder, *arguments, chip="sm_80", threads=1, flags=()):
    return simulate(assembled(text, folder, chip, *flags), chip, *arguments, threads=threads)
