"""Every NVVM intrinsic in LLVM's table, held against llc and ptxas."""

import itertools
import re
from collections import defaultdict

import pytest
from harness import ptxas, warpmat_llc
from kernels import assembled, llc
from nvvm_table import intrinsics, kernel

MATRIX = re.compile(r"nvvm\.(w?mma|ldmatrix|stmatrix|tcgen05\.(ld|st|mma|cp|shift))\.")
# These take a variable or a string. They are tested below, in test_language.py and by LLVM's tests.
BY_NAME = re.compile(r"nvvm\.(reflect|texsurf|internal)")
# Between them these chips have every instruction.
TARGETS = [("sm_100a", 90), ("sm_120a", 90), ("sm_90a", 90), ("sm_103a", 90), ("sm_72", 64)]
# What moves a parameter to the instruction, or its result to memory.
PLUMBING = re.compile(
    r"ld\.param|st\.global|and\.b|setp\.ne|selp|cvt\.[us]\d+\.[us]\d+|mov\.(b|f|pred|u64)|ret"
    r"|cvta\.to\.global"
)
# llc gives a generic pointer to a commit that it spells with a state space, and for an atomic or
# ldu it ignores the pointer's space.
OUR_OWN = re.compile(r"tcgen05\.commit(\.mc)?\.cg|nvvm\.atomic.*addrspace|ldu.*addrspace\(3")


def constants_to_try(intrinsic):
    """Each value of each immediate at least once, or all combinations if there are few."""
    choices = dict(intrinsic.immediates)
    if re.search(r"applypriority|discard", intrinsic.name):
        choices[1] = [128]
    if "setmaxnreg" in intrinsic.name:
        choices[0] = [24, 256]
    combinations = list(itertools.product(*choices.values()))
    return [dict(zip(choices, values, strict=True)) for values in combinations]


def calls(wanted=lambda name: True):
    """A kernel for each call to try, by its name."""
    tried = [
        (one, constants)
        for one in intrinsics()
        if wanted(one.name) and not BY_NAME.search(one.name)
        for constants in constants_to_try(one)
    ]
    return {f"k{i}": kernel(one, f"k{i}", constants) for i, (one, constants) in enumerate(tried)}


def functions_of(ptx):
    found = re.findall(r"^\.visible \.func (k\d+)(\(.*?^}$)", ptx, re.M | re.S)
    return {name: f".visible .func {name}{rest}\n" for name, rest in found}


def compile_each(compiler, kernels, chip, version):
    """The PTX of the kernels that a compiler takes. It tries many at once, and then fewer."""
    flags = ["-O1", f"-mcpu={chip}", f"-mattr=+ptx{version}"]
    compiled, names = {}, list(kernels)
    pending = [names[i : i + 64] for i in range(0, len(names), 64)]
    while pending:
        batch = pending.pop()
        done = compiler(*flags, input="".join(kernels[name] for name in batch), status=None)
        if done.returncode == 0:
            compiled |= functions_of(done.stdout)
        elif compiler is warpmat_llc:
            assert done.returncode == 1, done.stderr
            culprit = batch.index(re.search(r"in function '(k\d+)'", done.stderr)[1])
            after = culprit if "all of its textures" in done.stderr else culprit + 1
            pending += [rest for rest in (batch[:culprit], batch[after:]) if rest]
        elif len(batch) > 1:
            pending += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return compiled


def files_of(functions, chip, version):
    """A header and the functions that it suits, for each way of reading textures."""
    has_sampler = re.compile(r"\s(tex|tld4)\..*\[%\w+, %").search
    for is_apart, mode in ((False, ""), (True, ", texmode_independent")):
        own = {
            name: text for name, text in functions.items() if bool(has_sampler(text)) == is_apart
        }
        if own:
            yield f".version {version / 10}\n.target {chip}{mode}\n.address_size 64\n", own


