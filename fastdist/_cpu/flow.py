"""Loops, branches, variables and memory for code written on `simd.Vec`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from .simd import INDEX, Operand, Pointer, Vec, builder, call, emitting_to, llvm_type, spread

CACHE_LINE = 64


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vec]:
    """`range` at run time. The body of the `for` runs once, to be compiled."""
    bounds = [spread(bound, INDEX, 1).register for bound in (start, stop, step)]
    with cgutils.for_range_slice(builder(), *bounds) as (index, _):
        yield Vec(index, INDEX)


def while_(condition: Callable[[], Vec]) -> Iterator[None]:
    b = builder()
    test, body, end = (b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    b.cbranch(condition().register, body, end)
    b.position_at_end(body)
    yield
    b.branch(test)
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
        self._dtype, self._lanes, self._shape = value.dtype, value.lanes, value.registers.shape
        with builder().goto_entry_block():
            self._slots = [builder().alloca(register.type) for register in value.registers.flat]
        self.value = value

    @property
    def value(self) -> Vec:
        registers = np.array([builder().load(slot) for slot in self._slots], dtype=object)
        return Vec(registers.reshape(self._shape), self._dtype)

    @value.setter
    def value(self, value: Operand) -> None:
        registers = np.broadcast_to(spread(value, self._dtype, self._lanes).registers, self._shape)
        for register, slot in zip(registers.flat, self._slots, strict=True):
            builder().store(register, slot)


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
