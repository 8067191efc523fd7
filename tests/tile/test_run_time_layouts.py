"""Loops over arguments whose offsets and strides are given at run time."""

import itertools
import random
import re
import sys

import numpy as np
import pytest
from harness import ROOT
from tile.kernels import assemble, compile_text, kernel, numbers, options_of, product

from sim import running

sys.path.insert(0, str(ROOT / "bench"))
from bench_compile import both_ptx, inner_loop
from tile_kernels import Matmul

UNITS = ["sm_70", "sm_80", "gfx942", "gfx1100"]
TYPES = """!x = memref<16x48xf16, strided<[?, 1], offset: ?>>
!d = memref<16x16xf32>
!a = !tile.matrix<16x16xf16, a>
!b = !tile.matrix<16x16xf16, b>
!c = !tile.matrix<16x16xf32, acc>
"""
STEP = """%a = tile.load %A[%c0, %k] : !x -> !a
%b = tile.load %B[%c0, %k] {transpose} : !x -> !b
%next = tile.mma %a, %b, %sums : !a, !b, !c"""


def summing(step=STEP, types=TYPES):
    """D += A * transpose(B), twice over, in two nested loops."""
    body = f"""%c = tile.load %D[%c0, %c0] : !d -> !c
    %d = scf.for %round = %c0 to %c2 step %c1 iter_args(%outer = %c) -> !c {{
      %inner = scf.for %k = %c0 to %c48 step %c16 iter_args(%sums = %outer) -> !c {{
        {step}
        scf.yield %next : !c
      }}
      scf.yield %inner : !c
    }}
    tile.store %d, %D[%c0, %c0] : !c, !d"""
    return types + kernel({"A": "!x", "B": "!x", "D": "!d"}, body)


@pytest.mark.parametrize("unit", UNITS)
def test_any_offset_and_stride_gives_the_same_sums(unit, tmp_path):
    """`run` gives a memref no offset, so the fields of the descriptors are passed one by one."""
    assemble(summing(), unit)
    path = tmp_path / "k.ll"
    path.write_text(compile_text(summing(), unit, "--emit", "llvm").stdout)
    buffers = [numbers("f16", 1200, seed=seed) for seed in (1, 2)]
    sums = numbers("f32", 16, 16)
    for layouts in [
        [(0, 64), (16, 48)],
        [(1, 64), (0, 64)],
        [(0, 64), (3, 64)],
        [(2, 64), (4, 64)],
        [(8, 49), (0, 64)],
        [(0, 64), (8, 50)],
    ]:
        arguments, factors = [], []
        for buffer, (offset, stride) in zip(buffers, layouts, strict=True):
            arguments += [0, buffer, offset, 16, 48, stride, 1]
            factors.append(buffer[offset + np.add.outer(stride * np.arange(16), range(48))])
        arguments += [0, sums, 0, 16, 16, 16, 1]
        got = running.run(path, arguments, chip=options_of(unit)[1])[-1]
        expected = sums + 2 * product(factors[0], factors[1].T)
        np.testing.assert_array_equal(got, expected, err_msg=str(layouts))


@pytest.mark.parametrize("unit", UNITS)
def test_each_product_is_written_once(unit):
    def products(text):
        code = compile_text(text, unit, "--emit", "llvm").stdout
        return len(re.findall(r"call .*(\.mma\.|mfma|amdgcn\.wmma)", code))

    dense = TYPES.replace(", strided<[?, 1], offset: ?>", "")
    assert products(summing()) == products(summing(types=dense)) > 0


def test_a_promise_of_alignment_spares_the_tests():
    promise = "".join(f"%{x}2 = memref.assume_alignment %{x}, 16 : !x\n" for x in "AB")
    types = TYPES.replace("[?,", "[64,")
    promised = promise + STEP.replace("%A[", "%A2[").replace("%B[", "%B2[")
    assert "ld.global.b16" in compile_text(summing(STEP, types), "sm_80").stdout
    assert "ld.global.b16" not in compile_text(summing(promised, types), "sm_80").stdout


def test_a_fault_in_such_a_loop_is_reported_once():
    parted = f"""%lane = gpu.lane_id
    %is_low = arith.cmpi ult, %lane, %c7 : index
    scf.if %is_low {{ gpu.barrier }}
    {STEP}"""
    errors = compile_text(summing(parted), "sm_80", command="check", status=1).stderr
    assert errors.count("error: ") == errors.count("needs the whole warp, but thread") == 1


ROUNDS = """!x = memref<64x128xf16, strided<[128, 1], offset: ?>>
!d = memref<16x16xf32>
!log = memref<128xi64>
!a = !tile.matrix<16x16xf16, a>
!b = !tile.matrix<16x16xf16, b>
!c = !tile.matrix<16x16xf32, acc>
"""


def rounds(between="", attributes=""):
    """Two products in each round from `first` to `end`, which also notes its counter."""
    body = f"""%c = tile.load %D[%c0, %c0] : !d -> !c
    %d = scf.for {attributes} %k = %first to %end step %c32 iter_args(%sums = %c) -> !c {{
      %a = tile.load %X[%c0, %k] : !x -> !a
      %b = tile.load %X[%c16, %k] : !x -> !b
      %half = tile.mma %a, %b, %sums : !a, !b, !c
      {between}
      %j = arith.addi %k, %c16 : index
      %a2 = tile.load %X[%c0, %j] : !x -> !a
      %b2 = tile.load %X[%c16, %j] {{transpose}} : !x -> !b
      %next = tile.mma %a2, %b2, %half : !a, !b, !c
      %number = arith.index_cast %j : index to i64
      memref.store %number, %L[%k] : !log
      scf.yield %next : !c
    }}
    tile.store %d, %D[%c0, %c0] : !c, !d"""
    first = "%first = arith.muli %from, %c32 : index\n"
    parameters = {"X": "!x", "D": "!d", "L": "!log", "from": "index", "end": "index"}
    return ROUNDS + kernel(parameters, first + body)


