"""NVIDIA's layouts, against the traits of CuTe. An atom's own assembly ties it to a row."""

import json
import re
from itertools import product

import pytest
from catalogue import layout
from harness import CUDA, CUTLASS_INCLUDE, call, warpmat

ARCH = CUTLASS_INCLUDE / "cute/arch"


def run_cute(folder, headers, statements):
    """Compiles and runs the statements on the host. Each prints one line."""
    includes = "".join(f"#include <{header}>\n" for header in ["cute/tensor.hpp", *headers])
    source = folder / "cute.cpp"
    source.write_text(f"""{includes}using namespace cute;
        template <class L> void show(L layout) {{ print(layout); printf("\\n"); }}
        template <class L> void values(L layout) {{
          for (int i = 0; i < size(layout); ++i) printf("%d ", int(layout(i)));
          printf("\\n");
        }}
        int main() {{ {" ".join(statements)} }}""")
    call(
        "clang++-22",
        "-std=c++17",
        "-w",
        f"-I{CUTLASS_INCLUDE}",
        f"-I{CUDA}/include",
        f"-I{CUDA}/include/cccl",
        source,
        "-o",
        folder / "cute",
    )
    lines = call(folder / "cute").stdout.splitlines()
    assert len(lines) == len(statements)
    return lines


def offsets(printed):
    """What a printed layout maps 0, 1, 2 and so on to."""
    counts, strides = ([int(n) for n in re.findall(r"\d+", half)] for half in printed.split(":"))
    result = [0]
    for count, stride in zip(counts, strides, strict=True):
        result = [low + digit * stride for digit in range(count) for low in result]
    return result


def atoms(header):
    """(struct, its template arguments if it is a specialisation, the instruction that it issues)"""
    text = (ARCH / header).read_text()
    for chunk in re.split(r"^struct ", text, flags=re.M)[1:]:
        name, arguments = re.match(r"(\w+)\s*(<[^>]*>)?", chunk).groups()
        for instruction in re.findall(
            r'"((?:w?g?mma|ldmatrix|stmatrix|movmatrix|tcgen05)\.[\w.:]+)', chunk
        )[:1]:
            yield name, arguments or "", instruction


def row_named(instruction):
    return json.loads(warpmat("show", instruction, "--json").stdout)


