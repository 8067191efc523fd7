"""Products in the short form, run on the simulator and held against NumPy."""

import json
import math
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from harness import ptxas, warpmat
from sim.running import launch

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
    "f32": np.float32,
    "f64": np.float64,
}


def small(random, shape, kind):
    """Whole numbers, whose products every chip sums exactly."""
    low, high = {"i8": (-128, 128), "u8": (0, 256)}.get(kind, (-3, 4))
    return random.integers(low, high, shape).astype(TYPES[kind])


def launch_words(kernel, values, blocks, workspace=()):
    """The arguments and options that run one of the JSON's launches on the bare PTX."""
    maps = []
    for one in kernel["tensor_maps"]:
        array, box = values[one["pointer"]], "x".join(map(str, one["box"][::-1]))
        assert [values.get(size, size) for size in one["sizes"]] == list(array.shape[::-1])
        maps.append((f"{{}}:box={box}:swizzle={one['swizzle']}", array))
    shape = ["--grid", blocks, "--block", kernel["threads"], "--shared", kernel["shared_bytes"]]
    return [*values.values(), *workspace, *maps], ["--kernel", kernel["kernel"], *shape]


@dataclass
class Case:
    chip: str
    m: int
    n: int
    k: int
    kind: str = "f16"
    flags: str = ""  # of the short form
    schedule: str = ""
    dynamic: str = ""  # the sizes that come at run time, of "bmnk"
    batch: int = 1
    result: str = ""
    options: str = ""

    def __str__(self):
        return "-".join(str(value) for value in vars(self).values() if value != "").replace(" ", "")

    @property
    def result_kind(self):
        usual = {"i8": "i32", "u8": "i32"}.get(self.kind, "f16" if self.kind[0] == "e" else None)
        return self.result or usual or self.kind

    @property
    def choices(self):
        return [*self.options.split(), *(["--schedule", self.schedule] if self.schedule else [])]

    def words(self):
        sizes = {"batch": self.batch, "m": self.m, "n": self.n, "k": self.k}
        given = [
            f"--{key}={'?' if key[0] in self.dynamic else size}" for key, size in sizes.items()
        ]
        kinds = ["--type", self.kind, "--result-type", self.result_kind]
        return ["matmul", "-t", self.chip, *given, *kinds, *self.flags.split(), *self.choices]

    def compile(self, folder, *more):
        """The file of code, and the product as the JSON describes it."""
        warpmat(*self.words(), "-o", folder / "k.ptx", "--launch", folder / "k.json", *more)
        return folder / "k.ptx", json.loads((folder / "k.json").read_text())["products"][0]

    def run(self, folder, arguments, *more):
        warpmat(*self.words(), "--emit", "mlir", "-o", folder / "k.mlir")
        return launch(folder / "k.mlir", arguments, *self.choices, *more, chip=self.chip)

    def check(self, folder, *more):
        """Runs it, holds the result against NumPy's, and returns the finished process."""
        random = np.random.default_rng(self.m + self.n + self.k)
        lead = (self.batch,) if self.batch != 1 or "b" in self.dynamic else ()
        a = small(random, (*lead, self.m, self.k), self.kind)
        b = small(random, (*lead, self.k, self.n), self.kind)
        d = small(random, (*lead, self.m, self.n), self.result_kind)
        expected = a.astype(np.float64) @ b.astype(np.float64)
        arguments = [
            np.ascontiguousarray(one.mT if f"--transpose-{name}" in self.flags else one)
            for name, one in {"a": a, "b": b}.items()
        ]
        arguments.append(d)
        if "--scale" in self.flags:
            expected *= 0.125
        if "--bias" in self.flags:
            arguments.append(small(random, self.n, "f16" if d.itemsize == 1 else self.result_kind))
            expected += arguments[-1].astype(np.float64)
        if "--scale" in self.flags:
            arguments.append(0.125)
        if "--accumulate" in self.flags:
            expected += d.astype(np.float64)
        if "relu" in self.flags:
            expected = np.maximum(expected, 0)
        if "gelu" in self.flags:
            expected *= (1 + np.vectorize(math.erf, otypes=[float])(expected / math.sqrt(2))) / 2

        done, arrays = self.run(folder, arguments, *more)
        found = arrays[2].astype(np.float64)
        rounded = expected.astype(d.dtype).astype(np.float64)
        if "gelu" in self.flags:
            unit = float(ml_dtypes.finfo(d.dtype).eps) * (1 if d.itemsize < 4 else 8)
            np.testing.assert_allclose(
                found, rounded, rtol=unit, atol=1e-14 if d.itemsize == 8 else 2e-6
            )
        else:
            np.testing.assert_array_equal(found, rounded)
        return done

    def assemble(self, folder):
        """Returns what the assembler says, which must be no warning and no spill."""
        code, _ = self.compile(folder)
        if self.chip.startswith("gfx"):
            text = code.read_text()
            assert set(re.findall(r"\.vgpr_spill_count: *(\d+)", text)) == {"0"}
            return text
        said = ptxas(code, self.chip, "-v").stderr
        assert set(re.findall(r"(\d+) bytes (?:spill|stack)", said)) == {"0"}, said
        assert not re.search("warning|Performance Loss|ignored", said), said
        return said
