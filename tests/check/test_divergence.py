"""Which branches and operands split a warp: certainly, possibly or not at all."""

# ruff: noqa: E501  (an instruction stays on one line)

import re

import pytest
from harness import ROOT, warpmat
from tile.kernels import Product, compile_text

MMA = "call {double, double} @llvm.nvvm.mma.m8n8k4.row.col.f64(double 0.0, double 0.0, double 0.0, double 0.0)"
LOAD = "call double @llvm.nvvm.wmma.m8n8k4.load.a.row.stride.f64.p0"
BARRIER = 'call void asm sideeffect "// wait\\0Abar.sync 0;", ""()'


def module(body, attributes="", beside=""):
    registers = {"x": "tid.x", "y": "tid.y", "lane": "laneid", "size": "ntid.x", "block": "ctaid.x"}
    reads = "\n".join(
        f"%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{register}()"
        for name, register in registers.items()
    )
    return f"define ptx_kernel void @k(ptr %p, i32 %n) {attributes} {{\nentry:\n{reads}\n{body}\nret void\n}}\n{beside}"


def guarded(condition, collective=MMA):
    """`condition` defines %c."""
    return f"{condition.replace(';', chr(10))}\nbr i1 %c, label %then, label %end\nthen:\n{collective}\nbr label %end\nend:"


def verdict(text, unit="sm_90", suffix=".ll"):
    """What `check` says, with which `compile` must agree."""
    checked = compile_text(text, unit, command="check", status=None, suffix=suffix)
    compiled = compile_text(text, unit, "--emit", "llvm", status=checked.returncode, suffix=suffix)
    assert "warning" not in compiled.stderr
    if checked.returncode != 0:
        assert "whole warp" in checked.stderr
        return "error"
    return "warning" if "warning: " in checked.stderr else "clean"


SHUFFLE = "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %x"
GLOBAL = "%first = mul i32 %block, %size; %id = add i32 %first, %x"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("%c = icmp ult i32 %x, 7", "error"),
        ("%c = icmp eq i32 %lane, 0", "error"),
        ("%c = icmp ult i32 %x, 48", "error"),
        ("%c = icmp ule i32 %x, 32", "error"),
        ("%h = lshr i32 %x, 4; %c = icmp eq i32 %h, 0", "error"),
        ("%h = urem i32 %x, 3; %c = icmp eq i32 %h, 0", "error"),
        ("%h = add i32 %x, 1; %w = lshr i32 %h, 5; %c = icmp eq i32 %w, 0", "error"),
        ("%h = call i32 @llvm.umin.i32(i32 %x, i32 1); %c = icmp eq i32 %h, 0", "error"),
        ("%u = icmp sgt i32 %n, 0; %d = icmp ult i32 %x, 7; %c = and i1 %u, %d", "error"),
        ("%u = icmp sgt i32 %n, 0; %d = icmp ult i32 %x, 7; %c = select i1 %u, i1 %d, i1 false", "error"),
        ("%e = call {i32, i1} @llvm.nvvm.elect.sync(i32 -1); %c = extractvalue {i32, i1} %e, 1", "error"),
        ('%h = call i32 asm "mov.u32 $0, %laneid\\3B", "=r"(); %c = icmp ult i32 %h, 7', "error"),
        ("%c = icmp ult i32 %x, %n", "warning"),
        (f"{GLOBAL}; %c = icmp ult i32 %id, %n", "warning"),
        ("%q = getelementptr i8, ptr %p, i32 %x; %c = load i1, ptr %q", "warning"),
        ("%h = atomicrmw add ptr %p, i32 1 monotonic; %c = icmp eq i32 %h, 0", "warning"),
        (f"%r = {MMA}; %h = extractvalue {{double, double}} %r, 0; %c = fcmp oeq double %h, 0.0", "warning"),
        (f"%h = {SHUFFLE}, i32 %x, i32 31); %c = icmp eq i32 %h, 0", "warning"),
        ("%c = icmp ult i32 %x, 64", "clean"),
        ("%c = icmp ugt i32 %x, 127", "clean"),
        ("%c = icmp eq i32 %y, 1", "clean"),
        ("%c = load i1, ptr %p", "clean"),
        ("%w = lshr i32 %x, 5; %c = icmp eq i32 %w, %n", "clean"),
        ("%w = udiv i32 %x, 96; %c = icmp eq i32 %w, 1", "clean"),
        ("%w = and i32 %x, 96; %c = icmp eq i32 %w, 32", "clean"),
        ("%h = add i32 %x, -32; %c = icmp ult i32 %h, 64", "clean"),
        (f"{GLOBAL}; %w = sdiv i32 %id, 32; %c = icmp slt i32 %w, %n", "clean"),
        (f"%h = {SHUFFLE}, i32 0, i32 31); %c = icmp eq i32 %h, 0", "clean"),
        ("%d = icmp ult i32 %x, 7; %c = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 %d)", "clean"),
    ],
)  # fmt: skip
def test_conditions(condition, expected):
    assert verdict(module(guarded(condition))) == expected


