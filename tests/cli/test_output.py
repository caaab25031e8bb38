import csv
import io

from kpiloop.cli.output import ROWS_AT_ONCE, write_csv


def test_csv_reads_back_as_it_was_given_but_for_formulas():
    rows = [("=1+1", -1.5), ('a,"b"\n', None), ("a\rb", 1e-5), ("", True), (-1, "-1")]
    write_csv(file := io.StringIO(), ("name", "value"), [("x", 0)] * ROWS_AT_ONCE + rows)
    header, *read = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert (header, len(read)) == (["name", "value"], ROWS_AT_ONCE + len(rows))
    assert read[-5:] == [["'=1+1", "-1.5"], ['a,"b"\n', ""], ["a\rb", "1e-05"], ["", "True"], ["-1", "'-1"]]
