"""Whether there is a GPU to use, and if not, what is missing."""

from importlib.util import find_spec


def find_gpu() -> str:
    """The current card's name."""
    if find_spec("numba_cuda") is None:
        raise ImportError(
            "backend 'cuda' needs numba-cuda: pip install 'numba-cuda[cu13]' 'numpy<2.5' "
            "(or [cu12], to match the driver)"
        )
    from numba import config, cuda

    if config.ENABLE_CUDASIM:
        return "the CUDA simulator"
    try:
        name = cuda.get_current_device().name
    except Exception as error:  # the driver's bindings have no common error type
        cause = " ".join(str(error).split()).rstrip(" :.")
        no_card = "NO_DEVICE" in cause or isinstance(error, IndexError)
        missing = "a GPU, but the driver sees none" if no_card else "a working NVIDIA driver"
        raise RuntimeError(f"backend 'cuda' needs {missing} ({cause})") from error
    return name.decode() if isinstance(name, bytes) else name
