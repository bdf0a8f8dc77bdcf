"""The command's arguments and its error messages."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._config import __version__, show_config
from .._inputs import as_rows, match_columns
from .._problem import BACKENDS, NAN_POLICIES, prepare
from .._scale import METHODS
from .._search import check_k
from .demo import run_demo
from .files import load
from .outputs import save


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastdist",
        description="Write the distances between the rows of .npy files to a .npy file. "
        "Without files, time and verify a matrix of sample points.",
    )
    add = parser.add_argument
    add("X", nargs="?", type=Path, help="a .npy file with one row for each point")
    add("Y", nargs="?", type=Path, help="a second set of rows (default: X against itself)")
    add("-o", "--output", type=Path, help="the .npy file to write; it appears only when complete")
    add(
        "-m",
        "--metric",
        default="minkowski",
        help="minkowski (default), euclidean, sqeuclidean, cityblock, chebyshev or seuclidean",
    )
    add("-p", "--p", type=float, help="the exponent of minkowski: above 0, or inf (default: 2)")
    add("-w", "--weights", type=Path, help="a .npy file with a weight for each column")
    add("--scale", help=f"{', '.join(METHODS)}, or a .npy file with a scale for each column")
    add(
        "--nan-policy",
        choices=NAN_POLICIES,
        default="propagate",
        help="what a missing value does (default: propagate)",
    )
    add("--dtype", choices=["float32", "float64"], help="of the result (default: as the input)")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--condensed", action="store_true", help="only the upper triangle, as pdist gives it")
    form(
        "-k",
        "--k",
        type=int,
        help="only the K nearest rows, as an array with the fields 'distances' and 'indices'",
    )
    add("-j", "--workers", "--threads", type=int, help="threads (default: all that it may use)")
    add("--backend", choices=BACKENDS, default="auto", help="where to compute (default: auto)")
    add("--verify", action="store_true", help="check a sample against the NumPy reference")
    add("--show-config", action="store_true", help="print versions and hardware, and exit")
    add("--version", action="version", version=f"fastdist {__version__}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    if (arguments.X is None) != (arguments.output is None):
        parser.error("missing -o OUTPUT.npy" if arguments.X else "missing the input file")
    if arguments.X is None and (arguments.condensed or arguments.k is not None):
        parser.error("--condensed and -k need an input file")
    if arguments.condensed and arguments.Y:
        parser.error("--condensed is for one set of rows, but two were given")
    # A polite kill then removes the partial file, as Ctrl-C does.
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        print("fastdist: interrupted", file=sys.stderr)
        return 130
    except (
        ArithmeticError,
        ImportError,
        MemoryError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        print(f"fastdist: {error}", file=sys.stderr)
        return 1


def _run(arguments: argparse.Namespace) -> int:
    if arguments.show_config:
        show_config()
        return 0
    names = "p", "scale", "nan_policy", "dtype", "workers", "backend"
    options: dict[str, Any] = {name: getattr(arguments, name) for name in names}
    paths = [path for path in (arguments.X, arguments.Y) if path]
    inputs = list(paths)
    if arguments.weights:
        inputs.append(arguments.weights)
        options["w"] = load(arguments.weights)
    if (
        arguments.scale
        and (arguments.scale.endswith(".npy") or Path(arguments.scale).is_file())
        and arguments.scale not in METHODS
    ):
        inputs.append(Path(arguments.scale))
        options["scale"] = load(inputs[-1])
    if not paths:
        return run_demo(arguments.metric, options)

    x, *others = (as_rows(load(path), str(path)) for path in paths)
    sets, output, k = [x, *(match_columns(x, y) for y in others)], arguments.output, arguments.k
    if output.exists() and any(map(output.samefile, inputs)):
        raise ValueError(f"{output} is also an input: choose another output")
    if output.suffix != ".npy":
        raise ValueError(f"the output is a NumPy file, so its name must end in .npy, got {output}")
    if others and arguments.scale in METHODS:
        raise ValueError(
            "with two files it is not clear which to fit the scale on: pass --scale S.npy, made by "
            f"np.save('S.npy', fastdist.column_scale(np.load('TRAIN.npy'), {arguments.scale!r}))"
        )
    if k is not None:
        check_k(k, len(sets[-1]), not others)
    problem = prepare(sets, arguments.metric, k is None, progress=sys.stderr.isatty(), **options)
    shape, report = save(problem, output, arguments.condensed, k, arguments.verify)
    print(
        f"wrote {output}: shape {shape}, {problem.dtype} distances{' and their indices' * bool(k)}"
    )
    if report is not None:
        print(f"verified {report}")
    return 0
