import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.errors import UserError

HEAD = "día,región,ventas\n"
BODY = "2024-01-30,São Paulo,1.5\n2024-01-31,Bogotá,2000\n2024-02-01,Lima,-3\n"
CLEAN = HEAD + BODY
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", " , "),
    "quoted and padded": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "capitals": HEAD.upper() + BODY,
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-03-01\n# Source: till 2\n" + CLEAN,
    "group row": "Details,,Values\n" + CLEAN,
    "units row": HEAD + ",,kg\n" + BODY,
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,\n   \n",
    "blank columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row": HEAD + BODY.replace("\n", ",\n"),
    "total": CLEAN + "Total,,1998.5\n",
    "total under the names": CLEAN + ",TOTAL,1998.5\n",
    "subtotal": CLEAN.replace("2024-02", "Subtotal,,2001.5\n2024-02"),
    "footnote": CLEAN + "\nSource: the till\n",
    "two files joined": CLEAN.replace("2024-02", HEAD + "2024-02"),
}


def assert_is_clean(table):
    assert len(table.names) == 3
    assert table.numbers("ventas").tolist() == [1.5, 2000, -3]
    assert table.column("región").text.to_pylist() == ["São Paulo", "Bogotá", "Lima"]
    assert str(table.dates("día")[-1]).startswith("2024-02-01")


@pytest.mark.parametrize("habit", SAVED)
def test_a_file_reads_the_same_however_it_is_laid_out(read, habit):
    assert_is_clean(read(SAVED[habit]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_usual_encodings_are_found(read, encoding):
    assert_is_clean(read(CLEAN, encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_break_spaces_survive_decoding(read, encoding):
    assert read("a;b\n" + "1\xa0234,5;2\xa0€\n" * 30, encoding).numbers("a")[0] == 1234.5


def test_other_encodings_are_named(read):
    assert read("год,x\n1,2\n", "cp1251", encoding="cp1251").names == ["год", "x"]
    assert_is_clean(read(CLEAN, "utf-16-le", encoding="utf-16-le"))
    with pytest.raises(UserError, match="encoding="):
        read(CLEAN, "utf-16-le")


def test_ids_stay_as_typed(read):
    table = read("id,y\n007,1\n7,2\nNA,3\n1e3,4\n=1+1,5\n")
    assert table.column("id").text.to_pylist() == ["007", "7", "NA", "1e3", "=1+1"]
    assert table.kind("id") == "text"


def test_lines_count_titles_blanks_and_cells_of_several_lines(read):
    table = read('Report\n\nname,y\n"a\nb",1\n\nc,2\nd,oops\ne,4\n')
    assert table.lines.tolist() == [4, 7, 8, 9]
    with pytest.raises(UserError, match="'oops' on line 8, column y"):
        table.numbers("y")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column1", "column2", "column3"], 2),
        ("3\n4\n5\n", ["column1"], 3),
        (",sales\n0,4\n1,5\n", ["column1", "sales"], 2),
        ("item,2023,2024\na,1,2\nb,3,4\n", ["item", "2023", "2024"], 2),
        ("Report\ndate,101,205\n2024-01-01,1,2\n2024-01-02,3,4\n", ["date", "101", "205"], 2),
        ("0,1,2\n0.5,7,9\n0.25,3,1\n", ["0", "1", "2"], 2),
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"], 2),
        ("When,What\ntime,load\n2024-01-01,1\n2024-01-02,2\n", ["time", "load"], 2),
        ("a,b,c\n1,,\n,,\n2,3,4\n5,6,7\n", ["a", "b", "c"], 3),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("brand,y\nTotal,1\nShell,2\nTotal,3\n", ["brand", "y"], 3),
    ],
)
def test_header_and_rows_are_told_apart(read, text, names, rows):
    table = read(text)
    assert (table.names, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("last", "is_data"),
    [
        (";16,5;150", False),
        (";;150", False),
        ("Total sales;3,3;150", False),
        ("Total Care;1,5;160", True),
        ("f;16,5;150", True),
        (";16,5;7", True),
        ("Average;3,3;30", False),
        ("Average;1;10", True),
    ],
)
def test_a_last_row_that_adds_up_the_others_is_a_total(read, last, is_data):
    rows = "".join(f"k;{n},{n};{10 * n}\n" for n in range(1, 6))
    assert len(read(f"item;x;y\n{rows}{last}\n")) == 5 + is_data


@pytest.mark.parametrize("label", ["Summe", "Gesamtergebnis", "Total général", "Somme", "Yhteensä"])
def test_a_closing_total_goes_in_any_language(read, label):
    log = "".join(f"2024-01-0{n};Tee;{n}\n" for n in range(1, 8))
    assert len(read(f"Datum;Artikel;Menge\n{log}{label};;28\n")) == 7
    sales = np.random.default_rng(0).poisson(9, (8, 36))
    rows = [[f"item {n}", *own] for n, own in enumerate(sales)]
    assert len(read(by_month([*rows, [label, *sales.sum(0)]]))) == 8


def test_a_last_row_stays_if_it_has_a_date_or_is_no_sum(read):
    rows = "".join(f"2024-01-0{n};{n};{2 * n};{3 * n}\n" for n in range(1, 8))
    assert len(read(f"date;a;b;c\n{rows}2024-01-08;28;56;84\n")) == 8
    assert len(read("place;a\nAin;1\nAube;2\nCher;3\nEure;4\nGard;5\nSomme;6\n")) == 6


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "Total {}", "{} Ergebnis"])
def test_subtotals_are_known_by_their_sums(read, label):
    groups = {"North": [1, 2, 4], "South": [7], "East": [3, 9]}
    lines = [
        line
        for name, sales in groups.items()
        for line in [*(f"{name},{n}" for n in sales), f"{label.format(name)},{sum(sales)}"]
    ]
    table = read("\n".join(["region,y", *lines, "Grand Total,26"]))
    assert table.numbers("y").tolist() == [1, 2, 4, 7, 3, 9]


