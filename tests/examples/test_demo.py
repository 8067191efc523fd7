import re
import sys

from harness import BIN, ROOT, call


def test_the_demo_reports_instructions_time_and_error():
    printed = call(sys.executable, ROOT / "examples/demo.py", BIN / "warpmat").stdout
    assert "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" in printed
    assert re.search(r"for sm_90 in [\d.]+ ms", printed)
    assert float(re.search(r"in f64: (\S+),", printed)[1]) < 1e-3
