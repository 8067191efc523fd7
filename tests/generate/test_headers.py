"""Every wrapper of the generated headers compiles, and their layouts are the catalogue's."""

import random
import re

import pytest
from catalogue import layout, rows
from harness import CUDA, call, ptxas, warpmat

AMD_TARGETS = [
    ("gfx908", 64, "cdna1"),
    ("gfx90a", 64, "cdna2"),
    ("gfx942", 64, "cdna3"),
    ("gfx950", 64, "cdna4"),
    ("gfx1100", 32, "rdna3_w32"),
    ("gfx1151", 64, "rdna3_w64"),
    ("gfx1200", 32, "rdna4_w32"),
    ("gfx1201", 64, "rdna4_w64"),
    ("gfx1250", 32, "gfx125x"),
]


def wrappers(header):
    """(instruction, struct, function, template parameters, parameters) for each."""
    for name, struct, body in re.findall(
        r"^// (\S+)\n// On .*\nstruct (\w+) \{\n((?:.+\n)+?)\};", header, re.M
    ):
        for constants, function, parameters in re.findall(
            r"(?:template <(.*)>\n)?  WARPMAT_WRAPPER void (\w+)\((.*)\) \{", body
        ):
            yield name, struct, function, constants, parameters.split(", ")


def kernel(index, struct, function, constants, parameters):
    """A kernel that calls the wrapper on what its pointers point at."""
    types = [re.sub(r"^const (?!void)|&? \w+$", "", one) for one in parameters]
    types = [
        f"{struct}::{one}" if re.fullmatch("[A-DR]|Meta|Scale.", one) else one for one in types
    ]
    values = [one.partition(" = ")[2] or "2" for one in constants.split(", ") if one]
    declared = ", ".join(f"{one}* p{i}" for i, one in enumerate(types))
    arguments = ", ".join(f"*p{i}" for i in range(len(types)))
    explicit = f"<{', '.join(values)}>" if values else ""
    statement = f"{struct}::{function}{explicit}({arguments});"
    return f"__attribute__((global)) void k{index}({declared}) {{ {statement} }}\n"


def compile_cuda(folder, chip, choose):
    header = warpmat("generate", "cuda", "-t", chip).stdout
    (folder / "matrix.cuh").write_text(header)
    every = list(wrappers(header))
    assert len(every) == sum(
        len(row["syntaxes"])
        for row in rows("nvidia")
        if chip in row["targets"] and not row["last_ptx"]
    )
    chosen = choose(every)
    kernels = "".join(kernel(i, *one[1:]) for i, one in enumerate(chosen))
    (folder / "use.cu").write_text(
        '#include "matrix.cuh"\nusing namespace warpmat::cuda;\n' + kernels
    )
    call(
        CUDA / "bin/nvcc",
        "-std=c++17",
        f"-arch={chip}",
        "-Werror=all-warnings",
        "-ptx",
        "use.cu",
        cwd=folder,
    )
    printed = re.findall(
        r"\b((?:w?g?mma|\w+matrix|tcgen05)\.[\w.:]+)", (folder / "use.ptx").read_text()
    )
    assert [name.replace(".shared", "") for name in printed] == [one[0] for one in chosen]
    ptxas(folder / "use.ptx", chip, "-O0")


# Together these have every row that PTX has not withdrawn.
NVIDIA_TARGETS = ["sm_90a", "sm_100a", "sm_103a", "sm_120a"]


@pytest.mark.parametrize("chip", NVIDIA_TARGETS)
def test_a_sample_of_cuda_wrappers(tmp_path, chip):
    def one_of_each_kind(every):
        random.Random(chip).shuffle(every)
        return list({(one[0][:11], one[3], len(one[4])): one for one in every}.values())

    compile_cuda(tmp_path, chip, one_of_each_kind)


@pytest.mark.conformance
@pytest.mark.parametrize("chip", NVIDIA_TARGETS)
def test_every_cuda_wrapper(tmp_path, chip):
    compile_cuda(tmp_path, chip, list)


def hip(source, chip, *flags, **options):
    return call(
        "clang++-22",
        "-x",
        "hip",
        "-std=c++17",
        f"--offload-arch={chip}",
        "-nogpuinc",
        "-nogpulib",
        "--cuda-device-only",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-O1",
        "-S",
        "-o",
        "-",
        *flags,
        source,
        **options,
    )


