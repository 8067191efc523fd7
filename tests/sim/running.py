"""Writes small kernels and runs them on arrays."""

import os
import tempfile
import zlib
from pathlib import Path

import numpy as np
from harness import warpmat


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


def split_argument(argument):
    """An argument is a number, an array, or a pattern such as "{}:box=8x8" with an array."""
    return argument if isinstance(argument, tuple) else ("{}", argument)


def plain_array(array):
    """With raw bits in place of a type that NumPy lacks."""
    is_foreign = array.dtype.name.startswith(("bfloat", "float8"))
    return array.view(f"V{array.itemsize}") if is_foreign else array


def words_for(arguments, folder):
    """The words of a command line, with the arrays saved in `folder`."""
    words = []
    for index, (pattern, value) in enumerate(map(split_argument, arguments)):
        if isinstance(value, np.ndarray):
            np.save(folder / f"{index}.npy", plain_array(value))
            value = folder / f"{index}.npy"
        words.append(pattern.format(value))
    return words


def keep_seed(contents):
    """For `make fuzz`."""
    if folder := os.environ.get("WARPMAT_SEEDS"):
        Path(folder, f"{zlib.crc32(contents):x}").write_bytes(contents)


def launch(source, arguments, *options, chip="sm_90a", status=0, on="sim", env=None):
    """Runs PTX text or a file. Returns the finished process, and the arrays as it left them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not isinstance(source, Path):
            (folder / "k.ptx").write_text(source)
            keep_seed(source.encode())
            source = "k.ptx"
        values = [value for _, value in map(split_argument, arguments)]
        types = {i: one.dtype for i, one in enumerate(values) if isinstance(one, np.ndarray)}
        words = [*words_for(arguments, folder), *(f"--save={i}=out{i}.npy" for i in types)]
        words += ["-t", chip, *options, *(["--on", on] if on else [])]
        done = warpmat("run", source, *words, status=status, cwd=folder, env=env, timeout=300)
        if done.returncode != 0:
            assert not list(folder.glob("out*"))
            return done, []
        return done, [np.load(folder / f"out{i}.npy").view(kind) for i, kind in types.items()]


def run(source, arguments, *options, **settings):
    return launch(source, arguments, *options, **settings)[1]


def fault(source, arguments, *options, status=1, **settings):
    return launch(source, arguments, *options, status=status, **settings)[0].stderr
