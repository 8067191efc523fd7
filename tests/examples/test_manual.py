"""The commands and the code that the manual shows do work."""

import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, CUDA, ROOT, call, sass, warpmat

PAGES = [
    "docs/matmul.md",
    "README.md",
    "docs/catalog.md",
    "docs/generate.md",
    "docs/tile.md",
    "docs/checker.md",
]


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
    ours = [words for words in commands if words[0].startswith("warpmat") and "run" not in words]
    assert ours
    for program, *arguments in ours:
        call(BIN / program, *arguments, cwd=tmp_path)


def test_the_first_kernel(tmp_path):
    page, folders = "docs/first-kernel.md", [BIN, Path(sys.executable).parent, os.environ["PATH"]]
    (tmp_path / "square.mlir").write_text(blocks(page, "mlir")[0])
    script, path = "".join(blocks(page, "sh")), ":".join(map(str, folders))
    call("bash", "-eo", "pipefail", "-c", script, cwd=tmp_path, env=os.environ | {"PATH": path})
    half = ["square.mlir", "-t", "sm_80", "a.npy", "a.npy", "d.npy", "--block", 16]
    assert warpmat("run", *half, cwd=tmp_path, status=1).stderr.startswith("square.mlir:")


@pytest.mark.parametrize("block", [0, pytest.param(1, marks=pytest.mark.conformance)])
def test_the_python_shown(block):
    if not (package := BIN.parent / "python").exists():
        pytest.skip("this build has no Python package")
    call(
        sys.executable,
        "-c",
        blocks("docs/api.md", "python")[block],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(package)},
    )


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([\w./-]*\w/?)[)#]", page.read_text()):
            assert (page.parent / link).exists(), f"{page}: {link}"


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
