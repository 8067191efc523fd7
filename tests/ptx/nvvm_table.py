"""LLVM's own table of intrinsics, and kernels that call them."""

import functools
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

from harness import call

SCALARS = {
    "MetadataVT": "metadata",
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
}


@dataclass
class Intrinsic:
    name: str
    results: list
    parameters: list
    immediates: dict  # the values to try for each parameter that must be a constant


NVVM_OVERLOADS = {
    "pAny": ["ptr", "ptr addrspace(1)", "ptr addrspace(3)"],
    "iAny": ["i32", "i64", "i16"],
    "fAny": ["float", "double", "half", "<2 x half>", "bfloat", "<2 x bfloat>"],
    "Any": ["i32"],
}
GENERIC_OVERLOADS = {
    "pAny": ["ptr"],
    "iAny": ["i32", "i64", "<4 x i32>"],
    "fAny": ["float", "half", "<4 x float>", "fp128"],
    "vAny": ["<4 x i32>", "<4 x float>", "<4 x ptr>", "<4 x i1>"],
    "Any": ["i32", "float"],
}


def derived_type(records, record, overloads):
    """One that follows from an overloaded type: the same, its element, or its lanes of another."""
    model = overloads[record["OverloadIndex" if "OverloadIndex" in record else "Number"]]
    if "LLVMVectorElementType" in record["!superclasses"]:
        return model.strip("<>").split(" x ")[-1]
    if "LLVMScalarOrSameVectorWidth" in record["!superclasses"]:
        element = "i32" if 4 in record["Sig"][2:] else "i1"  # LLVM's code for i32
        return f"<4 x {element}>" if "<" in model else element
    return model


def type_choices(records, name, overloaded):
    """The types that a record stands for: several if it is overloaded."""
    record = records[name]
    if "LLVMMatchType" in record["!superclasses"]:
        return [record]
    if "LLVMQualPointerType" in record["!superclasses"]:
        space = record["Sig"][1] if len(record["Sig"]) > 1 else 0
        return [f"ptr addrspace({space})" if space else "ptr"]
    kind = record["VT"]["def"]
    if kind in overloaded:
        return overloaded[kind]
    count, scalar = re.fullmatch(r"(?:v(\d+))?(.*)", kind).groups()
    scalar = SCALARS.get(scalar, scalar)
    return [f"<{count} x {scalar}>" if count else scalar]


def is_overloaded(record):
    return record["VT"]["def"].endswith("Any") and "LLVMMatchType" not in record["!superclasses"]


def immediates(records, record, parameters):
    found = {}
    properties = [records[one["def"]] for one in record["IntrProperties"]]
    for one in properties:
        if "ImmArg" in one["!superclasses"]:
            index = one["ArgNo"] - 1
            found[index] = range(2) if parameters[index] == "i1" else range(1)
    for one in properties:
        if "Range" in one["!superclasses"] and one["ArgNo"] - 1 in found:
            found[one["ArgNo"] - 1] = range(one["Lower"], one["Upper"])
    return found


def intrinsics_of(prefix, overloads):
    """An entry for each intrinsic of a target, and for each overload that is worth a try."""
    include = Path(call("llvm-config-22", "--includedir").stdout.strip())
    source = (include / "llvm/IR/Intrinsics.td").read_text()
    source = re.sub(r'include "llvm/IR/Intrinsics(?!NVVM)\w+.td"', "", source)
    records = json.loads(call("llvm-tblgen-22", "--dump-json", "-I", include, input=source).stdout)
    found = []
    for key in records["!instanceof"]["Intrinsic"]:
        record = records[key]
        if record["TargetPrefix"] != prefix:
            continue
        name = record["LLVMName"] or "llvm." + key.removeprefix("int_").replace("_", ".")
        listed = record["RetTypes"] + record["ParamTypes"]
        choices = [type_choices(records, one["def"], overloads) for one in listed]
        overloaded = [i for i, one in enumerate(listed) if is_overloaded(records[one["def"]])]
        count = len(record["RetTypes"])
        for chosen in itertools.product(*choices):
            models = [chosen[i] for i in overloaded]
            types = [
                one if isinstance(one, str) else derived_type(records, one, models)
                for one in chosen
            ]
            constants = immediates(records, record, types[count:])
            found.append(Intrinsic(name, types[:count], types[count:], constants))
    return found


@functools.cache
def intrinsics():
    return intrinsics_of("nvvm", NVVM_OVERLOADS)


def generic_intrinsics():
    return [one for one in intrinsics_of("", GENERIC_OVERLOADS) if "metadata" not in one.parameters]


def kernel(intrinsic, name, constants):
    """A kernel that passes its parameters to the intrinsic, or constants where those are given."""
    typed = list(enumerate(intrinsic.parameters))
    arguments = ", ".join(f"{kind} {constants.get(i, f'%a{i}')}" for i, kind in typed)
    parameters = "".join(f", {kind} %a{i}" for i, kind in typed)
    results = intrinsic.results
    returned = "{" + ", ".join(results) + "}" if len(results) > 1 else "".join(results)
    body = f"call {returned or 'void'} @{intrinsic.name}({arguments})"
    if returned:
        body = f"%r = {body}\n  store {returned} %r, ptr addrspace(1) %out"
    return f"define void @{name}(ptr addrspace(1) %out{parameters}) {{\n  {body}\n  ret void\n}}\n"
