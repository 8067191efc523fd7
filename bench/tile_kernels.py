"""Kernels of gpu.subgroup_mma_* ops in any size, which stock MLIR compiles too."""

import re
from dataclasses import dataclass

LOAD = "gpu.subgroup_mma_load_matrix"
STORE = "gpu.subgroup_mma_store_matrix"
COMPUTE = "gpu.subgroup_mma_compute"
STRIDE = "leadDimension = 1024 : index"
SHARED = "memref<32x24xf16, #gpu.address_space<workgroup>>"


@dataclass
class Matmul:
    """A warp owns tiles x tiles of C, and each round of its loop takes `steps` steps of 16 in k."""

    tiles: int = 1
    steps: int = 1
    depth: str = "%n1024"  # or %K, which is an argument
    factors: str = "f16"
    sums: str = "f32"
    size: str = "1024"
    transposes_b: bool = False
    has_offsets: bool = False
    promises: bool = False  # that the offsets of the factors are aligned
    is_shared: bool = False  # the factors pass through workgroup memory

    def __str__(self) -> str:
        grid = [(i, j) for i in range(self.tiles) for j in range(self.tiles)]
        types = ", ".join(["!c"] * len(grid))
        carried = ", ".join(f"%s0_{i}_{j} = %c{i}_{j}" for i, j in grid)
        body = []
        for name, axis in (("i", "y"), ("j", "x")):
            body += [f"%{axis} = gpu.block_id {axis}"]
            body += [f"%{name} = arith.muli %{axis}, %n{16 * self.tiles} : index"]
            body += [
                f"%{name}{t} = arith.addi %{name}, %n{16 * t} : index" for t in range(self.tiles)
            ]
        body += [f"%c{i}_{j} = {LOAD} %C[%i{i}, %j{j}] {{{STRIDE}}} : !C -> !c" for i, j in grid]
        body += [f"%d:{len(grid)} = scf.for %k = %n0 to {self.depth} step %n{16 * self.steps}"]
        body += [f"iter_args({carried}) -> ({types}) {{"]
        turned = "{b_transpose}" * self.transposes_b
        for k in range(self.steps):
            body += [f"%k{k} = arith.addi %k, %n{16 * k} : index"]
            body += self.shared_loads(k) if self.is_shared else self.global_loads(k)
            body += [
                f"%s{k + 1}_{i}_{j} = {COMPUTE} %a{k}_{i}, %b{k}_{j}, %s{k}_{i}_{j} {turned}"
                " : !a, !b -> !c"
                for i, j in grid
            ]
        body += [f"scf.yield {', '.join(f'%s{self.steps}_{i}_{j}' for i, j in grid)} : {types} }}"]
        body += [
            f"{STORE} %d#{n}, %C[%i{i}, %j{j}] {{{STRIDE}}} : !c, !C"
            for n, (i, j) in enumerate(grid)
        ]
        return self.around(body)

    def global_loads(self, k: int) -> list[str]:
        lines = []
        for t in range(self.tiles):
            b = f"[%j{t}, %k{k}] {{transpose, " if self.transposes_b else f"[%k{k}, %j{t}] {{"
            lines += [f"%a{k}_{t} = {LOAD} %A[%i{t}, %k{k}] {{{STRIDE}}} : !A -> !a"]
            lines += [f"%b{k}_{t} = {LOAD} %B{b}{STRIDE}}} : !A -> !b"]
        return lines

    def shared_loads(self, k: int) -> list[str]:
        """Each lane copies one row of 16 elements of each factor."""
        row, aligned = "vector<16xf16>", "{alignment = 16}"
        lines = ["%t = gpu.thread_id x", "gpu.barrier"]
        for x, first in (("A", "i"), ("B", "j")):
            lines += [f"%r{x} = arith.addi %{first}, %t : index"]
            lines += [f"%v{x} = vector.load %{x}[%r{x}, %k{k}] {aligned} : !A, {row}"]
            lines += [f"vector.store %v{x}, %S{x}[%t, %n0] {aligned} : {SHARED}, {row}"]
        return [*lines, "gpu.barrier"] + [
            f"%{x}{k}_{t} = {LOAD} %S{x.upper()}[%n{16 * t}, %n0] {{leadDimension = 24 : index}}"
            f" : {SHARED} -> !{x}"
            for x in "ab"
            for t in range(self.tiles)
        ]

    def around(self, body: list[str]) -> str:
        """The kernel with this body, in which `%n7` is the index 7."""
        layout = ", strided<[1024, 1], offset: ?>" * self.has_offsets
        buffers = f"workgroup(%SA: {SHARED}, %SB: {SHARED})" * self.is_shared
        numbers = sorted(set(re.findall(r"%n(\d+)", " ".join(body))))
        lines = [
            f"!A = memref<{self.size}x{self.size}x{self.factors.removeprefix('s')}{layout}>",
            f"!C = memref<{self.size}x{self.size}x{self.sums}{layout}>",
            f'!a = !gpu.mma_matrix<16x16x{self.factors}, "AOp">',
            f'!b = !gpu.mma_matrix<16x16x{self.factors}, "BOp">',
            f'!c = !gpu.mma_matrix<16x16x{self.sums}, "COp">',
            f"gpu.module @m {{ gpu.func @k(%A: !A, %B: !A, %C: !C, %K: index) {buffers} kernel {{",
            *(f"%n{number} = arith.constant {number} : index" for number in numbers),
        ]
        if self.promises:
            lines += [f"%{x}p = memref.assume_alignment %{x}, 16 : !A" for x in "AB"]
            body = [re.sub(r"%([AB])\[", r"%\1p[", line) for line in body]
        return "\n".join([*lines, *body, "gpu.return } }"])


