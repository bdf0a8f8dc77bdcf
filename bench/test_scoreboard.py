"""Every cell, with its contenders one after the other. Every timed result is checked."""

import pytest

from . import matrix_cells, search_cells
from .cell import CEILING, US, data_of
from .timing import measure


def pytest_generate_tests(metafunc):
    quick = metafunc.config.getoption("quick")
    runs = [
        pytest.param(cell, name, id=f"{cell.section}: {cell.label}: {name}")
        for cell in (*matrix_cells.cells(), *search_cells.cells())
        if cell.quick or not quick
        for name in cell.contenders
    ]
    metafunc.parametrize(("cell", "contender"), runs)


@pytest.mark.filterwarnings("ignore")
def test_cell(benchmark, cell, contender):
    data = data_of(cell)
    call = cell.contenders[contender](*data)
    if call is None:
        pytest.skip("not offered")
    benchmark.group = f"{cell.section}: {cell.label}"
    benchmark.extra_info |= {"contender": contender, "target": cell.target}
    result = measure(benchmark, call)
    if not contender.startswith(CEILING):
        error = benchmark.extra_info["error"] = cell.error(result, *data)
        assert contender != US or error <= cell.bound