def held(row, name):
    """For each (lane, slot) that we give, the elements there as (block, row, col)."""
    slot_bits = next(one for one in row["operands"] if one["name"] == name)["layout"]["slot_bits"]
    places = {}
    for block, at_row, col, lane, register, bit, _ in layout(row["name"], name):
        places.setdefault((lane, (32 * register + bit) // slot_bits), []).append(
            (block, at_row, col)
        )
    return places


def check_fragment(row, name, printed, threads):
    """CuTe maps (thread, value) to row + M * col, and gives B as N x K."""
    m, n, _, _ = row["shape"].values()
    theirs, places = offsets(printed), held(row, name)
    compared = 0
    for (lane, slot), elements in places.items():
        if lane not in threads:
            continue
        # CuTe has a value for each column of a sparse A, and each of a run that shares a factor.
        spread = row["scale_block"] if name.startswith("scale") else 1
        for i, (_, at_row, col) in enumerate(elements):
            outer, inner, extent = (col, at_row, n) if name.endswith("b") else (at_row, col, m)
            value = (slot * len(elements) + i) * spread
            assert (
                theirs[threads.index(lane) + len(threads) * value]
                == outer + extent * inner * spread
            ), (row["name"], name, lane, slot)
            compared += 1
    one = next(one for one in row["operands"] if one["name"] == name)
    assert compared == one["rows"] * one["cols"]


def check_mma_atoms(folder, headers, found):
    """`found` has each atom's type and instruction."""
    checks = []
    for atom, instruction in found:
        row = row_named(instruction)
        names = {"a": "A", "d": "C"} | ({} if row["family"] == "wgmma" else {"b": "B"})
        names |= {"meta": "E"} if row["sparse"] else {}
        names |= {"scale_a": "SFA", "scale_b": "SFB"} if row["scale_block"] else {}
        checks += [
            (row, name, f"show(MMA_Traits<{atom}>::{letter}Layout{{}});")
            for name, letter in names.items()
        ]
    lines = run_cute(folder, headers, [statement for _, _, statement in checks])
    for (row, name, _), printed in zip(checks, lines, strict=True):
        quad_pair = [0, 1, 2, 3, 16, 17, 18, 19]
        if name == "b" and re.search(r"m16n8k32.*[su]4", row["name"]):
            # CuTe's trait is wrong here: it holds some elements twice and others never.
            assert len(set(offsets(printed))) < 32 * 8
            continue
        check_fragment(
            row,
            name,
            printed,
            quad_pair if row["shape"]["blocks"] > 1 else list(range(row["lanes"])),
        )
    return len(found)


def test_mma_sync(tmp_path):
    found = [
        (name, instruction)
        for sm in (70, 75, 80, 89)
        for name, _, instruction in atoms(f"mma_sm{sm}.hpp")
    ]
    found += [(f"SM90::{name}", instruction) for name, _, instruction in atoms("mma_sm90.hpp")]
    for header, space in [
        ("mma_sm120.hpp", "SM120::BLOCKSCALED::"),
        ("mma_sm120_sparse.hpp", "SM120::BLOCKSCALED::SPARSE::"),
    ]:
        for name, arguments, instruction in atoms(header):
            plain = "SM120::SPARSE::" if "SPARSE" in name else ""
            if "VS" not in name:
                found.append((plain + name + arguments, instruction))
                continue
            vector = int(re.search(r"::(\d)X", instruction)[1])
            block = int(re.search(r"k(\d+)\.", instruction)[1]) // vector
            found.append((space + name + arguments.replace("VS", str(block)), instruction))
    assert check_mma_atoms(tmp_path, ["cute/atom/mma_atom.hpp"], found) > 200


def wgmma_atoms(suffix):
    for header, space in [
        (f"mma_sm90_gmma{suffix}.hpp", "SM90::GMMA::"),
        (f"mma_sm90_gmma_sparse{suffix}.hpp", "SM90::GMMA::SPARSE::"),
    ]:
        for name, _, instruction in atoms(header):
            if "_RS" not in name:
                continue
            is_template = "SPARSE" in space or not re.search("S32", name)
            arguments = (
                "<GMMA::Major::K, GMMA::Major::K>"
                if name.endswith("_RS")
                else "<>"
                if is_template
                else ""
            )
            yield space + name + arguments, instruction


def test_wgmma(tmp_path):
    found = [one for one in wgmma_atoms("") if re.search("m64n(8|96)k", one[1])]
    assert check_mma_atoms(tmp_path, ["cute/atom/mma_atom.hpp"], found) > 60


@pytest.mark.conformance
def test_wgmma_in_every_width(tmp_path):
    headers = ["cute/atom/mma_atom.hpp"]
    headers += [
        f"cute/{folder}_sm90_gmma{kind}_ext.hpp"
        for folder in ("arch/mma", "atom/mma_traits")
        for kind in ("", "_sparse")
    ]
    assert check_mma_atoms(tmp_path, headers, [*wgmma_atoms(""), *wgmma_atoms("_ext")]) > 1000


def test_ldmatrix_stmatrix_and_tensor_memory_transfers(tmp_path):
    found = [
        (name, row_named(instruction))
        for sm in (75, 90, 100)
        for name, _, instruction in atoms(f"copy_sm{sm}.hpp")
        if not instruction.startswith(("tcgen05.cp", "movmatrix"))
    ]
    sides = [
        f"show(Copy_Traits<{name}>::{side}Layout{{}});"
        for name, _ in found
        for side in ("Src", "Dst")
    ]
    lines = run_cute(tmp_path, ["cute/atom/copy_atom.hpp"], sides)
    assert len(found) > 150
    for i, (name, row) in enumerate(found):
        memory, registers = lines[2 * i : 2 * i + 2][:: 1 if row["memory"]["reads"] else -1]
        r = row["operands"][0]
        bits, theirs = r["layout"]["slot_bits"], offsets(registers)
        starts = offsets(memory)[:32] if row["family"] != "tcgen05" else None
        for (lane, slot), [(block, at_row, col)] in held(row, "r").items():
            if starts is None:  # the halves of .16x32bx2 are side by side
                expected = ((at_row * r["blocks"] + block) * r["cols"] + col) * bits
            else:
                expected = starts[block * r["rows"] + at_row] + col * bits
            if re.fullmatch(
                "SM100_U8x.*_LDSM_T", name
            ):  # these atoms swap the middle halves of each two registers
                slot = slot & ~6 | (slot & 2) << 1 | (slot & 4) >> 1
            assert theirs[lane + 32 * slot * bits] == expected, (name, lane, slot)


def test_matrices_in_shared_memory(tmp_path):
    cases = [
        ("wgmma.mma_async.m64n256k16.f32.f16.f16", "half_t", 16),
        ("tcgen05.mma.cta_group::1.kind::i8", "int8_t", 32),
        ("tcgen05.mma.cta_group::1.kind::tf32", "tfloat32_t", 8),
    ]
    swizzles = {"none": "INTER", "32": "SW32", "64": "SW64", "128": "SW128", "128x32": "SW128_32B"}
    checks = []
    for (name, element, k), (swizzle, atom), major in product(cases, swizzles.items(), ("K", "MN")):
        if swizzle == "128x32" and (major == "K" or name.startswith("wgmma")):
            continue
        wide = k if swizzle in ("none", "128x32") or major == "MN" else k * int(swizzle) // 32
        order = "_2, _1" if major == "K" else "_1, _2"
        swizzled = f"UMMA::Layout_{major}_{atom}_Atom<{element}>{{}}"
        tiled = f"tile_to_shape({swizzled}, Shape<_256, Int<{wide}>>{{}}, Step<{order}>{{}})"
        options = ["--swizzle", swizzle] + ["--transposed"] * (major == "MN")
        checks.append(
            (name, options, 32 // k, f"values(as_position_independent_swizzle_layout({tiled}));")
        )
    lines = run_cute(tmp_path, ["cute/atom/mma_atom.hpp"], [check[3] for check in checks])
    for (name, options, size, _), line in zip(checks, lines, strict=True):
        theirs = [int(word) * size for word in line.split()]
        for _, k, n, byte, *_ in layout(name, "b", *options):
            assert byte == theirs[n + 256 * k], (name, options, k, n)


def test_matrices_in_tensor_memory(tmp_path):
    """CuTe gives the part of one block, and counts 2^21 bits to a lane of tensor memory."""
    dense, scaled = (
        "tcgen05.mma.cta_group::{}.kind::f16",
        "tcgen05.mma.cta_group::{}.kind::mxf4nvf4.block_scale.block16",
    )
    plain, factors = (
        "make_shape(Shape<_{}, _{}>{{}}, _1{{}}, _1{{}})",
        "make_shape(Shape<_{}, Shape<_16, _4>>{{}}, _1{{}}, _1{{}})",
    )
    checks = []
    for group, rows_a_block in product((1, 2), (64, 128)):
        shape = f"{group * rows_a_block}x64"
        checks.append(
            (
                dense.format(group),
                "d",
                shape,
                f"tmem_frg_{group}sm<float>",
                plain.format(rows_a_block, 64),
                32,
            )
        )
        mode = "NonInterleaved" if group == 1 else "Duplicated"
        a = f"tmem_frg_{group}sm<half_t, half_t, UMMA::TmemAllocMode::{mode}>"
        checks.append((dense.format(group), "a", shape, a, plain.format(rows_a_block, 16), 16))
    for m in (32, 64, 128):
        checks.append(
            (
                "tcgen05.mma.ws.cta_group::1.kind::f16",
                "d",
                f"{m}x128",
                "tmem_frg_ws_1sm<float>",
                plain.format(m, 128),
                32,
            )
        )
    for kind, element, k, bits in [
        ("f16", "half_t", 32, 1),
        ("i8", "int8_t", 64, 1),
        ("tf32", "tfloat32_t", 16, 2),
    ]:
        checks.append(
            (
                f"tcgen05.mma.sp.cta_group::1.kind::{kind}",
                "meta",
                "128x64",
                f"tmem_e_frg<{element}>",
                plain.format(128, k),
                bits,
            )
        )
    for group, name, shape, extent, mode in [
        (1, "a", "128x256", 128, "4by1"),
        (1, "b", "128x256", 256, "4by1"),
        (2, "b", "256x128", 128, "4by1"),
        (2, "b", "128x256", 256, "2by2"),
    ]:
        copies = f"UMMA::TmemAllocMode::ScaleFactorDuplicated{mode}"
        fragment = f"tmem_sf_frg<uint8_t, 16, {group}, {int(name == 'a')}, {copies}>"
        checks.append(
            (scaled.format(group), f"scale_{name}", shape, fragment, factors.format(extent), 8)
        )

    lines = run_cute(
        tmp_path,
        ["cute/atom/mma_atom.hpp"],
        [f"show(UMMA::{check[3]}::make({check[4]}).layout());" for check in checks],
    )
    for (name, matrix, shape, _, extents, bits), printed in zip(checks, lines, strict=True):
        theirs = [offset * bits for offset in offsets(printed)]
        ours = [place for place in layout(name, matrix, "--shape", shape) if place[3] < 128]
        is_factor = matrix.startswith("scale")
        outer_size = len(theirs) // (64 if is_factor else int(re.findall(r"_(\d+)", extents)[1]))
        extent = int(re.search(r"_(\d+)", extents)[1])
        expected = set()
        for i, bit in enumerate(theirs):
            outer, inner = i % outer_size % extent, i // outer_size // (16 if is_factor else 1)
            expected.add((outer, inner, bit >> 21, bit % (1 << 21) // 4 * 4))
        swapped = matrix == "scale_b"
        assert {
            (col if swapped else row, row if swapped else col, lane, 32 * column + bit)
            for _, row, col, lane, column, bit, _ in ours
        } == expected, (name, matrix, shape)
