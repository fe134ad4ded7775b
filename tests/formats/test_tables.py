import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.errors import InputError
from annotation.formats import read_table, write_table
from annotation.formats.columns import read_columns
from annotation.formats.source import Source

CELLS = st.text("ab1é北 ,;|\t\r\n\"'=-+@").map(str.strip)


def written(header, rows):
    out = io.BytesIO()
    write_table(out, header, rows)
    return out


def test_rows_come_with_their_lines_and_plain_column_names():
    file = io.BytesIO(b"Batch 1\nItem; Worker ID ;Label\n007; w1 ;-1\n\nItem;Worker ID;Label\n8;w2;\n")
    assert list(read_table(file, "labels.csv", ["item", "worker_id"])) == [
        (3, {"item": "007", "worker_id": "w1", "label": "-1"}),
        (6, {"item": "8", "worker_id": "w2", "label": ""}),
    ]


def test_formulas_stay_text_and_numbers_stay_numbers():
    rows = [["=1+1", " @A1", "-1+2", "\tx"], ["-1", -0.5, "+2e3", None]]
    assert written(["=a"], rows).getvalue() == b"'=a\r\n'=1+1,' @A1,'-1+2,'\tx\r\n-1,-0.5,+2e3,\r\n"


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(CELLS, min_size=1, max_size=4))
def test_written_table_reads_back_the_same(cells):
    file = written(["number", "cell"], list(enumerate(cells)))
    assert [row["cell"] for _, row in read_table(file, "out.csv", ["number"])] == cells


ODD_CELLS = ["x", "y", "007", "NA", "é", '"p,q"', '"p""q"', ' "p"', "x ", "\xa0x", "'=1", '"p\nq"', "a", "b"]
ODD_ROWS = ["", ",,", "a,b,c", "x,y", "x,y,z,"]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(ODD_CELLS), min_size=3, max_size=3).map(",".join), max_size=2),
    st.lists(st.sampled_from(ODD_ROWS), max_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_columns_hold_the_same_cells_as_rows(lines, odd, end):
    file = io.BytesIO(end.join(["a,b,c", *odd, *lines]).encode())
    columns = read_columns(Source(file, "t.csv"), ["b", "a"], {})
    assert [[column.values[code] for code in column.codes] for column in columns] == [
        [row[name] for _, row in read_table(file, "t.csv", ["a", "b"])] for name in "ba"
    ]
    assert all(column.values == sorted(set(column.values)) for column in columns)


def test_unclosed_quote_in_an_unread_column_loses_no_rows_silently():
    with pytest.raises(InputError, match="line 2: a quotation mark"):
        read_columns(Source(io.BytesIO(b'a,note\n1,"oops\n2,fine\n'), "t.csv"), ["a"], {})
