"""list, show and layout, as a user calls them."""

import pytest
from harness import warpmat

MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


def names(*options):
    return [line.split()[0] for line in warpmat("list", *options).stdout.splitlines()]


def test_filters_combine():
    assert names("-t", "SM_75", "--family", "mma", "--type", "f16,f16,f32", "--shape", "m16n8") == [
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
    ]
    assert names("-t", "sm_80", "--family", "wgmma") == []
    assert len(names("--generation", "cdna1")) == 20
    assert names("--vendor", "amd", "--type", "xf32") == [
        "v_mfma_f32_32x32x4_xf32",
        "v_mfma_f32_16x16x8_xf32",
    ]
    assert MMA in names("-t", "sm_80", "--ptx", "7.0")
    assert not any("sp" in name for name in names("-t", "sm_80", "--ptx", "7.0"))


def test_a_shape_is_completed_from_any_two_dimensions():
    def shapes(partial, *options):
        return warpmat("list", "--shapes", "--shape", partial, *options).stdout.split()

    assert shapes("16x8x?", "-t", "sm_80", "--family", "mma", "--type", "s8") == [
        "16x8x16",
        "16x8x32",
    ]
    assert shapes("n8k16", "--family", "wmma", "--type", "bf16") == ["32x8x16"]
    assert shapes("32x?x8", "-t", "gfx942", "--type", "f16") == ["32x32x8"]
    assert shapes("?x24x8", "-t", "sm_100a", "--family", "tcgen05") == ["64x24x8", "128x24x8"]


@pytest.mark.parametrize(
    ("chip", "types", "best"),
    [
        ("sm_70", "f16,f16,f32", "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32"),
        ("sm_75", "f16,f16,f32", "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"),
        ("sm_90", "f16", MMA),
        ("sm_90a", "bf16", "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16"),
        ("sm_100a", "bf16,bf16,f32", "tcgen05.mma.cta_group::2.kind::f16"),
        ("gfx90a", "bf16", "v_mfma_f32_32x32x8bf16_1k"),
        ("gfx950", "f16", "v_mfma_f32_32x32x16_f16"),
        ("gfx1100", "u8,s8,s32", "v_wmma_i32_16x16x16_iu8"),
    ],
)
def test_the_best_product(chip, types, best):
    assert names("-t", chip, "--type", types, "--best") == [best]


@pytest.mark.parametrize(
    "typed",
    [
        MMA,
        MMA.upper(),
        "mma.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.aligned.sync.row.col.m16n8k16.f32.f16.f16.f32",
        f"\t@!%p1 {MMA} {{%f1, %f2}}, {{%r1}};\r\n",
        "llvm.nvvm.mma.m16n8k16.row.col.f32.f32",
        "@llvm.nvvm.mma.m16n8k16.row.col.f32.f32(<2 x half> %a)",
    ],
)
def test_a_name_is_found_as_people_paste_it(typed):
    assert warpmat("show", typed).stdout.splitlines()[0] == MMA


def test_an_intrinsic_leads_to_each_chips_own_mnemonic():
    def shown(chip):
        return warpmat("show", "llvm.amdgcn.mfma.f32.32x32x8f16", "-t", chip).stdout.splitlines()[0]

    assert (shown("gfx908"), shown("gfx942")) == ("v_mfma_f32_32x32x8f16", "v_mfma_f32_32x32x8_f16")


def test_from_element_to_place_and_back():
    def asked(*options):
        return warpmat("layout", MMA, "--operand", "d", *options).stdout.splitlines()

    assert asked("--row", 9, "--col", 5) == ["row 9, col 5: lane 6, register 3, bits 0-31"]
    assert asked("--lane", 6, "--register", 3) == asked("--row", 9, "--col", 5)
    assert len(asked("--lane", 0)) == 4


