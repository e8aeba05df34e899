"""`report` finds what is wrong, and nothing in two halves of one table."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from known_tables import orders, people, visits
from scipy.spatial.distance import cdist

import kdesample as ks
from kdesample._kernels.nearest import nearest_distances

REAL, HONEST, HELD_OUT = (orders(2000, seed) for seed in range(3))
NAMES = [
    f"{a} {b}" for a in ("Ana", "Ben", "Chloe", "David", "Elif") for b in ("Berg", "Costa", "Diaz", "Evans")
]


def shuffled(table):
    return pd.DataFrame(
        {name: table[name].sample(frac=1, random_state=k).array for k, name in enumerate(table)}
    )


@pytest.mark.parametrize("make", [orders, people, visits])
@pytest.mark.parametrize("n", [60, 3000])
def test_two_halves_have_no_problem(make, n):
    assert ks.report(make(n, 1), make(n, 2)).problems == []
    assert ks.report(make(n, 1), make(10 * n, 2), make(n, 3)).problems == []


def test_our_own_rows_have_no_problem():
    assert ks.report(REAL, ks.Synthesizer().fit(REAL).sample(2000, rng=0), HELD_OUT).problems == []


@pytest.mark.parametrize(
    ("synthetic", "words"),
    [
        (pd.concat([HONEST, REAL[:60]]), "equal a real row"),
        (pd.concat([HONEST, REAL[:60].assign(weight=lambda t: t.weight + 0.01)]), "at most one cell changed"),
        (HONEST.assign(sent=HONEST.sent - pd.Timedelta(days=1)), "keep: placed <= sent"),
        (HONEST.assign(total=HONEST.total + (HONEST.index % 20 == 0)), "5.0% of synthetic rows break"),
        (HONEST.assign(weight=HONEST.weight * 1.4), "'weight' is distributed differently"),
        (shuffled(HONEST), "go together differently"),
        (shuffled(HONEST), "A classifier"),
    ],
)
@pytest.mark.parametrize("held_out", [None, HELD_OUT])
def test_each_kind_of_problem_is_named(synthetic, words, held_out):
    assert words in " ".join(ks.report(REAL, synthetic, held_out).problems)


def test_copies_with_noise_in_every_cell_are_found():
    real, honest, noise = np.random.default_rng(0).normal(size=(3, 1000, 6))
    assert "very near" in ks.report(real, np.r_[honest, (real + noise / 100)[:100]]).problems[0]


def test_lost_correlation_shows_in_a_small_table():
    table = people(80)[["height", "weight"]]
    assert (
        "go together differently"
        in ks.report(table, shuffled(people(80, 1))[["height", "weight"]]).problems[0]
    )


def test_real_identifiers_are_found_and_new_people_are_not_a_problem():
    real = REAL.assign(customer=NAMES * 100, limit=np.tile(np.arange(20) ** 2.5, 100))
    leaky = HONEST.assign(customer=real.customer, limit=real.limit)
    assert ks.report(real, leaky).problems[0].startswith("Column 'customer' has 20 of the real")
    assert ks.report(real, ks.Synthesizer().fit(real).sample(2000, rng=0)).problems == []


def test_the_page_stands_alone_and_keeps_text_as_text(tmp_path):
    evil = "<script>alert(1)</script>"
    real, synthetic = (
        t.assign(**{evil: np.where(t.index % 2, "<img src=x>", "a&b"), "who": NAMES * 100})
        for t in (REAL, HONEST)
    )
    real["note"] = synthetic["note"] = ["fine"] * 1999 + ["owes us money"]
    report = ks.report(real, synthetic.assign(weight=synthetic.weight * 2))
    report.save(tmp_path / "report.html")
    tags = []
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not any(tag in ("script", "img", "link") or {"src", "href"} & set(own) for tag, own in tags)
    assert evil in texts and "<img src=x>" in texts and not {"Ana Berg", "owes us money"} & set(texts)
    assert next(text for text in texts if text in real.columns) == "weight"
    assert json.loads(json.dumps(report.to_dict()))["problems"] == report.problems


def test_nearest_distances_are_scipys():
    table, probes = np.random.default_rng(0).random((2, 3000, 4), np.float32)
    assert nearest_distances(table.T.copy(), probes[:99].T, False) == pytest.approx(
        cdist(probes[:99], table, "cityblock").min(axis=1) / 4, abs=1e-6
    )
    others = np.sort(cdist(table[:99], table, "cityblock"))[:, 1]
    assert nearest_distances(table.T.copy(), table[:99].T, True) == pytest.approx(others / 4, abs=1e-6)


def payroll(seed):
    rng = np.random.default_rng(seed)
    pay = np.repeat(rng.lognormal(8, 0.4, 50).round(2), 12)
    ids = np.repeat(100 * seed + np.arange(50), 12)
    return pd.DataFrame(
        {"employee_id": ids, "pay": pay, "net": (0.7 * pay + rng.normal(0, 20, 600)).round(2)}
    )


@pytest.mark.parametrize("seed", range(1, 6))
def test_chance_is_that_of_the_number_of_people(seed):
    assert ks.report(payroll(0), payroll(seed)).problems == []


def test_real_people_under_new_ids_are_found():
    disguised = payroll(1).assign(pay=payroll(0).pay, net=payroll(0).net + 1, x=1)
    assert "real person's constant cells" in " ".join(ks.report(payroll(0).assign(x=2), disguised).problems)


def test_another_tools_flags_and_infinities_are_read():
    other = people(2000, 1).astype({"tall": int})
    other.loc[3, "weight"] = np.inf
    assert ks.report(people(2000), other).problems == []
