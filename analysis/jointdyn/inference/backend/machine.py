"""Machine code for loops, through LLVM.

A loop's code takes the memory and a table of its lengths and places. So it is the same text for
any trial, and a process compiles each text once.
"""

import hashlib
import struct
from ctypes import CFUNCTYPE, c_void_p
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from jointdyn.inference.backend.loops import WIDTH, shape_of
from jointdyn.inference.backend.tape import SHIFT, Vector

# Of the memory, and of a table or a list of steps.
Step = CFUNCTYPE(None, c_void_p, c_void_p)

# `steps` has pairs of a function and its table, and ends with a null.
_DRIVER = """(ptr %memory, ptr %steps) {
entry:
  br label %loop
loop:
  %at = phi ptr [%steps, %entry], [%next, %run]
  %function = load ptr, ptr %at
  %is_end = icmp eq ptr %function, null
  br i1 %is_end, label %done, label %run
run:
  %second = getelementptr ptr, ptr %at, i64 1
  %table = load ptr, ptr %second
  call void %function(ptr %memory, ptr %table)
  %next = getelementptr ptr, ptr %at, i64 2
  br label %loop
done:
  ret void
}"""
_BITS = "{r}b = bitcast {F} {0} to {I}\n"
# The mantissa is taken between the roots of 1/2 and 2, and this is the first of those.
_BINADE = _BITS + (
    "{r}d = sub {I} {r}b, splat (i64 4604544271217802189)\n{r}k = ashr {I} {r}d, splat (i64 52)\n"
)
_TEMPLATES = {
    "add": "{r} = fadd contract {F} {0}, {1}",
    "subtract": "{r} = fsub contract {F} {0}, {1}",
    "multiply": "{r} = fmul contract {F} {0}, {1}",
    "divide": "{r} = fdiv {F} {0}, {1}",
    "negate": "{r} = fneg {F} {0}",
    "copy": "{r} = bitcast {F} {0} to {F}",
    "if": "{r}c = fcmp {how} {F} {0}, {1}\n{r} = select {B} {r}c, {F} {2}, {F} {3}",
    # Adding 2^52 + 1023 leaves the biased exponent in the low bits.
    "two": "{r}a = fadd {F} {0}, splat (double 4503599627371519.0)\n"
    "{r}b = bitcast {F} {r}a to {I}\n{r}s = shl {I} {r}b, splat (i64 52)\n"
    "{r} = bitcast {I} {r}s to {F}",
    "exponent": _BINADE + "{r}t = trunc {I} {r}k to {J}\n{r} = sitofp {J} {r}t to {F}",
    "mantissa": _BINADE + "{r}s = shl {I} {r}k, splat (i64 52)\n{r}m = sub {I} {r}b, {r}s\n"
    "{r} = bitcast {I} {r}m to {F}",
}
# For each reduction: its start, its step, and its last step across the lanes.
_REDUCTIONS = {
    "add": (
        "zeroinitializer",
        "fadd {F} {0}, {1}",
        "reassoc double @llvm.vector.reduce.fadd(double -0.0, ",
    ),
    "max": (
        "splat (double 0xFFF0000000000000)",
        "call {F} @llvm.maximum({F} {0}, {F} {1})",
        "double @llvm.vector.reduce.fmaximum(",
    ),
}


