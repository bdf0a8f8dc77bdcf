"""CONTRIBUTING.md's map names every module, and imports go only down it."""

import ast
import re
from pathlib import Path

import fastdist

PACKAGE = Path(fastdist.__file__).parent
MAP = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text("utf-8")


def layers(heading, column):
    rows = MAP.split(heading)[1].split("\n\n")[0].splitlines()[2:]
    return {
        name: depth
        for depth, row in enumerate(rows)
        for name in re.findall(r"`(\w+)`", row.split("|")[column])
    }


def imports(path, level):
    """The modules that `path` imports from the package `level` dots up."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == level:
            yield from [node.module.split(".")[0]] if node.module else (a.name for a in node.names)


def check(folder, depth, exempt=()):
    files = {path: path.relative_to(folder).parts for path in folder.rglob("*.py")}
    owners = {path: parts[0].removesuffix(".py") for path, parts in files.items()}
    assert set(owners.values()) - set(exempt) == set(depth)
    for path, owner in owners.items():
        for name in set(imports(path, len(files[path]))) & set(depth):
            assert depth[name] >= depth[owner], f"{path.name} imports {name}"


def test_the_package():
    check(PACKAGE, layers("| Layer ", 2))


def test_the_cpu_backend():
    check(PACKAGE / "_cpu", layers("| Modules | Job", 1), exempt=["__init__"])
