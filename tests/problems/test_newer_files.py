"""A model reads new files as it read its own."""

import json
from dataclasses import asdict

import pytest
import xlsxwriter

from neuroevo.data.problems import load_for_prediction, load_problem
from neuroevo.data.problems.config import Series, Table
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.tables import ReadOptions
from neuroevo.errors import UserError

WHOLE = Table(target="y", validation=0, test=0)


@pytest.fixture
def save(tmp_path):
    def save(content, encoding="utf-8"):
        if isinstance(content, str):
            (tmp_path / "file").write_text(content, encoding)
            return tmp_path / "file"
        with xlsxwriter.Workbook(tmp_path / "file") as book:
            for name, rows in content.items():
                sheet = book.add_worksheet(name)
                for r, row in enumerate(rows):
                    sheet.write_row(r, 0, row)
        return tmp_path / "file"

    return save


def trained(path, problem=WHOLE, **options):
    schema = load_problem(problem, path, ReadOptions(**options)).schema
    return Schema.from_dict(json.loads(json.dumps(asdict(schema))))


def inputs(schema, path, **options):
    return load_for_prediction(schema, path, ReadOptions(**options))[0].inputs.tolist()


def test_the_decimal_mark_settles_only_what_a_file_leaves_open(save):
    own = save("x,y\n1.234,1\n2.500,2\n")
    schema = trained(own, decimal="comma")
    assert inputs(schema, own) == [[1234], [2500]]
    assert inputs(schema, save("x,unused\n1.234,0.5\n")) == [[1234]]
    assert inputs(schema, save("x\n1.234\n"), decimal="point") == [[1.234]]
    assert inputs(schema, save("x\n1.234\n0.5\n")) == [[1.234], [0.5]]


def test_a_mark_that_the_file_showed_is_remembered_too(save):
    schema = trained(save("x;y\n1.234,5;1\n7;2\n"))
    assert inputs(schema, save("x\n1.234\n")) == [[1234]]
    with pytest.raises(UserError, match="decimal="):
        inputs(schema, save("x,y\n1.234,1\n"))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-16"])
def test_the_encoding_is_remembered(save, encoding):
    schema = trained(save("x;y\n" + "Бинт;1\nЩит;2\n" * 3, "cp1251"), encoding="cp1251")
    assert inputs(schema, save("x\nЩит\nБинт\n", encoding)) == [[0, 1], [1, 0]]


def test_the_separator_and_the_sheet_are_remembered(save):
    schema = trained(save("a b y\n1 2 3\n4 5 7\n"), separator="space")
    assert inputs(schema, save("a b\n8 9\n")) == inputs(schema, save("a,b\n8,9\n")) == [[8, 9]]
    book = save({name: [["x", "y"], *[[x, 1]] * 3] for name, x in (("North", 1), ("South", 2))})
    assert inputs(trained(book, sheet=2), book) == [[2]] * 3


def test_the_order_of_dates_is_remembered(save):
    def days(first, last, form="{:02}/03/2024"):
        return save("date,y\n" + "".join(f"{form.format(d)},{d}\n" for d in range(first, last)))

    schema = trained(days(1, 29), Series(lags=2))
    assert load_for_prediction(schema, days(1, 4))[0].labels[-1] == "2024-03-04"
    assert load_for_prediction(schema, days(11, 15, "03/{}/2024"))[0].labels[-1] == "2024-03-15"


@pytest.mark.parametrize("remembers", [True, False])
def test_names_that_look_like_numbers_mark_the_header(save, remembers):
    schema = trained(save("400,450,500,y\n1,2,3,4\n5,6,7,9\n2,2,1,3\n"))
    if not remembers:
        schema = Schema.from_dict({k: v for k, v in asdict(schema).items() if k != "reading"})
    assert inputs(schema, save("500,400,450\n3,1,2\n")) == [[1, 2, 3]]
    assert inputs(schema, save({"S": [[400, 450, 500], [1, 2, 3]]})) == [[1, 2, 3]]


def test_a_code_that_a_workbook_stores_as_a_number_is_found(save):
    schema = trained(save("code,y\n" + "007,1\n012,2\n" * 3))
    assert inputs(schema, save({"S": [["code"], [12], [7]]})) == [[0, 1], [1, 0]]


def test_a_constant_input_that_changes_is_noted(save):
    schema = trained(save("x,k,y\n1,2,3\n4,2,5\n"))
    assert load_for_prediction(schema, save("x,k\n9,2\n"))[1] == []
    assert "k was 2 in every" in load_for_prediction(schema, save("x,k\n9,5\n"))[1][0]


@pytest.mark.parametrize(
    ("name", "form", "first"),
    [("date", "{}", 15000), ("Fecha", "{},25", 45000), ("week", "{}", 45000)],
)
def test_day_counts_are_left_out(save, name, form, first):
    rows = "".join(f"{form.format(first + n)};{2000 + n};{n}\n" for n in range(9))
    assert trained(save(f"{name};sale date;y\n{rows}")).features == ("sale date",)
