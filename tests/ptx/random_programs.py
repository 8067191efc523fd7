"""Random LLVM IR that is free of undefined behaviour, and means the same on any target."""

import random
from typing import NamedTuple

INPUT_BYTES = 256
SLOT_BYTES = 128  # of output, for each value
FLOATS = {"half": 16, "float": 32, "double": 64}
ODD_WIDTHS = [1, 2, 3, 7, 9, 17, 24, 31, 33, 48, 63, 65, 96, 128, 129, 200]
WIDTHS = ODD_WIDTHS + 3 * [8, 16, 32, 64]


class Type(NamedTuple):
    scalar: str
    lanes: int = 0

    def __str__(self):
        return f"<{self.lanes} x {self.scalar}>" if self.lanes else self.scalar

    @property
    def is_float(self):
        return self.scalar in FLOATS

    @property
    def width(self):
        return FLOATS.get(self.scalar) or int(self.scalar[1:])

    @property
    def bits(self):
        return self.width * max(self.lanes, 1)

    def of(self, scalar):
        return Type(scalar, self.lanes)

    def splat(self, number):
        return f"splat ({self.scalar} {number})" if self.lanes else str(number)


I1, I8, I32, I64 = Type("i1"), Type("i8"), Type("i32"), Type("i64")


class Program:
    """A function `name(in, out, thread)` that writes each value that it computes to a slot."""

    def __init__(self, seed, size=40):
        self.random = random.Random(seed)
        self.name = f"f{seed}"
        self.lines, self.helpers, self.slots = [], [], []
        self.values, self.pointers = [], ["%stack", "%out"]
        self.block, self.count = "entry", 0
        self.favourites = [self.new_type() for _ in range(4)]
        for pointer in self.pointers:
            self.do(
                f"call void @llvm.memcpy(ptr align 16 {pointer}, ptr align 16 %in, i64 256, i1 0)"
            )
        self.statements(size, depth=0)
        for offset in range(0, INPUT_BYTES, 64):
            self.keep(
                Type("i64", 8),
                self.let(f"load <8 x i64>, ptr {self.at('%stack', offset)}, align 16"),
            )

    @property
    def output_bytes(self):
        return INPUT_BYTES + SLOT_BYTES * len(self.slots)

    def text(self):
        head = f"define void @{self.name}(ptr %in, ptr %out, i32 %thread) {{\nentry:\n"
        allocas = (
            "  %stack = alloca [256 x i8], align 16\n  %spare = alloca [1024 x i8], align 128\n"
        )
        return "".join(self.helpers) + head + allocas + "\n".join(self.lines) + "\n  ret void\n}\n"

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def do(self, line):
        self.lines.append(f"  {line}")

    def let(self, expression):
        name = self.fresh("%v")
        self.do(f"{name} = {expression}")
        return name

    def call(self, result, name, *arguments):
        listed = ", ".join(f"{kind} {value}" for kind, value in arguments)
        return self.let(f"call {result} @llvm.{name}({listed})")

    def at(self, pointer, offset):
        return self.let(f"getelementptr i8, ptr {pointer}, i64 {offset}")

    def start(self, label):
        self.lines.append(f"{label}:")
        self.block = label

    def pick(self, *choices):
        return self.random.choice(choices)

    def word(self, choices):
        return self.random.choice(choices.split())

    def new_type(self, floating=None):
        floating = self.random.random() < 0.25 if floating is None else floating
        scalar = self.pick(*FLOATS) if floating else f"i{self.pick(*WIDTHS)}"
        kind = Type(scalar, self.pick(0, 0, 0, 0, 1, 2, 2, 3, 4, 4, 5, 8))
        return kind if kind.bits <= 512 else Type(scalar)

    def some_type(self, floating=None):
        kind = self.pick(*self.favourites)
        fits = floating in (None, kind.is_float) and self.random.random() < 0.7
        return kind if fits else self.new_type(floating)

    def resize(self, value, have, want, signed=False):
        if have.width == want.width:
            return value
        cast = "trunc" if want.width < have.width else "sext" if signed else "zext"
        return self.let(f"{cast} {have} {value} to {want}")

    def constant(self, kind):
        if kind.lanes:
            lanes = (f"{kind.scalar} {self.constant(Type(kind.scalar))}" for _ in range(kind.lanes))
            return f"<{', '.join(lanes)}>"
        if kind.is_float:
            return self.pick("0.0", "-0.0", "1.0", "-2.5", "0.5", "1024.0", "0x7FF0000000000000")
        top = 1 << kind.width
        near_power = (1 << self.random.randrange(kind.width)) - self.pick(0, 0, 1)
        number = self.pick(
            0, 1, -1, 3, 7, 10, top // 2, near_power, -near_power, self.random.randrange(top)
        )
        return str((number + top // 2) % top - top // 2)

    def value(self, kind):
        known = [name for have, name in self.values if have == kind]
        chance = self.random.random()
        if chance < 0.15:
            return self.constant(kind)
        if known and chance < 0.85:
            return self.pick(*known[-6:])
        alignment = self.pick(1, 2, 4, 8, 16)
        offset = self.random.randrange(128) // alignment * alignment
        whole = kind if kind.bits % 8 == 0 else Type(f"i{kind.bits + -kind.bits % 8}")
        value = self.let(f"load {whole}, ptr {self.at('%in', offset)}, align {alignment}")
        if whole != kind:
            value = self.let(
                f"bitcast i{kind.bits} {self.resize(value, whole, Type(f'i{kind.bits}'))} to {kind}"
            )
        value = self.settle(kind, value)
        self.values.append((kind, value))
        return value

    def settle(self, kind, value, nan="0x7FF8000000000000"):
        """Which NaN an operation gives is up to the target."""
        if not kind.is_float:
            return value
        is_nan = self.let(f"fcmp uno {kind} {value}, {value}")
        nan = kind.splat(nan)
        return self.let(f"select {kind.of('i1')} {is_nan}, {kind} {nan}, {kind} {value}")

    def keep(self, kind, value):
        self.slots.append(f"{value} in {self.name}")
        value = self.settle(kind, value, nan="-77.0")
        self.values.append((kind, value))
        if kind.bits % 8:
            whole, bits = Type(f"i{kind.bits + -kind.bits % 8}"), Type(f"i{kind.bits}")
            kind, value = (
                whole,
                self.resize(self.let(f"bitcast {kind} {value} to {bits}"), bits, whole),
            )
        place = self.at("%out", self.output_bytes - SLOT_BYTES)
        self.do(f"store {kind} {value}, ptr {place}, align {self.pick(1, 2, 4, 16, 16)}")

    def below(self, kind, limit):
        if limit >= 1 << kind.width:
            return self.value(kind)
        if self.random.random() < 0.4:
            return kind.splat(self.random.randrange(limit))
        return self.let(f"urem {kind} {self.value(kind)}, {kind.splat(limit)}")

    def statements(self, count, depth):
        plain = 2 * [self.integer, self.cast, self.memory]
        plain += [self.integer_intrinsic, self.floating, self.comparison, self.vector]
        plain += [self.block_move, self.atomic, self.function_call, self.aggregate]
        nested = [self.branch, self.loop] if depth < 2 else []
        for _ in range(count):
            choice = self.pick(*plain, *nested)
            choice(depth + 1) if choice in nested else choice()

    def integer(self):
        kind = self.some_type(floating=False)
        operation = self.word("add sub mul and or xor shl lshr ashr udiv urem sdiv srem")
        a = self.value(kind)
        b = self.below(kind, kind.width) if "sh" in operation else self.value(kind)
        if operation[1:] in ("div", "rem"):
            if kind.width < 3:
                return
            if not b.startswith("%"):
                divisors = (1, 2, 3, -2, -3, 7, -8, 10, 14, 641, -1000)
                b = kind.splat(self.pick(*(n for n in divisors if abs(n) < 1 << kind.width - 1)))
            else:  # neither 0 nor -1
                above = self.let(f"add {kind} {b}, {kind.splat(1)}")
                is_bad = self.let(f"icmp ult {kind} {above}, {kind.splat(2)}")
                b = self.let(f"select {kind.of('i1')} {is_bad}, {kind} {kind.splat(3)}, {kind} {b}")
        self.keep(kind, self.let(f"{operation} {kind} {a}, {b}"))

    def integer_intrinsic(self):
        kind = self.some_type(floating=False)
        a, b, c = ((kind, self.value(kind)) for _ in range(3))
        sign, choice = self.pick("s", "u"), self.random.randrange(8)
        if choice == 0:
            result = self.call(
                kind,
                self.pick("ctpop", "bitreverse", "bswap" if kind.width % 16 == 0 else "ctpop"),
                a,
            )
        elif choice == 1:
            result = self.call(kind, self.pick("ctlz", "cttz", "abs"), a, (I1, 0))
        elif choice == 2:
            result = self.call(kind, sign + self.pick("min", "max", "add.sat", "sub.sat"), a, b)
        elif choice == 3:
            result = self.call(kind, self.pick("fshl", "fshr"), a, b, c)
        elif choice == 4:
            result = self.call(kind, f"{sign}shl.sat", a, (kind, self.below(kind, kind.width)))
        elif choice == 5:
            result, kind = self.call(kind.of("i8"), f"{sign}cmp", a, b), kind.of("i8")
        elif choice == 6 and kind.lanes:
            operation = self.pick("add", "mul", "and", "or", "xor", f"{sign}min", f"{sign}max")
            result, kind = (
                self.call(kind.scalar, f"vector.reduce.{operation}", a),
                Type(kind.scalar),
            )
        else:
            pair = f"{{{kind}, {kind.of('i1')}}}"
            # The host has no such product of over 128 bits.
            operation = self.word("add sub mul" if kind.width <= 128 else "add sub")
            both = self.call(pair, f"{sign}{operation}.with.overflow", a, b)
            self.keep(kind.of("i1"), self.let(f"extractvalue {pair} {both}, 1"))
            result = self.let(f"extractvalue {pair} {both}, 0")
        self.keep(kind, result)

    def floating(self):
        kind = self.some_type(floating=True)
        a, b, c = ((kind, self.value(kind)) for _ in range(3))
        choice = self.random.randrange(8)
        if choice < 3:
            result = self.let(
                f"{self.pick('fadd', 'fsub', 'fmul', 'fdiv', 'frem')} {kind} {a[1]}, {b[1]}"
            )
        elif choice == 3:
            result = self.call(
                kind,
                self.word("fabs sqrt floor ceil trunc rint round roundeven"),
                a,
            )
        elif choice == 4:
            result = self.call(
                kind,
                self.word("minimum maximum minimumnum maximumnum copysign"),
                a,
                b,
            )
        elif choice == 5 and kind.width > 16:  # the host rounds twice for half
            result = self.call(kind, "fma", a, b, c)
        elif choice == 6 and not kind.lanes:
            exponent = self.let(f"srem i32 {self.value(I32)}, {self.pick(20, 200, 2500)}")
            pair = self.call(
                f"{{{kind}, i32}}", "frexp", (kind, self.call(kind, "ldexp", a, (I32, exponent)))
            )
            self.keep(kind, self.call(kind, "ldexp", a, (I32, exponent)))
            result = self.let(f"extractvalue {{{kind}, i32}} {pair}, 0")
        else:
            self.keep(
                kind.of("i1"),
                self.call(kind.of("i1"), "is.fpclass", a, (I32, self.random.randrange(1024))),
            )
            result = self.let(f"fneg {kind} {a[1]}")
        self.keep(kind, result)

    def comparison(self):
        kind = self.some_type()
        relations = (
            "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"
            if kind.is_float
            else "eq ne ugt uge ult ule sgt sge slt sle"
        )
        a, b = self.value(kind), self.value(kind)
        test = f"{'fcmp' if kind.is_float else 'icmp'} {self.word(relations)}"
        self.keep(kind.of("i1"), self.let(f"{test} {kind} {a}, {b}"))
        condition = self.pick(I1, kind.of("i1"))
        self.keep(
            kind, self.let(f"select {condition} {self.value(condition)}, {kind} {a}, {kind} {b}")
        )

    def cast(self):
        have = self.some_type()
        value, want, sign = self.value(have), have.of(self.some_type().scalar), self.pick("s", "u")
        if want.bits > 1024 or self.random.random() < 0.3:
            widths = [
                width
                for width in (*WIDTHS, have.bits)
                if have.bits % width == 0 and have.bits // width <= 32
            ]
            width = self.pick(*widths)
            want = Type(f"i{width}", 0 if width == have.bits else have.bits // width)
            result = self.let(f"bitcast {have} {value} to {want}")
        elif have.is_float and want.is_float:
            cast = "fpext" if want.width > have.width else "fptrunc"
            cast = "bitcast" if want == have else cast
            result = self.let(f"{cast} {have} {value} to {want}")
        elif max(have.width, want.width) > 128 and (have.is_float or want.is_float):
            return  # the host's own expansion is not exact
        elif have.is_float:
            result = self.call(want, f"fpto{sign}i.sat", (have, value))
        elif want.is_float:
            result = self.let(f"{sign}itofp {have} {value} to {want}")
        else:
            result = self.resize(value, have, want, sign == "s")
        self.keep(want, result)

    def vector(self):
        kind = self.some_type()
        kind = kind if kind.lanes else Type(kind.scalar, 2)
        lane, vector = Type(kind.scalar), self.value(kind)
        index_type = self.pick(I8, I32, I64)
        index = f"{index_type} {self.below(index_type, kind.lanes)}"
        self.keep(lane, self.let(f"extractelement {kind} {vector}, {index}"))
        operands = f"{kind} {self.value(kind)}, {lane} {self.value(lane)}"
        self.keep(kind, self.let(f"insertelement {operands}, {index}"))
        want = Type(kind.scalar, self.pick(kind.lanes, 2, 4))
        mask = ", ".join(f"i32 {self.random.randrange(2 * kind.lanes)}" for _ in range(want.lanes))
        operands = f"{kind} {vector}, {kind} {self.value(kind)}"
        self.keep(want, self.let(f"shufflevector {operands}, {want.of('i32')} <{mask}>"))

    def aggregate(self):
        a, b = self.some_type(), self.some_type()
        record = f"{{{a}, [2 x {b}]}}"
        first = self.let(f"insertvalue {record} zeroinitializer, {a} {self.value(a)}, 0")
        second = self.let(
            f"insertvalue {record} {first}, {b} {self.value(b)}, 1, {self.pick(0, 1)}"
        )
        chosen = self.let(f"select i1 {self.value(I1)}, {record} {first}, {record} {second}")
        self.do(f"store {record} {chosen}, ptr %spare, align {self.pick(1, 4, 16)}")
        loaded = self.let(f"load {record}, ptr %spare, align {self.pick(1, 4, 16)}")
        self.keep(a, self.let(f"extractvalue {record} {loaded}, 0"))
        self.keep(b, self.let(f"extractvalue {record} {loaded}, 1, {self.pick(0, 1)}"))

    def address(self, alignment):
        """Somewhere in the first 128 bytes of a buffer, by an index that hides a constant."""
        base, kind = self.pick(*self.pointers), self.pick(I8, Type("i16"), I32, I32, I64)
        if self.random.random() < 0.3:
            base = self.let(
                f"select i1 {self.value(I1)}, ptr {base}, ptr {self.pick(*self.pointers)}"
            )
        index = self.below(kind, 64 // alignment)
        bias = self.random.randrange(64 // alignment)
        if self.random.random() < 0.5:
            index = self.let(f"add {self.pick('', 'nsw', 'nuw', 'nuw nsw')} {kind} {index}, {bias}")
        else:  # through a sum that wraps
            index = self.let(f"add {kind} {self.let(f'sub {kind} {index}, 100')}, 100")
        if self.random.random() < 0.5:
            index, kind = self.resize(index, kind, I64, self.pick(True, False)), I64
        return self.let(f"getelementptr [{alignment} x i8], ptr {base}, {kind} {index}")

    def memory(self):
        """A run of neighbouring loads and stores, some through a second pointer that may alias."""
        kind = self.pick(
            I8, Type("i16"), I32, I32, I64, Type("i16", 2), self.some_type(floating=False)
        )
        if kind.bits % 8 or kind.bits > 256:
            return
        alignment = self.pick(1, 2, 4, 8, 16, 16)
        bases, size = [self.address(alignment), self.address(alignment)], kind.bits // 8
        offsets = [size * i for i in range(self.pick(1, 2, 3, 4, 4))]
        if self.random.random() < 0.3:
            offsets = self.random.choices(offsets, k=4)
        stores, loaded = self.pick(True, False), []
        data = [self.value(kind) for _ in offsets]
        for offset, value in zip(offsets, data, strict=True):
            pointer = self.at(bases[self.random.random() < 0.1], offset)
            place = f"ptr {pointer}, align {min(alignment, offset & -offset or 16)}"
            if stores != (self.random.random() < 0.15):
                self.do(f"store {kind} {value}, {place}")
            else:
                loaded.append(self.let(f"load {kind}, {place}"))
        for value in loaded:
            self.keep(kind, value)

    def block_move(self):
        alignment = self.pick(1, 2, 4, 16)
        size = self.pick(self.below(I64, 129), self.random.randrange(129))
        to = f"ptr align {alignment} {self.address(alignment)}"
        kind = self.pick("memset", "memmove", "memcpy")
        if kind == "memset":
            source = f"i8 {self.value(I8)}"
        else:
            source = (
                f"ptr align {alignment} {self.address(alignment) if kind == 'memmove' else '%in'}"
            )
        self.do(f"call void @llvm.{kind}({to}, {source}, i64 {size}, i1 0)")

    def atomic(self):
        kind = self.pick(I8, Type("i16"), I32, I64)
        size, order = kind.width // 8, self.pick("monotonic", "acquire", "release", "seq_cst")
        pointer = self.let(
            f"getelementptr {kind}, ptr {self.pick('%stack', '%out')}, i32 {self.below(I32, 16)}"
        )
        operation = self.word(
            "xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_sat"
        )
        old = self.let(f"atomicrmw {operation} ptr {pointer}, {kind} {self.value(kind)} {order}")
        self.keep(kind, old)
        now = self.let(f"load atomic {kind}, ptr {pointer} acquire, align {size}")
        operands = f"ptr {pointer}, {kind} {self.pick(old, now)}, {kind} {self.value(kind)}"
        both = self.let(f"cmpxchg {operands} {order} monotonic")
        self.keep(kind, self.let(f"extractvalue {{{kind}, i1}} {both}, 0"))
        self.keep(I1, self.let(f"extractvalue {{{kind}, i1}} {both}, 1"))

    def function_call(self):
        """The callee returns its arguments, and a word that it changes in a copy of some memory."""
        a, b, name = self.some_type(), self.some_type(), self.fresh(f"@{self.name}.helper")
        extension = self.pick("", "signext", "zeroext") if not a.lanes and not a.is_float else ""
        record, copy = f"{{{b}, i32, {a}}}", "ptr byval([5 x i32]) align 8"
        self.helpers.append(
            f"define internal {record} {name}({a} {extension} %a, {copy} %p, {b} %b, i32 %i) {{\n"
            f"  %q = getelementptr i32, ptr %p, i32 {self.pick('%i', 3)}\n"
            + self.pick("", "  store i32 7, ptr %p\n")
            + f"  %word = load i32, ptr %q\n  %r0 = insertvalue {record} poison, {b} %b, 0\n"
            f"  %r1 = insertvalue {record} %r0, i32 %word, 1\n"
            f"  %r2 = insertvalue {record} %r1, {a} %a, 2\n  ret {record} %r2\n}}\n"
        )
        arguments = f"{a} {extension} {self.value(a)}, {copy} {self.address(8)}, "
        arguments += f"{b} {self.value(b)}, i32 {self.below(I32, 5)}"
        result = self.let(f"call {record} {name}({arguments})")
        for index, kind in enumerate((b, I32, a)):
            self.keep(kind, self.let(f"extractvalue {record} {result}, {index}"))

    def branch(self, depth):
        """A branch or switch, some of whose edges go straight to the phis."""
        kinds, join = [self.some_type() for _ in range(2)], self.fresh("join")
        selector = self.pick(I1, I1, Type("i3"), I32, Type("i65"))
        count = 2 if selector == I1 else self.pick(2, 3, 8)
        labels = [self.fresh("arm") for _ in range(count - 1)] + [
            self.pick(join, self.fresh("arm"))
        ]
        self.random.shuffle(labels)

        def leaving():
            return [self.value(kind) for kind in kinds] + [self.pick(*self.pointers)], self.block

        incoming = [leaving()] if join in labels else []
        chosen = self.below(selector, 8)
        if selector == I1:
            self.do(f"br i1 {chosen}, label %{labels[0]}, label %{labels[1]}")
        else:
            numbers = self.random.sample(range(8), count - 1)
            cases = " ".join(
                f"{selector} {n}, label %{label}" for n, label in zip(numbers, labels, strict=False)
            )
            self.do(f"switch {selector} {chosen}, label %{labels[-1]} [{cases}]")
        before = list(self.values), list(self.pointers)
        for label in (label for label in labels if label != join):
            self.start(label)
            self.statements(self.pick(0, 1, 2), depth)
            incoming.append(leaving())
            self.do(f"br label %{join}")
            self.values, self.pointers = map(list, before)
        self.start(join)
        *phis, pointer = [
            self.let(
                f"phi {kind} " + ", ".join(f"[{values[i]}, %{block}]" for values, block in incoming)
            )
            for i, kind in enumerate([*kinds, "ptr"])
        ]
        self.pointers.append(pointer)
        for kind, phi in zip(kinds, phis, strict=True):
            self.keep(kind, phi)

    def loop(self, depth):
        """Its phis feed each other, and are still wanted after it ends."""
        kinds = [self.some_type()] * 3 + [self.some_type()] + ["ptr"] * 2 + [I32]
        first = (
            [self.value(kind) for kind in kinds[:4]]
            + self.random.choices(self.pointers, k=2)
            + [self.below(I32, 4)]
        )
        before, head, done = self.block, self.fresh("loop"), self.fresh("done")
        self.do(f"br label %{head}")
        self.start(head)
        position, phis = len(self.lines), [self.fresh("%phi") for _ in kinds]
        self.values += zip(kinds[:4], phis, strict=False)
        self.pointers += phis[4:6]
        self.statements(self.pick(0, 2, 4), depth)
        later = [self.pick(*phis[:3], self.value(kinds[0])) for _ in range(3)] + [
            self.value(kinds[3])
        ]
        later += [*self.random.choices(self.pointers, k=2), self.let(f"add i32 {phis[-1]}, 1")]
        relation, labels = self.pick(("ult", (head, done)), ("uge", (done, head)))
        condition = self.let(f"icmp {relation} i32 {phis[-1]}, 3")
        self.do(f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}")
        self.lines[position:position] = [
            f"  {phi} = phi {kind} [{a}, %{before}], [{b}, %{self.block}]"
            for phi, kind, a, b in zip(phis, kinds, first, later, strict=True)
        ]
        self.start(done)
        for kind, phi in zip(kinds[:4], phis, strict=False):
            self.keep(kind, phi)
