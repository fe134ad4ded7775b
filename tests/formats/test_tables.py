import io

from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.formats import read_table, write_table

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
