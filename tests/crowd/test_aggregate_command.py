"""The `aggregate` command, from file to file."""

import csv
import os
import subprocess
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from annotation.formats import read_table
from tests.support import MANAGE, ApiWorker, command, make_project

TABLE = "item,worker,label\na,u,x\na,v,x\na,w,y\nb,u,007\nb,v,007\n"


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def aggregate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options, gold=None):
        (tmp_path / "in.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        if gold:
            (tmp_path / "gold.csv").write_text(gold)
            options += ("--gold", "gold.csv")
        run.notes = StringIO()
        call_command("aggregate", "in.csv", "--out", "out.csv", *options, stderr=run.notes)
        return rows(tmp_path / "out.csv")

    return run


def labels(found):
    return {row["item"]: row["label"] for row in found}


@pytest.mark.parametrize("method", ["best", "majority", "decl"])
def test_table_gives_labels_and_rated_workers(aggregate, tmp_path, method):
    found = aggregate(TABLE, "--method", method, "--workers", "workers.csv")
    assert labels(found) == {"a": "x", "b": "007"}
    assert all(0.5 < float(row["confidence"]) <= 1 for row in found)
    u, _, w = rows(tmp_path / "workers.csv")
    assert list(u) == ["worker", "answers", "reliability", "low", "high", "alpha"]
    assert float(u["low"]) < float(u["reliability"]) < float(u["high"])
    assert float(w["reliability"]) < float(u["reliability"]) and float(w["alpha"]) < float(u["alpha"])


def test_it_needs_no_database(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    env = os.environ | {"CROWDLINK_DATA": str(tmp_path / "data"), "DATABASE_URL": ""}
    subprocess.run([*MANAGE, "aggregate", "in.csv", "--out", "out.csv"], cwd=tmp_path, env=env, check=True)
    assert labels(rows(tmp_path / "out.csv")) == {"a": "x", "b": "007"}
    assert not list(tmp_path.glob("data/*.sqlite*"))


def test_formulas_stay_text_and_read_back_as_given(aggregate, tmp_path):
    given = {"=A1": "=1+1", "b": "-1", "c": "+", "d": 'Vela, "Port"', "e": "@user"}
    text = StringIO()
    csv.writer(text).writerows([["item", "worker", "label"], *([i, "u", x] for i, x in given.items())])
    assert list(labels(aggregate(text.getvalue())).values()) == ["'=1+1", "-1", "+", 'Vela, "Port"', "'@user"]
    with (tmp_path / "out.csv").open("rb") as out:
        assert labels(row for _, row in read_table(out, "out.csv", ["item", "label"])) == given


def test_other_tools_headings_and_a_code_page_are_read(aggregate):
    table = "Answer;Task;Annotator;time\ncafé;a;u;3\n".encode("cp1252")
    assert labels(aggregate(table, "--encoding", "cp1252")) == {"a": "café"}


def test_gold_settles_its_items(aggregate):
    assert aggregate(TABLE, gold="item,gold\na,y\n")[0] == {"item": "a", "label": "y", "confidence": "1.0"}


def test_repeats_and_near_spellings_are_pointed_out(aggregate):
    aggregate(TABLE + "a,u,x\nb,v,X\n")
    repeated, divided, spelling = aggregate.notes.getvalue().splitlines()
    assert repeated.endswith(": 1.") and divided.endswith(": 2.") and "'X' and 'x'" in spelling


@pytest.mark.parametrize(
    ("table", "options", "gold", "message"),
    [
        (TABLE + "c,u,\n", [], None, "in.csv, line 7: the `label` cell is empty"),
        (TABLE + "c,u,x,y\n", [], None, "line 7: the row has 4 cells"),
        ("item,label\na,x\n", [], None, "no column `worker`"),
        ("item,worker,label\n", [], None, "holds no answers"),
        (TABLE, ["--workers", "in.csv"], None, "named twice"),
        (TABLE, ["--workers", "absent/workers.csv"], None, "no folder"),
        (TABLE, ["--encoding", "klingon"], None, "no text encoding 'klingon'"),
        (TABLE, [], "item,label\na,x\na,y\n", "gold.csv, line 3: the item 'a' already has"),
        (TABLE, [], "item,label\nz,x\n", "none of its items"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(aggregate, tmp_path, table, options, gold, message):
    with pytest.raises(CommandError, match=message):
        aggregate(table, *options, gold=gold)
    assert {path.name for path in tmp_path.iterdir()} <= {"in.csv", "gold.csv"}


@pytest.mark.parametrize("method", ["best", "majority"])
def test_exported_answers_are_read_with_their_outcomes(aggregate, tmp_path, projects, method):
    project = make_project(2, min_answers=3, max_answers=3)
    for outcome in ("not_in_kb", "not_in_kb", "unsure"):
        worker = ApiWorker(project)
        for _ in range(2):
            task = worker.task()
            worker.answer(task, outcome=outcome if task["document"] == "1" else None)
    command("export", project.slug, "--format", "answers", "--out", "answers.csv")
    header, *lines = (tmp_path / "answers.csv").read_text().splitlines(keepends=True)
    found = aggregate(header + "".join(lines), "--method", method, "--workers", "workers.csv")
    assert labels(found) == {"0:16-20": "port", "1:16-20": ""}
    assert len(rows(tmp_path / "workers.csv")) == 3
    assert aggregate(header + "".join(reversed(lines * 2)), "--method", method) == found
    assert set(labels(aggregate(header + "".join(lines), gold="item,label\n0:16-20,\n")).values()) == {""}
