"""Scalar instructions against exact arithmetic, ml_dtypes and the manual's own definitions."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from sim.matrices import FLOATS
from sim.running import ptx, run

REGISTERS = {2: "%h", 4: "%r", 8: "%d"}


def apply(instruction, result, *sources, options=(), chip="sm_100a"):
    """The instruction on each element of some arrays. {0} is its result, and {1} on its sources."""
    arrays = [np.zeros(len(sources[0]), result), *sources]
    names = [f"{REGISTERS[array.itemsize]}{10 + i}" for i, array in enumerate(arrays)]
    lines = [f"mad.lo.u32 %r0, %b, 32, %t; setp.ge.u32 %p0, %r0, {len(arrays[0])}; @%p0 ret;"]
    for i, array in enumerate(arrays):
        lines.append(
            f"mad.wide.u32 %d{i}, %r0, {array.itemsize}, %x{i}_;"
            f"ld.b{8 * array.itemsize} {names[i]}, [%d{i}];"
        )
    text = (
        instruction.format(*names) if "{0}" in instruction else f"{instruction} {', '.join(names)}"
    )
    lines.append(f"{text}; st.b{8 * arrays[0].itemsize} [%d0], {names[0]};")
    kernel = ptx("\n".join(lines), " ".join(f"x{i}" for i in range(len(arrays))), chip)
    return run(kernel, arrays, "--grid", len(arrays[0]) // 32 + 1, *options, chip=chip)[0]


def bits(array):
    return array.view(f"u{array.itemsize}")


def assert_same(got, expected):
    with np.errstate(invalid="ignore"):
        is_nan = np.isnan(expected.astype(np.float64))
        assert np.array_equal(np.isnan(got.astype(np.float64)), is_nan)
    assert np.array_equal(bits(got)[~is_nan], bits(expected)[~is_nan])


def finite_floats(dtype, count, seed):
    """Of every size, and near 1 so that sums round."""
    random, size = np.random.default_rng(seed), np.dtype(dtype).itemsize
    wild = random.integers(0, 256, count * size, np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        keep = np.isfinite(wild.astype(np.float64)) & (random.random(count) < 0.4)
    return np.where(keep, wild, random.standard_normal(count).astype(dtype))


def rounded(exact, dtype, mode):
    facts = ml_dtypes.finfo(dtype)
    exponent = abs(exact).numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, facts.minexp) - facts.nmant)
    steps = exact / unit
    value = (
        unit * {"rn": round(steps), "rz": int(steps), "rm": steps // 1, "rp": -(-steps // 1)}[mode]
    )
    if abs(value) > Fraction(float(facts.max)):
        overflows = mode in ("rn", "rp" if exact > 0 else "rm")
        value = np.inf if overflows else float(facts.max)
    return abs(float(value)) * (1 if exact > 0 else -1)


OPERATIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "fma": lambda a, b, c: a * b + c,
    "div": lambda a, b: a / b,
    "rcp": lambda a: 1 / a,
}


@pytest.mark.parametrize("vectors", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("kind", ["f32", "f64", "f16", "bf16"])
def test_arithmetic_rounds_once_in_every_mode(kind, vectors):
    is_half, dtype = kind.endswith("16"), FLOATS[kind]
    for name, operation in list(OPERATIONS.items())[: 4 if is_half else None]:
        sources = [
            finite_floats(dtype, 128, seed) for seed in range(operation.__code__.co_argcount)
        ]
        exact = [
            operation(*(Fraction(float(x)) for x in each)) for each in zip(*sources, strict=True)
        ]
        for mode in ["rn"] if is_half else ["rn", "rz", "rm", "rp"]:
            got = apply(
                f"{name}.{mode}.{kind}", dtype, *sources, options=["--host-vectors", vectors]
            )
            assert np.array_equal(got, np.array([rounded(x, dtype, mode) for x in exact], dtype)), (
                name,
                mode,
            )


@pytest.mark.parametrize("mode", ["rn", "rz", "rm", "rp"])
@pytest.mark.parametrize(
    ("to", "source"),
    [("f16", "f32"), ("bf16", "f32"), ("f16", "f64"), ("f32", "f64"),
     ("f32", "u64"), ("bf16", "s64"), ("f64", "s64"), ("f32", "s32")],
)  # fmt: skip
def test_conversions_round_once(to, source, mode):
    values = finite_floats(FLOATS[f"f{source[1:]}"], 256, 0)
    values = (
        values
        if source in FLOATS
        else values.view(f"{source[0].replace('s', 'i')}{values.itemsize}")
    )
    expected = np.array([rounded(Fraction(x.item()), FLOATS[to], mode) for x in values], FLOATS[to])
    assert_same(apply(f"cvt.{mode}.{to}.{source}", FLOATS[to], values), expected)


@pytest.mark.parametrize("kind", ["e4m3", "e5m2", "e3m2", "e2m3", "e2m1"])
def test_small_floats_agree_with_ml_dtypes(kind):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    values = halves[~np.isnan(halves)].astype(np.float32)
    largest = float(ml_dtypes.finfo(FLOATS[kind]).max)
    expected = np.clip(values, -largest, largest).astype(FLOATS[kind])
    there_and_back = f""".reg .b{8 if kind == "e2m1" else 16} %pair;
        cvt.rn.satfinite.{kind}x2.f32 %pair, {{1}}, 0f3f800000;
        cvt.rn.f16x2.{kind}x2 {{0}}, %pair"""
    got = apply(there_and_back, np.uint32, values).view(np.float16).reshape(-1, 2)
    assert_same(got[:, 1].copy(), expected.astype(np.float16))
    assert np.all(got[:, 0] == 1)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ex2", np.exp2),
        ("lg2", np.log2),
        ("sin", np.sin),
        ("tanh", np.tanh),
        ("rsqrt", lambda x: 1 / np.sqrt(x)),
    ],
)
def test_approximations_are_within_an_ulp(name, function):
    values = np.concatenate(
        [finite_floats(np.float32, 512, 0), np.linspace(-160, 130, 999, dtype=np.float32)]
    )
    with np.errstate(all="ignore"):
        expected = function(values.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(
        apply(f"{name}.approx.f32", np.float32, values), expected, 1.2e-7, 2e-45
    )


NAN, INF, ONE, SIGN = 0x7FFFFFFF, 0x7F800000, 0x3F800000, 0x80000000
CORNERS = [
    ("add.ftz.f32", 0x00400000, 0x00400000, 0), ("add.f32", 0x00400000, 0x00400000, 0x00800000),
    ("mul.ftz.f32", SIGN | 0x00800000, 0x3F000000, SIGN), ("add.sat.f32", INF, SIGN | INF, 0),
    ("add.f32", INF, SIGN | INF, NAN), ("min.f32", 0, SIGN, SIGN), ("max.f32", NAN, ONE, ONE),
    ("max.NaN.f32", ONE, 0xFFC00001, NAN), ("min.xorsign.abs.f32", SIGN | INF, ONE, SIGN | ONE),
    ("copysign.f32", SIGN, ONE, SIGN | ONE), ("neg.f16x2", 0x3C00BC00, 0xBC003C00),
    ("fma.rn.relu.f16x2", 0xBC003C00, 0x3C003C00, 0x00003C00, 0x00004000),
    ("add.ftz.f16x2", 0x02003C00, 0x02003C00, 0x00004000),
    ("cvt.rzi.s32.f32", NAN, 0), ("cvt.rzi.s32.f32", INF, NAN), ("cvt.rni.u32.f32", SIGN | ONE, 0),
    ("cvt.rni.s32.f32", 0x40200000, 2), ("cvt.rmi.s32.f32", SIGN | 1, -1),
    ("cvt.rmi.ftz.s32.f32", SIGN | 1, 0), ("cvt.rzi.s8.f32", 0xC4000000, -128),
    ("cvt.rna.tf32.f32", 0x3F801000, 0x3F802000), ("cvt.rn.tf32.f32", 0x3F801000, ONE),
    ("cvt.rn.satfinite.f16x2.f32", INF, NAN, 0x7BFF7FFF), ("cvt.rm.f32.u32", 0, 0),
    ("cvt.sat.u8.s32", -5, 0), ("cvt.s32.s8", 0x180, -128), ("cvt.u32.s16", 0x8000, 0xFFFF8000),
    ("cvt.pack.sat.s8.s32.b32", 300, -300, 0x1234, 0x12347F80),
    ("set.ltu.f32.f32", NAN, 0, ONE), ("set.ne.u32.f32", NAN, 0, 0), ("set.hi.s32.u32", -1, 1, -1),
    ("slct.b32.f32", 1, 2, SIGN, 1), ("add.sat.s32", NAN, 1, NAN), ("div.s32", SIGN, -1, SIGN),
    ("rem.s32", -7, 2, -1), ("mul.hi.s32", -1, 2, -1), ("mul24.hi.s32", 0xFFFFFF, 1, -1),
    ("sad.s32", -3, 4, 10, 17), ("max.relu.s16x2", 0xFFFF0005, 0x80000001, 5),
    ("dp4a.s32.u32", 0xFF010203, 0xFF010101, 9, -240),
    ("dp2a.hi.u32.s32", 0x00020003, 0xFF040000, 0, 10),
    ("shl.b32", 1, 32, 0), ("shr.s32", SIGN, 99, -1), ("shf.l.wrap.b32", SIGN, 1, 33, 3),
    ("shf.r.clamp.b32", 1, 2, 99, 2), ("bfe.s32", 0xF0, 4, 4, -1), ("bfe.s32", SIGN, 40, 4, -1),
    ("bfe.u32", -1, 28, 9, 15), ("bfi.b32", 0xF, 0, 30, 4, 0xC0000000), ("bfind.s32", -2, 0),
    ("bfind.shiftamt.u32", 1, 31), ("brev.b32", 6, 0x60000000), ("clz.b32", 0, 32),
    ("fns.b32", 0xAAAAAAAA, 3, -1, 3), ("fns.b32", 0xAAAAAAAA, 2, 2, 5),
    ("szext.wrap.s32", 4, 3, -4),
    ("bmsk.clamp.b32", 30, 9, 0xC0000000), ("prmt.b32", 0x83020100, 0x07060504, 0xB470, 0xFF040700),
    ("prmt.b32.b4e", 0x03020100, 0x07060504, 1, 0x06070001), ("cnot.b32", 0, 1),
    ("lop3.b32 {0}, {1}, {2}, {3}, (0xf0 & 0xcc) ^ ~0xaa", 0xF0, 0xCC, 0xAA, ~0x6A),
    ("vadd4.u32.u32.u32.sat", 0xF0010203, 0x20010101, 0, 0xFF020304),
    ("vabsdiff2.s32.s32.s32.add", 0xFFFF0005, 0x00020001, 10, 17),
    ("vset4.s32.u32.lt {0}.b20, {1}, {2}.b4444, {3}", 0x00FF0001, 1, 0x77777777, 0x77017700),
    ("vsub.s32.u32.u32.sat {0}.b1, {1}.h1, {2}.b0, {3}", 0x00010000, 200, 0x1234, 0x8034),
    ("vshr.u32.u32.u32.clamp.add", 0x100, 4, 5, 21),
    ("vavrg2.s32.s32.s32", -1, 0xFFFE0002, 0, 0xFFFE0001),
    ("cvt.rs.f16x2.f32", ONE | 0x1000, ONE | 0x1000, 0x10000FFF, 0x3C013C00),
    ("cvt.rs.bf16x2.f32", SIGN | ONE | 1, 0x7F7FFFFF, 0xFFFF0001, 0xBF817F80),
    ("cvt.rs.satfinite.e4m3x4.f32 {0}, {{{1}, {1}, {1}, {1}}}, {2}", ONE | 1 << 19, 0x00018000,
     0x39383839),
    ("cvt.rs.satfinite.e5m2x4.f32 {0}, {{{1}, 0f7F800000, 0.0, -2.0}}, {2}", ONE, -1, 0x3C7B00C0),
    ("cvt.rs.relu.satfinite.e2m1x4.f32 %h0, {{1.25, 1.25, -1.0, 9.0}}, {1}; cvt.u32.u16 {0}, %h0",
     0x80000000, 0x2307),
    ("cvt.rn.satfinite.s2f6x2.f32 %h0, {1}, -3.0; cvt.u32.u16 {0}, %h0", ONE, 0x4080),
    ("cvt.rn.satfinite.relu.scaled::n2::ue8m0.s2f6x2.bf16x2 %h0, {1}, 0x807f; cvt.u32.u16 {0}, %h0",
     0x3F80BF80, 0x2000),
    ("cvt.u16.u32 %h0, {1}; cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 {0}, %h0, 0x807f", 0x40C0,
     0x4000BF80),
    ("fma.rn.oob.f16x2", 0x7FF73C00, 0x3C003C00, 0x3C003C00, 0x4000),
    ("vmad.s32.s32.u32.sat {0}, {1}, {2}, -{3}", SIGN, 2, 1, SIGN),
    ("vmad.s32.u32.u32 {0}, -{1}.b1, {2}.h1, {3}", 0x300, 0x50000, 1, -14),
    ("vmad.u32.u32.u32.po.shr15", 0x8000, 0xFFFFFFFF, 0x7FFF, 0),
    ("mov.u32 {0}, %ntid.w; add.u32 {0}, {0}, {1}", 3, 3),
    ("add.cc.u32 {0}, {1}, {1}; addc.u32 {0}, {2}, {2}", SIGN, 2, 5),
    ("sub.cc.u32 {0}, 0, {1}; subc.u32 {0}, {2}, 0", 1, 2, 1),
    ("setp.eq.u32 %p1, 0, 0; @%p1 setp.ne.u32 %p1|%p2, {1}, {1}; selp.u32 {0}, 4, 5, %p2", 0, 4),
]  # fmt: skip


def test_corners():
    wrong = []
    for instruction, *values in CORNERS:
        *sources, expected = (np.array([value % 2**32], np.uint32) for value in values)
        if (got := apply(instruction, np.uint32, *sources)) != expected:
            wrong.append((instruction, hex(got[0])))
    assert wrong == []
