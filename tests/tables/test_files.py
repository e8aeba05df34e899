"""Files as people save them give the clean file's cells, or a message that names the cause."""

import datetime

import pytest

from kdesample._tables.files.formats import read_table
from kdesample._tables.files.options import Options

CLEAN = """town,day,price,count,paid
Oslo,2024-01-31,1234.5,3,true
Rome,2024-02-01,-0.25,,false
Oslo,2024-03-15,7.125,12,true
Rome,2024-11-02,18.0,5,true
"""
EXPECTED = {
    "town": ["Oslo", "Rome", "Oslo", "Rome"],
    "day": [datetime.date(2024, *day) for day in ((1, 31), (2, 1), (3, 15), (11, 2))],
    "price": [1234.5, -0.25, 7.125, 18.0],
    "count": [3, None, 12, 5],
    "paid": [True, False, True, True],
}
SEMICOLONS = CLEAN.replace(",", ";")


def dated(pattern):
    text = CLEAN
    for day in EXPECTED["day"]:
        text = text.replace(str(day), day.strftime(pattern))
    return text


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "it's [a] *file.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {
            cells.name: cells.objects().tolist()
            for cells in read_table(str(path), Options(**options)).columns
        }

    return read


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "NA": CLEAN.replace(",,", ",NA,"),
    "n/a": CLEAN.replace(",,", ",n/a,"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": "Sales, by town\nExported 2024-12-01\n\n" + CLEAN,
    "comments": '# made by "x", on 1,2,3,4\n# a, b\n' * 200 + CLEAN,
    "a comment as wide as the table": "# a,b,c,d,e\n" + CLEAN,
    "NumPy's header": "// note\n# " + CLEAN,
    "padded title": "Sales,,,,\nYear,2024,,,\n" + CLEAN,
    "total": CLEAN + "Total,,1259.375,20,\n",
    "spaces": CLEAN.replace(",", " , "),
    "closing separator": CLEAN.replace("\n", ",\n"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "letter case": CLEAN.replace("Oslo,2024-03", "OSLO,2024-03").replace("true", "TRUE"),
    "accounting": CLEAN.replace("-0.25", "(0.25)"),
    "minus sign": CLEAN.replace("-0.25", "\N{MINUS SIGN}0.25"),
    **{
        pattern: dated(pattern)
        for pattern in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", '"%B %d, %Y"')
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_cells(read, name):
    assert read(VARIANTS[name]) == EXPECTED


def test_a_file_without_a_header_loses_no_row(read):
    assert list(read(CLEAN.split("\n", 1)[1]).values()) == list(EXPECTED.values())
    assert read("1.5e+00 2\n-3   4.5\n") == {"1": [1.5, -3], "2": [2, 4.5]}
    assert read("a,x\nb,y\na,x\nb,y\na,y\n")["1"] == list("ababa")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("size\n1,5\n2,25\n3\n", {"size": [1.5, 2.25, 3]}),
        ("A title\nsize\n1\n2\n3\n", {"size": [1, 2, 3]}),
        ("zip,n\n01234,1\n90210,2\n", {"zip": ["01234", "90210"], "n": [1, 2]}),
        ("tel,n\n+4712345678,1\n+4712345679,2\n", {"tel": ["+4712345678", "+4712345679"], "n": [1, 2]}),
        (f"key\n{10**22}\n{10**22 + 1}\n", {"key": [str(10**22), str(10**22 + 1)]}),
        (
            "born\n13/2/65\n1/3/05\n1/3/2065\n",
            {"born": [datetime.date(*day) for day in ((1965, 2, 13), (2005, 3, 1), (2065, 3, 1))]},
        ),
        ("Ann,a@b.org\nBo,c@d.org\n", {"1": ["Ann", "Bo"], "2": ["a@b.org", "c@d.org"]}),
        ("c\nNA\nDE\nFR\nUS\n", {"c": ["NA", "DE", "FR", "US"]}),
        ("gene,n\nAa,1\naa,2\nNone,3\n", {"gene": ["Aa", "aa", "None"], "n": [1, 2, 3]}),
        ("p,q\n$5,10%\n$7.5,20%\n", {"p": [5, 7.5], "q": [10, 20]}),
        ("c,2019,2020\nx,1.5,2.5\ny,3.5,1.5\n", {"c": ["x", "y"], "2019": [1.5, 3.5], "2020": [2.5, 1.5]}),
        ('a,b\n"two\nlines",1\n"say ""hi""",2\n', {"a": ["two lines", 'say "hi"'], "b": [1, 2]}),
        (
            "t\n2024-01-01T10:00:00+02:00\n2024-01-01T10:00-05:30\n2024-01-01T10:00:00Z\n",
            {"t": [datetime.datetime(2024, 1, 1, *t) for t in ((8,), (15, 30), (10,))]},
        ),
        ("t,n\n9:30,1\n23:05,2\n", {"t": [datetime.timedelta(minutes=m) for m in (570, 1385)], "n": [1, 2]}),
        (
            "t\n0:30:00\n32:21:44\n-1:00:00.5\n",
            {"t": [datetime.timedelta(seconds=s) for s in (1800, 116_504, -3600.5)]},
        ),
        (
            't\n0 days 00:21:49\n-1 days +23:00:00\n"1 day, 2:00:00"\n',
            {"t": [datetime.timedelta(seconds=s) for s in (1309, -3600, 93_600)]},
        ),
        ("t\n1:23.456\n75:00.0\n", {"t": [datetime.timedelta(seconds=s) for s in (83.456, 4500)]}),
        ("split\n60:40\n50:50\n80:20\n", {"split": ["60:40", "50:50", "80:20"]}),
        ("price\n1.1\n1.10\n1.05\n", {"price": [1.1, 1.1, 1.05]}),
        ('"a""; DROP TABLE cells; --",b\n1,2\n3,4\n', {'a"; DROP TABLE cells; --': [1, 3], "b": [2, 4]}),
    ],
)
def test_special_columns(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message", "option", "expected"),
    [
        (
            "d,n\n01/02/2024,1\n03/04/2024,2\n",
            "'01/02/2024' at line 2.*--dates",
            {"dates": "mdy"},
            datetime.date(2024, 1, 2),
        ),
        ("d;n\n1.234;1\n2.500;2\n", "'1.234' at line 2.*--decimal", {"decimal": ","}, 1234),
        ('d,n\n"1,234",1\n"2,500",2\n', "'1,234' at line 2.*--decimal", {"decimal": "."}, 1234),
        (
            "d,n\n1,1\n\n2,2\nunknown,3\n4,4\n",
            "'d' holds numbers, but has 'unknown' at line 5.*--na",
            {"gaps": ["unknown"]},
            1,
        ),
        ("d,n\n3.10,1\n3.9,2\n3.1,3\n", "'3.10' at line 2 and also '3.1'", {"as_text": ["d"]}, "3.10"),
        ("d,n\n3.10,1\n3.9,2\n3.1,3\n", "one number or two labels.*--decimal", {"decimal": "."}, 3.1),
        (
            "d\n" + "".join(f"{minutes}:30\n" for minutes in range(10, 50)),
            "'25:30' at line 17, which may be hours and minutes, or minutes and seconds",
            {"as_text": ["d"]},
            "10:30",
        ),
        ("d,n\n1,1\n2,2\n3+,3\n", "has '3\\+' at line 4.*--kind", {"as_text": ["d"]}, "1"),
        (
            "d,x\nd,y\nd,y\ne,z\ne,z\n",
            "line 1 could be a header or a row; pass --header",
            {"header_rows": 1},
            "d",
        ),
    ],
)
def test_a_doubt_names_the_cell_and_the_option_that_settles_it(read, text, message, option, expected):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **option)["d"][0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows"),
        ("1,2\n5,9\n7,3\n2,8\n", "line 1 could be a header or a row"),
        ("c,2010,2020\nx,1.5,2.5\ny,3.5,1.5\n", "line 1 could be a header or a row"),
        ("Ann,NA\nBo,3\nCy,4\n", "line 1 could be a header or a row"),
        ("Ann,\nBo,3\nCy,4\n", "line 1 could be a title or a row; pass --skip 1 or --skip 0"),
        ("a,a\n1,2\n", "two columns called 'a'"),
        (CLEAN + "Oslo,2024-01-01\n", "line 6 has fewer than the table's 5 cells"),
        (CLEAN + "Oslo,2024-01-01,1,1,true,extra\n", "line 6 has more than the table's 5 cells"),
        (CLEAN.replace("02-01", "02-30"), "holds dates, but has '2024-02-30' at line 3"),
        (CLEAN.replace("Oslo", "Tromsø").encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_file_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "labels", "is_level"),
    [
        ("a", "EMEA APAC NA", True),
        ("a", "Europe Asia NA", True),
        ("country", "DE NA", True),
        ("element", "K Cl Na", True),
        ("sex", "M F NA", False),
        ("a", "YES NO NA", False),
        ("town", "Graz Linz NA", False),
    ],
)
def test_when_na_is_a_level(read, name, labels, is_level):
    column = read(f"{name},x\n" + "".join(f"{label},1\n" for label in labels.split() * 3))[name]
    assert (None not in column) == is_level


