"""An explicit SIMD type.

Functions on `Vec` and `Pointer` run once, while Numba compiles a kernel, and leave portable LLVM
instructions behind. So a Python `for` or `if` around them is unrolled or decided at compile
time; the loops and branches of the compiled code come from `flow`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from . import target

Operand: TypeAlias = "Vec | float | np.generic"
Emitter: TypeAlias = Callable[..., ir.Value]

BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
I32 = ir.IntType(32)

_builders: list[ir.IRBuilder] = []  # guarded by Numba's compiler lock


def builder() -> ir.IRBuilder:
    return _builders[-1]


@contextmanager
def emitting_to(destination: ir.IRBuilder) -> Iterator[None]:
    _builders.append(destination)
    try:
        yield
    finally:
        _builders.pop()


def lanes_of(dtype: np.dtype) -> int:
    return target.REGISTER_BYTES // dtype.itemsize


def llvm_type(dtype: np.dtype, lanes: int = 1) -> ir.Type:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _arithmetic(on_floats: str, on_integers: str, reflected: bool = False) -> Callable[..., Vec]:
    def method(self: Vec, other: Operand) -> Vec:
        emit = getattr(builder(), on_floats if self.dtype.kind == "f" else on_integers)
        return apply(emit, other, self) if reflected else apply(emit, self, other)

    return method


def _comparison(symbol: str) -> Callable[..., Vec]:
    def method(self: Vec, other: Operand) -> Vec:
        b = builder()
        on_floats = b.fcmp_unordered if symbol == "!=" else b.fcmp_ordered
        emit = on_floats if self.dtype.kind == "f" else b.icmp_signed
        return apply(functools.partial(emit, symbol), self, other, dtype=BOOL)

    return method


class Vec:
    """A grid of vector registers, which broadcasts like a NumPy array. A scalar has one lane."""

    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators

    def __init__(self, registers: Any, dtype: DTypeLike) -> None:
        self.registers = np.array(registers, dtype=object, ndmin=2)
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.lanes: int = getattr(self.registers[0, 0].type, "count", 1)

    @property
    def register(self) -> ir.Value:
        return self.registers.item()

    @property
    def size(self) -> int:
        return self.registers.size * self.lanes

    def zeros(self) -> Vec:
        return apply(lambda register: ir.Constant(register.type, None), self)

    def __iter__(self) -> Iterator[Vec]:
        return (Vec(register, self.dtype) for register in self.registers.flat)

    def __bool__(self) -> bool:
        raise TypeError("a Vec has no value until the kernel runs: branch with flow.when")

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", True)
    __floordiv__, __rfloordiv__ = _arithmetic("", "sdiv"), _arithmetic("", "sdiv", True)
    __and__, __or__ = _arithmetic("", "and_"), _arithmetic("", "or_")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __invert__(self) -> Vec:
        return apply(builder().not_, self)

    def __neg__(self) -> Vec:
        return apply(builder().fneg, self)

    def __abs__(self) -> Vec:
        return math("fabs", self)

    def view(self, dtype: DTypeLike) -> Vec:
        """The same bits as another dtype."""
        dtype = np.dtype(dtype)
        kind = llvm_type(dtype, self.lanes * self.dtype.itemsize // dtype.itemsize)
        return apply(lambda value: builder().bitcast(value, kind), self, dtype=dtype)

    def astype(self, dtype: DTypeLike) -> Vec:
        dtype, b = np.dtype(dtype), builder()
        if dtype == self.dtype:
            return self
        wider = dtype.itemsize > self.dtype.itemsize or self.dtype == BOOL
        if dtype.kind == "f":
            emit = {"f": b.fpext if wider else b.fptrunc, "i": b.sitofp}.get(self.dtype.kind)
            emit = emit or b.uitofp
        elif self.dtype.kind == "f":
            emit = b.fptosi
        else:
            emit = (b.sext if self.dtype.kind == "i" else b.zext) if wider else b.trunc
        kind = llvm_type(dtype, self.lanes)
        return apply(lambda value: emit(value, kind), self, dtype=dtype)

    def bits(self) -> Vec:
        """A one-register mask as an integer, lane 0 in its lowest bit."""
        packed = builder().bitcast(self.register, ir.IntType(self.lanes))
        return Vec(builder().zext(packed, llvm_type(INDEX)), INDEX)

    def sum(self) -> Vec:
        return self.fold(operator.add)

    def fold(self, combine: Callable[[Vec, Vec], Vec]) -> Vec:
        """One register's lanes, combined."""
        total = self
        for span in (self.lanes >> step for step in range(1, self.lanes.bit_length())):
            others = shuffle(total, total, [lane ^ span for lane in range(self.lanes)])
            total = combine(total, others)
        return total.first()

    def first(self) -> Vec:
        """Lane 0 of one register."""
        return Vec(builder().extract_element(self.register, I32(0)), self.dtype)

    def any(self) -> Vec:
        return functools.reduce(operator.or_, self).bits() != 0


def constant(value: Any, dtype: DTypeLike = INDEX, lanes: int = 1) -> Vec:
    """One value for all lanes, or a sequence with a value for each."""
    dtype = np.dtype(dtype)
    values = np.broadcast_to(np.array(value, dtype), lanes).tolist()
    return Vec(ir.Constant(llvm_type(dtype, lanes), values if lanes > 1 else values[0]), dtype)


