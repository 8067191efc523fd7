"""ptxas accepts each NVIDIA row exactly where the catalogue says that it does."""

import random
import re
from itertools import product

import pytest
from catalogue import chips, filled, operands_in, rows
from harness import CUDA_12_CHIPS, ptxas, warpmat

VERSIONS = [
    f"{major}.{minor}"
    for major, last in [(6, 5), (7, 8), (8, 8), (9, 1)]
    for minor in range(last + 1)
]
REGISTERS = (
    ".reg .b32 r<300>; .reg .f32 f<300>; .reg .f64 d<40>; "
    ".reg .b64 l<9>; .reg .b16 h<9>; .reg .pred p<9>;"
)


def newest(chip):
    return "8.8" if chip in CUDA_12_CHIPS else VERSIONS[-1]


def statement(row, syntax, name=None, **constants):
    used = dict.fromkeys("rfdlhp", 0)

    def register(bank):
        used[bank] += 1
        return f"{bank}{used[bank]}"

    def write(operand):
        kind, element = operand["kind"], operand["type"]
        if kind == "immediate":
            return str(constants.get(operand["name"], operand.get("legal", [4])[-1]))
        if kind != "fragment" and kind != "value":
            return register("r" if kind == "tensor_address" else "l")
        bank = {"f32": "f", "f64": "d", "b64": "l", "u16": "h", "pred": "p"}.get(element, "r")
        if not operand.get("braces"):
            return register(bank)
        count = operand["registers"] // (2 if bank == "d" else 1)
        return "{" + ", ".join(register(bank) for _ in range(count)) + "}"

    return f"{name or row['name']} {filled(row, syntax, write)};"


def refused(folder, statements, chip, version):
    """Those of the statements that ptxas refuses. Each is on a line and in a kernel of its own."""
    if not statements:
        return {}
    if version < "6.3":  # .aligned was implied then
        statements = [one.replace(".aligned", "") for one in statements]
    lines = [f".version {version}", f".target {chip}", ".address_size 64"]
    lines += [f".entry k{i}() {{ {REGISTERS} {one} }}" for i, one in enumerate(statements)]
    path = folder / "rows.ptx"
    path.write_text("\n".join(lines) + "\n")
    done = ptxas(path, chip, "-O0", status=None)
    if done.returncode == 0:
        return {}
    blamed = re.findall(r"rows.ptx, line (\d+); (?:error|fatal)\s*: (.*)", done.stderr)
    found = {statements[int(line) - 4]: why for line, why in reversed(blamed) if int(line) > 3}
    if found:
        return found | refused(
            folder, [one for one in statements if one not in found], chip, version
        )
    if len(statements) == 1 or blamed:
        return dict.fromkeys(statements, done.stderr)
    half = len(statements) // 2  # an error from the later phases has no line
    return refused(folder, statements[:half], chip, version) | refused(
        folder, statements[half:], chip, version
    )


def is_legal(row, syntax, chip, version):
    first = row["first_ptx"].get(chip)
    has_operands = all(chip in one.get("targets", [chip]) for one in operands_in(row, syntax))
    return has_operands and first is not None and first <= version <= (row["last_ptx"] or version)


def versions_to_try(row, chip):
    """The newest, and those on either side of where the row begins and ends."""
    tried = {newest(chip)}
    if chip in row["first_ptx"]:
        first = VERSIONS.index(row["first_ptx"][chip])
        tried |= set(VERSIONS[max(first - 1, 0) : first + 1])
    if chip in row["first_ptx"] and row["last_ptx"]:
        tried |= set(VERSIONS[VERSIONS.index(row["last_ptx"]) :][:2])
    return tried


def check(folder, chosen, chip):
    batches = {}
    for row in chosen:
        for syntax in row["syntaxes"]:
            for version in versions_to_try(row, chip):
                batches.setdefault((version, is_legal(row, syntax, chip, version)), []).append(
                    statement(row, syntax)
                )
    wrong = []
    for (version, legal), statements in batches.items():
        errors = refused(folder, statements, chip, version)
        if legal:
            wrong += [f"{version} refuses {one.split()[0]}: {why}" for one, why in errors.items()]
        elif len(errors) < len(set(statements)):
            wrong += [
                f"{version} accepts {one.split()[0]}" for one in statements if one not in errors
            ]
    assert not wrong, "\n".join(dict.fromkeys(wrong))