@pytest.mark.parametrize(
    ("condition", "attributes", "expected"),
    [
        ("%c = icmp eq i32 %y, 1", '"nvvm.reqntid"="16,4"', "error"),
        ("%c = icmp ult i32 %y, 2", '"nvvm.reqntid"="16,4"', "clean"),
        ("%c = icmp ult i32 %x, 32", '"nvvm.reqntid"="48,2"', "error"),
        ("%c = icmp ult i32 %x, 48", '"nvvm.reqntid"="32"', "warning"),
        ("%c = icmp ult i32 %x, 100", '"nvvm.maxntid"="64"', "warning"),
    ],
)
def test_a_declared_block_size(condition, attributes, expected):
    assert verdict(module(guarded(condition), attributes)) == expected


def loop(start, bound, inside="", after=""):
    return f"""br label %loop
    loop:
    %i = phi i32 [{start}, %entry], [%next, %loop]
    {inside}
    %next = add i32 %i, 32
    %more = icmp ult i32 %next, {bound}
    br i1 %more, label %loop, label %after
    after:
    {after}"""


def diamond(condition, left, right, after):
    return f"""%d = icmp {condition}
    br i1 %d, label %left, label %right
    left: {left}
    br label %join
    right: {right}
    br label %join
    join: {after}"""


FLAG = "%c = phi i1 [true, %left], [false, %right]"
FLOWS = {
    "after a branch": (diamond("ult i32 %x, 7", "", "", MMA), "clean"),
    "in both arms": (diamond("ult i32 %x, 7", BARRIER, BARRIER, ""), "error"),
    "in both arms of a uniform branch": (diamond("ult i32 %n, 7", BARRIER, BARRIER, ""), "clean"),
    "under a phi of constants": (diamond("ult i32 %x, 7", "", "", guarded(FLAG)), "error"),
    "under a phi that is only doubtful": (diamond("ult i32 %x, %n", "", "", guarded(FLAG)), "warning"),
    "under a uniform phi": (diamond("ult i32 %n, 7", "", "", guarded(FLAG)), "clean"),
    "in a loop of equal rounds": (loop("%x", 128, MMA), "clean"),
    "in a loop of unequal rounds": (loop("%x", 100, MMA), "error"),
    "in a loop of unknown rounds": (loop("%x", "%n", MMA), "warning"),
    "after a loop of unequal rounds": (loop(0, "%x", after=MMA), "clean"),
    "under the counter of such a loop": (loop(0, "%x", after=guarded("%c = icmp eq i32 %i, 0")), "error"),
    "after an early return": (guarded("%c = icmp ugt i32 %x, 6", "ret void\nunused:") + MMA, "error"),
    "after an assertion": (guarded("%c = icmp ugt i32 %x, %n", "call void @llvm.trap()\nunreachable\nunused:") + MMA, "clean"),
    "under a predicate in assembly": ('%c = icmp ult i32 %x, 7\ncall void asm sideeffect "@$0 bar.sync 0;", "b"(i1 %c)', "error"),
}  # fmt: skip


@pytest.mark.parametrize("name", FLOWS)
def test_control_flow(name):
    body, expected = FLOWS[name]
    assert verdict(module(body)) == expected


@pytest.mark.parametrize(
    ("call", "callee", "expected"),
    [
        (guarded("%c = icmp ult i32 %x, 7", "call void @f(i32 %n)"), MMA, "error"),
        (
            guarded("%c = icmp ult i32 %x, 7", "call void @f(i32 %n)"),
            guarded("%c = icmp eq i32 %a, 0"),
            "warning",
        ),
        ("call void @f(i32 %x)", guarded("%c = icmp eq i32 %a, 0"), "warning"),
        ("call void @f(i32 %n)", guarded("%c = icmp eq i32 %a, 0"), "clean"),
    ],
)
def test_calls(call, callee, expected):
    assert (
        verdict(module(call, beside=f"define void @f(i32 %a) {{\n{callee}\nret void\n}}"))
        == expected
    )


@pytest.mark.parametrize(
    ("index", "stride", "expected"),
    [
        ("add i32 %x, %n", 16, "error"),
        ("add i32 %n, 0", "%x", "error"),
        ("mul i32 %x, %n", 16, "warning"),
        ("and i32 %x, -32", "%n", "clean"),
    ],
)
def test_operands_that_must_be_uniform(index, stride, expected):
    body = f"%i = {index}\n%q = getelementptr <2 x double>, ptr %p, i32 %i\n{LOAD}(ptr %q, i32 {stride})"
    assert verdict(module(body)) == expected


@pytest.mark.parametrize(
    ("unit", "bound", "expected"),
    [
        ("gfx942", 32, "error"),
        ("gfx942", 64, "clean"),
        ("gfx1100", 32, "clean"),
        ("sm_70", 16, "error"),
    ],
)
def test_a_tile_kernel_is_checked_in_the_targets_waves(unit, bound, expected):
    one = Product()
    then = f"""%t = gpu.thread_id x
    %is_low = arith.cmpi ult, %t, %c{bound} : index
    scf.if %is_low {{
      gpu.subgroup_mma_store_matrix %d, {one.place("c")} : {one.tile("c")}, {one.memory("c")}
    }}"""
    assert verdict(one.text(then), unit, ".mlir") == expected