def test_a_second_header_row_is_no_answer(read, capsys):
    body = "".join(
        f"{['Yes', 'No'][k % 2]},{['Rare', 'Well'][k % 3 % 2]},,{'Cat' * (k % 2)}\n" for k in range(40)
    )
    survey = read(f"Steak?,How?,Pets?,\nResponse,Response,Dog,Cat\n{body}")
    assert list(survey) == ["Steak?", "How?", "Pets?", "Cat"] and len(survey["How?"]) == 40
    assert "line 2 is taken for part of the header" in capsys.readouterr().err
    assert len(read(f"a,b,c,d\nMaybe,Raw,,\n{body}", header_rows=1)["a"]) == 41
    assert len(read(f"a,b,c,d\nMaybe,Rare,,\n{body}")["a"]) == 41
    assert read("mass,length\nkg,cm\n1.5,2\n2.5,3\n") == {"mass": [1.5, 2.5], "length": [2, 3]}


def test_line_breaks_in_quotes_belong_to_their_cell(read):
    rows = 'n,note\n1,"late\n"\n2,"a\n\n,,\nTotal,b"\n3,5" pipe\n'
    assert read(rows) == {"n": [1, 2, 3], "note": ["late", "a ,, Total,b", '5" pipe']}
    with pytest.raises(ValueError, match="line 9 has more"):
        read(rows + "4,x,y\n" + "5,x\n" * 9)


