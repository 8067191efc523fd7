"""The commands and the code that the manual's catalogue pages show do work."""

import re
import shlex

import numpy as np
import pytest
from harness import CUDA, ROOT, call, sass, warpmat

PAGES = ["README.md", "docs/catalog.md", "docs/generate.md", "docs/tile.md", "docs/checker.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", PAGES)
def test_commands(tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    commands = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    ours = [words[1:] for words in commands if words[0].endswith("warpmat") and "run" not in words]
    assert ours
    for arguments in ours:
        warpmat(*arguments, cwd=tmp_path)


def test_the_error_shown_is_the_one_printed():
    (session,) = blocks("docs/catalog.md", "console")
    command, printed = session.split("\n", 1)
    assert warpmat(*command.split()[2:], status=1).stderr == printed


def test_the_kernel_on_the_generated_header_multiplies(tmp_path):
    warpmat("generate", "cuda", "-t", "sm_80", "--family", "mma", "-o", tmp_path / "mma.cuh")
    (tmp_path / "product.cu").write_text(blocks("docs/generate.md", "cpp")[0])
    call(CUDA / "bin/nvcc", "-std=c++17", "-arch=sm_80", "-ptx", "product.cu", cwd=tmp_path)
    assert "HMMA" in sass(tmp_path / "product.ptx", "sm_80")

    a, b = (
        np.arange(128, dtype=np.float32).reshape(16, 8),
        np.arange(64, dtype=np.float32).reshape(8, 8),
    )
    for name, matrix in {"a": a, "b": b, "d": np.zeros_like(a)}.items():
        np.save(tmp_path / name, matrix)
    warpmat(
        "run",
        "product.ptx",
        "-t",
        "sm_80",
        "a.npy",
        "b.npy",
        "d.npy",
        "--save",
        "2=out.npy",
        cwd=tmp_path,
    )
    assert (np.load(tmp_path / "out.npy") == a @ b).all()
