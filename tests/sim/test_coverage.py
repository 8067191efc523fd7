"""The simulator reads all that compilers and NVIDIA's headers can put into a kernel."""

import ast
import re

import pytest
from harness import CUDA, CUTLASS_INCLUDE, ptxas, warpmat
from llvm_source import NVPTX_TESTS, llvm_source
from ptx.kernels import llvm
from sim.running import ptx

CHIPS = ("sm_100a", "sm_90a", "sm_120a", "sm_103a")
OUT_OF_SCOPE = re.compile(r"\b(tex|tld4|txq|su(ld|st|q|red)|istypep)\.")
STRINGS = r'(?:"(?:[^"\\]|\\.)*"\s*)+'
ASSEMBLY = re.compile(rf"\b(?:asm|__asm__)\s*(?:volatile\s*)?\(\s*({STRINGS})(:[^;]*)?\);")
REGISTERS = {"h": "%h", "r": "%r", "f": "%r", "l": "%d", "d": "%d"}


def refusal(body, chip, folder):
    """What the simulator says against a kernel that would not get as far as `body`."""
    (folder / "k.ptx").write_text(ptx(f"ret; {body}", "", chip))
    return warpmat("run", folder / "k.ptx", "-t", chip, "--on", "sim", status=None).stderr


def check_all_are_read(bodies, folder):
    distinct = {
        tuple(re.findall(r"[a-z]\w*\.[\w.:]+|%[a-z_]{3,}", body)): body
        for body in bodies
        if not OUT_OF_SCOPE.search(body)
    }
    missing, read = [], 0
    for body in distinct.values():
        if any("error" not in refusal(body, chip, folder) for chip in CHIPS):
            read += 1
            continue
        for chip in CHIPS:
            why = refusal(body, chip, folder)
            if ptxas(folder / "k.ptx", chip, status=None).returncode == 0:
                missing.append(why.split("error: ")[1].strip())
                break
    print(f"{read} kinds of statement are read")
    assert not missing, "\n".join(missing)
    return read


def inline_assembly(header):
    for strings, operands in ASSEMBLY.findall(re.sub(r"(?m)^\s*//.*", "", header)):
        kinds = re.findall(r'"[=+]?(\w)"', operands)
        values = [
            f"{REGISTERS[one]}{i}" if one in REGISTERS else "1" for i, one in enumerate(kinds)
        ]
        text = ast.literal_eval(f"({strings})").replace("%%", "%").replace("%=", "")
        parts = re.split(r"%(\d+)", text)
        if all(int(number) < len(values) for number in parts[1::2]):
            parts[1::2] = (values[int(number)] for number in parts[1::2])
            yield "".join(parts)


@pytest.mark.conformance
@pytest.mark.parametrize("include", [CUDA / "include", CUTLASS_INCLUDE], ids=["cuda", "cutlass"])
def test_the_inline_assembly_of_headers(include, tmp_path):
    headers = [one for one in sorted(include.rglob("*")) if one.is_file()]
    texts = (header.read_text(errors="replace") for header in headers)
    bodies = [one for text in texts for one in inline_assembly(text)]
    assert check_all_are_read(bodies, tmp_path) > 900


@pytest.mark.conformance
def test_what_llc_writes_for_its_own_tests(tmp_path):
    names = {"rs": "%h1", "rd": "%d1", "r": "%r1", "p": "%p1"}
    statements = []
    for test in sorted(llvm_source(NVPTX_TESTS).glob("*.ll")):
        flags = ["-mtriple=nvptx64", "-mcpu=sm_100a", "-mattr=+ptx90", "-o", "-"]
        text = llvm("llc", *flags, test, status=None).stdout
        text = re.sub(r"%(rs|rd|r|p)\d+", lambda found: names[found[1]], text)
        statements += re.findall(r"(?m)^\t[a-z].*;$", re.sub(r"\[\w+", "[%d1", text))
    assert check_all_are_read(statements, tmp_path) > 1500
