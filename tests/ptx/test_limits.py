"""Very large input compiles to PTX of a like size, or is refused."""

import sys

import pytest
from harness import ROOT, warpmat_llc
from kernels import kernel, refusal

sys.path.insert(0, str(ROOT / "bench"))
from extremes import EXTREMES, largest_kernel

WIDE = "<60000 x i32>"
NESTED = "%t0 = type {i8}\n" + "".join(f"%t{i + 1} = type {{%t{i}}}\n" for i in range(300))


@pytest.mark.parametrize("make", [make for make in EXTREMES if make is not largest_kernel])
def test_ten_times_the_input_gives_ten_times_the_ptx(make):
    size = EXTREMES[make] // 4
    small, large = (warpmat_llc(input=make(n), timeout=60).stdout for n in (size, 10 * size))
    assert 9 < large.count("\n") / small.count("\n") < 11


REFUSED = {
    "array": (kernel("load [70000 x i32], ptr %p"), "at most 65536 scalars"),
    "lanes": (
        kernel("lshr <30000000 x i128> poison, poison"),
        "65536",
    ),
    "product": (kernel("%x = load i4000000, ptr %p\nmul i4000000 %x, %x"), "64 MiB of PTX"),
    "copies": (
        kernel(f"%x = load {WIDE}, ptr %p\n" + f"insertelement {WIDE} %x, i32 1, i32 1\n" * 9000),
        "grows too large",
    ),
    "type": (kernel("load %t300, ptr %p", before=NESTED), "at most 256 deep"),
    "constant": (f"@g = global {'[1 x ' * 100000}i8{']' * 100000} undef", "nested too deeply"),
    "initialiser": (
        "@g = global <{[300000000 x i8], i8}> <{[300000000 x i8] zeroinitializer, i8 1}>",
        "at most 256 MiB",
    ),
    "byval": (
        kernel("call void %p(ptr byval([70000 x i8]) %p)"),
        "at most 65536 bytes, not 70000",
    ),
    "parameters": (kernel("", "[32765 x i8] %x"), "at most 32764 bytes"),
    "stack": (kernel("%a = alloca [3000000000 x i8]\nstore ptr %a, ptr %p"), "2 GiB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit(name):
    text, message = REFUSED[name]
    assert message in refusal(text)
