"""Dot products that GPUs computed, each on the diagonal of a product that runs as PTX."""

import numpy as np
import pytest
from catalogue import rows
from harness import reference
from sim.matrices import (
    core_matrices,
    from_registers,
    run_in_registers,
    run_wmma,
    to_registers,
    width,
)

CHIPS = {"v100": "sm_70", "a100": "sm_80", "a2": "sm_86", "ada": "sm_89", "l40s": "sm_89",
         "h100": "sm_90a", "h200": "sm_90a", "b200": "sm_100a"}  # fmt: skip
SIDE = 8


def product(chip, family, element, total, a, b, c):
    if family == "wmma":
        types = f"{total}.{total}" if element == "f16" else f"f32.{element}.{element}.f32"
        name = f"wmma.mma.sync.aligned.row.col.m16n16k{a.shape[2]}.{types}"
        return run_wmma(name, chip, (element, total, total), a, b, c)
    types = f"{total}.{element}.{element}"
    name = (f"mma.sync.aligned.m16n8k32.row.col.{types}.{total}" if family == "mma"
            else f"wgmma.mma_async.sync.aligned.m64n8k32.{types}")  # fmt: skip
    row = next(row for row in rows("nvidia") if row["name"] == name)
    given = {"a": to_registers(row, "a", a[:, None])}
    if family == "mma":
        given |= {"b": to_registers(row, "b", b[:, None]), "c": to_registers(row, "c", c[:, None])}
        out = run_in_registers(row, chip, "d, a, b, c", given)
    else:
        given |= {"d": to_registers(row, "d", c[:, None]), "use_d": "%p1", "sign_a": 1, "sign_b": 1}
        shared = {"b_desc": core_matrices(b.transpose(0, 2, 1), 8)}
        out = run_in_registers(row, chip, "d, a, b_desc, use_d, sign_a, sign_b", given, shared)
    return from_registers(row, "d", out)[:, 0]


@pytest.mark.parametrize("gpu", CHIPS)
def test_every_recorded_dot_product_has_the_same_bits(gpu):
    files = sorted(reference("hardware-vectors").glob(f"{gpu}_*.txt"))
    assert files
    for file in files:
        _, family, element, total = file.stem.split("_")
        lines = [[int(word, 16) for word in line.split()] for line in file.read_text().splitlines()]
        records = np.array(lines, np.uint64).reshape(-1, SIDE, len(lines[0]))
        used = records.shape[2] // 2 - 1
        m, n, k = (
            64 if family == "wgmma" else 16,
            16 if family == "wmma" else 8,
            256 // width(element),
        )
        a, b, c = (
            np.zeros((len(records), *shape), np.uint64) for shape in [(m, k), (k, n), (m, n)]
        )
        diagonal = np.arange(SIDE)
        a[:, :SIDE, :used] = records[..., :used]
        b[:, :used, :SIDE] = records[..., used:-2].transpose(0, 2, 1)
        c[:, diagonal, diagonal] = records[..., -2]
        d = product(CHIPS[gpu], family, element, total, a, b, c)
        assert np.array_equal(d[:, diagonal, diagonal], records[..., -1]), file.name