OVERWRITE = """%ahead = arith.addi %k, %c16 : index
    %two = arith.constant 2.0 : f16
    gpu.barrier
    memref.store %two, %X[%c0, %ahead] : !x
    gpu.barrier"""


@pytest.mark.parametrize("attributes", ["", "unsigned"])
@pytest.mark.parametrize("between", ["", OVERWRITE], ids=["plain", "overwritten"])
def test_every_round_runs_once_and_in_order(between, attributes, tmp_path):
    path = tmp_path / "k.ll"
    path.write_text(compile_text(rounds(between, attributes), "sm_80", "--emit", "llvm").stdout)
    buffer, sums = numbers("f16", 64 * 128 + 8), numbers("f32", 16, 16)
    for offset, (first, end) in itertools.product([0, 1, 8], [(0, 0), (0, 1), (1, 97), (3, 5)]):
        x = buffer[offset:][: 64 * 128].reshape(64, 128).copy()
        expected, log = sums, np.zeros(128, np.int64)
        arguments = [0, buffer, offset, 64, 128, 128, 1, 0, sums, 0, 16, 16, 16, 1]
        got = running.run(path, [*arguments, 0, log, 0, 128, 1, first, end], chip="sm_80")
        for k in range(32 * first, end, 32):
            x[0, k + 16] = 2 if between else x[0, k + 16]
            expected = expected + product(x[:16, k : k + 16], x[16:32, k : k + 16])
            expected = expected + product(x[:16, k + 16 : k + 32], x[16:32, k + 16 : k + 32].T)
            log[k] = k + 16
        np.testing.assert_array_equal(got[1], expected)
        np.testing.assert_array_equal(got[2], log)


def test_the_narrow_loads_of_a_short_loop_come_before_it():
    def is_before(text):
        ptx = compile_text(text, "sm_80").stdout
        assert ptx.count("movmatrix") == 4
        assert ptx.count("mma.sync") == 4
        return ptx.rindex("ld.global.b16") < ptx.index("movmatrix")

    assert is_before(rounds())
    assert not is_before(rounds(OVERWRITE))


def test_such_a_loop_draws_no_warning():
    assert not compile_text(rounds(), "sm_80", command="check").stderr


SHAPES = list(itertools.product((1, 2, 4), (1, 2, 4), (False, True)))
KINDS = [("f16", "f32"), ("f16", "f16"), ("si8", "i32")]


def check_product(shape, kind, chip, folder):
    tiles, steps, is_turned = shape
    one = Matmul(tiles, steps, "%K", *kind, transposes_b=is_turned, has_offsets=True)
    assemble(str(one), chip)
    path = folder / "k.ll"
    path.write_text(compile_text(str(one), chip, "--emit", "llvm").stdout)
    side, depth, size = 16 * tiles, 32 * steps, 128 * 1024
    buffers = [numbers(kind[i // 2], size + 16, seed=i) % 3 for i in range(3)]
    for offsets in [(0, 16, 0), (1, 0, 0), (0, 3, 1), (2, 4, 2)]:
        pairs = list(zip(buffers, offsets, strict=True))
        a, b, c = (buffer[offset:][:size].reshape(-1, 1024).copy() for buffer, offset in pairs)
        b = b.T if is_turned else b
        c[:side, :side] = product(a[:side, :depth], b[:depth, :side], c[:side, :side])
        fields = [x for buffer, offset in pairs for x in (0, buffer, offset, 1024, 1024, 1024, 1)]
        got = running.run(path, [*fields, depth], chip=chip)[2]
        np.testing.assert_array_equal(got[offsets[2] :][:size], c.ravel(), err_msg=str(offsets))


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "gfx1201"])
def test_loads_that_share_a_test(chip, kind, tmp_path):
    for shape in [(2, 1, False), random.Random(chip + kind[1]).choice(SHAPES)]:
        check_product(shape, kind, chip, tmp_path)


@pytest.mark.conformance
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
@pytest.mark.parametrize("chip", ["sm_72", "sm_75", "sm_90", "gfx90a", "gfx1100", "gfx1201"])
def test_loads_that_share_a_test_in_every_shape(chip, kind, tmp_path):
    for shape in SHAPES:
        check_product(shape, kind, chip, tmp_path)


@pytest.mark.conformance
@pytest.mark.parametrize("has_offsets", [False, True])
@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("tiles", [1, 2, 3, 4])
def test_no_loop_is_longer_than_stock_mlirs(tiles, is_turned, has_offsets, tmp_path):
    for steps, chip in itertools.product((1, 2, 3, 4, 6, 8, 12, 16, 32), ("sm_80", "sm_90")):
        one = Matmul(tiles, steps, "%K", transposes_b=is_turned, has_offsets=has_offsets)
        (tmp_path / "k.mlir").write_text(str(one))
        ours, stock = (inner_loop(ptx, chip) for ptx in both_ptx(tmp_path / "k.mlir", chip))
        assert "spills" not in ours, (steps, chip)
        assert float(re.match(r"[\d.]+", ours)[0]) <= float(re.match(r"[\d.]+", stock)[0]), steps
