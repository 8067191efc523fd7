"""The catalogue has LLVM's matrix intrinsics, their signatures, and what llc makes of them."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest
from catalogue import chips, instructions, operand, rows
from harness import call, ptxas, warpmat

MATRIX = re.compile(
    r"nvvm_(w?mma|ldmatrix|stmatrix|tcgen05_(mma|ld|st|cp|shift))_|amdgcn_(mfma|smfmac|wmma|swmmac)_"
)
DISAGREEMENTS = Path(__file__).with_name("llvm_disagreements.txt")


@cache
def llvm_intrinsics():
    include = call("llvm-config-22", "--includedir").stdout.strip()
    dump = call("llvm-tblgen-22", f"-I{include}", f"{include}/llvm/IR/Intrinsics.td", "--dump-json")
    records = json.loads(dump.stdout)
    return {
        records[name]["LLVMName"] or "llvm." + name[4:].replace("_", "."): records[name]
        for name in records["!instanceof"]["Intrinsic"]
        if MATRIX.search(name)
    }


def test_every_matrix_intrinsic_has_a_row():
    ours = {name for one in instructions() for name in one["intrinsics"]}
    assert ours == set(llvm_intrinsics())
    assert sum("amdgcn" in name for name in ours) == 142


def test_what_llvm_calls_convergent_is_convergent():
    for row in rows("nvidia") + rows("amd"):
        for name in row["intrinsics"]:
            marked = any(
                one["def"] == "IntrConvergent" for one in llvm_intrinsics()[name]["IntrProperties"]
            )
            assert row["convergent"] or not marked or row["lanes"] == 1, name


def function(index, row, use):
    """A function that hands its parameters to the intrinsic, and stores the result."""
    result, parameters = re.fullmatch(r"(.*?) \((.*)\)", use["signature"]).groups()
    types, values = parameters.split(", "), []
    for argument in use["arguments"]:
        one = operand(row, argument)
        if one is None or one["kind"] == "immediate":
            values.append(str(argument if one is None else one.get("legal", [4])[0]))
            continue
        per_register = (
            row["vendor"] == "nvidia" and one["kind"] == "fragment" and row["family"] != "tcgen05"
        )
        count = one["registers"] // (2 if one["type"] == "f64" else 1) if per_register else 1
        values += [f"%v{len(values) + i}" for i in range(count)]
    typed = [f"{kind} {value}" for kind, value in zip(types, values, strict=True)]
    declared = ", ".join(["ptr %out"] + [one for one in typed if "%" in one])
    invoke = f"call {result} @{use['intrinsic']}({', '.join(typed)})"
    body = invoke if result == "void" else f"%r = {invoke}\n  store {result} %r, ptr %out"
    return f"define void @f{index}({declared}) {{\n  {body}\n  ret void\n}}\n"


def llc(uses, triple, chip, features, **options):
    text = "".join(function(i, row, use) for i, (row, use) in enumerate(uses))
    return call(
        "llc-22",
        "-O1",
        f"-mtriple={triple}",
        f"-mcpu={chip}",
        f"-mattr={features}",
        input=text,
        **options,
    )


def uses_of(chosen):
    return [(row, use) for row in chosen for use in row["calls"]]


@pytest.mark.parametrize(
    ("chip", "wave"),
    [
        ("gfx908", 64),
        ("gfx90a", 64),
        ("gfx942", 64),
        ("gfx950", 64),
        ("gfx1100", 32),
        ("gfx1100", 64),
        ("gfx1200", 32),
        ("gfx1200", 64),
        ("gfx1250", 32),
    ],
)
def test_llc_selects_each_amd_row(chip, wave):
    uses = uses_of(row for row in rows("amd") if chip in row["targets"] and row["lanes"] == wave)
    text = llc(uses, "amdgcn", chip, f"+wavefrontsize{wave}").stdout
    printed = re.findall(r"^\s*(v_(?:mfma|smfmac|wmma|swmmac)\w+)", text, re.M)
    assert printed == [row["name"] for row, _ in uses]


def qualifiers(name):
    """Those of a name, in no order and without the defaults that llc spells out."""
    return sorted(set(name.split(".")) - {"collector::a::discard", "collector::b0::discard"})


def first_chip(row):
    return next(chip for chip in ("sm_120a", "sm_100a", "sm_70") if chip in row["targets"])


@pytest.mark.parametrize("chip", ["sm_120a", "sm_100a", "sm_70"])
def test_llc_selects_each_nvidia_row(chip):
    uses = uses_of(row for row in rows("nvidia") if row["calls"] and first_chip(row) == chip)
    text = llc(uses, "nvptx64", chip, "+ptx64" if chip == "sm_70" else "+ptx90").stdout
    printed = re.findall(r"^\s*((?:w?mma|ldmatrix|stmatrix|tcgen05)\.[^\s{;]+)", text, re.M)
    for name, (row, use) in zip(printed, uses, strict=True):
        assert qualifiers(name) == qualifiers(row["name"]), use["intrinsic"]
        types = [re.findall(r"\.([a-z]+\d\w*)", one)[1:] for one in (name, row["name"])]
        assert row["family"] == "tcgen05" or types[0] == types[1], use["intrinsic"]


def test_the_inline_assembly_that_show_prints_compiles(tmp_path):
    for name, chip in [
        ("movmatrix.m8n8.trans.b16", "sm_75"),
        ("wgmma.mma_async.sp.m64n16k32.f32.bf16.bf16", "sm_90a"),
        ("mma.m8n8k4.row.col.f64.f64.f64.f64.rz", "sm_80"),
    ]:
        calls = re.findall(r"call .*", warpmat("show", name).stdout)
        assert calls
        for text in calls:
            parameters = ", ".join(re.findall(r"\w+ %\w+", text))
            module = f"define ptx_kernel void @k({parameters}) {{\n  %r = {text}\n  ret void\n}}\n"
            call(
                "llc-22",
                "-mtriple=nvptx64",
                f"-mcpu={chip}",
                "-mattr=+ptx88",
                "-o",
                tmp_path / "k.ptx",
                input=module,
            )
            ptxas(tmp_path / "k.ptx", chip)


def selects(row, use, chip, version):
    quiet = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}  # a refusal is an abort
    features = "+ptx" + version.replace(".", "")
    return llc([(row, use)], "nvptx64", chip, features, status=None, env=quiet).returncode == 0


def disagreements(row, use):
    """How llc's requirements differ from ours, which test_ptxas.py holds against ptxas."""
    syntax = row["syntaxes"][use["syntax"]]
    needs = [
        one["targets"] for one in row["operands"] if "targets" in one and one["name"] in syntax
    ]
    ours = [chip for chip in row["targets"] if all(chip in targets for targets in needs)]
    theirs = [
        chip
        for chip in chips("nvidia")
        if (chip in ours or not row["last_ptx"])
        and selects(row, use, chip, row["last_ptx"] or ("8.8" if "101" in chip else "9.0"))
    ]
    if extra := [chip for chip in theirs if chip not in ours]:
        yield "llc prints it for " + " ".join(extra) + ", where ptxas refuses it"
    if lacking := [chip for chip in ours if chip not in theirs]:
        yield "llc refuses it for " + " ".join(lacking) + ", where ptxas takes it"
    chip = next(chip for chip in ours if chip in theirs)
    first = row["first_ptx"][chip]
    before = {"7.0": "6.5", "8.0": "7.8", "9.0": "8.8"}.get(first, f"{float(first) - 0.1:.1f}")
    if not selects(row, use, chip, first):
        yield f"llc refuses it in PTX {first} on {chip}, where ptxas takes it"
    elif first != "6.0" and selects(row, use, chip, before):
        yield f"llc prints it in PTX {before} on {chip}, where ptxas refuses it"


@pytest.mark.conformance
def test_the_record_of_where_llc_and_ptxas_disagree_is_current():
    """It tries one of the intrinsics that differ only in layout, count, sign or small float."""
    kinds = {}
    for row, use in uses_of(rows("nvidia")):
        kind = re.sub(
            r"\.(row|col|x\d+|trans|stride|shared|tensor|ashift|cg\d|r[nzmp])\b|[su](?=[48])|e\dm\d",
            "",
            use["intrinsic"],
        )
        kinds.setdefault((kind, str(row["first_ptx"])), (row, use))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(lambda kind: list(disagreements(*kind)), kinds.values())
    found = [
        f"{use['intrinsic']}: {how}"
        for (_, use), hows in zip(kinds.values(), verdicts, strict=True)
        for how in hows
    ]
    recorded = [line for line in DISAGREEMENTS.read_text().splitlines() if not line.startswith("#")]
    assert found == recorded, "\n".join(found)
