"""Wrong kernels get an error with their line, block, warp and lane. Each has a right twin."""

import os
import pty
import random
import re
import subprocess

import numpy as np
import pytest
from harness import BIN
from sim.running import fault, launch, ptx, run

FIRST_LINE = 9  # of a body
MMA = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r1, %r2}, {%r3, %r4}, {%r5}, {%r1, %r2};"
WMMA = "wmma.load.c.sync.aligned.row.m16n16k16.f16 {%r1, %r2, %r3, %r4},"
WGMMA = (
    "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1, %r2}, 64, 64, 1, 1, 1, 0, 0;"
    " wgmma.commit_group.sync.aligned;"
)
OWN = ".shared .align 128 .b8 s[1024]; mov.u32 %r9, s; mad.lo.u32 %r8, %t, 4, %r9;"
OTHER = "xor.b32 %r7, %r8, 128;"
BARRIER = (
    ".shared .align 8 .b64 m; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [m], 1;"
    " bar.sync 0;"
)
WAIT = "W: mbarrier.try_wait.parity.shared.b64 %p1, [m], 0; @!%p1 bra W;"
BULK = (
    "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [%a_], 512, [m];"
)
STORE = "cp.async.bulk.global.shared::cta.bulk_group [%a_], [s], 512; cp.async.bulk.commit_group;"
EXPECT = "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [m],"
CLUSTER = "barrier.cluster.arrive; barrier.cluster.wait;"
FIRST_WARP = "setp.lt.u32 %p0, %t, 32;"

