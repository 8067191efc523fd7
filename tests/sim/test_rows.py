"""The catalogue's rows on numbers whose products are exact, against NumPy. A sample of each family
runs always, and all of them in the conformance sweep."""

import re
from collections import defaultdict

import numpy as np
import pytest
from catalogue import operand, rows
from sim.matrices import (
    FLOATS,
    core_matrices,
    decode,
    encode,
    from_registers,
    run_in_registers,
    run_wmma,
    to_registers,
    width,
)
from sim.running import ptx, run


def numbers(random, name, shape):
    if name == "b1":
        return random.integers(0, 2, shape)
    if name in FLOATS:
        return random.choice([-1.5, -1, 0, 0.5, 1, 2], shape)
    half = 2 ** (min(width(name), 8) - 1)
    return random.integers(0, 2 * half, shape) - (0 if name[0] == "u" else half)


def thin_out(random, a, name):
    """Zeroes half of A, and returns the bits of what is left and of its metadata, by group."""
    quarters = 2 if name == "tf32" else 4
    group = quarters * (2 if name == "s4" else 1)
    parts = a.reshape(*a.shape[:-1], -1, quarters, group // quarters)
    order = np.argsort(random.random(parts.shape[:-1]), -1)
    kept = np.sort(order[..., : quarters // 2], -1)
    np.put_along_axis(parts, order[..., quarters // 2 :, None], 0, -2)
    stored = np.take_along_axis(parts, kept[..., None], -2).reshape(*parts.shape[:-2], -1)
    meta = 4 + 10 * kept[..., 0] if name == "tf32" else kept[..., 0] + 4 * kept[..., 1]
    return stored, np.repeat(meta, group, -1).astype(np.uint64), group


def problem(row, random):
    """The bits of each input as [set, block, row, col], and the values of D."""
    m, n, k, blocks = row["shape"].values()
    inputs = [operand(row, name) or operand(row, f"{name}_desc") for name in "ab"]
    a_type, b_type = (one["type"].replace("iu", "s") for one in inputs)
    c_name = "c" if operand(row, "c") else "d"
    c_type = operand(row, c_name)["type"]
    a, b = numbers(random, a_type, (1, blocks, m, k)), numbers(random, b_type, (1, blocks, k, n))
    c = numbers(random, c_type, (1, blocks, m, n))
    bits = {"a": encode(a, a_type), "b": encode(b, b_type), c_name: encode(c, c_type)}
    if row["sparse"]:
        slot_bits = 2 * inputs[0]["layout"]["slot_bits"] // inputs[0]["layout"]["cols_per_slot"]
        in_pairs = slot_bits == 4 and row["vendor"] == "nvidia"
        stored, bits["meta"], group = thin_out(
            random, a, "s4" if in_pairs else "tf32" if a_type == "tf32" else ""
        )
        shifts = np.arange(stored.shape[-1], dtype=np.uint64) * np.uint64(slot_bits)
        bits["a"] = np.repeat((encode(stored, a_type) << shifts).sum(-1), group, -1)
        bits["a_desc"] = encode(stored.reshape(1, blocks, m, -1), a_type)
    if block := row["scale_block"]:
        factors = [
            random.choice([0.5, 1, 2], shape)
            for shape in [(1, 1, m, k // block), (1, 1, k // block, n)]
        ]
        bits |= {
            name: encode(one, operand(row, name)["type"])
            for name, one in zip(["scale_a", "scale_b"], factors, strict=True)
        }
        a, b = a * np.repeat(factors[0], block, -1), b * np.repeat(factors[1], block, -2)
    product = a @ (1 - b) + (1 - a) @ b if ".xor." in row["name"] else a @ b
    return bits, product + c


def fragments(row, bits, syntax, *options):
    names = [one["name"] for one in row["operands"] if one["kind"] == "fragment"]
    used = [name for name in names if name in bits and re.search(rf"\b{name}\b", syntax)]
    return {name: to_registers(row, name, bits[name], *options) for name in used}


def run_nvidia(row, bits, variant):
    chip = row["targets"][0]
    if row["family"] == "wmma":
        types = [operand(row, name)["type"] for name in "acd"]
        inputs = (bits[name][:, 0] for name in "abc")
        return run_wmma(row["name"], chip, types, *inputs, row["first_ptx"][chip])[:, None]
    syntax = row["syntaxes"][variant % len(row["syntaxes"])]
    given = {
        one["name"]: one.get("legal", [0])[0]
        for one in row["operands"]
        if one["kind"] != "fragment"
    }
    given |= {"use_d": "%p1"} | fragments(row, bits, syntax)
    shared = {}
    for name, tile in [
        ("a_desc", bits.get("a_desc", bits["a"])[:, 0]),
        ("b_desc", bits["b"][:, 0].transpose(0, 2, 1)),
    ]:
        if name in syntax:
            shared[name] = core_matrices(tile, width(operand(row, name)["type"]))
    return from_registers(row, "d", run_in_registers(row, chip, syntax, given, shared))


def run_amd(row, bits, folder):
    chip, call = row["targets"][0], row["calls"][0]
    options = ["-t", chip, "--wave", str(row["lanes"])]
    formats = ["--type", ",".join(operand(row, name)["type"] for name in "ab")] * (
        "f8f6f4" in row["name"]
    )
    given = fragments(row, bits, " ".join(map(str, call["arguments"])), *options, *formats)
    result, types = re.fullmatch(r"(.*) \((.*)\)", call["signature"]).groups()
    lines, arguments = [], []
    for name, kind in zip(call["arguments"], types.split(", "), strict=True):
        if name in given:
            lines.append(
                f"%{name}.at = getelementptr [{given[name].shape[-1]} x i8],"
                f" ptr addrspace(1) %{name}.in, i32 %lane"
            )
            lines.append(f"%{name} = load {kind}, ptr addrspace(1) %{name}.at, align 4")
        value = (
            f"%{name}"
            if name in given
            else name
            if not operand(row, name)
            else operand(row, name)["legal"][-1 if "signed" in name else 0]
        )
        arguments.append(f"{kind} {str(value).split()[-1]}")
    inputs = "".join(f"ptr addrspace(1) %{name}.in, " for name in given)
    (folder / "k.ll").write_text(f"""
        define amdgpu_kernel void @k({inputs} ptr addrspace(1) %out) {{
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          {chr(10).join(lines)}
          %result = call {result} @{call["intrinsic"]}({", ".join(arguments)})
          %at = getelementptr {result}, ptr addrspace(1) %out, i32 %lane
          store {result} %result, ptr addrspace(1) %at
          ret void
        }}""")
    out = np.zeros((1, row["lanes"], 4 * operand(row, "d")["registers"]), np.uint8)
    arrays = run(folder / "k.ll", [*given.values(), out], "--wave", row["lanes"], chip=chip)
    return from_registers(row, "d", arrays[-1], *options, *formats)


def products(vendor, each):
    """The products of a vendor, or `each` of every family."""
    families = defaultdict(list)
    for row in rows(vendor):
        is_laid_out = all(one["layout"] for one in row["operands"] if one["kind"] == "fragment")
        if row["meaning"] in ("matmul_add", "async_matmul") and (is_laid_out or vendor == "nvidia"):
            families[row["family"], row["sparse"], row["scale_block"] > 0].append(row)
    return [
        row
        for some in families.values()
        for row in some[:: max(1, len(some) // each) if each else 1]
    ]


@pytest.mark.parametrize("each", [7, pytest.param(None, marks=pytest.mark.conformance)])
@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_products(vendor, each, tmp_path):
    random, wrong = np.random.default_rng(0), []
    for index, row in enumerate(products(vendor, each)):
        bits, expected = problem(row, random)
        d = run_nvidia(row, bits, index) if vendor == "nvidia" else run_amd(row, bits, tmp_path)
        d_type = operand(row, "d")["type"]
        if not np.array_equal(decode(d, d_type), decode(encode(expected, d_type), d_type)):
            wrong.append((row["name"], row["targets"][0]))
    assert wrong == []


@pytest.mark.parametrize("trans", ["", ".trans"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix_and_stmatrix_as_the_manual_draws_them(count, trans):
    registers = "{" + ", ".join(f"%r{10 + i}" for i in range(count)) + "}"
    kernel = ptx(
        f"""
        .shared .align 16 .b8 tile[512], copy[512];
        mad.wide.u32 %d0, %t, 16, %a_; mad.wide.u32 %d1, %t, 16, %held_;
        mad.wide.u32 %d2, %t, 16, %back_;
        mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 16, %r0; mov.u32 %r1, copy;
        mad.lo.u32 %r1, %t, 16, %r1;
        ld.global.v2.b64 {{%d3, %d4}}, [%d0]; st.shared.v2.b64 [%r0], {{%d3, %d4}};
        ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {registers}, [%r0];
        st.global.v4.b32 [%d1], {{%r10, %r11, %r12, %r13}};
        stmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 [%r1], {registers};
        ld.shared.v2.b64 {{%d3, %d4}}, [%r1]; st.global.v2.b64 [%d2], {{%d3, %d4}};""",
        "a held back",
    )
    a = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    _, held, back = run(kernel, [a, np.zeros((32, 4, 2), np.uint16), np.zeros_like(a)])
    by_lane = (a.transpose(0, 2, 1) if trans else a).reshape(4, 32, 2).transpose(1, 0, 2)
    assert np.array_equal(held[:, :count], by_lane[:, :count])
    assert np.array_equal(back[:count], a[:count])


def test_movmatrix_transposes():
    kernel = ptx("""mad.wide.u32 %d0, %t, 4, %a_; ld.global.b32 %r0, [%d0];
        movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0; st.global.b32 [%d0], %r0;""")
    a = np.arange(64, dtype=np.uint16).reshape(8, 8)
    assert np.array_equal(run(kernel, [a])[0], a.T)
