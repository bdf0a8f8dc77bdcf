"""Run the benchmark and print the scoreboard. Other arguments (-k, --gpu) go to pytest."""

import argparse
import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from fastdist._config import configuration

from . import report

ROOT = Path(__file__).parents[1]
PACKAGES = ["numpy", "numba", "scipy", "scikit-learn", "torch", "faiss-cpu", "jax", "numkong"]


def hardware(run):
    facts = configuration()
    present = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {present[name]}" for name in PACKAGES if name in present)
    return (
        f"{run['machine_info']['cpu'].get('brand_raw')}, {facts['instruction set']}, "
        f"{facts['threads']} threads. Python {facts['python']}, {versions}."
    )


def main():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few minutes' worth of cells")
    parser.add_argument("--write", action="store_true", help="rewrite the manual's table and chart")
    options, rest = parser.parse_known_args()
    results = ROOT / ".benchmarks" / "last.json"
    results.parent.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "pytest", ROOT / "bench", "-q", "--benchmark-quiet"]
    command += [f"--benchmark-json={results}", *["--quick"] * options.quick, *rest]
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        return status
    run = json.loads(results.read_text())
    lines = report.read_lines(run)
    text = "\n\n".join(
        filter(None, [hardware(run), report.tables(lines), report.measurements(run)])
    )
    print(text)
    if options.write and "--gpu" not in rest:
        heading = "# Scoreboard\n\nWritten by `python -m bench --write`. The method is under "
        heading += "[Performance](performance.md)."
        (ROOT / "docs" / "scoreboard.md").write_text(f"{heading}\n\n{text}\n", encoding="utf-8")
        report.draw_chart(lines, ROOT / "docs" / "figures" / "speed.png")
    return 0


sys.exit(main())
