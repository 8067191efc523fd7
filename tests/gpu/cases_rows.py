"""A kernel for each of the catalogue's NVIDIA rows. It fills the registers and the memory that the
instruction reads with random numbers of the right types, and stores all that it can write. So it
knows no layout, and one that the simulator has wrong shows."""

import re
from functools import cache

import ml_dtypes
import numpy as np
from catalogue import filled, operand, operands_in, rows
from gpu.case import Case
from sim.matrices import FLOATS, encode, packed, width

BLOCKS, SHARE = 4, 65536  # each block has a share of every pool
TENSOR_COLUMNS = {"d": 0, "p": 0, "a": 256, "meta": 320, "scale_a": 352, "scale_b": 384}
# Of matrix descriptors: the leading and stride offsets, and a swizzle of 128 bytes.
PLAIN, SWIZZLED, TCGEN05_VERSION = 8 << 16 | 32 << 32, 128 << 16 | 64 << 32 | 1 << 62, 1 << 46
TYPE_CODES = {"f32": 1, "bf16": 1, "s8": 1, "e5m2": 1, "s32": 2, "tf32": 2}


@cache
def pool(name, slot_bits):
    """Numbers near 1, then of every size, then any bits, then few and small. Sparse metadata is
    always valid."""
    random, count = np.random.default_rng(list(name.encode())), SHARE * 8 // slot_bits
    bits = random.integers(0, 2 ** min(width(name), 63), (BLOCKS, count), np.uint64)
    if name.startswith("meta"):
        bits = random.choice([4, 14] if "tf" in name else [4, 8, 9, 12, 13, 14], bits.shape)
    elif name in FLOATS:
        facts, near = ml_dtypes.finfo(FLOATS[name]), random.standard_normal(count)
        sizes = 2.0 ** random.integers(facts.minexp // 2 - 8, facts.maxexp // 2, count)
        for block, values in {0: near, 1: near * sizes, 3: np.round(near)}.items():
            values = np.clip(abs(values) if name[0] == "u" else values, None, float(facts.max))
            bits[block] = encode(np.maximum(values, -float(facts.max)), name)
        bits[3] = bits[0] if name == "ue8m0" else bits[3]  # it has no zero
        bits[2] &= np.uint64(127 if name == "ue4m3" else 2**64 - 1)
    padding = 2 if (name, slot_bits) == ("e2m1", 8) else 0
    return packed(bits.astype(np.uint64) << np.uint64(padding), slot_bits)


@cache
def zeros(size):
    return np.zeros(size, np.uint8)


class Kernel:
    """`variant` picks among the row's syntaxes, constants, types and swizzles."""

    def __init__(self, row, variant):
        self.row, self.variant = row, variant
        self.threads = 128 if row["family"] in ("wgmma", "tcgen05") else 32
        self.pools, self.before, self.after, self.texts = [], [], [], {}
        self.shared_bytes = self.result_bytes = 0
        self.pair = "cta_group::2" in row["name"]

    def source(self, name, slot_bits=None):
        """A register that points at this block's share of a pool."""
        self.pools.append(pool(name, slot_bits or 2 ** (width(name) - 1).bit_length()))
        return f"%in{len(self.pools) - 1}"

    def source_for(self, one):
        if one["name"] == "meta":
            return self.source("meta4tf" if "tf32" in self.row["name"] else "meta4")
        is_padded = "f8f6f4" in self.row["name"] and width(one["type"]) < 8
        return self.source(self.type_of(one), 8 if is_padded else None)

    def type_of(self, one):
        choices = one.get("run_time_types", [one["type"]])[:2]
        return choices[0 if one["name"] == "d" else self.variant % len(choices)]

    def result(self, size):
        """Where the thread's next `size` bytes of results start."""
        self.after.append(
            f"mad.wide.u32 %at, %t, {size}, %out; add.u64 %out, %out, {size * self.threads};"
        )
        self.result_bytes += size * self.threads

    def registers(self, one):
        size = 8 if one["type"] == "f64" else 4
        names = [f"%{one['name']}_{i}" for i in range(one["registers"] * 4 // size)]
        self.before.append(f".reg .b{8 * size} %{one['name']}_<{len(names)}>;")
        is_bare = (
            one["name"] in ("meta", "scale_a", "scale_b", "extreme")
            or self.row["family"] == "movmatrix"
        )
        return names, size, names[0] if is_bare else "{" + ",".join(names) + "}"

    def fragment(self, one):
        names, size, text = self.registers(one)
        if one["access"] != "out":
            self.before.append(
                f"mad.wide.u32 %at, %t, {size * len(names)}, {self.source_for(one)};"
            )
            self.before += [
                f"ld.b{8 * size} {name},[%at+{size * i}];" for i, name in enumerate(names)
            ]
        if one["access"] != "in":
            self.result(size * len(names))
            self.after += [
                f"st.b{8 * size} [%at+{size * i}],{name};" for i, name in enumerate(names)
            ]
        return text

    def tile(self, source, size):
        """Fills some shared memory, and leaves its generic address in %tile."""
        self.before.append(f"""cvta.shared.u64 %tile, tiles;
            add.u64 %tile, %tile, {self.shared_bytes};
            {{ shl.b32 %i, %t, 2; NEXT: mad.wide.u32 %at, %i, 1, {source}; ld.b32 %x, [%at];
            mad.wide.u32 %at, %i, 1, %tile; st.b32 [%at], %x; add.u32 %i, %i, {4 * self.threads};
            setp.lt.u32 %more, %i, {size}; @%more bra NEXT; }}""")
        self.shared_bytes += size

    def descriptor(self, one):
        self.tile(self.source_for(one), 32768 if one["name"] == "b_desc" else 16384)
        fields = SWIZZLED if self.variant % 3 == 0 else PLAIN
        fields |= TCGEN05_VERSION * (self.row["family"] == "tcgen05")
        name = f"%{one['name']}"
        self.before.append(f""".reg .b64 {name}; cvta.to.shared.u64 {name}, %tile;
            bfe.u64 {name}, {name}, 4, 14; or.b64 {name}, {name}, {fields};""")
        return name

    def row_address(self):
        self.tile(self.source("b32"), 512)
        self.before.append(
            """.reg .b64 %p; mul.lo.u32 %i, %t, 7; and.b32 %i, %i, 31;
            mad.wide.u32 %p, %i, 16, %tile;"""
        )
        self.result(16)
        self.after.append("bar.sync 0; mad.wide.u32 %p, %t, 16, %tile;")
        self.after += [f"ld.b32 %x, [%p+{i}]; st.b32 [%at+{i}], %x;" for i in range(0, 16, 4)]
        return "%p"

    def tensor_address(self, one):
        name, first = f"%{one['name']}_at", TENSOR_COLUMNS[one["name"]]
        is_product = self.row["meaning"] == "tensor_matmul"
        source = self.source_for(one) if is_product else self.source("b32")
        base = "%own" if self.row["lanes"] > 1 else "%base"
        lanes = 31 if "scale" in name else 127  # every warp has its own copy of the factors
        self.before.append(f""".reg .b32 {name}; add.u32 {name}, {base}, {first};
            {{ mov.u32 %i, {first}; NEXT: and.b32 %x, %t, {lanes}; mad.lo.u32 %x, %i, 131, %x;
            and.b32 %x, %x, 16383; mad.wide.u32 %at, %x, 4, {source}; ld.b32 %x, [%at];
            add.u32 %y, %own, %i; tcgen05.st.sync.aligned.32x32b.x1.b32 [%y], {{%x}};
            tcgen05.wait::st.sync.aligned; add.u32 %i, %i, 1; setp.lt.u32 %more, %i, 512;
            @%more bra NEXT; }}""")
        return name

    def instruction_descriptor(self, one):
        row, kinds = self.row, {each["name"]: each for each in self.row["operands"]}
        m = max(shape[0] for shape in row["run_time_shapes"])
        code = 1 if "mxf4" in row["name"] else TYPE_CODES.get(self.type_of(kinds["b_desc"]), 0)
        values = {
            "m": m // 16,
            "n": 64 // 8,
            "a_type": code,
            "b_type": code,
            "sparse": row["sparse"],
        }
        values["d_type"] = TYPE_CODES[kinds["d"]["type"]]
        values["scale_type"] = row["scale_block"] and self.type_of(kinds["scale_a"]) == "ue8m0"
        return sum(values.get(name, 0) << first for name, first, _ in one["bit_fields"])

    def text_of(self, one):
        name = one["name"]
        if one["kind"] == "fragment" or name == "extreme":
            return self.fragment(one)
        if one["kind"] in ("descriptor", "tensor_address"):
            return getattr(self, one["kind"])(one)
        if name == "idesc":
            return self.instruction_descriptor(one)
        if name == "p":
            return self.row_address()
        legal = one.get("legal", [0])
        return {"use_d": "%yes", "split": 256}.get(name, legal[self.variant // 2 % len(legal)])

    def instruction(self):
        """Of a row that is not wmma's."""
        syntaxes = [one for one in self.row["syntaxes"] if not re.search("idle|zero|shift_d", one)]
        syntax = syntaxes[self.variant // 2 % len(syntaxes)]
        used = operands_in(self.row, syntax)
        used.sort(key=lambda one: TENSOR_COLUMNS.get(one["name"], 0))
        texts = {one["name"]: str(self.text_of(one)) for one in used}
        text = f"{self.row['name']} {filled(self.row, syntax, lambda one: texts[one['name']])};"
        if self.row["family"] == "wgmma":
            return f"""fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned; {text}
                wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
        return (
            self.in_tensor_memory(text)
            if self.row["family"] == "tcgen05"
            else f"bar.sync 0; {text}"
        )

    def in_tensor_memory(self, text):
        group = f"cta_group::{1 + self.pair}"
        meet = """tcgen05.fence::before_thread_sync; barrier.cluster.arrive; barrier.cluster.wait;
            tcgen05.fence::after_thread_sync;"""
        self.before.insert(0, f""".shared .align 8 .b64 done; .shared .b32 start;
            .reg .b16 %both; mov.b16 %both, 3; .reg .b32 %base, %own; .reg .pred %first, %leads;
            setp.lt.u32 %first, %t, 32;
            setp.eq.u32 %leads, %t, 0; @%leads mbarrier.init.shared.b64 [done], 1;
            @%first tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [start], 512; {meet}
            ld.shared.b32 %base, [start]; and.b32 %own, %t, 96; mad.lo.u32 %own, %own, 65536, %base;
            mov.u32 %x, %cluster_ctarank; setp.eq.and.u32 %leads, %x, 0, %leads;""")  # fmt: skip
        if self.row["lanes"] > 1:
            text += " tcgen05.wait::ld.sync.aligned; tcgen05.wait::st.sync.aligned;"
        else:
            filling = re.sub(r"::(last)?use", "::fill", text.replace(".ashift", ""))
            commit = f"tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster"
            commit += ".multicast::cluster.b64 [done], %both;" if self.pair else ".b64 [done];"
            text = f"""@!%leads bra WAIT; {filling if "use " in text else ""} {text} {commit}
                WAIT: mbarrier.try_wait.parity.shared.b64 %more, [done], 0; @!%more bra WAIT;"""
        self.result(2048)
        self.after.append(f"""mov.u32 %i, 0; NEXT_OUT: add.u32 %y, %own, %i;
            tcgen05.ld.sync.aligned.32x32b.x1.b32 {{%x}}, [%y]; tcgen05.wait::ld.sync.aligned;
            st.b32 [%at], %x; add.u64 %at, %at, 4; add.u32 %i, %i, 1;
            setp.lt.u32 %more, %i, 512; @%more bra NEXT_OUT; {meet}
            @%first tcgen05.dealloc.{group}.sync.aligned.b32 %base, 512;""")
        return f"fence.proxy.async; {meet} {text} {meet}"

    def wmma(self):
        """Its fragments are opaque, so they come and go through its own loads and stores."""
        shape = re.search(r"m\d+n\d+k\d+", self.row["name"])[0]
        majors = re.findall(r"\.(row|col)", self.row["name"]) * 2
        lines, texts = [], {}
        for name, major in zip("abcd", majors, strict=True):
            one = operand(self.row, name)
            texts[name] = self.registers(one)[2]
            major = ["row", "col"][self.variant % 2] if name in "cd" else major
            kind = f"{name}.sync.aligned.{major}.{shape}.{one['type']}"
            if name == "d":
                self.result(1024)
                self.after = [f"wmma.store.{kind} [%out], {texts[name]}, 128;"]
            else:
                lines.append(f"wmma.load.{kind} {texts[name]}, [{self.source_for(one)}], 128;")
        return "\n".join(
            [*lines, f"{self.row['name']} {', '.join(texts[name] for name in 'dabc')};"]
        )

    def case(self):
        work = self.wmma() if self.row["family"] == "wmma" else self.instruction()
        pointers = {f"in{i}": SHARE for i in range(len(self.pools))} | {"out": self.result_bytes}
        lines = [
            ".extern .shared .align 1024 .b8 tiles[];",
            f".entry k({', '.join(f'.param .u64 p_{name}' for name in pointers)}) {{",
            ".reg .b32 %t, %b, %i, %x, %y; .reg .b64 %at, %tile; .reg .pred %more, %yes;",
            "mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; setp.lt.u32 %yes, %t, 1024;",
            *(
                f".reg .b64 %{name}; ld.param.u64 %{name}, [p_{name}];"
                f" mad.wide.u32 %{name}, %b, {size}, %{name};"
                for name, size in pointers.items()
            ),
            *[*self.before, work, *self.after, "}\n"],
        ]
        options = ["--grid", BLOCKS, "--block", self.threads, "--shared", self.shared_bytes]
        return Case(
            self.row["name"] + (f"#{self.variant % 2}" if self.row["family"] == "wmma" else ""),
            [f"{chip}={max(version, '6.3')}" for chip, version in self.row["first_ptx"].items()],
            re.sub(r"\n +", "\n", "\n".join(lines)),
            [*self.pools, zeros(2 ** (BLOCKS * self.result_bytes - 1).bit_length())],
            options + ["--cluster", 2] * self.pair,
        )


def cases(every=1):
    for index, row in list(enumerate(rows("nvidia")))[::every]:
        if row["family"] != "wmma":
            yield Kernel(row, index).case()
        elif row["meaning"] == "matmul_add":
            yield from (Kernel(row, major).case() for major in (0, 1))
