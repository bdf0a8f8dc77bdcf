"""From pytest-benchmark's JSON to the scoreboard's tables and charts."""

import math
import re
from dataclasses import dataclass

from .cell import ASIDE, CEILING, US


@dataclass
class Line:
    section: str
    label: str
    target: float | None
    seconds: dict[str, float]
    errors: dict[str, float]

    @property
    def rival(self):
        rivals = [name for name in self.errors if name != US and not name.startswith(ASIDE)]
        return min(rivals, key=self.seconds.get, default=None)

    def speed(self, rival=None):
        return self.seconds[rival or self.rival] / self.seconds[US]

    @property
    def share_of_ceiling(self):
        limits = [time for name, time in self.seconds.items() if name.startswith(CEILING)]
        return max(limits) / self.seconds[US] if limits else None

    @property
    def verdict(self):
        if self.target is None or self.rival is None:
            return ""
        if self.speed() >= self.target:
            return "met"
        near = 0.7 if self.section == "GPU" else 0.8
        return "at ceiling" if (self.share_of_ceiling or 0) >= near else "**short**"


def read_lines(run):
    lines = {}
    for entry in run["benchmarks"]:
        info = entry["extra_info"]
        if "contender" in info:
            blank = Line(*entry["group"].split(": ", 1), info["target"], {}, {})
            line = lines.setdefault(entry["group"], blank)
            best = line.seconds.get(info["contender"], math.inf)
            line.seconds[info["contender"]] = min(best, info["seconds"])
            if "error" in info:
                line.errors[info["contender"]] = info["error"]
    return [line for line in lines.values() if US in line.seconds]


def duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _row(line):
    def result(name):
        return f"{duration(line.seconds[name])} ({line.errors[name]:.0e})".replace("0e+00", "0")

    rival, share = line.rival, line.share_of_ceiling
    return [
        line.label,
        result(US),
        f"{rival} {result(rival)}" if rival else "none installed",
        f"{line.speed():.2f}x" if rival else "",
        f"{line.speed('SciPy'):.1f}x" if "SciPy" in line.seconds else "",
        ", ".join(
            f"{n.removeprefix(ASIDE)} {result(n)}" for n in line.errors if n.startswith(ASIDE)
        ),
        f"{share:.0%}" if share else "",
        f"{line.target:.2g}x {line.verdict}" if line.target else "",
    ]


def tables(lines):
    header = [
        "Cell",
        "fastdist (error)",
        "Fastest rival (error)",
        "Speed",
        "vs SciPy",
        "Also",
        "Of ceiling",
        "Target",
    ]
    parts = []
    for section in dict.fromkeys(line.section for line in lines):
        group = [line for line in lines if line.section == section]
        columns = [c for c in zip(header, *map(_row, group), strict=True) if any(c[1:])]
        head, *rows = zip(*columns, strict=True)
        parts += [f"## {section}", table(head, rows)]
        speeds = [line.speed() for line in group if line.rival]
        if speeds and section.startswith(("Two sets", "Nearest", "Radius")):
            parts.append(f"Geometric mean: {math.prod(speeds) ** (1 / len(speeds)):.1f}x.")
    return "\n\n".join(parts)


def measurements(run):
    """The benchmarks that have no rival, and report a fact of their own."""
    rows = [
        [
            entry["extra_info"]["what"],
            duration(entry["stats"]["min"]),
            entry["extra_info"].get("found", ""),
        ]
        for entry in run["benchmarks"]
        if "what" in entry["extra_info"]
    ]
    return f"## Whole processes\n\n{table(['What', 'Time', 'Found'], rows)}" if rows else ""


def draw_chart(lines, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, dtype in zip(panels, ("float32", "float64"), strict=True):
        for p in "1", "2", "inf", "5", "1.7":
            pattern = re.compile(rf"p={p} {dtype} \d+x\d+x(\d+)")
            found = [
                (pattern.fullmatch(line.label), line)
                for line in lines
                if line.section.startswith("Two sets")
            ]
            curve = [(int(match[1]), line.speed()) for match, line in found if match and line.rival]
            if curve:
                axes.plot(*zip(*curve, strict=True), "o-", markersize=4, label=f"p = {p}")
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(title=dtype, xlabel="columns", xscale="log", yscale="log")
        axes.set_xticks([2, 16, 128, 1536], ["2", "16", "128", "1536"])
        axes.set_yticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("speed against the fastest peer")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
