import pytest
from hypothesis import HealthCheck, settings

from fastdist._cuda.availability import find_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")


def gpu_backends():
    try:
        find_gpu()
    except (ImportError, RuntimeError):
        return []
    return ["cuda"]


GPU = gpu_backends()


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, and do not skip, without a GPU")


def pytest_configure(config):
    if config.getoption("gpu"):
        find_gpu()


@pytest.fixture(params=["numba", "numpy", *GPU])
def backend(request):
    """The contract's tests run on each backend."""
    return request.param


@pytest.fixture(params=["numba", *GPU])
def compiled(request):
    """The backends with kernels, which also promise one value for one pair."""
    return request.param


@pytest.fixture
def gpu():
    if not GPU:
        pytest.skip("needs a GPU or NUMBA_ENABLE_CUDASIM=1")
