"""Writes kernels in MLIR, and runs them on the simulator."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import call, ptxas, warpmat

from sim import running

INPUTS = Path(__file__).parent / "inputs"

# A unit is a chip, and after a slash the family that is forced.
NVIDIA = ["sm_70", "sm_75", "sm_80", "sm_80/wmma", "sm_90"]
AMD = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"]

DTYPES = {
    "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64,
    "si8": np.int8, "ui8": np.uint8, "si4": ml_dtypes.int4, "ui4": ml_dtypes.uint4, "i32": np.int32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz, "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn, "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}  # fmt: skip


def unsigned_quotient(x, y):
    return (x.astype(int).astype(np.uint32) // y.astype(np.uint32)).astype(np.int32)


ELEMENTWISE = {
    "addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "maxf": np.maximum,
    "minf": np.minimum, "negatef": np.negative, "addi": np.add, "subi": np.subtract,
    "muli": np.multiply, "divs": lambda x, y: np.trunc(x / y), "divu": unsigned_quotient,
    "negates": np.negative,
}  # fmt: skip


def numbers(element, *shape, seed=0):
    """Any value of a narrow integer. Otherwise small integers, whose sums are exact."""
    rng = np.random.default_rng([seed, *shape])
    kind = DTYPES[element]
    if element[:2] in ("si", "ui"):
        limits = ml_dtypes.iinfo(kind)
        return rng.integers(limits.min, limits.max + 1, shape).astype(kind)
    return rng.integers(-3, 4, shape).astype(kind)


def product(a, b, c=0):
    return a.astype(float) @ b.astype(float) + np.asarray(c).astype(float)


def packed(array):
    """Elements below 8 bits as the bytes of a memref, low bits first."""
    bits = {"int4": 4, "uint4": 4, "float4": 4, "float6": 6}.get(array.dtype.name.split("_")[0])
    if bits is None:
        return array
    spread = np.unpackbits(array.view(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(spread[:, :bits], bitorder="little")


def memref(element, *shape):
    return f"memref<{'x'.join(map(str, shape))}x{element.removeprefix('s').removeprefix('u')}>"


def kernel(parameters, body, attributes="", beside=""):
    """`%c0` to `%c64` are indices."""
    constants = "\n".join(
        f"%c{i} = arith.constant {i} : index" for i in range(65) if f"%c{i}" in body
    )
    listed = ", ".join(f"%{name}: {kind}" for name, kind in parameters.items())
    return f"""gpu.module @m {{ {beside}
gpu.func @k({listed}) {attributes or "kernel"} {{ {constants.replace(chr(10), " ")}
{body}
gpu.return
}} }}
"""


def options_of(unit):
    chip, _, family = unit.partition("/")
    return ["-t", chip, *(["--family", family] if family else [])]


def compile_text(text, unit, *options, status=0, command="compile", suffix=".mlir"):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / f"k{suffix}").write_text(text)
        return warpmat(
            command,
            f"k{suffix}",
            *options_of(unit),
            *options,
            status=status,
            cwd=folder,
            timeout=60,
        )


def refusal(text, unit="sm_80"):
    return compile_text(text, unit, status=1).stderr


def assemble(text, unit, suffix=".mlir"):
    """Has the vendor's assembler accept the code, and returns it."""
    chip = unit.partition("/")[0]
    code = compile_text(text, unit, suffix=suffix).stdout
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "k.ptx"
        path.write_text(code)
        if chip.startswith("sm_"):
            ptxas(path, chip)
        else:
            call("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-filetype=null", path)
    return code


def run(text, unit, arrays, *options):
    """The arrays as the kernel left them."""
    _, chip, *family = options_of(unit)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "k.mlir"
        path.write_text(text)
        given = [packed(array) if isinstance(array, np.ndarray) else array for array in arrays]
        return running.run(path, given, *family, *options, chip=chip)


@dataclass
class Product:
    """D = A * B + C in the gpu dialect or the tile dialect, on tiles inside larger matrices."""

    m: int = 16
    n: int = 16
    k: int = 16
    types: str = "f16 f16 f32"
    transposed: str = ""  # which of a, b, c and d lie in memory by columns
    stride: int = 96
    corner: tuple[int, int] = (16, 16)
    dialect: str = "gpu"

    def __str__(self):
        parts = [
            f"{self.m}x{self.n}x{self.k}",
            *self.types.split(),
            self.transposed,
            self.stride,
            *self.corner,
        ]
        return "-".join(str(part) for part in parts if part != "")

    def element(self, matrix):
        return self.types.split()[min(2, "abcd".index(matrix))]

    def shape(self, matrix):
        return {"a": (self.m, self.k), "b": (self.k, self.n)}.get(matrix, (self.m, self.n))

    def tile(self, matrix):
        size = "{}x{}x{}".format(*self.shape(matrix), self.element(matrix))
        if self.dialect == "gpu":
            return f'!gpu.mma_matrix<{size}, "{min(matrix, "c").upper()}Op">'
        return f"!tile.matrix<{size}, {matrix if matrix in 'ab' else 'acc'}>"

    def memory(self, matrix):
        return memref(self.element(matrix), 96, self.stride)

    def place(self, matrix):
        attributes = ["transpose"] * (matrix in self.transposed)
        attributes += [f"leadDimension = {self.stride} : index"] * (self.dialect == "gpu")
        return "%{}[%c{}, %c{}] {{{}}}".format(matrix.upper(), *self.corner, ", ".join(attributes))

    def text(self, then="", result="d"):
        """`then` comes before the store of `result`."""
        load, store = (
            ("gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix")
            if self.dialect == "gpu"
            else ("tile.load", "tile.store")
        )
        multiply, arrow = (
            ("gpu.subgroup_mma_compute", " ->") if self.dialect == "gpu" else ("tile.mma", ",")
        )
        lines = [
            f"%{x} = {load} {self.place(x)} : {self.memory(x)} -> {self.tile(x)}" for x in "abc"
        ]
        a, b, c = map(self.tile, "abc")
        lines += [f"%d = {multiply} %a, %b, %c : {a}, {b}{arrow} {c}"]
        lines += [
            then,
            f"{store} %{result}, {self.place('d')} : {self.tile('d')}, {self.memory('d')}",
        ]
        return kernel({x.upper(): self.memory(x) for x in "abcd"}, "\n".join(lines))

    def arrays(self):
        return [numbers(self.element(x), 96, self.stride, seed=ord(x)) for x in "abcd"]

    def window(self, matrix, array):
        (row, col), (rows, cols) = self.corner, self.shape(matrix)
        if matrix in self.transposed:
            return array[row : row + cols, col : col + rows].T
        return array[row : row + rows, col : col + cols]

    def check(self, unit, text=None, reference=product, arrays=None, options=()):
        """The tile of D is right, and nothing around it has changed."""
        arrays = arrays or self.arrays()
        expected = arrays[3].copy()
        self.window("d", expected)[:] = reference(*map(self.window, "abc", arrays))
        got = run(text or self.text(), unit, arrays, *options)[3]
        np.testing.assert_array_equal(got.astype(float), expected.astype(float))