def test_a_first_row_may_look_like_a_comment(read):
    assert read("#,colour\n1,#fff\n2,#000\n") == {"#": [1, 2], "colour": ["#fff", "#000"]}
    assert read("#fff,1\nred,2\n#aaa,3\n", header_rows=0)["2"] == [1, 2, 3]


@pytest.mark.parametrize("ending", ["", "+02:00"])
def test_fractions_of_a_second(tmp_path, ending):
    fractions = [".5", ".123456789", "", ".000001"]
    (tmp_path / "t.csv").write_text("at\n" + "".join(f"2024-01-01 09:00:00{x}{ending}\n" for x in fractions))
    (cells,) = read_table(str(tmp_path / "t.csv"), Options()).columns
    assert (cells.values.astype(int) % 10**9).tolist() == [500_000_000, 123_456_789, 0, 1000]


@pytest.mark.parametrize(
    ("last", "is_kept"), [("Total,44,12", True), ("Total,1500,300", False), ("Total,,", False)]
)
def test_only_a_true_total_is_left_out(read, last, is_kept, capsys):
    firms = read("firm,sales,staff\n" + "Shell,50,9\nBP,40.5,14\nEni,60,7\n" * 10 + last)["firm"]
    assert ("Total" in firms) == is_kept == ("line 32 is taken for a total" not in capsys.readouterr().err)


def test_a_first_row_of_rare_labels_is_a_row(read):
    text = "team,role,town\nExecutive,CEO,London\n" + "Sales,Rep,Leeds\nSupport,Agent,York\n" * 40
    assert read(text)["role"][0] == "CEO"
