"""LLVM IR that grows in one direction, to show whether time and memory stay linear."""

import re
import subprocess
from collections.abc import Callable, Iterable

from corpus import Kernel

LARGEST = Kernel("convolution", "kAnalytic")


def function(*pieces: str | Iterable[str]) -> str:
    lines = (line for piece in pieces for line in ([piece] if isinstance(piece, str) else piece))
    body = "\n".join(lines)
    return f"define ptx_kernel void @k(ptr %p, i32 %v0) {{\nb0:\n{body}\nret void\n}}\n"


def largest_kernel(n: int) -> str:
    """Its body, n times over in one function."""
    text = LARGEST.build().read_text().replace("ptx_kernel void @kernel(", "void @body(")
    heading = r"define internal void @body(ptr \1 \2) alwaysinline {"
    text = re.sub(r"define .*@body\(ptr .*(byval\(.*?\)).*? (%\w+)\).*{", heading, text)
    copy = re.findall(r"byval\(.*?\)", text)[0]
    calls = "call void @body(ptr %p)\n" * n
    text = text.replace(copy, "") + f"define ptx_kernel void @k(ptr {copy} %p) {{{calls}ret void}}"
    inline = ["opt-22", "-S", "-passes=always-inline"]
    return subprocess.run(inline, input=text, capture_output=True, text=True, check=True).stdout


def one_block(n: int) -> str:
    return function(
        f"%a{i} = getelementptr i32, ptr %p, i32 %v{i}\n%x{i} = load i32, ptr %a{i}, align 16\n"
        f"%v{i + 1} = mul i32 %x{i}, %v{i}\nstore i32 %v{i + 1}, ptr %p"
        for i in range(n)
    )


def branches(n: int) -> str:
    return function(
        f"%c{i} = icmp eq i32 %v{i}, {i}\nbr i1 %c{i}, label %t{i}, label %b{i + 1}\n"
        f"t{i}:\n%a{i} = getelementptr i32, ptr %p, i32 %v0\n%x{i} = load i32, ptr %a{i}\n"
        f"br label %b{i + 1}\nb{i + 1}:\n%v{i + 1} = phi i32 [%v{i}, %b{i}], [%x{i}, %t{i}]"
        for i in range(n)
    )


def nested_loops(n: int) -> str:
    return function(
        (
            f"br label %b{i + 1}\nb{i + 1}:\n%v{i + 1} = phi i32 [%v{i}, %b{i}], [%w{i}, %e{i}]"
            for i in range(n)
        ),
        f"%w{n} = load volatile i32, ptr %p\nbr label %e{n - 1}",
        (
            f"e{i}:\n%w{i} = add i32 %w{i + 1}, %v{i + 1}\n%c{i} = icmp ult i32 %w{i}, %v0\n"
            f"br i1 %c{i}, label %b{i + 1}, label %e{i - 1}"
            for i in reversed(range(n))
        ),
        "e-1:",
    )


def phis_in_a_cycle(n: int) -> str:
    return function(
        "br label %b1\nb1:",
        (f"%x{i} = phi ptr [%p, %b0], [%x{(i + 1) % n}, %b1]" for i in range(n)),
        "%c = load i1, ptr %x0\nbr i1 %c, label %b1, label %b2\nb2:",
    )


def switch_into_one_phi(n: int) -> str:
    return function(
        "switch i32 %v0, label %end [",
        (f"i32 {3 * i}, label %c{i}" for i in range(n)),
        "]",
        (f"c{i}:\nbr label %end" for i in range(n)),
        "end:\n%x = phi i32 [0, %b0]",
        (f", [{i}, %c{i}]" for i in range(n)),
        "store i32 %x, ptr %p",
    )


def one_vector(n: int) -> str:
    kind = f"<{n} x i16>"
    return function(
        f"%x0 = load {kind}, ptr %p, align 16\n%lane = extractelement {kind} %x0, i32 %v0",
        (f"%x{i + 1} = insertelement {kind} %x{i}, i16 %lane, i32 {2 * i}" for i in range(n // 2)),
        f"%sum = add {kind} %x{n // 2}, %x0\nstore {kind} %sum, ptr %p, align 16",
    )


def expansions(n: int) -> str:
    """Each becomes a loop, which splits the block."""
    return function(
        f"call void @llvm.memset(ptr %p, i8 0, i32 %v{i}, i1 0)\n"
        f"%v{i + 1} = atomicrmw nand ptr %p, i32 1 monotonic"
        for i in range(n)
    )


def variables_in_memory(n: int) -> str:
    return function(
        (f"%a{i} = alloca i32\nstore i32 %v0, ptr %a{i}" for i in range(n)),
        (
            f"%c{i} = load i1, ptr %p\nbr i1 %c{i}, label %t{i}, label %b{i + 1}\n"
            f"t{i}:\nstore i32 {i}, ptr %a{i}\nbr label %b{i + 1}\n"
            f"b{i + 1}:\n%x{i} = load i32, ptr %a{i}\nstore i32 %x{i}, ptr %p"
            for i in range(n)
        ),
    )


def functions_and_variables(n: int) -> str:
    return "".join(
        f"@v.{i} = internal global ptr {f'@v.{i + 1}' if i + 1 < n else 'null'}\n"
        f"define internal void @f.{i}() {{ call void @f.{(i + 1) % n}(ptr @v.{i}) ret void }}\n"
        for i in range(n)
    )


# Each with a size that is large already.
EXTREMES: dict[Callable[[int], str], int] = {
    largest_kernel: 1,
    one_block: 5000,
    branches: 5000,
    nested_loops: 5000,
    phis_in_a_cycle: 5000,
    switch_into_one_phi: 5000,
    one_vector: 2000,
    expansions: 1000,
    variables_in_memory: 6000,
    functions_and_variables: 5000,
}