class Loop:
    """The `text` and the `table` of one loop. `starts` has each stored vector's place in memory."""

    def __init__(self, vectors: list[Vector], starts: dict[Vector, int]) -> None:
        length, self._width, _ = shape_of(vectors[0])
        kinds = {"F": "double", "I": "i64", "J": "i32", "B": "i1"}
        self._types = {key: f"<{self._width} x {kind}>" for key, kind in kinds.items()}
        self._starts, self._entries = starts, [length]
        self._indices: dict[int, NDArray[Any]] = {}  # by the entry that will point to them
        self._names: dict[Vector, str] = {}
        self.declarations: set[str] = set()
        self._head: list[str] = []
        self._body: list[str] = []
        self._tail: list[str] = []
        for vector in vectors:
            self._compute(vector)
        self.text = self._function()

        end = len(self._entries)
        for entry, index in self._indices.items():
            self._entries[entry], end = end, end + len(index)
        self.table = np.concatenate([self._entries, *self._indices.values()]).astype(np.int32)

    def _place(self, lines: list[str], start: int, base: str, kind: str = "double") -> str:
        """A pointer that is `start` beyond `base`, by a new entry of the table."""
        at = len(self._entries)
        self._entries.append(start)
        lines.append(
            f"%e{at} = getelementptr i32, ptr %table, i64 {at}\n%o{at} = load i32, ptr %e{at}\n"
            f"%p{at} = getelementptr {kind}, ptr {base}, i32 %o{at}"
        )
        return f"%p{at}"

    def _name(self, vector: Vector) -> str:
        if vector.op == "literal":
            return f"splat (double 0x{struct.pack('>d', vector.detail).hex()})"
        if vector not in self._names:
            self._names[vector] = f"%v{len(self._names)}"
            self._body.append(self._load(vector).format(r=self._names[vector], **self._types))
        return self._names[vector]

    def _load(self, vector: Vector) -> str:
        if vector.op == "gather":
            sources, element = np.divmod(np.frombuffer(vector.detail, np.int64), 2**SHIFT)
            at = np.searchsorted([x.number for x in vector.operands], sources)
            index = np.array([self._starts[x] for x in vector.operands])[at] + element
            self._indices[len(self._entries)] = np.append(index, [0] * (-len(index) % WIDTH))
            place = self._place(self._body, 0, "%indices", "i32")
            return (
                f"{{r}}j = load {{J}}, ptr {place}, align 4\n"
                "{r}g = getelementptr double, ptr %memory, {J} {r}j\n"
                f"{{r}} = call {{F}} @llvm.masked.gather.v{self._width}f64.v{self._width}p0("
                f"<{self._width} x ptr> {{r}}g, i32 8, {{B}} splat (i1 true), {{F}} poison)"
            )
        whole, first = (vector.operands[0], vector.detail) if vector.op == "view" else (vector, 0)
        base = "%here" if vector.length > 1 else "%memory"
        place = self._place(self._body, self._starts[whole] + first, base)
        if vector.length > 1 or self._width == 1:
            return f"{{r}} = load {{F}}, ptr {place}, align 8"
        return (
            f"{{r}}s = load <1 x double>, ptr {place}, align 8\n"
            "{r} = shufflevector <1 x double> {r}s, <1 x double> poison, {J} zeroinitializer"
        )

    def _compute(self, vector: Vector) -> None:
        names = [self._name(operand) for operand in vector.operands]
        self._names[vector] = r = f"%v{len(self._names)}"
        op, _, how = vector.op.partition(" ")
        types = self._types
        if op == "reduce":
            start, step, across = _REDUCTIONS[how]
            self._head.append(f"{r}a = phi {types['F']} [{start}, %entry], [{r}b, %loop]")
            self._body.append(
                f"{r}t = select {types['B']} %is_within, {types['F']} {names[0]}, {types['F']} "
                f"{start}\n{r}b = {step.format(f'{r}a', f'{r}t', **types)}"
            )
            self._tail.append(f"{r} = call {across}{types['F']} {r}b)")
            place = self._place(self._tail, self._starts[vector], "%memory")
            self._tail.append(f"store double {r}, ptr {place}")
            return
        if op == "call":
            llvm.add_symbol(symbol := vector.detail.__name__, vector.detail.address)
            self.declarations.add(f"declare double @{symbol}({', '.join(['double'] * len(names))})")
            lines = [f"{r}x{at} = bitcast <1 x double> {x} to double" for at, x in enumerate(names)]
            arguments = ", ".join(f"double {r}x{at}" for at in range(len(names)))
            lines.append(f"{r}y = call double @{symbol}({arguments})")
            self._body += [*lines, f"{r} = bitcast double {r}y to <1 x double>"]
        elif op in _TEMPLATES:
            self._body.append(_TEMPLATES[op].format(*names, r=r, how=how, **types))
        else:
            arguments = ", ".join(f"{types['F']} {name}" for name in names)
            self._body.append(f"{r} = call {types['F']} @{op}({arguments})")
        if vector in self._starts:
            place = self._place(self._body, self._starts[vector], "%here")
            self._body.append(f"store {types['F']} {r}, ptr {place}, align 8")

    def _function(self) -> str:
        lanes, kinds = ", ".join(f"i32 {lane}" for lane in range(self._width)), self._types
        return "\n".join(
            [
                "(ptr %memory, ptr %table) nounwind {\nentry:\n%length = load i32, ptr %table",
                "br label %loop\nloop:\n%i = phi i32 [0, %entry], [%next, %loop]",
                *self._head,
                "%here = getelementptr double, ptr %memory, i32 %i",
                "%indices = getelementptr i32, ptr %table, i32 %i",
                "%left = sub i32 %length, %i",
                f"%first = insertelement {kinds['J']} poison, i32 %left, i32 0",
                f"%all = shufflevector {kinds['J']} %first, {kinds['J']} poison, "
                f"{kinds['J']} zeroinitializer",
                f"%is_within = icmp slt {kinds['J']} <{lanes}>, %all",
                *self._body,
                f"%next = add i32 %i, {self._width}\n%goes_on = icmp slt i32 %next, %length",
                "br i1 %goes_on, label %loop, label %done\ndone:",
                *self._tail,
                "ret void\n}",
            ]
        )


@cache
def _engine() -> tuple[Any, dict[str, int]]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    features += ",+prefer-no-gather" * ("+avx2" in features)  # Single loads are faster.
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), features, opt=1, jit=True
    )
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine), {}


def _compile(texts: list[str], declarations: set[str]) -> list[int]:
    engine, known = _engine()
    names = [f"loop_{hashlib.sha256(text.encode()).hexdigest()[:24]}" for text in texts]
    if new := {name: text for name, text in zip(names, texts, strict=True) if name not in known}:
        definitions = [f"define void @{name}{text}" for name, text in new.items()]
        engine.add_module(llvm.parse_assembly("\n".join([*declarations, *definitions])))
        engine.finalize_object()
        known |= {name: engine.get_function_address(name) for name in new}
    return [known[name] for name in names]


def addresses(loops: list[Loop]) -> list[int]:
    return _compile([loop.text for loop in loops], {x for loop in loops for x in loop.declarations})


@cache
def driver() -> int:
    return _compile([_DRIVER], set())[0]