def spread(value: Operand, dtype: np.dtype, lanes: int) -> Vec:
    """`value` with `lanes` lanes to a register. A Python number takes `dtype`."""
    if not isinstance(value, Vec):
        return constant(value, dtype, lanes)
    if value.lanes == lanes:
        return value
    empty = ir.Constant(llvm_type(value.dtype, lanes), ir.Undefined)
    first = apply(lambda scalar: builder().insert_element(empty, scalar, I32(0)), value)
    return shuffle(first, first, [0] * lanes)


def apply(emit: Emitter, *operands: Operand, dtype: DTypeLike | None = None) -> Vec:
    """Call `emit` on each register of the broadcast operands."""
    vecs = [operand for operand in operands if isinstance(operand, Vec)]
    common, lanes = vecs[-1].dtype, max(vec.lanes for vec in vecs)
    grids = [spread(operand, common, lanes).registers for operand in operands]
    return Vec(np.frompyfunc(emit, len(grids), 1)(*grids), common if dtype is None else dtype)


def call(name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder().module, signature, name)
    return builder().call(function, arguments)


def _suffix(kind: ir.Type) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def math(name: str, *operands: Operand) -> Vec:
    """An LLVM intrinsic whose operands and result have one type."""
    return apply(lambda *a: call(f"llvm.{name}.{_suffix(a[0].type)}", a[0].type, *a), *operands)


def select(mask: Vec, if_true: Operand, if_false: Operand) -> Vec:
    return apply(builder().select, mask, if_true, if_false)


def maximum(a: Vec, b: Operand) -> Vec:
    """The larger, or `b` where either is NaN: what one x86 instruction gives."""
    return select(a > b, a, b)


def minimum(a: Vec, b: Operand) -> Vec:
    return select(a < b, a, b)


def shuffle(a: Vec, b: Vec, lanes: Sequence[int]) -> Vec:
    """The given lanes of `a` followed by `b`."""
    order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
    return apply(lambda x, y: builder().shuffle_vector(x, y, order), a, b)


def grid(rows: Sequence[Sequence[Vec]]) -> Vec:
    return Vec(np.block([[vec.registers for vec in row] for row in rows]), rows[0][0].dtype)


def counting(first: Vec, like: Vec) -> Vec:
    """Consecutive numbers from `first` on, in a row of registers of the same shape as `like`."""
    starts = range(0, like.size, like.lanes)
    steps = [constant(range(at, at + like.lanes), first.dtype, like.lanes) for at in starts]
    return grid([steps]) + first


def lanes_below(count: Vec, lanes: int) -> Vec:
    """A mask of the first `count` lanes."""
    count = maximum(minimum(count, lanes), 0).astype(np.int32)
    return constant(range(lanes), np.int32, lanes) < count


class Pointer:
    """An address. Nothing checks bounds: the tests put guard values around every buffer."""

    def __init__(self, address: ir.Value, dtype: DTypeLike) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.address = builder().bitcast(address, llvm_type(self.dtype).as_pointer())

    def __add__(self, offset: Operand) -> Pointer:
        return Pointer(builder().gep(self.address, [spread(offset, INDEX, 1).register]), self.dtype)

    def __getitem__(self, offset: Operand) -> Vec:
        return (self + offset).load(1)

    def __setitem__(self, offset: Operand, value: Operand) -> None:
        (self + offset).store(spread(value, self.dtype, 1))

    def where(self, condition: Vec, otherwise: Pointer) -> Pointer:
        chosen = builder().select(condition.register, self.address, otherwise.address)
        return Pointer(chosen, self.dtype)

    def _to(self, kind: ir.Type) -> ir.Value:
        return builder().bitcast(self.address, kind.as_pointer())

    def load(self, lanes: int, registers: int = 1) -> Vec:
        kind = llvm_type(self.dtype, lanes)
        addresses = [(self + r * lanes)._to(kind) for r in range(registers)]
        return Vec([builder().load(at, align=1, typ=kind) for at in addresses], self.dtype)

    def load_like(self, other: Vec) -> Vec:
        loaded = self.load(other.lanes, other.registers.size)
        return Vec(loaded.registers.reshape(other.registers.shape), self.dtype)

    def store(self, value: Vec) -> None:
        """Store the registers of `value` one after the other."""
        for r, register in enumerate(value.registers.flat):
            builder().store(register, (self + r * value.lanes)._to(register.type), align=1)

    def load_where(self, mask: Vec) -> Vec:
        """Lanes outside the mask are not read, and are 0."""
        kind = llvm_type(self.dtype, mask.lanes)
        arguments = self._to(kind), I32(1), mask.register, ir.Constant(kind, None)
        return Vec(call(f"llvm.masked.load.{_suffix(kind)}.p0", kind, *arguments), self.dtype)

    def store_where(self, mask: Vec, value: Vec) -> None:
        kind = value.register.type
        arguments = value.register, self._to(kind), I32(1), mask.register
        call(f"llvm.masked.store.{_suffix(kind)}.p0", ir.VoidType(), *arguments)

    def copy_from(self, source: Pointer, count: Vec) -> None:
        size = self.dtype.itemsize
        cgutils.raw_memcpy(builder(), self.address, source.address, count.register, size)

    def prefetch(self) -> None:
        """Start loading this address's line into the level-1 cache."""
        call("llvm.prefetch.p0", ir.VoidType(), self._to(ir.IntType(8)), I32(0), I32(3), I32(1))
