"""The JSON, the TableGen records and the pictures, read back by other programs."""

import json
import re
from xml.etree import ElementTree

from catalogue import instructions, layout, operand, rows
from harness import ROOT, call, warpmat

MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


def test_llvm_tblgen_reads_every_record(tmp_path):
    warpmat("generate", "tablegen", "-o", tmp_path / "matrix.td")
    records = json.loads(call("llvm-tblgen-22", "--dump-json", tmp_path / "matrix.td").stdout)
    found = [records[name] for name in records["!instanceof"]["WarpmatInstruction"]]
    assert sorted(one["Name"] for one in found) == sorted(
        row["name"] for row in rows("nvidia") + rows("amd")
    )

    mma = records["warpmat_mma_m16n8k16_row_col_f32_f16_f16_f32"]
    assert (mma["M"], mma["N"], mma["K"], mma["IsConvergent"], mma["MayLoad"]) == (16, 8, 16, 1, 0)
    a = records[mma["Operands"][1]["def"]]
    assert [
        [records[digit["def"]][field] for field in ("Dim", "Count", "Step")] for digit in a["Lane"]
    ] == [["col", 4, 2], ["row", 8, 1]]
    first = records[records[mma["Targets"]["def"]]["Chips"][0]["def"]]
    assert (first["Chip"], first["FirstPTX"]) == ("sm_80", 70)


def test_the_manual_documents_every_key_of_the_json():
    def keys(value):
        if isinstance(value, list):
            return {key for item in value for key in keys(item)}
        if isinstance(value, dict):
            return set(value) | keys([item for key, item in value.items() if key != "first_ptx"])
        return set()

    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/generate.md").read_text()))
    assert keys(instructions()) <= documented


def test_generate_json_and_show_agree_with_list():
    assert json.loads(warpmat("generate", "json").stdout) == instructions()
    assert json.loads(warpmat("show", MMA, "--json").stdout) == next(
        one for one in instructions() if one["name"] == MMA
    )


def test_a_mnemonic_is_one_object_with_every_chip_and_the_chosen_variant_on_top():
    name = "v_wmma_f32_16x16x16_f16"
    (one,) = [
        one
        for one in json.loads(warpmat("list", "-t", "gfx1201", "--wave", 64, "--json").stdout)
        if one["name"] == name
    ]
    assert {"gfx1100", "gfx1201"} <= set(one["targets"])
    assert (one["lanes"], operand(one, "a")["registers"]) == (64, 2)
    assert sorted(operand(variant, "a")["registers"] for variant in one["variants"]) == [2, 4, 8, 8]


def test_the_formats_of_a_layout_agree():
    places = layout(MMA, "b")
    as_json = json.loads(warpmat("layout", MMA, "--operand", "b", "--format", "json").stdout)
    assert [tuple(one.values()) for one in as_json] == places

    labels = [f"{lane}:{register}.{bit // 16}" for *_, lane, register, bit, _ in places]
    table = warpmat("layout", MMA, "--operand", "b").stdout
    assert re.findall(r"\d+:\d\.\d", table) == labels
    assert "\x1b" not in table
    coloured = warpmat("layout", MMA, "--operand", "b", "--color", "always").stdout
    assert coloured != table
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == table

    picture = ElementTree.fromstring(
        warpmat("layout", MMA, "--operand", "b", "--format", "svg").stdout
    )
    assert [cell.find("{*}text").text for cell in picture.findall("{*}g")] == labels


def test_the_picture_in_the_manual_is_current():
    assert (
        warpmat("layout", MMA, "--operand", "a", "--format", "svg").stdout
        == (ROOT / "docs/layout.svg").read_text()
    )
