"""Real kernels as LLVM IR, built from the packaged CUTLASS, CUB, libdevice and Triton."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from timing import CUDA, SITE_PACKAGES

HERE = Path(__file__).resolve().parent
BUILT = HERE.parent.parent / "build/corpus"


@dataclass(frozen=True)
class Kernel:
    source: str  # a file here, without its extension
    name: str
    chip: str = "sm_80"
    # All but CUB's device-wide kernels work on (a, b, out, n): NumPy's name for the type of a and
    # b, and an n that suits one block.
    element: str = ""
    n: int = 0
    # "PLAIN_ARGUMENTS" makes CUTLASS's kernel take those four. Otherwise it takes a struct, which
    # the kernel of "HOST_PART" makes of them.
    macro: str = ""

    def __str__(self) -> str:
        parts = [self.source.removesuffix("_kernels"), self.name, self.chip]
        return "-".join(parts).replace("<", "-").replace(">", "").replace(" ", "-")

    @property
    def flags(self) -> list[str]:
        return ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={self.chip}", "-mattr=+ptx87", "-O3"]

    def build(self) -> Path:
        """Its IR, which is made again only if the source is newer."""
        folder = BUILT / "host" if self.macro == "HOST_PART" else BUILT
        source, built = next(HERE.glob(f"{self.source}.*")), folder / f"{self}.ll"
        if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
            command = self.triton(source) if source.suffix == ".py" else self.clang(source)
            folder.mkdir(parents=True, exist_ok=True)
            built.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return built

    def triton(self, source: Path) -> list[str | Path]:
        return [sys.executable, source, *self.name.split(), self.chip[3:].removesuffix("a")]

    def clang(self, source: Path) -> list[str | Path]:
        # clang's own headers include one of cuRAND's, and textures that CUDA 13 dropped.
        absent = BUILT / "absent"
        absent.mkdir(parents=True, exist_ok=True)
        for header in ("curand_mtgp32_kernel.h", "texture_fetch_functions.h"):
            (absent / header).touch()
        includes = [absent, CUDA / "include/cccl", SITE_PACKAGES / "cutlass_library/source/include"]
        flags = "-std=c++17 -O3 -w --cuda-device-only -S -emit-llvm -o - -D_NV_RSQRT_SPECIFIER="
        return [
            *["clang++-22", str(source), *flags.split(), *(f"-I{path}" for path in includes)],
            *["-D__CUDACC_VER_MAJOR__=13", "-D__CUDACC_VER_MINOR__=1", "-D__CUDACC_VER_BUILD__=0"],
            *[f"--cuda-path={CUDA}", f"--cuda-gpu-arch={self.chip}", "--cuda-feature=+ptx87"],
            *[f"-DKERNEL={self.name}", *([f"-D{self.macro}"] if self.macro else [])],
        ]


# Every third is held out: the translator is not tuned on it.
KERNELS = [
    Kernel("gemm", "f16", element="float16", n=120),
    Kernel("gemm", "bf16", element="float16", n=64, macro="PLAIN_ARGUMENTS"),
    Kernel("gemm", "tf32", element="float32", n=120),
    Kernel("gemm", "s8", "sm_75", element="int8", n=112),
    Kernel("gemm", "simt", element="float32", n=64, macro="PLAIN_ARGUMENTS"),
    Kernel("gemm", "f64", element="float64", n=64, macro="PLAIN_ARGUMENTS"),
    Kernel("convolution", "kOptimized", element="float16", n=64),
    Kernel("cub_device", "radix_sort<unsigned>"),
    Kernel("convolution", "kAnalytic", element="float16", n=64),
    Kernel("cub", "radix_sort<float>", element="float32", n=1000),
    Kernel("cub", "merge_sort<int>", element="float32", n=1000),
    Kernel("cub", "radix_sort<long>", "sm_90", element="float64", n=1000),
    Kernel("cub", "scan<float>", element="float32", n=1000),
    Kernel("cub", "histogram<uint8_t>", element="float32", n=1000),
    Kernel("cub", "reduce<double>", element="float64", n=1000),
    Kernel("plain", "saxpy", element="float32", n=100),
    Kernel("plain", "special_functions", element="float32", n=100),
    Kernel("cub_device", "scan<float>"),
    Kernel("plain", "bodies", element="float32", n=256),
    Kernel("plain", "stencil", element="float32", n=128),
    Kernel("plain", "black_scholes", element="float32", n=300),
    Kernel("plain", "trigonometry", element="float32", n=3),
    Kernel("plain", "wmma_product", element="float32", n=64),
    Kernel("plain", "tiled_product", element="float32", n=64),
    Kernel("triton_kernels", "add fp32", element="float32", n=1008),
    Kernel("triton_kernels", "softmax fp32", element="float32", n=1008),
    Kernel("triton_kernels", "layer_norm fp16", element="float16", n=1008),
    Kernel("triton_kernels", "matmul fp16", element="float16", n=128),
    Kernel("triton_kernels", "attention fp16", "sm_90a", element="float16", n=128),
    Kernel("triton_kernels", "attention fp16", element="float16", n=128),
    Kernel("triton_kernels", "dropout fp16", element="float16", n=1008),
    Kernel("triton_kernels", "sort_and_sum fp32", element="float32", n=1024),
    Kernel("triton_kernels", "matmul bf16", "sm_90a", element="float16", n=128),
    Kernel("triton_kernels", "attention fp16", "sm_100a", element="float16", n=128),
    Kernel("triton_kernels", "layer_norm fp32", "sm_100a", element="float32", n=1008),
    Kernel("triton_kernels", "matmul fp16", "sm_100a", element="float16", n=128),
]
HELD_OUT = KERNELS[2::3]