def rejected(functions, chip, version, folder):
    """Those that ptxas finds fault with, and why. A wrong last line stops it before it compiles."""
    found = {}
    for header, own in files_of(functions, chip, version):
        owners = [None] * 3 + [name for name, text in own.items() for _ in text.splitlines()]
        last = ".func last() { add.s32 %none, 0, 0; }"
        (folder / "all.ptx").write_text(header + "".join(own.values()) + last)
        report = ptxas(folder / "all.ptx", chip, status=None).stderr
        faults = re.findall(r"line (\d+); (?:error|fatal) *: (.*)", report)
        assert int(faults[-1][0]) > len(owners), report[-1000:]
        found |= {owners[int(line) - 1]: why for line, why in faults if int(line) <= len(owners)}
    return found


def assemble(functions, chip, version, folder):
    for header, own in files_of(functions, chip, version):
        kernels = [text.replace(".func", ".entry") for text in own.values()]
        for first in range(0, len(kernels), 64):
            (folder / "some.ptx").write_text(header + "".join(kernels[first : first + 64]))
            ptxas(folder / "some.ptx", chip, "-O0")


def essence(function):
    """The instructions that matter, with the parameter that each operand comes from."""
    origins, kept = {}, []
    body = re.sub(r"//.*", "", function).split("{", 1)[1]
    for statement in body.split(";"):
        opcode, _, rest = " ".join(statement.strip("{} \t\n").split()).partition(" ")
        if not opcode or opcode.startswith("."):
            continue
        registers = re.findall(r"%\w+", rest)
        if opcode.startswith("ld.param"):
            number, offset = re.search(r"_param_(\d+)\+?(\d*)", rest).groups()
            size = int(re.search(r"\d+$", opcode)[0]) // 8
            for i, register in enumerate(registers):
                origins[register] = f"a{number}+{int(offset or 0) + i * size}"
        elif PLUMBING.match(opcode) and all(
            re.match(r"%(r|p\d|clc|e2m|pair|low)", r) for r in registers
        ):
            sources = [origins[register] for register in registers[1:] if register in origins]
            origins.update(dict.fromkeys(registers[:1], sources[0]) if sources else {})
        else:
            operands = re.sub(
                r"%(r[sdq]?\d+|p\d+|clc\w+|e2m\w+|pair)", lambda m: origins.get(m[0], "d"), rest
            )
            opcode = re.sub(r"^(atom.*add)\.s", r"\1.u", opcode).replace("shared::cta", "shared")
            opcode = re.sub(r"\.collector::(a|b0)::discard", "", opcode)  # the default
            kept.append((sorted(opcode.split(".")), re.sub(r"[ {}]", "", operands)))
    return kept


def check_against_llc(kernels, folder):
    remaining = dict(kernels)
    for chip, version in TARGETS:
        ours = compile_each(warpmat_llc, remaining, chip, version)
        faults = rejected(ours, chip, version, folder)
        assert not faults, "\n".join(kernels[name] + why for name, why in faults.items())
        assemble(ours, chip, version, folder)
        theirs = compile_each(llc, {name: kernels[name] for name in ours}, chip, version)
        differences = [
            f"{kernels[name]}{essence(ours[name])}\n{essence(theirs[name])}"
            for name in theirs.keys() - rejected(theirs, chip, version, folder).keys()
            if essence(ours[name]) != essence(theirs[name]) and not OUR_OWN.search(kernels[name])
        ]
        assert not differences, "\n".join(differences)
        remaining = {name: text for name, text in remaining.items() if name not in ours}
    return remaining


def test_same_instruction_as_llc(tmp_path):
    """One call of each intrinsic. Those that no chip takes are looked at by the sweep below."""
    first = {
        re.search(r"@(llvm[\w.]+)", text)[1]: (name, text)
        for name, text in reversed(calls().items())
    }
    assert len(first) + 4 == len({one.name for one in intrinsics()}) == 2569
    assert len(check_against_llc(dict(first.values()), tmp_path)) == 76


@pytest.mark.conformance
def test_every_overload_and_immediate(tmp_path):
    refused = check_against_llc(calls(), tmp_path)
    for chip, version in TARGETS[:2]:
        theirs = compile_each(llc, refused, chip, version)
        taken = theirs.keys() - rejected(theirs, chip, version, tmp_path).keys()
        assert not [refused[name] for name in taken]


