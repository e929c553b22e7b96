"""Any table, saved with any mix of habits, reads as it was meant or asks for the one right key."""

import csv
import io
from datetime import date

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.errors import UserError

MONTHS = "ene feb mar abr may jun jul ago sep oct nov dic".split()  # noqa: SIM905
ORDER_OF_SPELLING = {
    "{0:%Y-%m-%d}": None,
    "{0:%Y/%m/%d}": None,
    "{0:%Y%m%d}": None,
    "{0:%Y-%m-%d} 00:00:00": None,
    "{0:%d/%m/%Y}": "dmy",
    "{0:%d.%m.%y}": "dmy",
    "{0.month}/{0.day}/{0.year}": "mdy",
    "{0.month}/{0.day}/{0:%y} 12:00 AM": "mdy",
    "{0:%d-%b-%y}": None,
    "{0:%A, %B} {0.day}, {0.year}": None,
    "{0.day} de {1} de {0.year}": None,
}
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]

ROWS = st.lists(
    st.tuples(
        st.dates(date(1990, 1, 1), date(2039, 12, 31)),
        st.sampled_from(["São Paulo", "Gauze, 5 cm", '3" tape', "a;b", "007", "NA", "=1+1"]),
        st.integers(-(10**9), 10**9) | st.integers(0, 5000) | st.none(),
    ),
    min_size=3,
    max_size=12,
).filter(lambda rows: any(amount is not None for *_, amount in rows))
HABITS = st.fixed_dictionaries(
    {
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "order": st.permutations(range(3)),
        "date": st.sampled_from(list(ORDER_OF_SPELLING)),
        "marks": st.sampled_from(MARKS),
        "places": st.integers(0, 3),
        "money": st.sampled_from(["{}", "${}", "{} €"]),
        "titles": st.sampled_from(
            [[], [["Ventas 2024"]], [["Sales", "", ""], ["", "", ""]], [["Sales, net"], []]]
        ),
        "blank": st.sampled_from([None, [], ["", "", ""]]),
        "total": st.sampled_from([None, "Total", "TOTAL GENERAL"]),
        "footnote": st.booleans(),
    }
).filter(  # a bare 1.234 among commas has a decimal point, as any program would write it
    lambda h: (h["delimiter"], h["marks"], h["places"], h["money"]) != (",", (",", "."), 0, "{}")
)


def saved(rows, habits):
    def number(amount):
        if amount is None:
            return ""
        places, marks = habits["places"], dict(zip(map(ord, ".,"), habits["marks"], strict=True))
        return habits["money"].format(f"{amount / 10**places:,.{places}f}".translate(marks))

    lines = [["Fecha", "Artículo", "Importe"]]
    for day, item, amount in rows:
        lines.append([habits["date"].format(day, MONTHS[day.month - 1]), item, number(amount)])
    if habits["total"]:
        lines.append([habits["total"], "", number(sum(amount or 0 for *_, amount in rows))])
    lines = [[line[column] for column in habits["order"]] for line in lines]
    if habits["blank"] is not None:
        lines.insert(2, habits["blank"])
    text = io.StringIO()
    dialect = {key: habits[key] for key in ("delimiter", "lineterminator", "quoting")}
    footnote = [[], ["Source: the till"]] * habits["footnote"]
    csv.writer(text, **dialect).writerows(habits["titles"] + lines + footnote)
    return text.getvalue().encode(habits["encoding"])


@settings(max_examples=100)
@given(rows=ROWS, habits=HABITS)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path_factory, rows, habits):
    path = tmp_path_factory.getbasetemp() / "habits.csv"
    path.write_bytes(saved(rows, habits))

    def read(convert, name, **key):
        try:
            return getattr(read_table(path), convert)(name)
        except UserError as error:
            if not any(f"{option}={value}" in str(error) for option, value in key.items()):
                raise
        return getattr(read_table(path, ReadOptions(**key)), convert)(name)

    days, items, amounts = zip(*rows, strict=True)
    assert read_table(path).column("Artículo").text.to_pylist() == list(items)
    dates = read("dates", "Fecha", date_order=ORDER_OF_SPELLING[habits["date"]])
    np.testing.assert_array_equal(dates, np.array(days, "M8[D]"))
    numbers = read("numbers", "Importe", decimal="point" if habits["marks"][0] == "." else "comma")
    np.testing.assert_array_equal(numbers, np.array(amounts, float) / 10 ** habits["places"])
