"""Every cell, with its contenders taking turns. Every timed result is checked."""

from collections import defaultdict

import pytest

from . import gpu_cells, matrix_cells, search_cells
from .cell import ASIDE, CEILING, US, data_of
from .timing import measure

# A rival this many times slower than the fastest rival gets no further turn.
OUT_OF_THE_RACE = 2

rival_times = defaultdict(dict)


def pytest_generate_tests(metafunc):
    quick, gpu = map(metafunc.config.getoption, ("quick", "gpu"))
    cells = gpu_cells.cells() if gpu else (*matrix_cells.cells(), *search_cells.cells())
    runs = [
        pytest.param(cell, name, turn, id=f"{cell.section}: {cell.label}: {name}: {turn}")
        for cell in cells
        if cell.quick or not quick
        for turn in range(2 if quick else cell.turns)
        for name in cell.contenders
    ]
    metafunc.parametrize(("cell", "contender", "turn"), runs)


@pytest.mark.filterwarnings("ignore")
def test_cell(benchmark, cell, contender, turn):
    times = rival_times[cell]
    if contender in times and times[contender] > OUT_OF_THE_RACE * min(times.values()):
        pytest.skip("far behind")
    data = data_of(cell)
    call = cell.contenders[contender](*data)
    if call is None:
        pytest.skip("not offered")
    benchmark.group = f"{cell.section}: {cell.label}"
    result = measure(benchmark, call)
    # A call on a GPU keeps its own time, by device events.
    seconds = min(getattr(call, "device_seconds", [benchmark.stats["min"]]))
    benchmark.extra_info |= {"contender": contender, "target": cell.target, "seconds": seconds}
    if not contender.startswith(CEILING):
        error = benchmark.extra_info["error"] = cell.error(result, *data)
        if contender == US:
            assert error <= cell.bound
        elif not contender.startswith(ASIDE):
            times[contender] = min(seconds, times.get(contender, seconds))
