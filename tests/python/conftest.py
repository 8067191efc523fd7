import sys

from harness import BIN

sys.path.insert(0, str(BIN.parent / "python"))
