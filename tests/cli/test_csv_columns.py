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
        "y;année\n1,5;é\n;b\n",
        '"y","année"\n"1",1.5,"é"\n"2",NA,"b"\n',
        '"y" "année"\n"1" 1.5 "é"\n"2" NA "b"\n',
        "y\tannée\nfirst\t1.5\té\nsecond\tNA\tb\n",
        '# y, année and "more\n' * 200 + "y,année\n1.5,é\n# a note, and more\n,b\n# the end",
        "# y année\n1.5e+00 é\nnan b\n",
        "y,année,\n1.5,é\n,b\n,,\n",
        "y,année\n1.5,é,\n,b,\n",
        '"long\nname",y,année\n"a,\nb",1.5,é\n#2,#N/A,b\n',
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


def test_a_file_that_is_not_unicode_is_read_as_windows_writes_it(tmp_path):
    (path := tmp_path / "data.csv").write_bytes("y;année\n1,5 €;é\n2 €;Œ\n".encode("cp1252"))
    values, labels = read_columns(str(path), ["y"], ["année"])
    assert (values["y"].tolist(), labels["année"].tolist()) == ([1.5, 2], ["é", "Œ"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x00\x00y", "no text file"),
        (b"y;g\n1;a;b\n2;a\n", 'line 2: "1, a, b" is not 2 fields'),
        (b"g,y\na,1,5\nb,2,5\n", 'line 2: "a, 1, 5" is not 2 fields'),
        (b'y,g\n1,"a\nb"\n2,c\n3,Total\n', 'line 5: "Total" seems to be a row of totals'),
        (b'y,g\n1,"a\n2,b\n', "quotation marks"),
        (b"y,g\n", "no rows"),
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
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%d %B %Y",
        "%d/%m/%Y",
        "%m/%d/%Y %H:%M",
        "%d-%b-%y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%A, %B %d, %Y",
    ],
)
def test_dates_are_dates(column, form):
    days = pd.to_datetime(["2020-05-06", "2020-01-02", "2019-12-31"], utc=True)
    assert column(days.strftime(form)) == days.tolist()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/02/2024"], "day, month"),
        (["06-Jan-50", "07-Jan-99"], "century"),
        (["soon", "2020-01-06"], "no date"),
        (["3.750", "4.100"], "thousands separator"),
        (["1,5", "2.5", "3.5"], "another decimal mark"),
        (["<0.1", *(f"{x}.5" for x in range(20))], "no number"),
        (["kg", "1.5", "2", "3", "4"], "no number"),
        (["3x", *"12" * 20], "no number"),
    ],
)
def test_doubtful_values_are_refused_with_their_line(column, cells, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        column(cells, mark=";")


@pytest.mark.parametrize(
    ("cells", "mark", "numbers"),
    [
        (["3,753.57", "954.10", "1,000,000"], ",", [3753.57, 954.1, 1e6]),
        (["3.753,57", "954,1"], ";", [3753.57, 954.1]),
        (["1,5", "2"], ",", [1.5, 2]),
        (["1,500", "2,250"], ";", [1.5, 2.25]),
        (["1.500", "2.250"], ",", [1.5, 2.25]),
        (["1\u202f234,5", "1'234,5"], "\t", [1234.5, 1234.5]),
        (["\u22120.28", "(1.5)", "1E-3"], ",", [-0.28, -1.5, 0.001]),
        (["-$1,200.50", "$3"], ",", [-1200.5, 3]),
        (["5%", "6.5%"], ",", [5, 6.5]),
        (["5 mm", "0", "6 mm"], ",", [5, 0, 6]),
        (["0.28-", "\uff11\uff0e\uff15"], ",", [-0.28, 1.5]),
        (["2", "?", "-inf", "#DIV/0!"], ",", [2, np.nan, np.nan, np.nan]),
    ],
)
def test_numbers_are_numbers(column, cells, mark, numbers):
    np.testing.assert_array_equal(column(cells, mark=mark), numbers)


@pytest.mark.parametrize(("other", "number"), [("0,5", 3750), ("0.5", 3.75)])
def test_another_column_settles_the_decimal_mark(other, number, tmp_path):
    (path := tmp_path / "data.csv").write_text(f"y;x\n3.750;{other}\n")
    assert read_columns(str(path), ["y"], [])[0]["y"].item() == number


def test_mixed_units_and_an_outcome_in_percent_are_refused(column, tmp_path):
    with pytest.raises(InputError, match=r'line 3: "6 cm" has another unit'):
        column(["5 mm", "6 cm"])
    (path := tmp_path / "data.csv").write_text("y\n5%\n")
    with pytest.raises(InputError, match="percentage or a share"):
        read_columns(str(path), ["y"], [], outcome="y")


@pytest.mark.parametrize(
    "cells",
    [
        ["placebo", "10 mg", "20 mg"],
        ["1", "2", "3+"],
        ["1A", "2A", "3A"],
        ["1", "2", "X"],
        ["1.2.3", "1.2.10"],
        ["NA", "EU"],
        ["2010/11", "2011/12", "2012/13"],
        ["1st", "2nd"],
        ["site 10", "site 11"],
        ["10-12", "<10"],
        ["18-25", "26-35"],
        ["1+", "2+"],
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