# The text has <<wrong|right>> where the twins differ, and the fault is on its last line.
CASES = {
    "past the end": (
        "mad.wide.u32 %d0, %t, 8, %a_;\nld.global.u64 %d1, [%d0 + <<8|0>>];",
        "out-of-bounds read of 8 bytes at offset 1024 of argument 0", "warp 3, lane 31"),
    "before the start": (
        "st.u8 [%a_ + <<-1|0>>], %t;", "out-of-bounds write of 1 byte at offset -1", "lane 0"),
    "null": ("mov.u64 %d0, <<0|%a_>>; ld.u32 %r0, [%d0];", "null pointer", "warp 0"),
    "misaligned": (
        "ld.global.v2.u32 {%r0, %r1}, [%a_ + <<4|8>>];", "misaligned read of 8 bytes", "lane 0"),
    "one lane misaligned": (
        f"{OWN} setp.eq.u32 %p0, %t, 9; @%p0 add.u32 %r8, %r8, <<2|4>>; ld.shared.u32 %r1, [%r8];",
        "misaligned read of 4 bytes at offset 38", "lane 9"),
    "shared": (
        f"{OWN}\nst.shared.u32 [%r8 + <<516|512>>], 1;",
        "offset 1024 of shared memory", "warp 3, lane 31"),
    "local": (
        ".local .b32 x[2];\nst.local.u32 [x + <<8|4>>], 1;", "offset 8 of local memory", "lane 0"),
    "constant": (
        ".const .b32 x; cvta.const.u64 %d0, x;\n<<st.u32 [%d0], 1|ld.u32 %r0, [%d0]>>;",
        "read-only", "lane 0"),
    "wrong space": (
        f"{OWN} cvta.shared.u64 %d0, s;\n"
        "ldmatrix.sync.aligned.m8n8.x1.b16 {%r1}, [<<%a_|%d0>>];",
        "reaches only shared memory", "lane 0"),
    "guarded mma": (
        f"setp.lt.u32 %p0, %t, <<40|32>>;\n@%p0 {MMA}", "by only lanes 0-7", "warp 1, lane 0"),
    "barrier in both arms": (
        "setp.lt.u32 %p0, %t, 16; @%p0 bra A; <<bar|barrier>>.sync 0; ret; "
        "A: <<bar|barrier>>.sync 0;", "must execute this instruction together", "warp 0"),
    "shuffle's mask": (
        "shfl.sync.bfly.b32 %r0, %t, 1, 31, <<0xffff|-1>>;", "leaves out a lane", "lane 16"),
    "varying address": (
        f"and.b32 %r0, %t, <<1|32>>; mad.wide.u32 %d0, %r0, 16, %a_;\n{WMMA} [%d0];",
        "address must be the same in every lane", "lane 1"),
    "odd stride": (f"{WMMA} [%a_], <<17|24>>;", "misaligned stride of 17 elements", "warp 0"),
    "read after write": (
        f"{OWN} st.shared.u32 [%r8], %t; <<|bar.sync 0;>>\n"
        "and.b32 %r7, %r8, -129; ld.shared.u32 %r1, [%r7];",
        "this read after another thread's write", "warp 1"),
    "write after read": (
        f"{OWN} ld.shared.u32 %r1, [s + 200]; <<|bar.sync 0;>>\nst.shared.u32 [%r8], %t;",
        "this write after another thread's read", "warp 1, lane 18"),
    "write after a read that followed a barrier": (
        f"{OWN} st.shared.u32 [%r8], 0; bar.sync 0; {OTHER} ld.shared.u32 %r1, [%r7];\n"
        "<<|bar.sync 0;>> setp.eq.u32 %p0, %t, 64; @%p0 st.shared.u32 [%r8], 1;",
        "this write after another thread's read", "warp 2"),
    "two writes": (
        f"{OWN}\nst.shared.u8 [s], <<%t|7>>;", "after another thread's write", "warp 0, lane 1"),
    "within a warp": (
        f"{OWN} st.shared.u32 [%r8], %t; xor.b32 %r7, %r8, 4; <<|bar.warp.sync -1;>>\n"
        "ld.shared.u32 %r1, [%r7];", "race at offset 4", "warp 0, lane 0"),
    "cp.async": (
        f"{OWN} cp.async.ca.shared.global [%r8], [%a_], 4; cp.async.commit_group;\n"
        "cp.async.wait_group <<1|0>>; ld.shared.u32 %r1, [%r8];",
        "does not wait for an asynchronous copy", "lane 0"),
    "cp.async of what is already there": (
        f"{OWN} st.shared.u32 [%r8], 0; cp.async.ca.shared.global [%r8], [%a_], 4;\n"
        "<<|cp.async.wait_all;>> ld.shared.u32 %r1, [%r8];", "asynchronous copy", "lane 0"),
    "bulk copy": (
        f"{OWN} {BARRIER} {EXPECT} 512; {BULK} <<bar.sync 0;|{WAIT}>>\nld.shared.u32 %r1, [%r8];",
        "does not wait for an asynchronous copy", "lane 0"),
    "source of a bulk store": (
        f"{OWN} {STORE} <<|cp.async.bulk.wait_group.read 0;>> bar.sync 0;\n"
        "st.shared.u32 [%r8], 0;", "asynchronous copy that reads", "lane 0"),
    "bulk store without a fence": (
        f"{OWN} st.shared.u32 [%r8], 0; <<|fence.proxy.async;>> bar.sync 0;\n{STORE}",
        "no fence.proxy.async", "lane 0"),
    "wgmma without a fence": (
        f"{OWN} st.shared.u32 [%r8], 0; <<|fence.proxy.async;>> bar.sync 0;\n{WGMMA}",
        "no fence.proxy.async", "warp 0"),
    "wgmma without a barrier": (
        f"{OWN} st.shared.u32 [%r8], 0; fence.proxy.async; <<|bar.sync 0;>>\n{WGMMA}",
        "no barrier orders this read", "warp 0"),
    "wgmma's result": (
        f"{OWN} {WGMMA} wgmma.wait_group.sync.aligned <<1|0>>;\nadd.f16x2 %r1, %r1, %r2;",
        "%r1 is used before wgmma.wait_group", "lane 0"),
    "a copy of wgmma's result": (
        f"{OWN} {WGMMA} mov.b32 %r3, %r1; mov.b32 {{%h0, %h1}}, %r3;\n"
        "wgmma.wait_group.sync.aligned <<1|0>>; st.b16 [%a_], %h1;", "%h1 is used", "lane 0"),
    "wgmma's input": (
        f"{OWN} {WGMMA} <<|wgmma.wait_group.sync.aligned 0;>> bar.sync 0;\n"
        "st.shared.u32 [%r8], 0;", "asynchronous matrix instruction that reads", "lane 0"),
    "part of a warpgroup": (
        f"{OWN} {FIRST_WARP} <<@%p0 ret;|>>\n{WGMMA}", "warps of a warpgroup must", "warp 1"),
    "descriptors of a warpgroup": (
        f"{OWN} {FIRST_WARP} selp.b64 %d0, 64, <<65|64>>, %p0;\n{WGMMA.replace('64, 1', '%d0, 1')}",
        "descriptor of B must be the same in every warp", "warp 1"),
    "too few at a barrier": ("bar.sync 1, <<160|128>>;", "deadlock", "warp 0"),
    "two counts at a barrier": (
        f"{FIRST_WARP} selp.b32 %r0, 128, <<64|128>>, %p0; bar.sync 1, %r0;",
        "counts 64 threads here, and 128", "warp 1"),
    "bytes that never come": (
        f"{OWN} {BARRIER} {EXPECT} <<528|512>>; {BULK}\n{WAIT}", "deadlock", "warp 0"),
    "no mbarrier": (
        f"{BARRIER} .shared .b64 n;\nmbarrier.test_wait.parity.shared.b64 %p1, [<<n|m>>], 0;",
        "no mbarrier has been initialised", "lane 0"),
    "an mbarrier too early": (
        BARRIER.replace("bar.sync 0;", "<<|bar.sync 0;>>")
        + "mbarrier.test_wait.parity.shared.b64 %p1, [m], 0;", "its initialisation", "warp 1"),
    "endless loop": (
        "L: ld.volatile.global.u32 %r0, [%a_]; setp.eq.u32 %p0, %r0, <<0|1>>; @%p0 bra L;",
        "deadlock", "warp 0"),
    "trap": ("setp.eq.u32 %p0, %t, <<77|777>>;\n@%p0 trap;", "trapped", "warp 2, lane 13"),
    "wild call": (
        "p: .callprototype _(); mov.u64 %d0, <<12|f>>;\ncall %d0, (), p;",
        "not a function", "lane 0"),
}  # fmt: skip


