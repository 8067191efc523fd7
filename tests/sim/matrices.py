"""Runs one row of the catalogue on matrices, a block for each set of them."""

import re
from functools import cache

import ml_dtypes
import numpy as np
from catalogue import filled, layout, operand, operands_in
from sim.running import ptx, run

FLOATS = {
    "f64": np.float64, "f32": np.float32, "tf32": np.float32, "f16": np.float16,
    "bf16": ml_dtypes.bfloat16, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz, "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e3m2": ml_dtypes.float6_e3m2fn, "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn, "ue8m0": ml_dtypes.float8_e8m0fnu,
    "ue4m3": ml_dtypes.float8_e4m3fn,
}  # fmt: skip


def width(name):
    exponent_and_fraction = re.fullmatch(r"(u?)e(\d)m(\d).*", name)
    if exponent_and_fraction:
        return 8 if name[0] == "u" else 1 + int(name[1]) + int(name[3])
    return int(re.search(r"\d+", name)[0])


def encode(values, name):
    if name not in FLOATS:
        return (values.astype(np.int64) & (2 ** width(name) - 1)).astype(np.uint64)
    floats = values.astype(FLOATS[name])
    return floats.view(f"u{floats.itemsize}").astype(np.uint64)


def decode(bits, name):
    kind = np.dtype(FLOATS.get(name, np.int32))
    return bits.astype(f"u{kind.itemsize}").view(kind).astype(np.float64)


def packed(bits, each):
    """The bytes of elements of `each` bits along the last axis, low bits first."""
    digits = (bits[..., None] >> np.arange(each, dtype=np.uint64) & 1).astype(np.uint8)
    return np.packbits(digits.reshape(*bits.shape[:-1], -1), axis=-1, bitorder="little")


def unpacked(data, each):
    return data.view(f"u{each // 8}").astype(np.uint64)


@cache
def places(name, operand_name, *options):
    return np.array(layout(name, operand_name, *options)).T


def to_registers(row, name, bits, *options):
    """[set, block, row, col] as [set, lane, byte]."""
    block, rows, cols, lane, register, low, high = places(row["name"], name, *options)
    digits = np.zeros((len(bits), row["lanes"], operand(row, name)["registers"] * 32), np.uint8)
    for bit in range(high[0] - low[0] + 1):
        digits[:, lane, register * 32 + low + bit] = (
            bits[:, block, rows, cols] >> np.uint64(bit) & 1
        )
    return np.packbits(digits, axis=-1, bitorder="little")


def from_registers(row, name, data, *options):
    block, rows, cols, lane, register, low, high = places(row["name"], name, *options)
    digits = np.unpackbits(data, axis=-1, bitorder="little").astype(np.uint64)
    bits = np.zeros((len(data), block.max() + 1, rows.max() + 1, cols.max() + 1), np.uint64)
    for bit in range(high[0] - low[0] + 1):
        bits[:, block, rows, cols] |= digits[:, lane, register * 32 + low + bit] << np.uint64(bit)
    return bits