@pytest.mark.parametrize(
    ("status", "command", "words"),
    [
        (
            1,
            "show mma.m16n8k16.row.row.f32.f16.f16.f32",
            ["only .m8n8k4 with .f16 takes layouts", MMA],
        ),
        (
            1,
            "show mma.m16n8k32.row.col.f32.bf16.bf16.f32",
            ["the shape for .bf16 is .m16n8k8 or .m16n8k16"],
        ),
        (
            1,
            "show mma.m16n8k16.row.col.f16.bf16.bf16.f16",
            ["products of .bf16 or .tf32 are summed in .f32"],
        ),
        (
            1,
            "show llvm.nvvm.mma.m16n8k16.row.row.f32.f32",
            ["only .m8n8k4", "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"],
        ),
        (1, "show wgmma.mma_async.m64n40k32.s32.s8.s8", ["an N above 32 is a multiple of 16"]),
        (1, "show wgmma.mma_async.m64n12k16.f32.f16.f16", ["n is one of 8, 16, 24", "m64n16k16"]),
        (1, "show mma.m16n16k16.row.col.f32.f16.f16.f32", ["shape is one of", MMA]),
        (1, "show ldmatrix.m16n16.x4.trans.b8", [".m16n16 is .x1 or .x2"]),
        (1, "show ldmatrx.sync.aligned.m8n8.x4.b16", ["ldmatrix.sync.aligned.m8n8.x4.b16"]),
        (1, "show ldmatrix.m8n8.x4.global.b16", ["shared memory, not global"]),
        (1, "show tcgen05.ld.16x256b.x64.b32", ["at most 128 registers"]),
        (
            1,
            "show v_mfma_f32_16x16x64_f16",
            ["the shape for f16 or bf16 is", "v_mfma_f32_16x16x16_f16"],
        ),
        (
            1,
            "show llvm.nvvm.movmatrix.sync.aligned.m8n8.trans.b16",
            ["inline assembly", "warpmat show movmatrix"],
        ),
        (
            1,
            "show llvm.nvvm.wgmma.mma_async.m64n8k16.f32.f16.f16",
            ["inline assembly", "m64n8k16.f32.f16.f16"],
        ),
        (1, "show nonsense", ["no matrix instruction is named 'nonsense'", "warpmat list"]),
        (1, f"show {MMA} -t sm_75", ["sm_75 does not have", "sm_80 and later"]),
        (
            1,
            "show v_mfma_f32_32x32x8f16 -t gfx942",
            ["gfx908 and gfx90a", "v_mfma_f32_32x32x8_f16"],
        ),
        (
            1,
            "show mma.m16n8k32.row.col.f32.e4m3.e4m3.f32 -t sm_89 --ptx 8.3",
            ["needs PTX 8.4 or later"],
        ),
        (
            1,
            "show wmma.mma.row.col.m16n16k16.f32.f32.satfinite -t sm_70 --ptx 7.0",
            ["withdrawn after PTX 6.4"],
        ),
        (1, "list -t sm_75 --type bf16 --best", ["sm_75 does not have", "sm_80"]),
        (1, "layout wmma.load.a.row.m16n16k16.f16 --operand a", ["unspecified"]),
        (1, f"layout {MMA} --operand a --row 16", ["it is 16x16"]),
        (2, f"layout {MMA} --operand z", ["its matrices are d, a, b and c"]),
        (2, "layout v_wmma_f32_16x16x16_f16 --operand a", ["gfx1100", "gfx1200", "choose with -t"]),
        (
            2,
            "layout v_mfma_f32_16x16x4_4b_f16 --operand a --set cbsz=3",
            ["cbsz", "0, 1 or 2, not 3"],
        ),
        (2, "layout v_mfma_f32_16x16x4_4b_f16 --operand a --set abid=1", ["below 2^cbsz"]),
        (2, "layout v_mfma_f32_16x16x4_4b_f16 --operand a --set cbsz", ["NAME=NUMBER"]),
        (2, "list -t sm_91", ["unknown target 'sm_91'", "sm_90"]),
        (2, "list -t gfx942 --wave 32", ["gfx942 runs 64 lanes"]),
        (2, "list -t sm_90 --ptx 7.0", ["PTX 7.0 does not know sm_90"]),
        (2, "list --family mmma", ["unknown family", "mma.sp"]),
        (2, "list --type f17", ["unknown type", "bf16"]),
        (2, "list --shape 16by8", ["cannot read the shape"]),
        (2, "list --shape 1x2x3x4", ["cannot read the shape"]),
        (2, "generate cuda -t gfx942", ["leave no instruction for cuda"]),
        (2, "show", ["NAME is required"]),
        (2, "shwo", ["unknown command 'shwo'"]),
    ],
)
def test_errors_give_the_cause_and_what_would_work(status, command, words):
    done = warpmat(*command.split(), status=status)
    assert done.stdout == ""
    assert done.stderr.startswith("error: ")
    assert [word for word in words if word not in done.stderr] == [], done.stderr


@pytest.mark.parametrize(
    "typed", ["", ".", "llvm.", "@", "{}", "sync.aligned", "é" * 5000, "llvm.nvvm."]
)
def test_odd_names_are_plain_errors(typed):
    assert warpmat("show", typed, status=1).stderr.startswith("error: ")


def test_fp8_is_the_chip_s_own():
    assert "v_mfma_f32_16x16x32_fp8_fp8" in names("-t", "gfx942", "--type", "fp8")
    assert "v_mfma_f32_16x16x32_bf8_bf8" in names("--generation", "cdna3", "--type", "bf8")


def test_wgmma_is_shown_only_as_it_can_be():
    name = "wgmma.mma_async.m64n16k16.f32.f16.f16"
    assert warpmat("show", name, "--type", "f16,f16").stdout == warpmat("show", name).stdout
    layout = "layout", name, "--operand", "b", "--format", "csv"
    transposed = warpmat(*layout, "--set", "trans_b=1").stdout
    assert transposed == warpmat(*layout, "--transposed").stdout != warpmat(*layout).stdout
    assert "no swizzle" in warpmat(*layout, "--swizzle", "128x32", status=2).stderr
    narrow = "layout", "wgmma.mma_async.m64n16k32.f32.e4m3.e4m3", "--operand", "b", "--transposed"
    assert "cannot transpose" in warpmat(*narrow, status=2).stderr