@pytest.mark.parametrize("memory", ["96x96", "?x?"])
def test_an_error_shows_the_lines_that_lead_to_it(memory):
    text = Product().text().replace("96x96", memory).replace("%A[%c16", "%A[%row")
    text = text.replace("%a =", "%t = gpu.thread_id x\n%row = arith.muli %t, %c16 : index\n%a =")
    assert compile_text(text, "sm_80", status=1).stderr.splitlines() == [
        "k.mlir:5:6: error: the address of this load of a tile must be the same in the whole warp, "
        "but differs between threads 0 and 1",
        "k.mlir:4:8: note: this value differs by lane",
        "k.mlir:3:6: note: this is where lanes begin to differ",
    ]


def test_the_verdict_for_each_value():
    text = module(guarded("%w = lshr i32 %x, 5; %c = icmp ult i32 %x, %n"))
    listing = compile_text(text, "sm_80", "--uniformity", command="check", suffix=".ll").stdout
    verdicts = dict(re.findall(r"%(\w+) = .*; (\w+)", listing))
    assert [verdicts[name] for name in ("x", "y", "w", "c")] == [
        "divergent",
        "uniform",
        "uniform",
        "divergent",
    ]
    assert listing.count("some lanes may be missing") == 1


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.mlir")), ids=lambda path: path.stem
)
@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_the_examples_are_clean(example, chip):
    assert warpmat("check", example, "-t", chip).stderr == ""


@pytest.mark.parametrize(
    ("threads", "unit", "expected"),
    [
        (32, "sm_80", "clean"),
        (32, "gfx942", "error"),
        (128, "gfx942", "clean"),
        (48, "sm_80", "error"),
    ],
)
def test_a_block_has_whole_warps(threads, unit, expected):
    declared = f"kernel attributes {{known_block_size = array<i32: {threads}, 1, 1>}} {{"
    assert verdict(Product().text().replace("kernel {", declared), unit, ".mlir") == expected


@pytest.mark.parametrize(
    "warp",
    [
        "affine.apply affine_map<(t) -> (t floordiv 64)>(%t)",
        "affine.apply affine_map<(t) -> ((t mod 128) floordiv 32 * 16)>(%t)",
        "arith.floordivsi %t, %c32 : index",
        "arith.divsi %t, %c32 : index",
        "gpu.subgroup_id : index",
    ],
)
def test_the_number_of_a_warp_as_mlir_writes_it(warp):
    text = Product(corner=(32, 16)).text().replace("96x96", "?x96").replace("%A[%c32", "%A[%w")
    text = text.replace("%a =", f"%t = gpu.thread_id x\n%w = {warp}\n%a =")
    assert verdict(text, "sm_80", ".mlir") == "clean"


@pytest.mark.parametrize(("rows", "expected"), [(16, "clean"), (6, "error")])
def test_a_lane_reads_its_own_element_alone_unless_the_tile_is_padded(rows, expected):
    one = Product(rows)
    then = f"""%t = gpu.thread_id x
    %is_low = arith.cmpi ult, %t, %c7 : index
    scf.if %is_low {{
      %x = gpu.subgroup_mma_extract_thread_local %d[%c1] : {one.tile("c")} -> f32
      memref.store %x, %C[%c1, %t] : {one.memory("c")}
    }}"""
    assert verdict(one.text(then), "sm_80", ".mlir") == expected


def test_a_signed_division_of_a_difference_does_not_follow_warps():
    assert (
        verdict(
            module(guarded("%d = sub i32 %x, 32; %w = sdiv i32 %d, 32; %c = icmp eq i32 %w, -1"))
        )
        != "clean"
    )
    assert (
        verdict(module(guarded(GLOBAL + "; %w = sdiv i32 %id, 32; %c = icmp eq i32 %w, 1")))
        == "clean"
    )


@pytest.mark.parametrize(("size", "is_error"), [("16,16", False), ("32,8", True)])
def test_a_function_has_the_block_of_its_kernel(size, is_error):
    body = guarded("%x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(); %c = icmp ult i32 %x, 16")
    callee = f"define internal void @f() {{\n{body}\nret void\n}}"
    found = verdict(module("call void @f()", f'"nvvm.reqntid"="{size}"', callee))
    assert (found == "error") == is_error


def test_comments_and_dead_code_are_no_faults():
    load = 'call {i32, i32} asm sideeffect "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {$0, /* a, b */ $1}, /* c, */ [$2];", "=r,=r,r"(i32 %n)'
    assert verdict(module(load)) == "clean"
    fence = guarded("", "call void @llvm.nvvm.wgmma.fence.sync.aligned()")
    assert verdict(module(fence.replace("%c", "false")), "sm_80") == "clean"
    compile_text(
        module(fence.replace("%c", "true")), "sm_80", command="check", status=1, suffix=".ll"
    )
