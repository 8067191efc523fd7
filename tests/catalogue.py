"""The catalogue as the tests read it: through `warpmat list --json`."""

import csv
import io
import json
import re
from functools import cache

from harness import warpmat


@cache
def instructions():
    return json.loads(warpmat("list", "--json").stdout)


@cache
def rows(vendor):
    """One for each variant of each name."""
    found = [one for one in instructions() if one["vendor"] == vendor]
    return [one | variant for one in found for variant in one["variants"] or [{}]]


def chips(vendor):
    return list(dict.fromkeys(chip for row in rows(vendor) for chip in row["targets"]))


def operand(row, name):
    return next((one for one in row["operands"] if one["name"] == name), None)


def operands_in(row, syntax):
    return [operand(row, word) for word in re.findall(r"[a-z]\w*\b(?!:)", syntax)]


def filled(row, syntax, write):
    """The syntax with each operand as `write` gives it."""
    return re.sub(r"[a-z]\w*\b(?!:)", lambda word: write(operand(row, word[0])), syntax)


def layout(name, operand_name, *options):
    """The lines of `layout --format csv`, as tuples of numbers."""
    text = warpmat("layout", name, "--operand", operand_name, "--format", "csv", *options).stdout
    return [tuple(map(int, line)) for line in list(csv.reader(io.StringIO(text)))[1:]]
