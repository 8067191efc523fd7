"""The bundle's timing of products, with mocks of the driver and of cuBLASLt in place of a card."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from gpu.bundle import write_bundle
from harness import BIN, CUDA, ROOT, call


@pytest.mark.conformance
def test_every_contender_is_launched_rightly_and_a_wrong_one_is_found(
    tmp_path, monkeypatch, with_cards
):
    monkeypatch.syspath_prepend(ROOT / "bench")
    timing = import_module("gpu_matmul")
    products = [
        timing.Product("sm_90a", "f16", (128, 128, 128)),
        timing.Product("sm_90a", "f16", (8, 64, 512), turned=True, fused=True),
    ]
    write_bundle([], tmp_path)
    timing.write_timing(tmp_path, products, assembles=False)
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/src").symlink_to(BIN.parent / "src")

    environment = with_cards("90")
    driver, mock = Path(environment["LD_LIBRARY_PATH"]), Path(__file__).parent / "mock_cublas.cu"
    shared = ["-std=c++20", "-O2", "-shared", "-fPIC", f"-I{CUDA}/include", f"-L{driver}"]
    call("g++", *shared, "-xc++", mock, "-lcuda", "-o", tmp_path / "libcublasLt.so")
    environment["CUDA_HOME"] = str(CUDA)
    environment["LD_LIBRARY_PATH"] = environment["LIBRARY_PATH"] = f"{driver}:{tmp_path}"

    table = call("sh", tmp_path / "time_matmul.sh", env=environment).stdout
    contenders = re.findall(r"of cuBLASLt  (\w+)", table)
    assert set(contenders) == {"cuBLASLt", "warpmat", "Triton", "MLIR"}
    assert contenders.count("warpmat") >= 8

    lines = tmp_path / "matmul/table.txt"
    lines.write_text(lines.read_text().replace("p0 p1 p2", "p1 p0 p2", 1))
    said = call("build/bin/time_matmul", "matmul", env=environment, cwd=tmp_path, status=1).stdout
    assert len(re.findall("Triton.*WRONG RESULT", said)) == 1
