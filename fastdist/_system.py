"""How many CPUs and how much memory this process may use."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

PROC = Path("/proc")
CGROUP = Path("/sys/fs/cgroup")


def available_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1, *_cpu_quotas()]
    for name in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        first = os.environ.get(name, "").partition(",")[0].strip()
        if first.isdecimal() and int(first) > 0:
            limits.append(int(first))
    return min(limits)


def available_memory() -> float:
    """Bytes that can be filled without being killed for it; inf where the system does not say."""
    limits = [math.inf]
    system = _fields(PROC / "meminfo")
    if "MemAvailable:" in system:
        limits.append(1024 * (system["MemAvailable:"] + system.get("SwapFree:", 0)))
    elif hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for folder in _cgroups("memory"):
        limit = _numbers(folder, "memory.max", "memory.limit_in_bytes")
        if limit:
            used = sum(_numbers(folder, "memory.current", "memory.usage_in_bytes"))
            statistics = _fields(folder / "memory.stat")
            file_cache = sum(
                statistics.get(f"total_{name}", statistics.get(name, 0))
                for name in ("active_file", "inactive_file")
            )
            limits.append(limit[0] - used + file_cache)
    return min(limits)


def format_bytes(size: float) -> str:
    power = min(int(math.log10(max(size, 1)) // 3), 6)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB')[power]}"


@functools.cache
def _cpu_quotas() -> list[int]:
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    quotas = [_numbers(folder, *files) for folder in _cgroups("cpu")]
    return [math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2]


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, in either version of the hierarchy."""
    for line in _read(PROC / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUP / controllers / part for part in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in those of the files that exist. "max" and -1, for no limit, are left out."""
    words = (word for name in names for word in _read(folder / name).split())
    return [int(word) for word in words if word.isdecimal()]


def _fields(path: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, _read(path).splitlines())}


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text()
    return ""