def product(number: int, result: str) -> list[str]:
    """Adds to the sums of this number a product of tiles that no other one loads."""
    i, k = (f"%n{16 * part}" for part in divmod(number, 64))
    return [
        f"%a{number} = {LOAD} %A[{i}, {k}] {{{STRIDE}}} : !A -> !a",
        f"%b{number} = {LOAD} %B[{k}, {i}] {{{STRIDE}}} : !A -> !b",
        f"{result} = {COMPUTE} %a{number}, %b{number}, %s{number} : !a, !b -> !c",
    ]


def summed(steps: list[list[str]]) -> str:
    first = f"%s0 = {LOAD} %C[%n0, %n0] {{{STRIDE}}} : !C -> !c"
    last = f"{STORE} %s{len(steps)}, %C[%n0, %n0] {{{STRIDE}}} : !c, !C"
    return Matmul().around([first, *(line for step in steps for line in step), last])


def chain(count: int) -> str:
    return summed([product(i, f"%s{i + 1}") for i in range(count)])


def branches(count: int) -> str:
    def guarded(i: int) -> list[str]:
        return [
            f"%p{i} = arith.cmpi ult, %n{i}, %K : index",
            f"%s{i + 1} = scf.if %p{i} -> !c {{",
            *product(i, "%more"),
            f"scf.yield %more : !c }} else {{ scf.yield %s{i} : !c }}",
        ]

    return summed([guarded(i) for i in range(count)])


def stores(count: int) -> str:
    def stored(i: int) -> list[str]:
        row, col = (f"%n{16 * part}" for part in divmod(i, 64))
        store = f"{STORE} %s{i + 1}, %C[{row}, {col}] {{{STRIDE}}} : !c, !C"
        return [*product(i, f"%s{i + 1}"), store]

    return summed([stored(i) for i in range(count)])


def copies(module: str, count: int) -> str:
    """A module with its one kernel repeated."""
    (kernel,) = re.findall(r"gpu\.func @.*gpu\.return\s*\}", module, re.DOTALL)
    renamed = (kernel.replace("@", f"@copy{i}_", 1) for i in range(count))
    return module.replace(kernel, "\n".join(renamed))
