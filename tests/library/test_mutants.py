"""Damaged MLIR and LLVM IR get a result or a clean error, under caps on time and memory."""

import random
import re
import resource
from functools import cache

import pytest
from harness import IS_SANITIZED, ROOT, warpmat

TOKEN = re.compile(r"[%@!^#]?[A-Za-z_][\w.]*|%\d+|\d+|\S|\s+")
NUMBERS = ["0", "1", "3", "17", "-1", "255", "4096", "65536", "2147483648", "9223372036854775807"]
CHIPS = ["sm_70", "sm_80", "sm_90a", "sm_100a", "gfx942", "gfx1100"]
MOST_SECONDS, MOST_BYTES = 20, 4 << 30


@cache
def originals():
    files = [*ROOT.glob("examples/*.mlir"), *ROOT.glob("tests/tile/**/*.mlir")]
    files += [*ROOT.glob("tests/check/**/*.ll"), *ROOT.glob("tests/ptx/**/*.ll")]
    texts = [(file.suffix, file.read_text()) for file in sorted(files)]
    fused = ["--m=64", "--k=96", "--bias", "--scale", "--activation=gelu", "-t", "sm_80"]
    product = warpmat("matmul", *fused, "--emit=mlir").stdout
    lowered = warpmat("matmul", *fused, "--emit=llvm").stdout
    return texts + 8 * [(".mlir", product)] + 4 * [(".ll", lowered)]


def kind_of(token):
    return "0" if token.isdigit() else re.sub(r"\d+", "0", token) if len(token) < 5 else token[:2]


def mutant(text, dice):
    """Most changes swap a word for one of its kind, so that many mutants still parse."""
    tokens = TOKEN.findall(re.sub(r"(//|;).*", "", text))
    words = [at for at, token in enumerate(tokens) if token[-1].isalnum()]
    for _ in range(dice.choice([1, 1, 2, 3])):
        at, how = dice.choice(words), dice.random()
        old = tokens[at]
        new = dice.choice(
            NUMBERS if old.isdigit() else [one for one in tokens if kind_of(one) == kind_of(old)]
        )
        if how < 0.45:
            tokens[at] = new
        elif how < 0.9:
            tokens = [new if token == old else token for token in tokens]
        else:
            tokens[at] = dice.choice(["", tokens[dice.choice(words)], "\0", "{" * 3000])
    lines = "".join(tokens).splitlines()
    if dice.random() < 0.25:
        line = lines.pop(dice.randrange(len(lines)))
        for _ in range(dice.choice([0, 1, 2])):
            lines.insert(dice.randrange(len(lines)), line)
    return "\n".join(lines)


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    if not IS_SANITIZED:  # a sanitizer reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.conformance) for seed in range(1, 41))]
)
def test_mutants(tmp_path, seed):
    dice, statuses = random.Random(seed), []
    for number in range(500):
        suffix, text = dice.choice(originals())
        file, chip = tmp_path / f"{number}{suffix}", dice.choice(CHIPS)
        file.write_text(mutant(text, dice))
        stop = ["--emit=llvm"] * (chip.startswith("gfx") and number % 8 > 0)  # LLVM's part is slow
        done = warpmat(
            "compile", file, "-t", chip, *stop, status=None, preexec_fn=cap, errors="replace"
        )
        is_clean = done.returncode == 1 and re.match(r".*error: \S", done.stderr)
        assert done.returncode == 0 or is_clean, (file, chip, done.returncode, done.stderr[-500:])
        assert not re.search("out of memory|too much memory|warpmat itself", done.stderr), (
            file,
            chip,
        )
        statuses.append(done.returncode)
        file.unlink()
    assert 50 < statuses.count(0) < 450
