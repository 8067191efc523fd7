"""warpmat under Triton 3.6: as its PTX back end, and in place of a GPU."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as nvidia

from . import __version__
from ._arrays import Array, as_array
from ._options import refusal
from .compiler import compile
from .runner import TensorMap, run

__all__ = ["Tensor", "use_backend", "use_simulator"]

STOCK_HASH = nvidia.CUDABackend.hash


def make_ptx(backend: Any, llvm_ir: str, metadata: dict[str, Any], options: Any, sm: int) -> str:
    version = nvidia.get_ptx_version_from_options(options, sm)
    compiled = compile(
        llvm_ir,
        target=nvidia.sm_arch_from_capability(sm),
        ptx=str(version),
        fuse=options.enable_fp_fusion,
        short_pointers="p3:32" in llvm_ir,
    )
    (metadata["name"],) = re.findall(r"^\.visible \.entry (\w+)", compiled.text, re.MULTILINE)
    return compiled.text


def use_backend() -> None:
    """From now on, Triton's LLVM IR becomes PTX through warpmat. Kernels that have already been
    launched in this process keep their code."""
    nvidia.CUDABackend.make_ptx = make_ptx
    # Triton's cache on disk must tell these kernels from its own.
    nvidia.CUDABackend.hash = lambda backend: f"{STOCK_HASH(backend)}-warpmat-{__version__}"


class Tensor(np.ndarray[Any, Any]):
    """`array.view(Tensor)` has the methods that Triton calls on a tensor of PyTorch."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def stride(self, dimension: int | None = None) -> Any:
        strides = tuple(step // self.itemsize for step in self.strides)
        return strides if dimension is None else strides[dimension]


def memory_of(tensor: Any) -> Array:
    """From a tensor's first element to its last, gaps included."""
    array = as_array(
        getattr(tensor, "base", tensor) if type(tensor).__name__ == "TensorWrapper" else tensor
    )
    if min(array.strides, default=0) < 0:
        raise refusal("a tensor for Triton cannot have negative strides")
    reach = sum((size - 1) * step for size, step in zip(array.shape, array.strides, strict=True))
    count = reach // array.itemsize + 1 if array.size else 0
    return np.lib.stride_tricks.as_strided(array, (count,), (array.itemsize,))


def descriptor_arguments(descriptor: Any, lowered: dict[str, Any] | None) -> list[Any]:
    memory, sizes = memory_of(descriptor.base), [*descriptor.shape, *descriptor.strides]
    if lowered is None:  # the chip has no TMA
        return [memory, *sizes, descriptor.padding == "nan", *sizes]
    strides = [step * memory.itemsize for step in descriptor.strides]
    if (
        sum((size - 1) * step for size, step in zip(descriptor.shape, strides, strict=True))
        >= memory.nbytes
    ):
        raise refusal("a tensor descriptor reaches past its tensor")
    array = np.lib.stride_tricks.as_strided(memory, descriptor.shape, strides)
    settings = f"fill={descriptor.padding}" + (":type=b4x16_p64" if lowered["fp4_padded"] else "")
    swizzle = [0, 32, 64, 128][lowered["swizzle"]]
    return [TensorMap(array, lowered["block_size"], swizzle, settings), *sizes]


def flattened(types: Sequence[Any], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from flattened(kind, value)
        elif kind != "constexpr":
            yield kind, value


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.types, self.about = list(source.signature.values()), metadata

    def __call__(self, x: int, y: int, z: int, stream: int, ptx: str, *rest: Any) -> None:
        about, arguments = self.about, []
        descriptors = iter(about.tensordesc_meta or [])
        for kind, value in flattened(self.types, rest[4:]):  # after the metadata and the hooks
            if kind.startswith("tensordesc"):
                arguments += descriptor_arguments(value, next(descriptors, None))
            elif kind.startswith("*") and value is not None:
                arguments.append(memory_of(value))
            else:
                arguments.append(float(value) if "f" in kind and value is not None else value)
        grid = x * about.num_ctas, y, z
        if math.prod(grid) == 0:
            return
        for size in (about.global_scratch_size, about.profile_scratch_size):
            arguments.append(np.zeros(math.prod(grid) * size, np.uint8) if size else None)
        chip = nvidia.sm_arch_from_capability(about.target.arch)
        report = run(
            ptx,
            *arguments,
            target=chip,
            on="sim",
            grid=grid,
            cluster=about.num_ctas,
            block=32 * about.num_warps,
            shared=about.shared,
        )
        print(report.printed, end="")


class SimulatorDriver:
    """What Triton asks of a driver, and of its `utils`."""

    launcher_cls = Launcher

    def __init__(self, sm: int) -> None:
        self.sm, self.utils = sm, self

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.sm, 32)

    def get_current_device(self) -> int:
        return -self.sm  # Triton keeps the kernels of each device apart

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_properties(self, device: int) -> dict[str, int]:
        """The simulator itself refuses a block that needs more shared memory than the chip has."""
        return {
            "max_shared_mem": 2**31,
            "max_num_regs": 65536,
            "multiprocessor_count": 4,
            "warpSize": 32,
        }

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """Autotuning runs each configuration once, and keeps the first."""

        def run_once(
            launch: Callable[[], None], quantiles: Sequence[float], **_: Any
        ) -> list[float]:
            launch()
            return [0.0] * len(quantiles)

        return run_once

    def load_binary(self, name: str, ptx: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """The module, the function, its registers and spills, and its most threads."""
        return name, ptx, 0, 0, 1024


def use_simulator(target: str = "sm_90a") -> None:
    """From now on, `kernel[grid](...)` runs the PTX that Triton makes for this chip on the
    simulator, on tensors in host memory."""
    chip = re.fullmatch(r"sm_(\d+)a?", target.lower())
    if not chip:
        raise refusal(
            f"Triton's kernels are simulated for a chip such as sm_80 or sm_90a, not {target}"
        )
    triton.runtime.driver.set_active(SimulatorDriver(int(chip[1])))
    kernel = triton.compiler.CompiledKernel
    if not hasattr(kernel, "stock_handles"):
        kernel.stock_handles, kernel._init_handles = kernel._init_handles, load_ptx


def load_ptx(kernel: Any) -> None:
    """Triton hands a driver only the cubin."""
    if kernel.module is None and isinstance(triton.runtime.driver.active, SimulatorDriver):
        kernel.kernel = kernel.asm["ptx"]
    kernel.stock_handles()