@pytest.mark.conformance
def test_needs_are_those_of_ptxas(tmp_path):
    """ptxas takes each at the version that we pick, not before, and on no chip that we refuse."""
    kernels = calls(lambda name: not MATRIX.search(name))
    known = {}
    for chip, version in TARGETS[:4]:
        known = compile_each(warpmat_llc, kernels, chip, version) | known
    by_opcode = {str([words for words, _ in essence(text)]): name for name, text in known.items()}
    kernels = {name: kernels[name] for name in by_opcode.values()}
    versions = [60, 61, 62, 63, 64, 65, *range(70, 79), *range(80, 89), 90]
    chips = "70 75 80 86 89 90 90a 100 100a 100f 103a 110a 120 120a 120f"
    wrong = []
    for chip in (f"sm_{number}" for number in chips.split()):
        by_version = defaultdict(dict)
        for name, text in kernels.items():
            ptx = warpmat_llc(f"-mcpu={chip}", input=text, status=None).stdout
            picked = re.search(r"\.version (\d)\.(\d)", ptx)
            by_version[int(picked[1] + picked[2]) if picked else None][name] = known[name]
        refused = by_version.pop(None, {})
        taken = (
            refused.keys() - rejected(refused, chip, 88 if chip == "sm_70" else 90, tmp_path).keys()
        )
        wrong += [(chip, "is there", essence(known[name])) for name in taken]
        for version, functions in by_version.items():
            wrong += [
                (chip, version, why)
                for why in rejected(functions, chip, version, tmp_path).values()
            ]
            if version > min(by_version):
                before = versions[versions.index(version) - 1]
                taken = functions.keys() - rejected(functions, chip, before, tmp_path).keys()
                wrong += [(chip, f"is in {before}", essence(known[name])) for name in taken]
    # ptxas takes nanosleep a version before the manual has it. It takes cvt.satfinite.f16 before
    # sm_80 too, but writes for it what nvdisasm does not know as an instruction.
    lenient = re.compile(
        r"'is in 62'.*nanosleep|sm_7.', 'is there'.*'cvt', 'f16', 'f32'.*satfinite"
    )
    wrong = [fault for fault in wrong if not lenient.search(str(fault))]
    assert not wrong, "\n".join(map(str, wrong))


def test_constant_arguments(tmp_path):
    """A constant in place of a register is refused or assembles."""
    some = {
        one.name: one
        for one in intrinsics()
        if not MATRIX.search(one.name) and not BY_NAME.search(one.name)
    }
    kernels = {}
    for i, one in enumerate(some.values()):
        numbers = {
            n: 0 if n == 0 else 32
            for n, kind in enumerate(one.parameters)
            if kind in ("i16", "i32", "i64")
        }
        others = dict.fromkeys(range(len(one.parameters)), "zeroinitializer")
        kernels[f"k{i}"] = kernel(one, f"k{i}", others | numbers | constants_to_try(one)[0])
    ours = compile_each(warpmat_llc, kernels, "sm_100a", 90)
    assert len(ours) > 1000
    faults = rejected(ours, "sm_100a", 90, tmp_path)
    assert not faults, "\n".join(kernels[name] + why for name, why in faults.items())


def test_handles_of_variables(tmp_path):
    text = """@image = addrspace(1) global i64 0
    define ptx_kernel void @k(ptr %p) {
      %a = call i64 @llvm.nvvm.texsurf.handle.internal(ptr addrspace(1) @image)
      %b = call i64 @llvm.nvvm.texsurf.handle(metadata ptr addrspace(1) @image,
                                              ptr addrspace(1) @image)
      call i32 @llvm.nvvm.txq.width(i64 %a)
      call i32 @llvm.nvvm.txq.height(i64 %b)
      ret void
    }
    !nvvm.annotations = !{!0}
    !0 = !{ptr addrspace(1) @image, !"texture", i32 1}"""
    ptx = assembled(text, tmp_path).read_text()
    assert ".global .texref image;" in ptx
    assert len(re.findall(r"mov\.u64 (%rd\d), image;", ptx)) == 2
