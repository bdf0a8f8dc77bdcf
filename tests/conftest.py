import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")


@pytest.fixture(params=["numba", "numpy"])
def backend(request):
    """The contract's tests run on each backend."""
    return request.param


@pytest.fixture(params=["numba"])
def compiled(request):
    """The backends with kernels, which also promise one value for one pair."""
    return request.param