def test_a_product_called_total_stays_even_where_it_equals_a_sum(read):
    sales, items = [1, 1, 2, 5, 2, 2, 1, 4] * 2, ["Gauze", "Total Care"]
    rows = "".join(f"{items[n % 2]},{2015 + n // 2},0,{y}\n" for n, y in enumerate(sales))
    assert read("item,year,returns,y\n" + rows).numbers("y").tolist() == sales


def by_month(rows):
    header = ["item", *(f"{2022 + month // 12}-{month % 12 + 1:02}" for month in range(36))]
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


@pytest.mark.parametrize("rate", [0.3, 3])
def test_chance_sums_in_some_months_drop_no_product(read, rate):
    names = ["Gauze", "Tea", "Colgate Total", *"abcde", "Media"]
    for sales in np.random.default_rng(0).poisson(rate, (20, len(names), 36)):
        rows = [[name, *own] for name, own in zip(names, sales, strict=True)]
        assert len(read(by_month(rows))) == len(names)


@pytest.mark.parametrize("order", [1, -1], ids=["below", "above"])
def test_nested_subtotals_go_and_a_product_called_total_stays(read, order):
    sales, rows = np.random.default_rng(0).poisson(9, (2, 2, 3, 36)), []
    for region, groups in zip(["North", "South"], sales, strict=True):
        for group, products in zip(["Dental", "Skin"], groups, strict=True):
            names = ["Gauze", "Colgate Total", "Tea"]
            rows += [[name, *own] for name, own in zip(names, products, strict=True)]
            rows.append([f"Total {group}", *products.sum(0)])
        rows.append([f"{region} Total", *groups.sum((0, 1))])
    table = read(by_month(rows[::order]))
    assert table.numbers("2022-01").tolist() == sales[..., 0].flatten()[::order].tolist()


def test_a_series_that_doubles_keeps_its_last_value(read):
    assert len(read("\n".join(["y", *(str(2**power) for power in range(20))]))) == 20


def test_one_column_of_decimal_commas_is_not_split(read):
    assert read("ventas\n12,5\n13\n14,25\n").numbers("ventas").tolist() == [12.5, 13, 14.25]


def test_spaces_separate_only_when_asked(read):
    text = "a  b\n1  2\n 3 4\n"
    assert read(text, separator="space").numbers("b").tolist() == [2, 4]
    with pytest.raises(UserError, match="separator=space"):
        read(text).column("b")


def test_names_ignore_case_unless_it_tells_columns_apart(read):
    table = read("x,X,Unit Price,y,y\n1,2,3,4,5\n")
    assert [table.numbers(name)[0] for name in ("x", "X", "unit_price")] == [1, 2, 3]
    with pytest.raises(UserError, match="2 columns"):
        table.column("y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has more cells"),
        ("date,y\n2024-01-01,1,5\n2024-01-02,2,5\n", "Line 2 has more cells"),
        ("a,b\n1,2\n3,4,,,,,,,5\n6,7\n", "Line 3 has more cells"),
        ('a,b\n1,x\n2,"5 inch\n3,y\n4,z\n', "quotation mark on line 3"),
        (bytes(range(256)) * 9, "not text"),
        (b"PK\x03\x04 broken", "workbook"),
        (b"PAR1 broken", "damaged"),
    ],
)
def test_bad_files_name_the_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="not a file"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "option", [{"decimal": ","}, {"separator": 1}, {"encoding": "klingon"}, {"sheet": [1]}]
)
def test_bad_options_name_their_key(option):
    with pytest.raises(UserError, match=f"{next(iter(option))}="):
        ReadOptions(**option)


QUICK = settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@QUICK
@given(
    rows=st.lists(
        st.tuples(st.text('ab ñ,;\t"\n').map(str.strip), st.floats(-1e9, 1e9)), min_size=1
    ),
    separator=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(read, rows, separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("name", "y"), *rows])
    table = read(out.getvalue(), decimal="point")
    assert list(zip(table.column("name").text.to_pylist(), table.numbers("y"), strict=True)) == rows


@QUICK
@given(st.text('a1,;"\n .-/:#'))
def test_any_text_gives_a_table_or_a_message(read, text):
    try:
        table = read(text)
        for name in table.names:
            convert = table.dates if table.kind(name) == "date" else table.numbers
            assert len(convert(name)) == len(table) > 0
    except UserError:
        return