@pytest.mark.parametrize(("chip", "wave", "space"), AMD_TARGETS)
def test_every_hip_wrapper(tmp_path, chip, wave, space):
    header = warpmat("generate", "hip", "-t", chip, "--wave", wave).stdout
    (tmp_path / "matrix.h").write_text(header)
    every = list(wrappers(header.split(f"namespace {space}")[1]))
    assert len(every) == sum(
        len(row["calls"]) for row in rows("amd") if chip in row["targets"] and row["lanes"] == wave
    )
    kernels = "".join(kernel(i, *one[1:]) for i, one in enumerate(every))
    (tmp_path / "use.hip").write_text(
        f'#include "matrix.h"\nusing namespace warpmat::hip::{space};\n{kernels}'
    )
    assembly = hip(tmp_path / "use.hip", chip, *["-mwavefrontsize64"] * (wave == 64)).stdout
    assert re.findall(r"^\s*(v_(?:mfma|smfmac|wmma|swmmac)\w+)", assembly, re.M) == [
        one[0] for one in every
    ]


def test_a_wrong_fragment_or_constant_does_not_compile(tmp_path):
    warpmat("generate", "hip", "-o", tmp_path / "matrix.h")
    for statement, complaint in [
        ("I::run(d, a, b, d)", None),
        ("I::run(d, b, a, d)", "no matching function"),
        ("I::run<3>(d, a, b, d)", "static assertion failed"),
    ]:
        (tmp_path / "use.hip").write_text(f"""#include "matrix.h"
            using I = warpmat::hip::cdna3::v_mfma_f32_16x16x4_4b_f16;
            __attribute__((device)) void f(I::D& d, I::A a, I::B b) {{ {statement}; }}""")
        done = hip(tmp_path / "use.hip", "gfx942", status=1 if complaint else 0)
        assert (complaint or "") in done.stderr


@pytest.mark.parametrize(
    ("language", "chip", "name", "struct", "matrix"),
    [
        (
            "cuda",
            "sm_70",
            "mma.m8n8k4.col.row.f32.f16.f16.f32",
            "mma_m8n8k4_col_row_f32_f16_f16_f32",
            "d",
        ),
        (
            "cuda",
            "sm_80",
            "mma.sp.m16n8k32.row.col.f32.f16.f16.f32",
            "mma_sp_m16n8k32_row_col_f32_f16_f16_f32",
            "meta",
        ),
        ("cuda", "sm_80", "ldmatrix.m8n8.x4.trans.b16", "ldmatrix_m8n8_x4_trans_b16", "r"),
        ("hip", "gfx942", "v_mfma_f32_32x32x4_2b_f16", "cdna3::v_mfma_f32_32x32x4_2b_f16", "d"),
        (
            "hip",
            "gfx1200",
            "v_swmmac_f32_16x16x32_f16",
            "rdna4_w32::v_swmmac_f32_16x16x32_f16",
            "a",
        ),
    ],
)
def test_layout_functions_are_constant_and_go_both_ways(
    tmp_path, language, chip, name, struct, matrix
):
    warpmat("generate", language, "-t", chip, "-o", tmp_path / "matrix.h")
    checks = "".join(
        f"static_assert(holds({block}, {row}, {col}, {lane}, {32 * register + bit}));\n"
        for block, row, col, lane, register, bit, _ in layout(name, matrix, "-t", chip)
    )
    (
        tmp_path / "use.hip"
    ).write_text(f"""__attribute__((device)) unsigned long __cvta_generic_to_shared(const void*);
        #include "matrix.h"
        using F = warpmat::{language}::{struct}::{matrix.capitalize()};
        constexpr bool holds(int block, int row, int col, int lane, int bit) {{
          const int slot = bit / F::slot_bits;
          return F::block(lane, slot) == block && F::row(lane, slot) == row &&
                 F::col(lane, slot) == col - col % F::cols_per_slot && F::is_used(lane, slot) &&
                 F::lane_of(row, col, block) == lane && F::slot_of(row, col, block) == slot;
        }}
        {checks}""")
    arch = "sm_80" if language == "cuda" else chip
    call(
        "clang++-22",
        "-x",
        language,
        "-std=c++17",
        f"--offload-arch={arch}",
        "-nogpuinc",
        "-nogpulib",
        "--cuda-device-only",
        "-fsyntax-only",
        tmp_path / "use.hip",
    )


def test_two_headers_go_together_and_share_their_types(tmp_path):
    for kind in ["f16", "bf16"]:
        options = "--family", "mma", "--type", f"{kind},{kind},f32"
        warpmat("generate", "cuda", "-t", "sm_80", *options, "-o", tmp_path / f"{kind}.cuh")
    one = next(wrappers((tmp_path / "bf16.cuh").read_text()))[1]
    other = one.replace("bf16", "f16")
    source = f"""#include "f16.cuh"\n#include "bf16.cuh"\nusing namespace warpmat::cuda;
        static_assert(__is_same({one}::D, {other}::D));"""
    flags = "-x", "cuda", "-nocudainc", "-nocudalib", "--cuda-device-only", "-fsyntax-only"
    call("clang++-22", *flags, "--offload-arch=sm_80", "-", input=source, cwd=tmp_path)
