"""Seeded property tests of the two parsers: of a user's rules, and of a file's outline."""

import contextlib
import csv
import datetime
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import kdesample as ks
from kdesample._tables.files.formats import read_table
from kdesample._tables.files.options import Options

# Python's names for the columns, and a rule's.
SPELLINGS = {"a": "class", "b": "`net pay (€)`", "c": "größe"}
VALUES = dict(zip(SPELLINGS, np.random.default_rng(0).uniform(1, 3, (3, 30)).round(3), strict=True))
TABLE = pd.DataFrame({name.strip("`"): VALUES[key] for key, name in SPELLINGS.items()})

expressions = st.recursive(
    st.sampled_from(["{a}", "{b}", "{c}", "2", "0.5", "3e-1", ".25"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", " - ", "*", " / ", "- -"]), inner).map("".join),
        inner.map("({})".format),
        inner.map("-{}".format),
        inner.map("({})**2".format),
    ),
    max_leaves=8,
)


@settings(max_examples=60)
@given(expressions, st.sampled_from(["{0} < {1}", "{0}<={1}", "{1} > {0}", "{1}>= {0}"]))
def test_a_rule_means_what_python_means(expression, form):
    assume("{" in expression)
    with np.errstate(all="ignore"):
        values = eval(expression.format(a="a", b="b", c="c"), dict(VALUES))
        low, high = np.sort(values)[14:16]
    assume(np.isfinite(values).all() and high - low > 1e-4 * (1 + abs(high)))
    rule = form.format(expression.format(**SPELLINGS), (low + high) / 2)
    with pytest.raises(ValueError, match=f"row {np.argmax(values > low)} of the table .* so do 14 more"):
        ks.Synthesizer(rules=[rule]).fit(TABLE)


PIECES = [
    *"+-*/()<>=`.,[]'#\\\0\n ",
    "**",
    *SPELLINGS.values(),
    "2",
    "0",
    "1e999",
    "9" * 400,
    "_0",
    "if",
    "1j",
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(PIECES)).map("".join) | expressions.map(lambda text: text.format(**SPELLINGS))
)
def test_any_text_is_parsed_or_refused(text):
    for rule in (text, f"class = {text}", f"{text} >= größe"):
        with pytest.raises(ValueError, match="cannot be kept"):  # at the latest by the second rule
            ks.Synthesizer(rules=[rule, "class < 0"]).fit(TABLE)


def column(kind, n, rng):
    match kind:
        case "count":
            return rng.integers(-5, 900, n).tolist()
        case "price":
            return (rng.integers(1, 9000, n) / 100).tolist()
        case "day":
            return [datetime.date(2024, 1, 1) + datetime.timedelta(int(k)) for k in rng.integers(0, 700, n)]
        case "town":
            return rng.choice(["Oslo", "São Paulo", "New York"], n).tolist()
    return rng.choice(["red, dark", 'a "b" c', "one;two", "two\nlines", "# 1 fan", "plain"], n).tolist()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "table.csv").write_bytes(content)
        table = read_table(str(tmp_path / "table.csv"), Options())
        return {cells.name: cells.objects().tolist() for cells in table.columns}

    return read


@settings(max_examples=30)
@given(
    kinds=st.lists(st.sampled_from(["count", "price", "day", "town", "note"]), min_size=2, max_size=6),
    n=st.integers(8, 40),
    gaps=st.sampled_from([0, 0.15]),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.lists(st.sampled_from(["", "Sales report", "# exported by hand", "Table 3"]), max_size=3),
    blank=st.integers(0, 60),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_saved_table_reads_back(read, kinds, n, gaps, separator, ending, quoting, above, blank, encoding):
    rng = np.random.default_rng([n, len(kinds)])
    table = {f"{kind} {j}": column(kind, n, rng) for j, kind in enumerate(kinds)}
    for cells in list(table.values())[1:]:
        cells[:] = [None if rng.random() < gaps else cell for cell in cells]
    rows = [list(table), *zip(*table.values(), strict=True)]
    rows.insert(blank, [])
    text = io.StringIO()
    text.write("".join(line + ending for line in above))
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    for cells in table.values():
        cells[:] = ["two lines" if cell == "two\nlines" else cell for cell in cells]
    assert read(text.getvalue().encode(encoding)) == table


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*',;\t"\n\r #-.\0', "\n", "1", "2,5", "a", "NA", "Total", "2024-01-31"])))
def test_any_file_is_read_or_refused(read, pieces):
    with contextlib.suppress(ValueError):
        assert len({len(cells) for cells in read("".join(pieces).encode()).values()}) == 1
