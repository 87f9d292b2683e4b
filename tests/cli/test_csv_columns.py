"""CSV files as people save them."""

import csv

import numpy as np
import pandas as pd
import pytest

from pymc_credal.cli.csv_columns import read_columns
from pymc_credal.errors import InputError


@pytest.fixture
def column(tmp_path):
    def read(cells, as_labels=False, mark=","):
        with (path := tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=mark).writerows([("x", "g"), *((x, "a") for x in cells)])
        values, labels = read_columns(str(path), *([[], ["x"]] if as_labels else [["x"], []]))
        return (values | labels)["x"].tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffy;année\r\n1.5;é\r\n\r\nNA; b\r\n",
        "y\tannée\n1.5\té\n\tb\n",
        "Y,ANNÉE\n1.5,é\n,b\n",
        "y,anne\u0301e\n1.5,e\u0301\n,b\n",
        "Field data, spring, north, south\n\ny,année\n1.5,é\n,b\n",
        "sep=;\nY;y;année\n7;1.5;é\n7;;b\n",
    ],
)
def test_an_export_gives_the_clean_files_columns(text, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(text.encode())
    values, labels = read_columns(str(path), ["y"], ["année"])
    np.testing.assert_array_equal(values["y"], [1.5, np.nan])
    assert labels["année"].tolist() == ["é", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_its_byte_order_mark_says(encoding, newline, tmp_path):
    text = newline.join(["\ufeffy\tg", "1.5\té", "2\tb", ""])
    (path := tmp_path / "data.csv").write_bytes(text.encode(encoding))
    values, labels = read_columns(str(path), ["y"], ["g"])
    assert values["y"].tolist() == [1.5, 2]
    assert labels["g"].tolist() == ["é", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y\né\n".encode("cp1252"), 'decode.*saved as "CSV UTF-8"'),
        (b"y;g\n1;a;b\n", 'line 2: "1, a, b" is not 2 fields'),
        (b"y,g\n1,a\nTotal\n", 'line 3: "Total" is not 2 fields'),
        (b"z;g\n1;a\n", "but has: z, g"),
        (b"y,y\n1,2\n", 'needs one "y"'),
        (b"", "is empty"),
    ],
)
def test_a_file_that_cannot_be_read_names_its_cause(content, message, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_columns(str(path), ["y"], [])


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%d/%m/%Y", "%m/%d/%Y %H:%M"],
)
def test_dates_are_dates(column, form):
    days = pd.to_datetime(["2020-05-06", "2020-01-02", "2019-12-31"], utc=True)
    assert column(days.strftime(form)) == days.tolist()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/02/2024"], "day or the month first"),
        (["06-Jan-20", "07-Jan-20"], "as a date"),
        (["soon", "2020-01-06"], "as a date"),
        (["5 mm", "6 cm"], "unit"),
        (["5mm", "6.5mm"], "unit"),
        (["5%", "6%"], "unit"),
        (["USD 5", "USD 6"], "currency"),
        (["$12", "$13"], "currency"),
        (["1,5", "2"], "decimal comma"),
        (["3.750", "4.100"], "thousands separator"),
        (["?", "2"], "no number"),
    ],
)
def test_doubtful_values_are_refused_with_their_line(column, cells, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        column(cells, mark=";")


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd"],
        ["site 10", "site 11"],
        ["10-12", "<10"],
        ["18-25", "26-35"],
        ["1+", "2+"],
        ["2020-01", "2020-02"],
    ],
)
def test_labels_with_digits_stay_labels(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize("cells", [["1.1", "1.10"], ["001", "01"], ["1", "2", "3+"]])
def test_groups_and_ids_are_kept_as_typed(column, cells):
    assert column(cells, as_labels=True) == cells


def test_groups_that_are_plain_numbers_sort_as_numbers(column):
    assert column(["10", "2"], as_labels=True) == [10, 2]


@pytest.mark.parametrize("twin", ["ADELIE", "Adelie.", "Ade\tlie"])
def test_two_spellings_of_a_label_do_not_become_two_groups(column, twin):
    with pytest.raises(InputError, match=f'line 3: "{twin}" and "Adelie"'):
        column(["Adelie", twin])


def test_truth_values_are_read_in_any_letter_case(column):
    assert column(["TRUE", "false"]) == [True, False]
