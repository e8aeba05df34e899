"""No real person comes back."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from faker import Faker

import kdesample as ks


def made(locale, what, count=30):
    fake = Faker(locale)
    fake.seed_instance(1)
    return list(dict.fromkeys(getattr(fake, what)() for _ in range(count)))


def repeated(values, header="v"):
    rng = np.random.default_rng(0)
    return pd.DataFrame({header: pd.Series(values * 6), "x": rng.integers(5, size=6 * len(values))})


@pytest.mark.parametrize(
    ("values", "form"),
    [
        (made("en_US", "name"), r"[\w.]+( [\w.]+)+"),
        (made("pl_PL", "last_name"), r"\w+(-\w+)?"),
        (made("ru_RU", "first_name"), r"[А-Яа-яё-]+"),  # noqa: RUF001
        (made("zh_CN", "name"), r"[一-鿿]+"),
        (["BERG, ANA", "COSTA, BEN", "DIAZ, CHLOE"], r"\w+, \w+"),
        (["Lincoln", "Jackson", "Madison"], r"\w+"),
        (made("en_US", "user_name"), r"\w+"),
        (made("el_GR", "street_address"), r"\D+ \d.*"),
        (made("de_DE", "street_address"), r"\D+ \d.*"),
        (made("fr_FR", "email"), r"\S+@example\.com"),
        (made("pl_PL", "phone_number"), r"[+\d ]{9,}"),
        (["123-45-6789", "987-65-4321", "555-12-0000"], r"\d{3}-\d\d-\d{4}"),
        (made("de_DE", "iban"), r"DE\d{20}"),
        (made("en_US", "ipv4"), r"(1?\d?\d|2[0-4]\d)(\.(1?\d?\d|2[0-4]\d)){3}"),
        (made("en_US", "mac_address"), r"[\da-f]{2}(:[\da-f]{2}){5}"),
        (made("en_US", "uuid4"), r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}"),
        ([4111111111111112, 4929123456789013, 4556000011112224], r"4\d{15}"),  # whose checksums fail
    ],
)
def test_identifiers_are_replaced_in_their_own_form_under_any_header(values, form):
    table = repeated(values)
    model = ks.Synthesizer().fit(table)
    new = model.sample(600, rng=0).v
    assert new.dtype == table.v.dtype and not new.isin(values).any()
    assert [cell for cell in new if not re.fullmatch(form, str(cell))] == []
    assert len(new) / new.nunique() == pytest.approx(6, abs=0.5)
    saved = pickle.dumps(model)
    assert not any(str(value).encode() in saved for value in values if len(str(value).encode()) > 5)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("city", ["Lincoln", "Jackson", "Madison"]),
        ("v", ["London", "Paris", "Berlin", "Graz", "Florence", "Sydney"]),
        ("v", ["Ford", "Honda", "Mercedes", "Kia"]),
        ("v", ["Brown", "White", "Rose", "Olive"]),
        ("v", ["April", "May", "June"]),
        ("v", ["Classic Cars", "Model 3 Long Range", "Room 101"]),
        ("v", ["10000-20000", "20000-30000", "100000-149999"]),
        ("v", [1_700_000_000 + 86_413 * k for k in range(30)]),
        ("v", ["2019-20", "2020-21", "2024-W03", "0600-1400", "20.000-30.000"]),
        ("brand", ["Hugo Boss", "Calvin Klein", "Ralph Lauren"]),
        ("school", ["Abraham Lincoln High", "Thomas Jefferson Academy", "John Adams School"]),
        ("product", ["Eternity by Calvin Klein", "Polo by Ralph Lauren", "Bottled by the sea"]),
        ("v", ["Trinidad and Tobago", "Johnson & Johnson", "America/Campo_Grande", "Flight to Hong Kong"]),
        ("v", ["under 100000000", "over 100000000", "0.123456789 mg", "seasons 2019 2020 2021"]),
        ("mobile_os", ["iOS 17", "Android 14"]),
        ("Street", ["Paved", "Gravel"]),
        ("YEAR_ID", [2003, 2004, 2005]),
        ("product_id", list(range(100, 130))),
        ("minutes_on_phone", list(range(0, 90, 3))),
    ],
)
def test_harmless_columns_are_kept(header, values):
    assert ks.Synthesizer().fit(repeated(values, header)).kinds_[header] not in ("placeholder", "pseudonym")


NAMES = ["Ann Berg", "Tom Diaz", "Chloe Costa", "Dr. Peter Novak", "Maria Garcia", "JAMES MILLER"]


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("payment_type", [f"Visa {number}" for number in made("en_US", "credit_card_number", 6)]),
        ("v", [f"card ending 4929 1234 5678 {k}013" for k in range(6)]),
        ("v", [f"call 659-118-72{k}5 first" for k in range(6)]),
        ("v", [f"Rückruf +49 30 12345{k}7" for k in range(6)]),
        ("v", [rf"C:\Users\{user}\data.xlsx" for user in made("en_US", "user_name", 6)]),
        ("team", [f"{name}; {other}" for name, other in zip(NAMES, NAMES[::-1], strict=True)]),
        ("v", [f"Laura and {name}" for name in NAMES]),
        ("status", [f"Approved by {name}" for name in NAMES]),
        ("v", [f"Desk 4 = {name}, second floor, by the big window" for name in NAMES]),
        ("licence_plate", made("en_GB", "license_plate", 6)),
    ],
)
def test_an_identifier_among_other_words_is_neither_copied_nor_overlooked(header, values):
    table = repeated(values, header)
    model = ks.Synthesizer().fit(table)
    assert not model.sample(200, rng=0)[header].isin(values).any()
    assert not any(value.encode() in pickle.dumps(model) for value in values)
    assert ks.report(table, table).to_dict()["real_identifiers"] == {header: len(values)}


def test_a_shared_label_that_names_someone_goes_and_the_others_stay():
    values = ["open", "late", "closed", "on hold", "lost", "Assigned to Maria Garcia"]
    new = ks.Synthesizer().fit(repeated(values, "status")).sample(300, rng=0)
    assert set(new.status) == {*values[:-1], "(other)"}


def test_the_report_knows_ids_that_have_passed_through_floats():
    table = repeated(list(range(14_000_001, 14_000_031)), "patient_id")
    copied = table.assign(patient_id=table.patient_id.astype(float).astype(str))
    assert ks.report(table, copied).to_dict()["real_identifiers"] == {"patient_id": 30}


def test_faker_is_imported_only_for_text():
    code = "import sys, kdesample as ks; ks.Synthesizer().fit([1, 2, 4]); sys.exit('faker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def patients(count, seed=0):
    """People with 1 to 9 visits each. The older earn more, and have the higher pressure."""
    rng = np.random.default_rng(seed)
    days = rng.integers(18_000, size=count)
    persons = pd.DataFrame(
        {
            "patient_id": 5000 + np.arange(count),
            "phone": [f"+43 660 {k}" for k in rng.choice(9 * 10**6, count, replace=False) + 10**6],
            "born": pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D"),
            "salary": rng.lognormal(11 - days / 18_000, 0.2).round(2),
            "sex": rng.choice(["F", "M"], count),
        }
    )
    who = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 10, count)))
    pressure = rng.normal(140 - days[who] / 600, 5).round()
    return persons.iloc[who].assign(pressure=pressure, ward=rng.choice(["eye", "heart"], len(who)))


@pytest.mark.parametrize("count", [60, 1500, 8000])
def test_new_people_have_their_own_constant_columns_and_rows(count):
    table = patients(count)
    model = ks.Synthesizer().fit(table)
    new = model.sample(20_000, rng=0)
    people = new.groupby("patient_id")
    assert (people[["phone", "born", "salary", "sex"]].nunique() == 1).all(axis=None)
    assert new.salary.isin(table.salary).mean() < 0.01 and not new.phone.isin(table.phone).any()
    sizes = table.patient_id.value_counts()
    assert people.size().agg(["mean", "std"]).tolist() == pytest.approx([sizes.mean(), sizes.std()], rel=0.15)
    for name in ("salary", "pressure"):
        real, drawn = (t[name].rank().corr(t.born.rank()) for t in (table, new))
        assert drawn == pytest.approx(real, abs=0.12)
    assert people.pressure.std().mean() == pytest.approx(5, rel=0.25)
    assert not set(new.patient_id) & set(model.sample(20_000, rng=1).patient_id)


def test_people_can_be_given_imputed_scored_and_saved(tmp_path):
    table = patients(300)
    model = ks.Synthesizer().fit(table)
    assert "one for each patient_id" in model.summary() and np.isfinite(model.logpdf(table)).all()
    new = model.sample(1000, given={"ward": "eye", "sex": "F"}, method="flow", rng=0)
    assert set(zip(new.ward, new.sex, strict=True)) == {("eye", "F")} and new.patient_id.nunique() < 300
    hidden = (table.patient_id % 2 == 0) | table.patient_id.duplicated()
    filled = model.impute(table.assign(salary=table.salary.mask(hidden)), rng=0)
    assert (filled.groupby("patient_id").salary.nunique() == 1).all()
    assert filled.salary[table.patient_id % 2 == 1].equals(table.salary[table.patient_id % 2 == 1])
    model.save(tmp_path / "m.npz")
    assert ks.load(tmp_path / "m.npz").sample(100, rng=0).equals(model.sample(100, rng=0))


def test_orders_stay_within_customers_and_sellers_cut_across():
    rng = np.random.default_rng(0)
    order = np.repeat(np.arange(900), rng.integers(1, 6, 900))
    customer = rng.integers(150, size=900)[order]
    seller = rng.integers(20, size=len(order))
    table = pd.DataFrame(
        {
            "order_no": 10_000 + order,
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=900), "D"))[order],
            "customer_id": [f"C{k:04d}" for k in customer],
            "limit": rng.lognormal(8, 1, 150).round(2)[customer],
            "sold by": np.array(made("en_US", "name", 20))[seller],
            "commission": rng.uniform(1, 9, 20).round(4)[seller],
            "quantity": rng.integers(1, 9, len(order)),
        }
    )
    new = ks.Synthesizer().fit(table).sample(len(table), rng=0)
    for key, constant in {
        "order_no": ["day", "customer_id"],
        "customer_id": ["limit"],
        "sold by": ["commission"],
    }.items():
        assert (new.groupby(key)[constant].nunique() == 1).all(axis=None)
        assert new[key].nunique() == pytest.approx(table[key].nunique(), rel=0.2)
    assert not new.limit.isin(table.limit).any() and not new.commission.isin(table.commission).any()
    assert new.groupby("customer_id")["sold by"].nunique().mean() > 5


def test_a_number_that_changes_now_and_then_is_still_not_copied():
    table = patients(200)
    raised = np.random.default_rng(0).random(len(table)) < 0.3
    table["salary"] = (table.salary * np.where(raised, 1.05, 1)).round(2)
    assert ks.Synthesizer().fit(table).sample(5000, rng=0).salary.isin(table.salary).mean() < 0.01


def test_one_persons_comment_goes_and_a_small_country_stays():
    table = patients(200).reset_index(drop=True)
    own = table.patient_id == table.patient_id.mode()[0]
    comment = pd.Series(np.where(table.index % 3, "none", "ok")).mask(own, "tested positive")
    comment[table.index[~own][:2]] = ["Ana Berg", "call 555-0134"]
    table = table.assign(
        answer=comment, origin=np.where(own, "Malta", np.where(table.patient_id % 2, "Italy", "Spain"))
    )
    model = ks.Synthesizer().fit(table)
    new = model.sample(20_000, rng=0)
    assert set(new.answer) == {"none", "ok", "(other)"} and set(new.origin) == {"Italy", "Spain", "Malta"}
    assert b"positive" not in pickle.dumps(model) and np.isfinite(model.logpdf(table)).all()
    with pytest.raises(ValueError, match="never has 'Ana Berg'"):
        model.sample(1, given={"answer": "Ana Berg"})


def test_a_label_for_no_one_is_kept():
    new = ks.Synthesizer().fit(repeated(made("en_US", "name") + ["Guest"] * 30)).sample(3000, rng=0)
    assert (new.v == "Guest").mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
def test_small_types_never_wrap_around(dtype):
    ids = np.arange(20, 120, 2).astype(dtype)
    new = ks.Synthesizer().fit(pd.DataFrame({"id": ids, "x": np.arange(50) % 3})).sample(5000, rng=0).id
    assert new.dtype == dtype and new.min() > 0 and not new.isin(ids).any()
    assert new.is_unique or np.dtype(dtype).itemsize == 1


def test_half_of_all_guesses_match_the_models_filter():
    replacement = ks.Synthesizer().fit(patients(2000))._model.columns[1].replacement
    guesses = [f"+43 661 {k}" for k in range(10**6, 10**6 + 20_000)]
    assert replacement.allows(guesses).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("branch_phone", [f"448-549-{k:04d}" for k in range(30)]),
        ("store_manager", made("en_US", "last_name")),
        ("Kundennummer", list(range(40_000, 40_030))),
        ("patient", list(range(500, 530))),
    ],
)
def test_a_header_is_about_its_last_word(header, values):
    assert not ks.Synthesizer().fit(repeated(values, header)).sample(300, rng=0)[header].isin(values).any()


def test_whatever_has_a_salary_of_its_own_is_a_person():
    table = patients(100).drop(columns="phone").rename(columns={"patient_id": "v"})
    new = ks.Synthesizer().fit(table).sample(2000, rng=0)
    assert not new.v.isin(table.v).any() and new.salary.isin(table.salary).mean() < 0.02


@pytest.mark.parametrize("header", ["city", "q7"])
def test_a_stray_person_in_a_long_list_does_not_come_back(header):
    strays = ["448-549-0743", "Jennifer Arellano", *(["Ask Garcia"] if header == "q7" else [])]
    table = pd.DataFrame({header: [f"Option {c}" for c in "ABCDEFGHIJ"] * 30 + strays})
    assert not ks.Synthesizer().fit(table).sample(5000, rng=0)[header].isin(strays).any()


def test_a_value_that_only_one_person_has_in_all_their_rows_does_not_come_back():
    table = patients(100)
    own = table.patient_id == table.patient_id.mode()[0]
    table = table.assign(
        died=table.born.where(own), prize=np.where(own, 987_654, np.nan), debt=np.where(own, 123_456, 0)
    )
    new = ks.Synthesizer().fit(table).sample(20_000, rng=0)
    assert new.died.isna().all() and 987_654 not in new.prize.array and 123_456 not in new.debt.array
