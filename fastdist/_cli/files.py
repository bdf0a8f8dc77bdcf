"""Reading `.npy` files without trusting them, and writing one all or not at all."""

import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from .._rows import Array
from .._system import format_bytes

_HEADER_BYTES = 4096


def load(path: Path) -> Array:
    """Map a file into memory. It is never unpickled."""
    if not path.is_file():
        raise ValueError(f"expected a .npy file, but there is no file {str(path)!r}")
    with path.open("rb") as file:
        start = file.read(len(npy.MAGIC_PREFIX))
    if not npy.MAGIC_PREFIX.startswith(start):
        array = f"np.loadtxt({str(path)!r}, delimiter=',', ndmin=2)"
        header = ", with skiprows=1 if it has a header"
        if path.suffix == ".npz":
            array, header = f"np.load({str(path)!r})['arr_0']", ""
        raise ValueError(
            f"{path} is not a .npy file: convert it, as by np.save(NEW_NAME, {array}){header}"
        )
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header can raise nearly anything
        if "Python objects" in str(error):
            raise ValueError(
                f"{path} holds pickled objects, which are never loaded: "
                "convert it with np.save(NEW_NAME, array.astype(float))"
            ) from None
        raise ValueError(
            f"{path} is truncated or damaged: copy it again, or write it again with np.save"
        ) from None


@contextmanager
def new_npy(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[BinaryIO]:
    """A file for the array's bytes. It takes the place of `path` only if the block ends well.

    It is written and not mapped, so that a full disk is an error and not a crash.
    """
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    size, free = math.prod(shape) * dtype.itemsize, shutil.disk_usage(path.parent).free
    if size + _HEADER_BYTES > free:
        raise OSError(
            f"not enough space for {path}: it needs {format_bytes(size)}, "
            f"and {format_bytes(free)} is free"
        )
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
            if path.exists():
                shutil.copymode(path, partial)
            npy.write_array_header_1_0(file, header)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