def twin(text, which):
    return re.sub(r"<<(.*?)\|(.*?)>>", rf"\{which}", text)


@pytest.mark.parametrize("name", CASES)
def test_the_wrong_twin_faults_and_the_right_one_does_not(name):
    text, message, place = CASES[name]
    wrong, right = (ptx(twin(text, i), before=".func f() { ret; }") for i in (1, 2))
    arguments = [np.zeros(1024, np.uint8)]
    error = fault(wrong, arguments, "--block", 128)
    assert error.startswith(f"k.ptx:{FIRST_LINE + text.count(chr(10))}:"), error
    assert message in error.splitlines()[0]
    assert re.search(f"block 0,0,0, .*{place}", error.splitlines()[1]), error
    run(right, arguments, "--block", 128)


def test_a_block_must_outlive_accesses_to_its_shared_memory():
    body = f"{OWN} mapa.shared::cluster.u32 %r8, %r8, 0; ld.shared::cluster.u32 %r1, [%r8];"
    assert "block 0,0,0, which has exited" in fault(ptx(body), [0], "--cluster", 2)
    run(ptx(body + CLUSTER), [0], "--cluster", 2)


def test_damaged_kernels_never_crash():
    choose = random.Random(0)
    kernels = [ptx(twin(text, 2)) for text, _, _ in CASES.values()]
    words = re.findall(r"%?\w+|\W", "".join(kernels)) + 200 * ["-1", "0xffffffff", "4096"]
    for _ in range(300):
        parts = re.findall(r"%?\w+|\W", choose.choice(kernels))
        at = choose.randrange(len(parts) // 2, len(parts))
        parts[at] = choose.choice(
            [word for word in words if word[0].isdigit() == parts[at][0].isdigit()]
        )
        options = ["--block", 128, "--max-steps", 10000]
        done, _ = launch("".join(parts), [np.zeros(1024, np.uint8)], *options, status=None)
        assert done.returncode == 0 or "k.ptx:" in done.stderr


def test_races_can_be_allowed():
    run(ptx(f"{OWN} st.shared.u8 [s], %t;"), [0], "--allow-races")


@pytest.mark.parametrize("chip", ["sm_75", "sm_80"])
def test_unused_ldmatrix_addresses_matter_only_before_sm_80(chip):
    body = f"""{OWN} setp.lt.u32 %p0, %t, 16; selp.b32 %r0, %r9, 0x123450, %p0;
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{%r1, %r2}}, [%r0];"""
    done, _ = launch(ptx(body, chip=chip), [0], chip=chip, status=int(chip == "sm_75"))
    assert ("lane 16" in done.stderr) == (chip == "sm_75")


def test_a_loop_that_keeps_counting_is_bounded_by_max_steps():
    error = fault(ptx("L: add.u64 %d0, %d0, 1; bra L;"), [0], "--max-steps", 100000, "--grid", 9)
    assert "after the 100000 instructions" in error
    assert "block 0,0,0" in error


def test_a_long_run_shows_progress_and_can_be_interrupted(tmp_path):
    (tmp_path / "k.ptx").write_text(ptx("L: add.u64 %d0, %d0, 1; bra L;"))
    np.save(tmp_path / "a.npy", np.zeros(1))
    screen, terminal = pty.openpty()
    words = ["run", "k.ptx", "-t", "sm_90a", "--on", "sim", "a.npy", "--save", "0=out.npy"]
    with subprocess.Popen([BIN / "warpmat", *words], cwd=tmp_path, stderr=terminal) as process:
        os.close(terminal)
        shown = os.read(screen, 100)
        process.terminate()
    assert b"0 of 1 blocks done" in shown
    assert not (tmp_path / "out.npy").exists()


def test_endless_recursion_overflows_the_stack():
    assert "stack overflow" in fault(ptx("call f;", before=".func f() { call f; ret; }"), [0])


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_fault_is_that_of_the_first_block_that_has_one(threads):
    body = """setp.ne.u32 %p0, %b, 5; @%p0 bra DONE;
        L: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 500000; @%p0 bra L;
        DONE: setp.ge.u32 %p0, %b, 5; @%p0 trap;"""
    assert "block 5,0,0" in fault(ptx(body), [0], "--grid", 64, "--threads", threads)


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%t}];", {}, "does not cover tex.1d"),
        ("add.odd.u32 %r0, %r0, 1;", {}, "does not cover .odd in add.odd.u32"),
        ("add.u32 %r0, %r0, 1, 2;", {}, "takes 3 operands here, not 4"),
        ("add.u64 %r0, %d0, 1;", {}, "%r0 is a register of 32 bits"),
        ("mov.u32 %r600, 1;", {}, "'%r600' is not declared"),
        (MMA, {"chip": "sm_70"}, "sm_70 does not have mma.sync"),
        (MMA, {"chip": "sm_75", "version": "6.4"}, "needs PTX 6.5"),
        (MMA.replace("row.col", "col.col"), {}, "takes layouts other than .row.col"),
        (MMA.replace("{%r5}", "{%r5, %r6}"), {}, "expected 1 value here, not 2"),
        ("redux.sync.add.u32 %r0, %t, -1;", {"chip": "sm_75"}, "sm_80 and later"),
    ],
)
def test_what_cannot_run_is_refused_with_its_line_even_if_it_is_never_reached(
    body, settings, message
):
    error = fault(ptx(f"ret; {body}", **settings), [0], chip=settings.get("chip", "sm_90a"))
    assert error.startswith(f"k.ptx:{FIRST_LINE}:")
    assert message in error


