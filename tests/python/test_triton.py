"""The packaged Triton as a client: with our back end, on our simulator, and both."""

from importlib import import_module

import ml_dtypes
import numpy as np
import pytest
import warpmat

pytestmark = pytest.mark.conformance


@pytest.fixture(params=["stock", "warpmat"])
def kernels(request, monkeypatch, tmp_path_factory):
    """Both back ends share a cache, which must not mix their kernels up."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
    client, module = import_module("warpmat.triton"), import_module("python.triton_kernels")
    for name in ("make_ptx", "hash"):
        monkeypatch.setattr(
            client.nvidia.CUDABackend, name, getattr(client.nvidia.CUDABackend, name)
        )
    for kernel in (
        module.scale_rows,
        module.product.fn,
        module.double,
        module.double_with_own_descriptors,
    ):
        kernel.device_caches.clear()
    if request.param == "warpmat":
        client.use_backend()
    module.is_ours = request.param == "warpmat"
    return module


def tensor(array):
    return array.view(warpmat.triton.Tensor)


def numbers(shape, kind):
    return tensor(np.random.default_rng(0).integers(-3, 4, shape).astype(kind))


def test_numbers_and_strided_tensors(kernels):
    warpmat.triton.use_simulator("sm_80")
    x, out = numbers((5, 128), np.float32)[:, 4:104], tensor(np.zeros((5, 100), np.float32))
    compiled = kernels.scale_rows[(5,)](x, out, 0.5, 100, x.stride(0), block=128)
    assert np.array_equal(out, x * 0.5 + 1)
    assert ("warpmat" in compiled.asm["ptx"][:200]) == kernels.is_ours
    assert "fma.rn.f32" in compiled.asm["ptx"]
    with pytest.raises(warpmat.Error, match=r"triton_kernels\.py:8"):
        kernels.scale_rows[(6,)](x, out, 0.5, 100, x.stride(0), block=128)


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("chip", "unit"), [("sm_80", "mma.sync"), ("sm_90a", "wgmma"), ("sm_100a", "tcgen05.mma")]
)
def test_a_tuned_product(kernels, chip, unit, kind):
    warpmat.triton.use_simulator(chip)
    a, d = numbers((128, 128), kind), tensor(np.zeros((128, 128), np.float32))
    b = a[::-1].copy()
    assert unit in kernels.product[(2,)](a, b, d, 128).asm["ptx"]
    assert np.array_equal(d, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("made_on_host", [True, False])
def test_tensor_descriptors(kernels, chip, made_on_host):
    warpmat.triton.use_simulator(chip)
    x, out = numbers((64, 64), np.float32), tensor(np.zeros((64, 64), np.float32))
    if made_on_host:
        describe = import_module("triton.tools.tensor_descriptor").TensorDescriptor.from_tensor
        kernels.double[(1,)](describe(x, [32, 32]), describe(out, [32, 32]))
    else:
        kernels.double_with_own_descriptors[(1,)](x, out)
    assert np.array_equal(out[:32, 32:], 2 * x[32:, :32])
    assert not out[32:].any()


@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_a_descriptor_that_pads_with_nan(kernels, chip):
    warpmat.triton.use_simulator(chip)
    x, out = numbers((40, 64), np.float32), tensor(np.zeros((64, 64), np.float32))
    describe = import_module("triton.tools.tensor_descriptor").TensorDescriptor.from_tensor
    source = describe(x, [32, 32])
    source.padding = "nan"  # Triton's constructor allows it only for PyTorch's types
    kernels.double[(1,)](source, describe(out, [32, 32]))
    assert np.array_equal(out[:8, 32:], 2 * x[32:, :32])
    assert np.isnan(out[8:32, 32:]).all()


def test_tensors_of_pytorch(kernels):
    torch = pytest.importorskip("torch")
    warpmat.triton.use_simulator()
    a, d = torch.randint(-3, 4, (128, 128)).bfloat16(), torch.zeros(128, 128)
    kernels.product[(2,)](a, a, d, 128)
    assert torch.equal(d, a.float() @ a.float())
