"""Random programs give the same bytes on the simulator as the same IR does on the host."""

import os

import numpy as np
import pytest
from harness import call, ptxas, warpmat, warpmat_llc
from random_programs import INPUT_BYTES, SLOT_BYTES, Program

THREADS = 4
FLAGS = [["-mcpu=sm_75"], ["-mcpu=sm_80", "-nvptx-short-ptr"], ["-mcpu=sm_90"]]


def inputs(seed):
    """Random bytes, with runs of zeros and ones so that carries and comparisons have work."""
    generator = np.random.default_rng(seed)
    data = generator.integers(0, 256, (THREADS, INPUT_BYTES), dtype=np.uint8)
    data[1] = generator.choice([0, 0, 0, 1, 255, 128], INPUT_BYTES)
    data[2] = np.repeat(generator.choice([0, 255, 0x3F, 0x40, 0x7F], INPUT_BYTES // 4), 4)
    return data


def on_host(program, data, folder):
    size, escaped = program.output_bytes, "".join(f"\\{byte:02x}" for byte in data.flat)
    calls = "".join(
        f"  call void @{program.name}(ptr getelementptr (i8, ptr @in, i64 {i * INPUT_BYTES}),"
        f" ptr getelementptr (i8, ptr @out, i64 {i * size}))\n"
        for i in range(THREADS)
    )
    (folder / "host.ll").write_text(f"""{program.text()}
@in = global [{data.size} x i8] c"{escaped}", align 16
@out = global [{THREADS * size} x i8] zeroinitializer, align 16
declare i64 @write(i32, ptr, i64)
define i32 @main() {{
{calls}  call i64 @write(i32 1, ptr @out, i64 {THREADS * size})
  ret i32 0
}}""")
    call("sh", "-c", "lli-22 -O0 -fast-isel=0 -mcpu=x86-64-v2 host.ll > host.out", cwd=folder)
    return np.fromfile(folder / "host.out", np.uint8).reshape(THREADS, size)


def translated(program, flags, folder):
    """The function becomes the kernel, so that its pointers are known to be global."""
    prologue = f"""define ptx_kernel void @kernel(ptr %inputs, ptr %outputs) {{
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %in = getelementptr [{INPUT_BYTES} x i8], ptr %inputs, i32 %thread
  %out = getelementptr [{program.output_bytes} x i8], ptr %outputs, i32 %thread
"""
    text = program.text().replace(
        f"define void @{program.name}(ptr %in, ptr %out) {{\nentry:\n", prologue
    )
    (folder / "kernel.ll").write_text(text)
    warpmat_llc(*flags, folder / "kernel.ll", "-o", folder / "kernel.ptx")
    return folder / "kernel.ptx"


def check(seed, folder, assembles):
    program, data, flags = Program(seed), inputs(seed), FLAGS[seed % len(FLAGS)]
    expected = on_host(program, data, folder)
    ptx, chip = translated(program, flags, folder), flags[0].removeprefix("-mcpu=")
    if assembles:
        ptxas(ptx, chip, "-O0")
    np.save(folder / "in.npy", data)
    np.save(folder / "out.npy", np.zeros_like(expected))
    warpmat(
        "run",
        ptx,
        "-t",
        chip,
        "--grid=1",
        f"--block={THREADS}",
        "in.npy",
        "out.npy",
        "--save",
        "1=got.npy",
        cwd=folder,
    )
    wrong = np.flatnonzero((np.load(folder / "got.npy") != expected).any(axis=0))
    slots = sorted({(place - INPUT_BYTES) // SLOT_BYTES for place in wrong if place >= INPUT_BYTES})
    assert not wrong.size, f"seed {seed}: {[program.slots[slot] for slot in slots[:3]] or 'memory'}"


@pytest.mark.parametrize("seed", range(24))
def test_random_program(seed, tmp_path):
    check(seed, tmp_path, assembles=seed < 6)


@pytest.mark.conformance
@pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("WARPMAT_SEEDS", "24,1000").split(",")))
)
def test_many_random_programs(seed, tmp_path):
    check(seed, tmp_path, assembles=seed % 10 == 0)