def core_matrices(bits, each):
    """[set, mn, k] as wgmma reads it without a swizzle, and the upper bits of its descriptor."""
    data = packed(bits, each)
    sets, count, row_bytes = data.shape
    tiles = data.reshape(sets, count // 8, 8, row_bytes // 16, 16).transpose(0, 1, 3, 2, 4)
    return tiles.reshape(sets, -1), 8 << 16 | row_bytes // 2 << 32


def run_in_registers(row, chip, syntax, given, shared=None):
    """`given` has [set, lane, byte] for each fragment that is read, and the text of every other
    operand. `shared` has the result of `core_matrices` for each descriptor."""
    lanes, shared = row["lanes"], shared or {}
    fragments = [one for one in operands_in(row, syntax) if one["kind"] == "fragment"]
    data = np.concatenate([given[one["name"]] for one in fragments if one["name"] in given], -1)
    result_bytes = 4 * fragments[0]["registers"]
    lines, texts, offset = [f"mad.lo.u32 %r0, %b, {lanes}, %t;"], dict(given), 0
    lines.append(
        f"mad.wide.u32 %d0, %r0, {data.shape[-1]}, %in_;"
        f"mad.wide.u32 %d1, %r0, {result_bytes}, %out_;"
    )
    stores = []
    for one in fragments:
        name, size = one["name"], 8 if one["type"] == "f64" else 4
        registers = [f"%{name}{i}_" for i in range(one["registers"] * 4 // size)]
        lines.append(f".reg .b{8 * size} {', '.join(registers)};")
        is_bare = name in ("meta", "scale_a", "scale_b")
        texts[name] = registers[0] if is_bare else "{" + ", ".join(registers) + "}"
        for index, register in enumerate(registers):
            if name in given:
                lines.append(f"ld.global.b{8 * size} {register}, [%d0 + {offset}];")
                offset += size
            if name == "d":
                stores.append(f"st.global.b{8 * size} [%d1 + {index * size}], {register};")

    image = np.concatenate(
        [np.zeros((len(data), 16), np.uint8), *(tile for tile, _ in shared.values())], -1
    )
    start = 16
    for name, (tile, fields) in shared.items():
        lines.append(
            f".reg .b64 %{name}; mov.u64 %d2, tiles; add.u64 %d2, %d2, {start};"
            f"shr.u64 %d2, %d2, 4; or.b64 %{name}, %d2, {fields};"
        )
        texts[name] = f"%{name}"
        start += tile.shape[1]
    lines.append(f"""
        .shared .align 1024 .b8 tiles[{start}];
        mad.wide.u32 %d3, %b, {start}, %image_; shl.b32 %r1, %t, 2;
        COPY: setp.ge.u32 %p0, %r1, {start}; @%p0 bra COPIED;
        mad.wide.u32 %d4, %r1, 1, %d3; ld.global.b32 %r2, [%d4];
        mov.u32 %r3, tiles; add.u32 %r3, %r3, %r1; st.shared.b32 [%r3], %r2;
        add.u32 %r1, %r1, {4 * lanes}; bra COPY;
        COPIED: bar.sync 0; setp.eq.u32 %p1, 0, 0;""")
    instruction = f"{row['name']} {filled(row, syntax, lambda one: str(texts[one['name']]))};"
    if shared:
        instruction = f"""fence.proxy.async; wgmma.fence.sync.aligned; {instruction}
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    kernel = ptx(
        "\n".join([*lines, instruction, *stores]), "in image out", chip, row["first_ptx"][chip]
    )
    out = np.zeros((len(data), lanes, result_bytes), np.uint8)
    return run(kernel, [data, image, out], "--grid", len(data), "--block", lanes, chip=chip)[2]


def run_wmma(name, chip, types, a, b, c, version="9.1"):
    """Loads, multiplies and stores [set, row, col]. `types` are those of A, C and D."""
    shape = re.search(r"m\d+n\d+k\d+", name)[0]
    majors = dict(zip("ab", re.findall(r"\.(row|col)", name), strict=True))
    input_type, c_type, d_type = types
    d_major = majors["b"]
    operands = [
        ("load.a", a, input_type, majors["a"]),
        ("load.b", b, input_type, majors["b"]),
        ("load.c", c, c_type, majors["a"]),
        ("store.d", np.zeros_like(c), d_type, d_major),
    ]
    lines, arrays, lists = [], [], []
    for index, (verb, bits, element, major) in enumerate(operands):
        data = packed(bits if major == "row" else bits.transpose(0, 2, 1), width(element))
        stride = (data.shape[-1] + 32) * 8 // width(element)
        arrays.append(np.pad(data, [(0, 0), (0, 0), (0, 32)]))
        size = 64 if element == "f64" else 32
        count = (
            8 if element == "f16" and index < 2 else bits[0].size * width(element) // (32 * size)
        )
        lists.append("{" + ", ".join(f"%f{index}_{i}" for i in range(count)) + "}")
        pair = [lists[-1], f"[%d{index}]"]
        lines.append(f""".reg .b{size} %f{index}_<{count}>;
            mad.wide.u32 %d{index}, %b, {arrays[-1][0].size}, %{verb[-1]}_;
            wmma.{verb}.sync.aligned.{major}.{shape}.{element}
                {", ".join(pair if index < 3 else pair[::-1])}, {stride};""")
    declaration, store = lines.pop().split("\n", 1)
    lines += [declaration, f"{name} {lists[3]}, {', '.join(lists[:3])};", store]
    kernel = ptx("\n".join(lines), "a b c d", chip, version)
    out = run(kernel, arrays, "--grid", len(a), chip=chip)[3]
    d = unpacked(np.ascontiguousarray(out[..., :-32]), width(d_type))
    return d if d_major == "row" else d.transpose(0, 2, 1)
