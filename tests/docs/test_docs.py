"""The code in the manual and in docstrings runs, and the manual's links lead somewhere."""

import doctest
import re
import runpy
import subprocess
import sys

import pytest
from folders import ROOT

import kernelsvm

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {page: "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)) for page in PAGES}


@pytest.mark.parametrize("page", [page for page in PAGES if CODE[page]], ids=lambda page: page.name)
def test_code_in_page(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "page.py").write_text(CODE[page], "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_for_pypi_has_only_absolute_links():
    rewrite = runpy.run_path(str(ROOT / "platforms" / "link_readme.py"))["with_absolute_links"]
    page = "![A](a.png) [b](docs/b.md#c), [`d`](https://example.org/d) [e](#e)"
    want = "![A](https://r/raw/1/a.png) [b](https://r/blob/1/docs/b.md#c), [`d`](https://example.org/d) [e](#e)"
    assert rewrite(page, "https://r", "1") == want
    assert not re.search(r"\]\((?!https:|#)", rewrite(PAGES[0].read_text("utf-8"), "https://r", "1"))


@pytest.mark.parametrize("name", kernelsvm.__all__)
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(getattr(kernelsvm, name).__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(examples).failed == 0
