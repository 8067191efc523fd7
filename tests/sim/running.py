"""Writes small kernels and runs them on arrays."""

import tempfile
from pathlib import Path

import numpy as np

from harness import CUDA, CUTLASS_INCLUDE, call, warpmat

INPUTS = Path(__file__).parent / "inputs"


def ptx(body, parameters="a", chip="sm_90a", version="9.1", before=""):
    """A kernel whose parameters are pointers in registers of their names, with %t and %b as the
    thread's and the block's number, and plenty of registers of each width."""
    names = parameters.split()
    return f""".version {version}
.target {chip}
.address_size 64
{before}
.entry k({", ".join(f".param .u64 in_{name}" for name in names)}) {{
.reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<600>, %t, %b; .reg .b64 %d<64>;
{" ".join(f".reg .u64 %{name}_; ld.param.u64 %{name}_, [in_{name}];" for name in names)}
mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
{body}
}}
"""


def launch(source, arguments, *options, chip="sm_90a", status=0):
    """Runs PTX text or a file. An argument is a number, an array, or an array and a suffix such as
    ":box=8x8". Returns the finished process, and the arrays as the kernel left them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not isinstance(source, Path):
            (folder / "k.ptx").write_text(source)
            source = "k.ptx"
        words, saved = [], {}
        for index, argument in enumerate(arguments):
            array, suffix = argument if isinstance(argument, tuple) else (argument, "")
            if isinstance(array, np.ndarray):
                np.save(
                    folder / f"{index}.npy",
                    array.view(f"u{array.itemsize}")
                    if array.dtype.name.startswith(("bfloat", "float8"))
                    else array,
                )
                words += [f"{index}.npy{suffix}", f"--save={index}=out{index}.npy"]
                saved[index] = array.dtype
            else:
                words.append(argument)
        done = warpmat(
            "run",
            source,
            "-t",
            chip,
            "--on",
            "sim",
            *words,
            *options,
            status=status,
            cwd=folder,
            timeout=120,
        )
        if done.returncode != 0:
            assert not list(folder.glob("out*"))
            return done, []
        return done, [np.load(folder / f"out{i}.npy").view(kind) for i, kind in saved.items()]


def run(source, arguments, *options, **settings):
    return launch(source, arguments, *options, **settings)[1]


def fault(source, arguments, *options, status=1, **settings):
    return launch(source, arguments, *options, status=status, **settings)[0].stderr


def nvcc(name, chip, folder, *flags):
    """The PTX of a file in inputs/."""
    made = folder / f"{Path(name).stem}.{chip}.ptx"
    call(
        CUDA / "bin/nvcc",
        "-ptx",
        "-std=c++17",
        f"-arch={chip}",
        f"-I{CUTLASS_INCLUDE}",
        INPUTS / name,
        "-o",
        made,
        *flags,
    )
    return made
