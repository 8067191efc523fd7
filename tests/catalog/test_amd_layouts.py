"""AMD's layouts, against AMD's own calculator and emulator."""

import csv
import gzip
from collections import defaultdict

import pytest
from catalogue import layout, operand, rows
from harness import reference, warpmat

CHIPS = {
    "cdna1": "gfx908",
    "cdna2": "gfx90a",
    "cdna3": "gfx942",
    "rdna3": "gfx1100",
    "rdna4": "gfx1200",
}


@pytest.mark.parametrize("generation", CHIPS)
def test_every_layout_equals_the_calculators(generation):
    expected = defaultdict(list)
    with gzip.open(reference(f"amd-layouts/{generation}.tsv.gz"), "rt") as lines:
        next(lines)
        for name, wave, matrix, *place in csv.reader(lines, delimiter="\t"):
            expected[name, wave, matrix].append(tuple(map(int, place)))
    for (name, wave, matrix), places in expected.items():
        assert layout(name, matrix, "-t", CHIPS[generation], "--wave", wave) == sorted(places), (
            name,
            wave,
            matrix,
        )


def test_the_rows_and_their_registers_equal_the_calculators():
    with reference("amd-layouts/instructions.tsv").open() as lines:
        columns = [
            "architecture",
            "instruction",
            "wave",
            "M",
            "N",
            "K",
            "blocks",
            "a_regs",
            "b_regs",
            "c_regs",
            "d_regs",
            "index_regs",
        ]
        expected = {
            tuple(line[column] for column in columns)
            for line in csv.DictReader(lines, delimiter="\t")
        }
    ours = set()
    for generation, chip in CHIPS.items():
        for row in (row for row in rows("amd") if chip in row["targets"]):
            registers = [
                (operand(row, name) or {"registers": 0})["registers"]
                for name in ("a", "b", "c", "d", "meta")
            ]
            ours.add(
                tuple(
                    map(
                        str,
                        (generation, row["name"], row["lanes"], *row["shape"].values(), *registers),
                    )
                )
            )
    assert ours == expected


