"""Random control flow: any block may jump to any other, so loops overlap and have many entries."""

import random

from random_programs import INPUT_BYTES, SLOT_BYTES

VARIABLES = ["i32"] * 6 + ["i64", "i1", "i1", "<2 x i16>", "<2 x i16>", "ptr", "ptr", "ptr"]
PAIR = "{i32, i32}"
# What the GPU runs for `@mix`, whose results overwrite two of its operands.
ASSEMBLY = '''asm "add.s32 $0, $0, $1; xor.b32 $1, $1, $4;", "=&r,=&r,0,1,r"'''
MIX = f"""define {PAIR} @mix(i32 %a, i32 %b, i32 %c) noinline optnone {{
  %sum = add i32 %a, %b
  %bits = xor i32 %b, %c
  %half = insertvalue {PAIR} poison, i32 %sum, 0
  %both = insertvalue {PAIR} %half, i32 %bits, 1
  ret {PAIR} %both
}}
"""


class Flow:
    """Like `Program`. Its variables are in memory, for opt to turn into phis."""

    def __init__(self, seed, blocks=40):
        self.random = random.Random(seed)
        self.name, self.lines, self.count = f"f{seed}", [], 0
        self.slots = ["the variables"]
        self.output_bytes = INPUT_BYTES + SLOT_BYTES
        self.reach = self.pick(2, 3, 6)  # of a jump, in blocks
        self.buffers = self.random.sample(["%stack", "%out", "%shared"], self.pick(1, 1, 2, 3))
        self.begin()
        for block in range(blocks):
            self.lines.append(f"b{block}:")
            for _ in range(self.pick(0, 1, 2, 4)):
                self.pick(self.compute, self.compute, self.copy, self.mix, self.memory)()
            self.leave(block, blocks)
        self.lines.append(f"b{blocks}:")
        self.end()

    def text(self):
        return (
            f"@tile = internal addrspace(3) global [4096 x i8] undef, align 16\n{MIX}"
            f"define void @{self.name}(ptr %in, ptr %out, i32 %thread) {{\nentry:\n"
            + "\n".join(self.lines)
            + "\nret void\n}\n"
        )

    def pick(self, *choices):
        return self.random.choice(choices)

    def let(self, expression):
        self.count += 1
        self.lines.append(f"%v{self.count} = {expression}")
        return f"%v{self.count}"

    def variable(self, kind):
        return self.pick(*(f"%x{i}" for i, own in enumerate(VARIABLES) if own == kind))

    def get(self, kind, variable=None):
        return self.let(f"load {kind}, ptr {variable or self.variable(kind)}")

    def set(self, kind, value, variable=None):
        self.lines.append(f"store {kind} {value}, ptr {variable or self.variable(kind)}")

    def begin(self):
        self.lines += [f"%x{i} = alloca {kind}" for i, kind in enumerate(VARIABLES)]
        self.lines += [
            "%fuel = alloca i32\n%stack = alloca [256 x i8], align 16\nstore i32 60, ptr %fuel",
            "%tiles = addrspacecast ptr addrspace(3) @tile to ptr",
            "%shared = getelementptr [256 x i8], ptr %tiles, i32 %thread",
        ]
        for buffer in self.buffers:
            self.lines.append(f"call void @llvm.memcpy(ptr {buffer}, ptr %in, i64 256, i1 0)")
        for i, kind in enumerate(VARIABLES):
            place = self.let(f"getelementptr i64, ptr %in, i32 {i}")
            first = {"ptr": self.pick(*self.buffers), "i1": "true"}.get(kind)
            self.set(kind, first or self.get(kind, place), f"%x{i}")
        self.lines.append("br label %b0")

    def end(self):
        """Some variables are dead by now, so that their registers are free for others."""
        for i, kind in enumerate(VARIABLES):
            if self.random.random() < 0.6:
                value = self.get(kind, f"%x{i}")
                if kind in ("ptr", "i1"):
                    read = "load i32, ptr {}" if kind == "ptr" else "zext i1 {} to i32"
                    kind, value = "i32", self.let(read.format(value))
                place = self.let(f"getelementptr i8, ptr %out, i32 {INPUT_BYTES + 8 * i}")
                self.set(kind, value, place)

    def compute(self):
        kind = self.pick("i32", "i32", "i32", "i64", "i1", "<2 x i16>")
        target, operation = self.variable(kind), self.pick("add", "sub", "xor", "mul")
        other = self.get(kind) if kind != "i1" else self.condition()
        if kind == "i64":
            other = self.let(f"{self.pick('sext', 'zext')} i32 {self.get('i32')} to i64")
        elif kind == "i32" and self.random.random() < 0.3:
            lane = self.let(f"extractelement <2 x i16> {self.get('<2 x i16>')}, i32 1")
            other = self.pick(3, 12345, self.let(f"zext i16 {lane} to i32"))
        value = self.let(f"{operation} {kind} {self.get(kind, self.pick(target, None))}, {other}")
        self.set(kind, value, target)

    def copy(self):
        kind = self.pick(*VARIABLES)
        a, b = self.variable(kind), self.variable(kind)
        values = self.get(kind, a), self.get(kind, b)
        self.set(kind, values[0], b)
        if self.pick(True, False):
            self.set(kind, values[1], a)

    def mix(self):
        own = self.variable("i32"), self.variable("i32")
        arguments = ", ".join(f"i32 {self.get('i32', variable)}" for variable in (*own, None))
        both = self.let(f"call {PAIR} @mix({arguments})")
        for i, variable in enumerate(own):
            self.set("i32", self.let(f"extractvalue {PAIR} {both}, {i}"), variable)

    def memory(self):
        """A pointer is into the first 64 bytes of its buffer, and an access 128 beyond at most."""
        index = self.let(f"and i32 {self.get('i32')}, 3")
        if self.random.random() < 0.3:
            moved = f"getelementptr <4 x i32>, ptr {self.pick(*self.buffers)}, i32 {index}"
            return self.set("ptr", self.let(moved))
        index = self.let(f"add nsw i32 {index}, {self.pick(0, 1, 2)}")
        row = self.let(f"getelementptr <4 x i32>, ptr {self.get('ptr')}, i32 {index}")
        for word in self.random.sample(range(4), self.pick(1, 2, 4)):
            place = self.let(f"getelementptr i32, ptr {row}, i32 {word}")
            place += f", align {(16, 4, 8, 4)[word]}"
            if self.random.random() < 0.4:
                self.set("i32", self.get("i32"), place)
            else:
                self.set("i32", self.get("i32", place))

    def condition(self):
        if self.random.random() < 0.3:
            return self.get("i1")
        return self.let(f"icmp {self.pick('ult', 'sgt')} i32 {self.get('i32')}, {self.get('i32')}")

    def leave(self, block, last):
        """A jump backward takes fuel, so that the program ends."""
        on = f"label %b{block + 1}"
        ahead = f"label %b{min(block + self.random.randint(1, self.reach), last)}"
        back = [f"label %b{max(block - self.random.randrange(self.reach), 0)}" for _ in range(2)]
        shape = self.pick("on", "fork", "fork", "loop", "loop", "switch")
        if shape == "on":
            return self.lines.append(f"br {self.pick(on, ahead)}")
        if shape == "fork":
            return self.lines.append(f"br i1 {self.condition()}, {on}, {ahead}")
        fuel = self.let(f"sub i32 {self.get('i32', '%fuel')}, 1")
        self.set("i32", fuel, "%fuel")
        may = self.let(f"icmp sgt i32 {fuel}, {60 - 60 * (block + 4) // last}")
        if shape == "loop":
            repeats = self.let(f"and i1 {may}, {self.pick('true', self.condition())}")
            return self.lines.append(f"br i1 {repeats}, {back[0]}, {self.pick(on, ahead)}")
        number = self.let(f"and i32 {self.get('i32')}, 3")
        number = self.let(f"select i1 {may}, i32 {number}, i32 3")
        cases = f"i32 0, {back[0]} i32 1, {back[1]} i32 2, {ahead}"
        self.lines.append(f"switch i32 {number}, {on} [{cases}]")
