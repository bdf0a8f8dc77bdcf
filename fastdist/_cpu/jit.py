"""From Python functions to machine code: compile options and a cache that can be trusted."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, serialize
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from .._threads import hold_across_fork
from . import target
from .panels import Matrix
from .simd import Pointer, Vec, constant, emitting_to

OPTIONS = {"nogil": True, "error_model": "numpy", "boundscheck": False}

hold_across_fork(global_compiler_lock)


def array(dtype: Any, ndim: int = 2, *, writable: bool = False) -> types.Array:
    """A read-only signature accepts writable arrays too, so that one compilation serves both."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=not writable)


def vector_code(body: Callable[..., Vec | None], returns: Any = None) -> Any:
    """Make a function on `simd` values callable from Numba code, as `function((a, b, ...))`.

    Arrays arrive as `Matrix`, with any leading axes merged, and numbers as `Vec`.
    """

    @intrinsic
    def function(typing_context: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            with emitting_to(builder):
                result = body(*[_wrap(context, builder, kind, value) for kind, value in pairs])
            return context.get_dummy_value() if result is None else result.register

        return (returns or types.none)(arguments), emit

    return function


def compile_vector_code(
    body: Callable[..., Vec | None], signature: tuple[Any, ...], key: object, returns: Any = None
) -> Any:
    """A function on `simd` values, as one that Python can call."""
    # Numba's dispatcher is slow and unreliable on *args, so the parameters are spelled out.
    names = "".join(f"a{i}, " for i in range(len(signature)))
    source = compile(f"lambda {names}: code(({names}))", __file__, "eval")
    kernel = eval(source, {"code": vector_code(body, returns), "__name__": __name__})
    kernel.__name__ = kernel.__qualname__ = body.__name__
    return compile_cached(kernel, signature, key)


def _wrap(context: Any, builder: Any, kind: types.Type, value: Any) -> Matrix | Vec:
    if not isinstance(kind, types.Array):
        return Vec(value, as_dtype(types.unliteral(kind)))
    struct = context.make_array(kind)(context, builder, value)
    *leading, columns = (Vec(n, np.int64) for n in cgutils.unpack_tuple(builder, struct.shape))
    rows = functools.reduce(Vec.__mul__, leading, constant(1))
    return Matrix(Pointer(struct.data, as_dtype(kind.dtype)), rows, columns)


def compile_cached(function: Callable[..., Any], signature: tuple[Any, ...], key: object) -> Any:
    """Compile `function` for one signature, or load it. `key` stands for all that it closes over.

    Numba's own key misses edits to callees and never matches a closure over an intrinsic, and
    kernels with one name share a symbol. A name that is a digest of everything cures all three,
    and leaves each index file one entry, which concurrent writers cannot mix up.
    """
    identity = repr((function.__qualname__, key, signature, _environment()))
    name = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    function.__qualname__ = name
    dispatcher = numba.njit(no_cfunc_wrapper=True, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(function)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def cache_folder() -> str | None:
    with contextlib.suppress(RuntimeError):
        return _Cache(cache_folder).cache_path
    return None


@functools.cache
def _environment() -> str:
    digest = hashlib.sha256(repr((target.IDENTITY, numba.__version__)).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _CheckedEntries(CompileResultCacheImpl):
    """Damaged machine code would load without complaint, so each entry carries a checksum."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, context: Any, entry: tuple[bytes, bytes]) -> Any:
        checksum, payload = entry
        if hashlib.sha256(payload).digest() != checksum:
            raise ValueError("damaged cache entry")
        return super().rebuild(context, pickle.loads(payload))


class _Cache(FunctionCache):
    """Whatever is wrong with the files costs a compilation and no more."""

    _impl_class = _CheckedEntries

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return self._py_func.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            return super().load_overload(signature, context)
        with contextlib.suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)