def dealt(run, groups):
    """Where k goes when `groups` groups of lanes take `run` of them in turn: (group, slot)."""
    return lambda k: (k // run % groups, k // (run * groups) * run + k % run)


# The calculator lacks gfx950 and gfx1250. These are the mappings of AMD's emulator, rocjitsu, in
# github.com/ROCm/rocm-systems.
# Columns: instruction, --type, operands, bits of a slot, k to a slot, placement.
EMULATOR = [
    ("v_mfma_f32_16x16x32_f16", "f16", "ab", 16, 1, dealt(8, 4)),
    ("v_mfma_f32_32x32x16_bf16", "bf16", "ab", 16, 1, dealt(8, 2)),
    ("v_mfma_i32_16x16x64_i8", "s8", "ab", 8, 1, dealt(16, 4)),
    ("v_mfma_i32_32x32x32_i8", "s8", "ab", 8, 1, dealt(16, 2)),
    ("v_mfma_scale_f32_16x16x128_f8f6f4", "e4m3", "ab", 8, 1, dealt(16, 4)),
    ("v_mfma_f32_32x32x64_f8f6f4", "e5m2", "ab", 8, 1, dealt(16, 2)),
    ("v_mfma_f32_16x16x128_f8f6f4", "e2m3", "ab", 6, 1, dealt(32, 4)),
    ("v_mfma_f32_32x32x64_f8f6f4", "e2m1", "ab", 4, 1, dealt(32, 2)),
    ("v_smfmac_f32_16x16x64_f16", "f16", "a", 32, 4, dealt(4, 4)),
    ("v_smfmac_f32_16x16x64_f16", "f16", "b", 16, 1, dealt(8, 4)),
    ("v_smfmac_f32_16x16x64_f16", "f16", "k", 4, 4, dealt(4, 4)),
    ("v_smfmac_f32_32x32x32_f16", "f16", "a", 32, 4, dealt(4, 2)),
    ("v_smfmac_f32_32x32x32_f16", "f16", "b", 16, 1, dealt(8, 2)),
    ("v_wmma_f32_16x16x4_f32", "f32", "ab", 32, 1, dealt(2, 2)),
    ("v_wmma_f32_16x16x32_f16", "f16", "ab", 16, 1, dealt(8, 2)),
    ("v_wmma_i32_16x16x64_iu8", "s8", "ab", 8, 1, dealt(16, 2)),
    ("v_wmma_f32_16x16x128_fp8_fp8", "e4m3", "ab", 8, 1, dealt(16, 2)),
    ("v_wmma_scale_f32_16x16x128_f8f6f4", "e3m2", "ab", 6, 1, dealt(32, 2)),
    ("v_wmma_scale16_f32_16x16x128_f8f6f4", "e2m1", "ab", 4, 1, dealt(32, 2)),
    ("v_swmmac_f32_16x16x64_f16", "f16", "a", 32, 4, dealt(4, 2)),
    ("v_swmmac_f32_16x16x64_f16", "f16", "b", 16, 1, dealt(16, 2)),
    ("v_swmmac_f32_16x16x64_f16", "f16", "k", 4, 4, dealt(8, 2)),
    ("v_swmmac_i32_16x16x128_iu8", "s8", "a", 16, 4, dealt(8, 2)),
    ("v_swmmac_i32_16x16x128_iu8", "s8", "b", 8, 1, dealt(32, 2)),
    ("v_swmmac_i32_16x16x128_iu8", "s8", "k", 4, 4, dealt(16, 2)),
]


@pytest.mark.parametrize(("name", "element", "matrices", "bits", "per_slot", "place"), EMULATOR)
def test_the_newest_chips_equal_the_emulator(name, element, matrices, bits, per_slot, place):
    size = 32 if "_32x" in name else 16
    for matrix in matrices:
        for _, row, col, lane, register, bit, _ in layout(name, matrix, "--type", element):
            outer, k = (col, row) if matrix == "b" else (row, col)
            group, slot = place(k // per_slot)
            assert (lane, 32 * register + bit) == (outer + size * group, slot * bits)


@pytest.mark.parametrize(("m", "k"), [(16, 128), (32, 64)])
def test_gfx950s_long_8_bit_smfmac_pairs_the_same_places_as_the_emulator(m, k):
    """The emulator numbers k in another order, so compare which bytes of A and B meet."""
    name = f"v_smfmac_i32_{m}x{m}x{k}_i8"
    a = {
        col: (lane // m, 4 * reg + bit // 8)
        for _, row, col, lane, reg, bit, _ in layout(name, "a")
        if row == 0
    }
    b = {
        row: (lane // m, 4 * reg + bit // 8)
        for _, row, col, lane, reg, bit, _ in layout(name, "b")
        if col == 0
    }
    expected = set()
    for its_k in range(0, k, 4):
        bit = [its_k >> i & 1 for i in range(7)]
        a_group, a_half = (2 * bit[6] + bit[4], bit[5]) if m == 16 else (bit[5], bit[4])
        expected.add(((a_group, 8 * bit[3] + 4 * a_half + 2 * bit[2]), dealt(8, 64 // m)(its_k)))
    assert {(a[ours], b[ours]) for ours in range(0, k, 4)} == expected


def place(name, matrix, element, *options):
    return next(one[3:] for one in layout(name, matrix, *options) if one[:3] == element)


def test_modifiers_move_what_is_read():
    blocks = "v_mfma_f32_16x16x2bf16"
    assert place(blocks, "a", (0, 3, 1), "--set", "cbsz=2", "--set", "abid=2") == (35, 0, 16, 31)
    assert place(blocks, "a", (2, 3, 0), "--set", "cbsz=1", "--set", "abid=1") == (51, 0, 0, 15)
    lanes = [place(blocks, "b", (1, 0, 5), "--set", f"blgp={blgp}")[0] for blgp in range(8)]
    assert lanes == [21, 21, 53, 37, 5, 21, 37, 53]

    sparse = "v_smfmac_f32_16x16x32_f16"
    assert place(sparse, "k", (0, 2, 31), "--set", "abid=3") == (50, 0, 28, 31)
    assert place(sparse, "k", (0, 2, 31), "--set", "abid=3", "--set", "cbsz=1") == (50, 0, 4, 7)
    assert place("v_swmmac_f32_16x16x32_f16", "k", (0, 2, 31), "--set", "index_key=1") == (
        18,
        0,
        28,
        31,
    )
    assert place(
        "v_wmma_f16_16x16x16_f16", "d", (0, 3, 0), "-t", "gfx1100", "--set", "opsel=1"
    ) == (16, 1, 16, 31)


def test_modifiers_change_signs():
    def first_cells(name, matrix, *settings):
        options = [word for one in settings for word in ("--set", one)]
        chip = "gfx942" if "mfma" in name else "gfx1100"
        return (
            warpmat("layout", name, "--operand", matrix, "-t", chip, *options)
            .stdout.splitlines()[4]
            .split()[1:3]
        )

    assert first_cells("v_mfma_f64_16x16x4_f64", "b", "blgp=6") == ["-0:0", "-1:0"]
    assert first_cells("v_mfma_f64_16x16x4_f64", "a", "blgp=6") == ["0:0", "16:0"]
    assert first_cells("v_wmma_f32_16x16x16_f16", "a", "neg_hi_a=1") == ["0:0.0+", "-0:0.1+"]
    assert first_cells("v_wmma_f32_16x16x16_f16", "c", "neg_c=1", "abs_c=1") == ["-|0:0|", "-|1:0|"]
