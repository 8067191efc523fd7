"""Kernels of CUTLASS, CUB and Triton, which are right and must not be refused."""

import re
import sys

import pytest
from harness import ROOT, call, warpmat

sys.path.insert(0, str(ROOT / "bench"))
from corpus import KERNELS

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_nothing_is_found(kernel):
    assert warpmat("check", kernel.build(), "-t", kernel.chip).stderr == ""


@pytest.mark.parametrize(
    "kernel", [one for one in KERNELS if re.search("matmul|attention|gemm-.?f", str(one))], ids=str
)
def test_a_fault_put_into_a_product_is_found(kernel):
    """Lanes from 7 on leave at once."""
    leave = """
      %planted.lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
      %planted.stays = icmp ult i32 %planted.lane, 7
      br i1 %planted.stays, label %planted.rest, label %planted.exit
    planted.exit:
      ret void
    planted.rest:
    """
    named = call("opt-22", "-S", "-passes=instnamer", kernel.build()).stdout
    header = r"(define [^\n]*ptx_kernel [^\n]*\{\n)([\w.]+):"
    planted = re.sub(header, rf"\1{leave} br label %\2\n\2:", named)
    done = warpmat("check", "-", "-t", kernel.chip, input=planted, status=1)
    assert re.search("error: .* needs the whole warp", done.stderr)
