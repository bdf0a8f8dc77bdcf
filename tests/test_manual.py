"""The examples in the manual and in the docstrings run."""

import doctest
import importlib
import re
from pathlib import Path

import pytest
from support import run_python

import fastdist

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch):
    blocks = examples(page)
    if not importlib.util.find_spec("torch"):
        blocks = [block for block in blocks if "import torch" not in block]
    code = "\n".join(blocks)
    if code.startswith(">>>"):
        session = doctest.DocTestParser().get_doctest(code, {}, page.name, None, 0)
        assert doctest.DocTestRunner().run(session).failed == 0
    else:
        monkeypatch.chdir(tmp_path)
        assert run_python(code + "print('done')") == "done"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists()


def test_docstrings():
    public = [getattr(fastdist, name) for name in fastdist.__all__]
    names = {item.__module__ for item in public if callable(item)} | {"fastdist.sklearn"}
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20
