"""Random programs give the same bytes on the simulator as the same IR does on the host."""

import os
import re

import numpy as np
import pytest
from harness import call, ptxas, warpmat_llc
from kernels import llvm, simulate
from random_flow import ASSEMBLY, Flow
from random_programs import INPUT_BYTES, SLOT_BYTES, Program

THREADS = 16
FLAGS = [["-mcpu=sm_75"], ["-mcpu=sm_80", "-nvptx-short-ptr"], ["-mcpu=sm_90"], ["-mcpu=sm_100"]]
# What opt does to a program first. Each pass leaves other patterns behind.
PASSES = {
    Program: ["", "", "", "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg"],
    Flow: [
        "mem2reg",
        "mem2reg,simplifycfg",
        "mem2reg,loop-simplify,lcssa",
        "mem2reg,loop-rotate,simplifycfg,early-cse",
        "default<O2>",
    ],
}


def inputs(seed):
    """Random bytes, with runs of zeros and ones so that carries and comparisons have work."""
    generator = np.random.default_rng(seed)
    data = generator.integers(0, 256, (THREADS, INPUT_BYTES), dtype=np.uint8)
    data[1] = generator.choice([0, 0, 0, 1, 255, 128], INPUT_BYTES)
    data[2] = np.repeat(generator.choice([0, 255, 0x3F, 0x40, 0x7F], INPUT_BYTES // 4), 4)
    return data


def check_llvm(done):
    if "LLVM ERROR" in done.stderr:
        pytest.skip("LLVM itself gives up on this program")
    assert done.returncode == 0, done.stderr


def optimised(text, passes):
    if not passes:
        return text
    done = llvm("opt", "-S", "-mtriple=nvptx64", f"-passes={passes}", input=text, status=None)
    check_llvm(done)
    return re.sub(r'^target .*|"target-\w+"="\S*"', "", done.stdout, flags=re.M)


def on_host(program, text, data, folder):
    size, escaped = program.output_bytes, "".join(f"\\{byte:02x}" for byte in data.flat)
    calls = "".join(
        f"  call void @{program.name}(ptr getelementptr (i8, ptr @in, i64 {i * INPUT_BYTES}),"
        f" ptr getelementptr (i8, ptr @out, i64 {i * size}), i32 {i})\n"
        for i in range(THREADS)
    )
    (folder / "host.ll").write_text(f"""{text}
@in = global [{data.size} x i8] c"{escaped}", align 16
@out = global [{THREADS * size} x i8] zeroinitializer, align 16
declare i64 @write(i32, ptr, i64)
define i32 @main() {{
{calls}  call i64 @write(i32 1, ptr @out, i64 {THREADS * size})
  ret i32 0
}}""")
    # x86's back end lacks some operations on vectors of wide integers.
    llvm("opt", "-passes=scalarizer", "host.ll", "-o", "host.bc", cwd=folder)
    run = "LLVM_DISABLE_SYMBOLIZATION=1 lli-22 -O0 -fast-isel=0 -mcpu=x86-64-v2 host.bc > host.out"
    check_llvm(call("sh", "-c", run, cwd=folder, status=None))
    return np.fromfile(folder / "host.out", np.uint8).reshape(THREADS, size)


def as_kernel(program, text):
    """The function itself becomes the kernel, so that its pointers are known to be global."""
    prologue = f"""define ptx_kernel void @kernel(ptr %inputs, ptr %outputs) {{
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %in = getelementptr [{INPUT_BYTES} x i8], ptr %inputs, i32 %thread
  %out = getelementptr [{program.output_bytes} x i8], ptr %outputs, i32 %thread
"""
    text = re.sub(r"(call .*)@mix", rf"\1{ASSEMBLY}", text)
    return re.sub(rf"define .*@{program.name}\(.*\nentry:\n", prologue, text)


def check(kind, seed, folder, assembles):
    program, data, flags = kind(seed), inputs(seed), FLAGS[seed // 4 % len(FLAGS)]
    text = optimised(program.text(), PASSES[kind][seed % len(PASSES[kind])])
    expected = on_host(program, text, data, folder)
    ptx, chip = folder / "kernel.ptx", flags[0].removeprefix("-mcpu=")
    (folder / "kernel.ll").write_text(as_kernel(program, text))
    warpmat_llc(*flags, folder / "kernel.ll", "-o", ptx)
    if assembles:
        ptxas(ptx, chip, "-O0")
    _, got = simulate(ptx, chip, data, np.zeros_like(expected), threads=THREADS)
    wrong = np.flatnonzero((got != expected).any(axis=0))
    slots = sorted({(place - INPUT_BYTES) // SLOT_BYTES for place in wrong if place >= INPUT_BYTES})
    assert not wrong.size, f"seed {seed}: {[program.slots[slot] for slot in slots[:3]] or 'memory'}"


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("kind", PASSES)
def test_random_program(kind, seed, tmp_path):
    check(kind, seed, tmp_path, assembles=seed % 4 == 0)


@pytest.mark.conformance
@pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("WARPMAT_SEEDS", "24,1000").split(",")))
)
@pytest.mark.parametrize("kind", PASSES)
def test_many_random_programs(kind, seed, tmp_path):
    if kind is Program and seed in (1647, 1760):
        pytest.skip("x86's back end miscompiles a vector of i3 or i1 in it")
    check(kind, seed, tmp_path, assembles=seed % 25 == 0)
