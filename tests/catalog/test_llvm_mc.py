"""llvm-mc assembles each AMD row exactly where the catalogue says that it does."""

import re

import pytest
from catalogue import chips, filled, operands_in, rows
from harness import call

WAVES = [
    (chip, wave)
    for chip in chips("amd")
    for wave in (32, 64)
    if any(chip in row["targets"] and row["lanes"] == wave for row in rows("amd"))
]


def statement(row, chip, **constants):
    next_free = 0

    def write(operand):
        nonlocal next_free
        if operand["kind"] == "immediate":
            return str(constants.get(operand["name"], operand["legal"][0]))
        bank = "a" if chip == "gfx908" and operand["name"] in "cd" else "v"
        first, next_free = next_free, next_free + 32
        return f"{bank}[{first}:{first + operand['registers'] - 1}]"

    return f"{row['name']} {filled(row, row['syntaxes'][0], write)}"


def assembled(statements, chip, wave):
    """Those that llvm-mc takes under their own name, and not as an alias of another."""
    done = call(
        "llvm-mc-22",
        "-triple=amdgcn",
        f"-mcpu={chip}",
        f"-mattr=+wavefrontsize{wave}",
        input="\n".join(statements),
        status=None,
    )
    failed = {int(line) - 1 for line in re.findall(r"^<stdin>:(\d+):\d+: error", done.stderr, re.M)}
    taken = [one for i, one in enumerate(statements) if i not in failed]
    printed = re.findall(r"^\s*(v_\w+)", done.stdout, re.M)
    return {one for one, name in zip(taken, printed, strict=True) if one.split()[0] == name}


def rows_of(chip, wave):
    return [row for row in rows("amd") if chip in row["targets"] and row["lanes"] == wave]


@pytest.mark.parametrize(("chip", "wave"), WAVES)
def test_every_row_on_every_chip(chip, wave):
    every = sorted({statement(row, chip) for row in rows("amd")})
    expected = rows_of(chip, wave)
    if chip in (
        "gfx1250",
        "gfx1251",
    ):  # llvm-mc lets RDNA 4's forms through, which llc cannot select
        expected += rows_of("gfx1200", wave)
    assert assembled(every, chip, wave) == {statement(row, chip) for row in expected}


@pytest.mark.parametrize(("chip", "wave"), WAVES)
def test_every_legal_modifier_assembles(chip, wave):
    statements = {
        statement(row, chip, **{one["name"]: value})
        for row in rows_of(chip, wave)
        for one in operands_in(row, row["syntaxes"][0])
        for value in one.get("legal", [])
    }
    assert assembled(sorted(statements), chip, wave) == statements
