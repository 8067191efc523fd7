"""Each way to install warpmat, used from outside the checkout."""

import os
import re
import sys

import pytest
from harness import BIN, IS_SANITIZED, ROOT, call

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="a sanitized build is not for installing")

MAIN_JOB = """
import numpy as np, warpmat
a, b = np.random.default_rng(0).integers(-3, 4, (2, 72, 72)).astype(np.float16)
assert np.array_equal(warpmat.matmul(a, b, target="sm_90a"), a @ b)
assert "v_mfma" in warpmat.compile(warpmat.matmul_source(64, 64, 64), target="gfx942").text
print(warpmat.__file__)
"""
BARE = {"PATH": "/usr/bin:/bin"}


def check_programs(folder, cwd):
    example = ROOT / "examples/matmul.mlir"
    assert "v_mfma" in call(folder / "warpmat", "compile", example, "-t", "gfx942", env=BARE).stdout
    loadable = ["-t", "gfx942", "--emit=hsaco", "-o", cwd / "k.hsaco"]
    call(folder / "warpmat", "compile", example, *loadable, env={"PATH": ""})
    assert (cwd / "k.hsaco").read_bytes()[16] == 3  # ELF's type for a shared object
    call(
        folder / "warpmat", "compile", example, "-t", "sm_80", "--emit=llvm", "-o", "k.ll", cwd=cwd
    )
    assert (
        "mma.sync" in call(folder / "warpmat-llc", "-mcpu=sm_80", "k.ll", "-o", "-", cwd=cwd).stdout
    )


def check_needs_no_llvm(*files):
    for file in files:
        assert not re.search("LLVM|MLIR|libz|libxml", call("ldd", file).stdout), file


def check_prefix(prefix, folder):
    check_programs(prefix / "bin", folder)
    check_needs_no_llvm(*prefix.glob("bin/*"), *prefix.glob("lib*/**/libwarpmat.so"))
    paths = f"-DCMAKE_PREFIX_PATH={prefix};/usr/lib/llvm-22"
    strict = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Werror"
    call("cmake", "-GNinja", "-S", ROOT / "examples/embed", "-B", folder, paths, strict)
    call("cmake", "--build", folder)
    assert call(folder / "from_c").stdout == "19 22 43 50\n"
    assert re.search(r"\.entry answer.*42", call(folder / "from_llvm").stdout, re.S)


def test_cmake_install(tmp_path):
    call("cmake", "--install", BIN.parent, "--prefix", tmp_path / "a prefix")
    check_prefix(tmp_path / "a prefix", tmp_path)


def test_the_library_exports_only_its_interface():
    table = call("nm", "-DC", "--defined-only", BIN.parent / "lib/libwarpmat.so").stdout
    names = {re.split(r"[(\[]", line.split(maxsplit=2)[2])[0] for line in table.splitlines()}
    headers = "".join(path.read_text() for path in (ROOT / "include/warpmat").iterdir())
    assert {"warpmat::compile", "warpmat::run", "warpmat_run"} < names
    assert [name for name in names if f" {name.split('::')[-1]}(" not in headers] == []


@pytest.mark.conformance
def test_debian_package(tmp_path):
    call("cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("warpmat_*.deb")
    needs = call("dpkg-deb", "--field", package, "Depends").stdout
    assert "libc6" in needs and "llvm" not in needs
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    check_prefix(tmp_path / "root/usr", tmp_path)


@pytest.mark.conformance
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_install(tmp_path, way):
    # ccache has the objects already, if the build folder lies as deep as the usual one.
    quick = [
        "--config-settings=build-dir=build-wheel",
        "--config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache",
    ]
    quick += ["--config-settings=cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"]
    environment = os.environ | {"CCACHE_BASEDIR": str(tmp_path), "TMPDIR": str(tmp_path)}
    call(sys.executable, "-m", "venv", tmp_path / "env")
    pip = tmp_path / "env/bin/pip"
    if way == "wheel":
        call("git", "clone", ROOT, tmp_path / "clone")
        call(pip, "wheel", "--no-deps", "-w", tmp_path, *quick, tmp_path / "clone", env=environment)
        call("rm", "-rf", tmp_path / "clone")
        call(pip, "install", *tmp_path.glob("warpmat-*.whl"))
    else:
        call(pip, "install", *quick, f"git+file://{ROOT}", env=environment)

    home = call(tmp_path / "env/bin/python", "-c", MAIN_JOB, cwd=tmp_path, env=BARE).stdout
    assert home.startswith(str(tmp_path / "env"))
    check_programs(tmp_path / "env/bin", tmp_path)
    check_needs_no_llvm(*tmp_path.glob("env/bin/warpmat*"), *tmp_path.glob("env/**/warpmat/*.so"))
    assert list(tmp_path.glob("env/**/warpmat/_native.pyi"))
