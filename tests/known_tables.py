"""Tables whose laws are known, for the tests of `Synthesizer`."""

import decimal

import numpy as np
import pandas as pd


def people(n, seed=0):
    """A table with a known law: height depends on the group, and `tall` follows from height."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2])
    height = 160 + 15 * (group == "b") + 5 * rng.normal(size=n)
    return pd.DataFrame(
        {
            "group": group,
            "height": height,
            "weight": np.round(height - 100 + 3 * rng.normal(size=n), 1),
            "children": rng.poisson(1.5, n),
            "debt": np.where(rng.random(n) < 0.6, 0, rng.lognormal(3, 1, n)),
            "score": np.where(rng.random(n) < 0.2, np.nan, height / 10 + 0.1 * rng.normal(size=n)),
            "tall": height > 170,
        }
    )


def typed_frame(n=80):
    rng = np.random.default_rng(0)
    moments = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**6, n), "min"))
    gap = rng.random(n) < 0.2
    return pd.DataFrame(
        {
            "small": rng.integers(100, 128, n).astype("int8"),
            "unsigned": rng.integers(0, 9, n).astype("uint16"),
            "huge": 2**60 + rng.integers(0, 1000, n),
            "single": rng.normal(size=n).astype("float32").round(2),
            "nullable": pd.Series(rng.integers(0, 50, n), dtype="Int64").mask(gap),
            "flag": pd.Series(rng.random(n) < 0.5, dtype="boolean").mask(gap[::-1]),
            "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "mid", "high"], ordered=True),
            "word": pd.Series(rng.choice(["u", "v"], n), dtype="string").mask(gap),
            "moment": moments.mask(gap),
            "zoned": moments.sample(frac=1, random_state=0)
            .dt.tz_localize("UTC")
            .dt.tz_convert("Asia/Tokyo")
            .array,
            "day": moments.dt.date.to_numpy()[::-1],
            "clock": moments.dt.time,
            "span": pd.to_timedelta(rng.integers(0, 5000, n), "s"),
            "money": [decimal.Decimal(int(cents)) / 100 for cents in rng.integers(0, 10**4, n)],
            "constant": 7.5,
            "empty": np.nan,
        }
    )


def orders(n, seed=0):
    """A table full of rules: lookups, a product, an order of dates, and cells that depend on the status."""
    catalogue = np.random.default_rng(99).uniform(2, 90, 40).round(2)
    rng = np.random.default_rng(seed)
    product = rng.integers(40, size=n)
    town = rng.integers(24, size=n)
    quantity = rng.integers(1, 9, n)
    status = rng.choice(["sent", "cancelled", "open"], n, p=[0.75, 0.15, 0.1])
    placed = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D")
    return pd.DataFrame(
        {
            "product": [f"P{k}" for k in product],
            "price": catalogue[product],
            "quantity": quantity,
            "total": (catalogue[product] * quantity).round(2),
            "town": [f"t{k}" for k in town],
            "region": [f"r{k // 6}" for k in town],
            "status": status,
            "placed": placed,
            "sent": (placed + pd.to_timedelta(rng.poisson(2, n), "D")).where(status == "sent"),
            "reason": np.where(status == "cancelled", rng.choice(["late", "mistake"], n), None),
            "weight": rng.gamma(3, size=n).round(2),
        }
    )


def visits(n, seed=0):
    """Timestamps in office hours across a change of the clocks, a sentinel, and levels that never meet."""
    rng = np.random.default_rng(seed)
    days = pd.bdate_range("2025-02-03", "2025-05-30")
    minutes = pd.to_timedelta(rng.integers(9 * 60, 17 * 60, n), "min")
    start = pd.Series(days[rng.integers(len(days), size=n)] + minutes).dt.tz_localize("Europe/Berlin")
    sex = rng.choice(["F", "M"], n)
    ward = np.where((sex == "F") & (rng.random(n) < 0.4), "maternity", rng.choice(["heart", "eye"], n))
    broken = (ward == "eye") & (rng.random(n) < 0.5)
    return pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(rng.gamma(3, 8, n).round(), "min"),
            "sex": sex,
            "ward": ward,
            "age": np.where(ward == "maternity", rng.integers(20, 30, n), rng.integers(18, 66, n)),
            "reading": np.where(broken, -200, rng.normal(40, 8, n).round(1)),
        }
    )


def clinic(n):
    """Visits with a bill each, by patients who have four."""
    rng = np.random.default_rng(2)
    who = np.arange(n) // 4
    patients = pd.DataFrame(
        {"patient": [f"P{1000 + k}" for k in who], "salary": rng.lognormal(10, 0.3, n)[who]}
    )
    bills = orders(n, seed=1)[["product", "price", "quantity", "total", "status", "reason"]]
    return pd.concat([patients, visits(n), bills], axis=1)
