import csv
import io

import pytest

from deedlog.io.spreadsheet import to_csv


def read_back(*row):
    return list(csv.reader(io.StringIO(to_csv(["heading"], [row]), newline="")))[1]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\n=1", "＝1"])
def test_text_that_could_be_a_formula_is_marked_as_text(text):
    assert read_back(text, [text, "x"]) == [f"'{text}", f"'{text}, x"]


def test_other_values_come_back_as_they_were():
    row = read_back(-1.5, None, True, 'a,"b"\nc', "é=1")
    assert row == ["-1.5", "", "true", 'a,"b"\nc', "é=1"]


def test_a_semicolon_or_a_carriage_return_begins_no_cell():
    assert to_csv(["a;=1"], [["\r=1"]]) == '"a;=1"\r\n\\u000d=1\r\n'