@pytest.mark.parametrize(
    ("written", "chip"), [("sm_90", "sm_80"), ("sm_90a", "sm_100a"), ("sm_80", "gfx942")]
)
def test_ptx_for_another_chip_is_refused(written, chip):
    assert f"use -t {written}" in fault(ptx("", chip=written), [0], chip=chip)


def test_stats_count_conflicts_and_sectors_by_line():
    body = f"""{OWN} mad.lo.u32 %r7, %t, 32, %r9; mad.wide.u32 %d0, %t, 4, %a_;
        mad.wide.u32 %d1, %t, 64, %a_;
        ld.shared.u32 %r1, [%r8];
        ld.shared.u32 %r1, [%r7];
        ld.shared.v4.u32 {{%r1, %r2, %r3, %r4}}, [%r7];
        ld.global.u32 %r1, [%d0];
        ld.global.u32 %r1, [%d1];"""
    done, _ = launch(ptx(body), [np.zeros(2048, np.uint8)], "--stats", "--grid", 3)
    counts = [
        line.split()[:3] for line in done.stdout.splitlines() if re.search(r" ld\.[sg]", line)
    ]
    assert np.array(counts, int).tolist() == [
        [3, 0, 0],
        [3, 21, 0],
        [3, 12, 0],
        [3, 0, 12],
        [3, 0, 96],
    ]


@pytest.mark.parametrize(("stride", "conflicts"), [(64, 28), (72, 0)])
def test_wmma_meets_in_the_banks_that_ldmatrix_would(stride, conflicts):
    registers = ", ".join(f"%r{i}" for i in range(8))
    body = f""".shared .align 128 .b8 s[4096];
        wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {{{registers}}}, [s], {stride};"""
    table = launch(ptx(body, ""), [], "--stats")[0].stdout
    assert int(re.search(r"1 +(\d+) +0 .*wmma", table)[1]) == conflicts


def test_a_deadlock_after_an_atomic_is_still_that_of_the_first_block():
    body = "atom.global.add.u32 %r0, [%a_], 1; setp.ne.u32 %p0, %b, 0; @%p0 trap; bar.sync 1, 64;"
    assert "deadlock" in fault(ptx(body), [np.zeros(1, np.int32)], "--grid", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".param .b8 x[64];", "belongs inside a function"),
        (".local .b8 x[64];", "belongs inside a function"),
        (".func g(); .alias k, g;", "a .func that has no body"),
        (".global .u32 v; .func g(); .alias g, v;", "an alias is for a .func"),
    ],
)
def test_declarations_that_ptx_forbids(text, message):
    assert message in fault(ptx("") + text, [0])
