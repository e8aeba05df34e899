"""Bars appear on long work, and only to a person."""

import sys
from types import SimpleNamespace

import pytest

import kdesample as ks
from kdesample._base import progress as _progress


@pytest.mark.parametrize(
    ("place", "patience", "shown"),
    [
        ("terminal", 0, True),
        ("jupyter", 0, True),
        ("marimo", 0, True),
        ("marimo script", 0, False),
        ("pipe", 0, False),
        ("terminal", 1000, False),
    ],
)
def test_who_sees_a_bar(capsys, monkeypatch, place, patience, shown):
    monkeypatch.setattr(_progress, "_PATIENCE", patience)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.setitem(sys.modules, "marimo", SimpleNamespace(running_in_notebook=lambda: place == "marimo"))
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "jupyter":
        monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    ks.langevin(ks.Mixture([0.0], 1.0), [0.0])
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "sampling" in printed.err if shown else printed.err == ""


def test_only_the_outermost_bar_is_shown(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with _progress.progress(1, "outer") as outer, _progress.progress(1, "inner") as inner:
        inner(1), outer(1)
    printed = capsys.readouterr().err
    assert "outer" in printed and "inner" not in printed