def one_of_each_kind(seed):
    """For each family and each set of chips and versions, one row."""
    shuffled = random.Random(seed).sample(rows("nvidia"), len(rows("nvidia")))
    return list(
        {(row["family"], row["meaning"], str(row["first_ptx"])): row for row in shuffled}.values()
    )


@pytest.mark.parametrize("chip", chips("nvidia"))
def test_a_sample_of_rows(tmp_path, chip):
    check(tmp_path, one_of_each_kind(chip), chip)


@pytest.mark.conformance
@pytest.mark.parametrize("chip", chips("nvidia"))
def test_every_row(tmp_path, chip):
    check(tmp_path, rows("nvidia"), chip)


@pytest.mark.parametrize("chip", ["sm_90a", "sm_100a", "sm_120a"])
def test_immediates_have_exactly_their_legal_values(tmp_path, chip):
    legal, illegal = [], []
    kinds = {
        (row["name"][:9], row["shape"]["k"], row["operands"][1]["type"]): row
        for row in reversed(rows("nvidia"))
        if chip in row["targets"] and len(row["operands"]) > 1
    }
    for row in kinds.values():
        syntax = max(row["syntaxes"], key=len)
        for one in operands_in(row, syntax):
            if one["kind"] == "immediate" and "legal" in one:
                for value in [*one["legal"], max(one["legal"]) + 1]:
                    (legal if value in one["legal"] else illegal).append(
                        statement(row, syntax, **{one["name"]: value})
                    )
    assert illegal
    assert set(refused(tmp_path, legal + illegal, chip, newest(chip))) == set(illegal)


LIKE_QUALIFIERS = [
    r"m\d+n\d+(k\d+)?",
    r"\d+x\d+b(x2)?",
    r"x\d+",
    "row|col",
    r"u?e\dm\d|(bf|tf|[bfsu])\d+",
]


def near_misses(row, qualifiers):
    """The name with one shape, count, layout or type replaced by another. Adding a qualifier would
    show nothing, as ptxas overlooks many a stray one."""
    pieces = row["name"].split(".")
    for (at, piece), other, like in product(enumerate(pieces), qualifiers, LIKE_QUALIFIERS):
        if re.fullmatch(like, piece) and re.fullmatch(like, other):
            yield ".".join([*pieces[:at], other, *pieces[at + 1 :]])


@pytest.mark.conformance
@pytest.mark.parametrize("chip", ["sm_90a", "sm_100a", "sm_120a"])
def test_ptxas_has_no_neighbour_of_a_row_that_the_catalogue_lacks(tmp_path, chip):
    present = [row for row in rows("nvidia") if chip in row["targets"]]
    present = [row for row in present if row["family"] != "wgmma" or row["shape"]["n"] in (8, 48)]
    known = {row["name"] for row in rows("nvidia")}
    statements = {}
    for family in {row["family"] for row in present}:
        members = [row for row in present if row["family"] == family]
        qualifiers = sorted(
            {piece for row in members for piece in row["name"].split(".")[2:]} - {"sync", "aligned"}
        )
        for row in members:
            for name in set(near_misses(row, qualifiers)) - known:
                statements[statement(row, row["syntaxes"][0], name)] = name
    accepted = set(statements) - set(refused(tmp_path, list(statements), chip, newest(chip)))
    missing = [
        name
        for name in sorted({statements[one] for one in accepted})
        if warpmat("show", name, status=None).returncode
    ]
    # ptxas also moves .f32 accumulators in the narrow integers' shapes, which no product uses.
    missing = [name for name in missing if not re.fullmatch(r"wmma.*m8n8k(32|128).f32", name)]
    assert not missing, "\n".join(missing)
