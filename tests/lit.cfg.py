# ruff: noqa: F821  (lit defines `config` and `lit_config`)
import os
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", tests.parent / "build"))
llvm = lit_config.params.get("llvm", "/usr/lib/llvm-22/bin")
cuda = next(tests.parent.glob(".venv/lib/*/site-packages/nvidia/cu13/bin"))

config.name = "warpmat"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".mlir"]
config.excludes = ["inputs"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "tests")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm, str(cuda), os.defpath])
