"""What all the commands share."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, call, warpmat

EXAMPLE = ROOT / "examples/matmul.mlir"
WRITERS = [
    ["warpmat", "compile", EXAMPLE, "-t", "sm_80"],
    ["warpmat", "matmul", "-t", "sm_80"],
    ["warpmat", "generate", "cuda", "-t", "sm_80"],
    ["warpmat", "layout", "v_mfma_f32_32x32x8_f16", "--operand", "d"],
]


def commands():
    return re.findall(r"^  ([a-z]+) ", warpmat("--help").stdout.split("Subcommands")[1], re.M)


def test_every_command_has_help_with_examples():
    assert re.fullmatch(r"warpmat \d+\.\d+\.\d+\n", warpmat("--version").stdout)
    assert len(commands()) == 10
    for command in commands():
        assert f"warpmat {command} " in warpmat(command, "--help").stdout.split("Examples:")[1]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("com", "compile completion"),
        ("matmul --tr", "--transpose-a --transpose-b"),
        ("compile k.mlir --emit c", "cubin"),
        ("run -t gfx94", "gfx942"),
        ("generate h", "hip html"),
        ("compile k", ""),
    ],
)
def test_bash_completes(line, offered):
    script = f"""{warpmat("completion", "bash").stdout}
        COMP_WORDS=(warpmat {line}); COMP_CWORD={len(line.split())}
        _warpmat; echo ${{COMPREPLY[@]}}"""
    assert call("bash", "-c", script).stdout.split() == offered.split()


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[1])
def test_a_full_disk_is_an_error_and_leaves_the_old_file(tmp_path, words):
    (tmp_path / "out").write_text("old")
    line = shlex.join([str(BIN / words[0]), *map(str, words[1:])])
    # A limit on the size of files stands in for the disk.
    done = call("bash", "-c", f"ulimit -f 1; {line} -o out", cwd=tmp_path, status=1)
    assert "out" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}
    assert "No space left" in call("bash", "-c", f"{line} >/dev/full", status=1).stderr


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[1])
def test_a_closed_pipe_is_an_error(words):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([BIN / words[0], *words[1:]], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, b"Broken pipe" in done.stderr) == (1, True)


@pytest.mark.parametrize("emit", ["", "llvm", "ptx"])
def test_files_as_windows_saves_them_under_any_name(tmp_path, emit):
    text = (
        warpmat("compile", EXAMPLE, "-t", "sm_80", "--emit", emit).stdout
        if emit
        else EXAMPLE.read_text()
    )
    folder = tmp_path / 'mes "données" 矩阵'
    folder.mkdir()
    file = folder / f"a b.{ {'': 'MLIR', 'llvm': 'll'}.get(emit, emit) }"
    file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    np.save(folder / "é.npy", np.ones((256, 256), np.float16))
    np.save(folder / "c.npy", np.zeros((256, 256), np.float32))
    arrays = [folder / "é.npy", folder / "é.npy", folder / "c.npy"]
    if emit:
        arrays = [part for array in arrays for part in (0, array, 0, 256, 256, 256, 1)]
    saved = f"{15 if emit else 2}={folder}/ß.npy"
    warpmat("run", file, "-t", "sm_80", "--on", "sim", "--grid", "8,8", *arrays, "--save", saved)
    assert (np.load(folder / "ß.npy") == 256).all()
