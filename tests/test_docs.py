"""The code in the README, the docs and the docstrings runs, and the site builds."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import kdesample as ks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\S*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?((?:.*\| *)?(?:\w+=\S+ )*kdesample (?!explore).*)", re.MULTILINE)


def examples(page):
    """Each Python block and each `kdesample` command, in order, as (language, line number, code)."""
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        line, code = text.count("\n", 0, fence.start(3)), textwrap.dedent(fence[3])
        if fence[2] == "python":
            yield "python", line, code
        elif fence[2] in ("sh", "bash", "console"):
            yield from (("sh", line, command) for command in COMMAND.findall(code.replace("\\\n", "")))


def docstrings():
    for found in pkgutil.walk_packages(ks.__path__, "kdesample."):
        if not found.name.endswith(("__main__", "_explorer.app")):  # importing these would run them
            module = importlib.import_module(found.name)
            tests = doctest.DocTestFinder().find(module, extraglobs={"np": np, "ks": ks})
            yield from (test for test in tests if test.examples)


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Examples write their files to a temporary folder, and open no windows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page):
    namespace = {"__name__": "__main__"}
    for language, line, code in examples(page):
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), namespace)  # tracebacks point into the page
        else:
            result = subprocess.run(
                code, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert result.returncode == 0, f"{page.name}:{line}: {code}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`]*`|\$[^$]*\$", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("test", list(docstrings()), ids=lambda test: test.name)
def test_a_docstring_example_gives_what_it_shows(test):
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append).failed, "".join(report)


def test_the_site_builds_with_the_whole_api_and_works_offline(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", ROOT / "docs", "site"], check=True
    )
    pages = {page.stem: page.read_text(encoding="utf-8") for page in (tmp_path / "site").glob("*.html")}
    assert [name for name in ks.__all__ if f'kdesample.{name}"' not in pages["api"]] == []
    shown = set(re.findall(r'id="kdesample.Mixture.(\w+)"', pages["api"]))
    assert {"logpdf", "conditional"} <= shown and not {"of", "evaluate", "restore", "block_of"} & shown
    assert (tmp_path / "site" / re.search(r'src="(_static/mathjax/[^"?]+)', pages["teaching"])[1]).exists()
    assert not any(
        re.search(r"<(script|link)[^>]+(src|href)=\"(https?:)?//", page) for page in pages.values()
    )
