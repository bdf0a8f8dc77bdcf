"""Loops, branches, variables and memory for code written on `simd.Vec`."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from .simd import INDEX, Operand, Pointer, Vec, apply, builder, call, emitting_to, llvm_type, spread

CACHE_LINE = 64


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vec]:
    """`range` at run time. The body of the `for` runs once, to be compiled."""
    index = Variable(spread(start, INDEX, 1))
    for _ in while_(lambda: index.value < stop):
        yield index.value
        index.value += step


def while_(condition: Callable[[], Vec]) -> Iterator[None]:
    b = builder()
    test, body, end = (b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    b.cbranch(condition().register, body, end)
    b.position_at_end(body)
    yield
    # LLVM's unrolling would spill registers, and take longer to compile than all the rest.
    hint = b.module.add_metadata([ir.MetaDataString(b.module, "llvm.loop.unroll.disable")])
    identity = ir.MDValue(b.module, [], name=str(len(b.module.metadata)))
    identity.operands = identity, hint
    b.branch(test).set_metadata("llvm.loop", identity)
    b.position_at_end(end)


def set_bits(bits: Vec) -> Iterator[Vec]:
    """The position of each bit that is 1, lowest first."""
    rest = Variable(bits)
    for _ in while_(lambda: rest.value != 0):
        arguments = rest.value.register, cgutils.true_bit
        yield Vec(call("llvm.cttz.i64", llvm_type(INDEX), *arguments), INDEX)
        rest.value &= rest.value - 1


@contextmanager
def when(condition: Vec, likely: bool | None = None) -> Iterator[None]:
    with builder().if_then(condition.register, likely):
        yield


def either(condition: Vec | bool) -> Iterator[bool]:
    """Compile the body for both outcomes, and run the one that applies."""
    if isinstance(condition, bool):
        yield condition
        return
    with builder().if_else(condition.register) as (then, otherwise):
        with then:
            yield True
        with otherwise:
            yield False


def cases(value: Vec, options: Sequence[int]) -> Iterator[int]:
    """Compile the body for each option, and run the one that equals `value`."""
    for matches in either(len(options) == 1 or value == options[0]):
        yield from options[:1] if matches else cases(value, options[1:])


class Variable:
    """A Vec that changes at run time. It keeps the shape and dtype of its first value."""

    def __init__(self, value: Vec) -> None:
        self._lanes = value.lanes
        with builder().goto_entry_block():
            self._slots = apply(lambda register: builder().alloca(register.type), value)
        self.value = value

    def __getitem__(self, rows: slice) -> "Variable":
        view = copy.copy(self)
        view._slots = Vec(self._slots.registers[rows], self._slots.dtype)
        return view

    @property
    def value(self) -> Vec:
        return apply(builder().load, self._slots)

    @value.setter
    def value(self, value: Operand) -> None:
        value = spread(value, self._slots.dtype, self._lanes)
        for register, slot in np.broadcast(value.registers, self._slots.registers):
            builder().store(register, slot)


def merged(branches: Iterable[list[Vec]]) -> list[Vec]:
    """The values of whichever branch runs, from a comprehension over `either`."""
    variables: list[Variable] = []
    for values in branches:
        variables = variables or [Variable(value) for value in values]
        for variable, value in zip(variables, values, strict=True):
            variable.value = value
    return [variable.value for variable in variables]


def stack_array(size: int, dtype: np.dtype) -> Pointer:
    with builder().goto_entry_block():
        memory = builder().alloca(llvm_type(dtype), size)
        memory.align = CACHE_LINE
    return Pointer(memory, dtype)


@contextmanager
def heap_array(size: Vec, dtype: DTypeLike) -> Iterator[tuple[Pointer, Vec]]:
    """Memory aligned to a cache line, and whether it could be had."""
    b, byte = builder(), ir.IntType(8).as_pointer()
    memory = call("malloc", byte, (size * np.dtype(dtype).itemsize + CACHE_LINE).register)
    address = Vec(b.ptrtoint(memory, llvm_type(INDEX)), INDEX)
    aligned = Pointer(memory, np.uint8) + ((0 - address) & (CACHE_LINE - 1))
    yield Pointer(aligned.address, dtype), address != 0
    call("free", ir.VoidType(), memory)


def outlined(body: Callable[..., None]) -> Callable[..., None]:
    """Compile `body` as a function of its own, once for all callers.

    Its arguments are pointers and scalars, and its keywords compile-time constants.
    """

    def caller(*arguments: Pointer | Vec, **constants: Any) -> None:
        values = [a.address if isinstance(a, Pointer) else a.register for a in arguments]
        parts = [body.__name__, *(a.dtype for a in arguments), *constants.values()]
        name, module = "_".join(map(str, parts)), builder().module
        if name not in module.globals:
            signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
            function = ir.Function(module, signature, name)
            function.linkage = "internal"
            function.attributes.add("noinline")
            with emitting_to(ir.IRBuilder(function.append_basic_block())):
                pairs = zip(arguments, function.args, strict=True)
                body(*[type(a)(value, a.dtype) for a, value in pairs], **constants)
                builder().ret_void()
        builder().call(module.globals[name], values)

    return caller
