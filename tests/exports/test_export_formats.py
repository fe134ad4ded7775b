"""What each format holds."""

import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
import yaml
from django.core.management import CommandError

from annotation.actions.exporting import formats
from annotation.actions.workers import withdraw
from annotation.exports import reading, workbook
from annotation.models import Project
from learning.crowd.decl import fit_crowd_features
from learning.exports import vectors
from learning.exports.parquet import split_of
from learning.queries import knowledge_base, labelled_corpus
from tests.exports.study import TEXT, contents, export, make_study, table
from tests.support import KB, ApiWorker, command, document, load, make_project

pytestmark = pytest.mark.usefixtures("study", "projects")


def lines(project, *words):
    return list(map(json.loads, contents(project, "jsonl", *words).splitlines()))


def sheets(project):
    book = openpyxl.load_workbook(io.BytesIO(contents(project, "xlsx")))
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    return {sheet.title: list(sheet.values) for sheet in book}


def test_a_mention_with_three_answers_is_one_result_and_three_answer_rows(study):
    links, answers = table(study, "csv"), table(study, "answers")
    assert [row["document"] for row in links] == [str(n) for n in range(12)]
    assert [row["answers"] for row in links] == ["3"] * 3 + ["0"] + ["3"] * 8
    own = [row for row in answers if row["document"] == "1"]
    assert [(row["worker"], row["outcome"], row["choice"]) for row in own] == [
        *(("worker-1", "entity", "port"), ("worker-2", "entity", "port"), ("worker-3", "unsure", ""))
    ]
    assert {(row["start"], row["end"], row["mention"]) for row in links + answers} == {("19", "23", "Vela")}
    assert "port" in json.loads(own[0]["candidates"])


def test_the_users_own_fields_and_candidates_come_back(study):
    row = lines(study)[4]
    assert (row["text"], row["author"], row["tags"], row["year"]) == (TEXT, "Ana", ["sea"], 1999)
    assert row["about"] == {"a": [None], "b": 1}
    assert [candidate["id"] for candidate in row["mentions"][0]["candidates"]] == ["port", "club"]
    assert "candidates" not in lines(study)[5]["mentions"][0]


@pytest.mark.parametrize("format", ["jsonl", "csv", "answers"])
def test_the_size_of_batches_does_not_show(study, format, monkeypatch):
    whole = contents(study, format)
    monkeypatch.setattr(reading, "DOCUMENTS_AT_ONCE", 5)
    monkeypatch.setattr(reading, "CHARACTERS_AT_ONCE", 2 * len(TEXT))
    assert contents(study, format) == whole


def test_filters_keep_every_document_and_the_answers_follow_their_mentions(study, tmp_path):
    rows = lines(study, "--source", "Gold,review")
    assert [len(row["mentions"]) for row in rows] == [0, 0, 1, 1] + [0] * 8
    assert {row["document"] for row in table(study, "answers", "--source", "review")} == {"2"}
    said = export(study, tmp_path / "out", "csv", "--source", "gold", "--source", "review")
    assert said == "Mentions with source review or gold: 2.\n"

    everything = table(study, "csv")
    for least in {row["confidence"] for row in everything}:
        expected = [row for row in everything if float(row["confidence"]) >= float(least)]
        assert table(study, "csv", "--min-confidence", least) == expected


def test_links_of_the_machine_can_be_told_from_human_work_and_left_out():
    project = make_project(2, min_answers=2, max_answers=2)
    project.mentions.update(suggestion=[["port", 0.99]], run=1)
    project.mentions.filter(document__key="1").update(source="machine", wanted=0)
    worker = ApiWorker(project)
    task = worker.task()
    worker.answer(task)
    assert [(row["source"], row["answers"]) for row in table(project, "csv")] == [
        ("open", "1"),
        ("machine", "0"),
    ]
    assert [row["suggestion"] for row in table(project, "answers")] == [task["suggestion"] or ""]
    assert [row["document"] for row in table(project, "csv", "--source", "crowd,open")] == ["0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pdf"], "There is no format 'pdf'. The formats are jsonl, "),
        (["csv", "--min-confidence", "90"], "from 0 to 1, not 90"),
        (["csv", "--min-confidence", "nan"], "from 0 to 1, not nan"),
        (["csv", "--source", "people"], "There is no source 'people'"),
        (["workers", "--source", "crowd"], "cannot be filtered"),
        (["huggingface", "--identified"], "cannot say who the workers are"),
        (["csv", "--license", "mit"], "has no license"),
        (["huggingface", "--url", "javascript:1"], "begins with https://"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused_and_nothing_is_written(study, tmp_path, words, message):
    with pytest.raises(CommandError, match=message):
        export(study, tmp_path / "out", *words)
    assert not list(tmp_path.iterdir())


def test_the_files_name_chooses_the_format_or_is_refused_where_it_would_mislead(study, tmp_path):
    for name, format in (("links.CSV", "csv"), ("links.ttl", "nif"), ("links.txt", "jsonl")):
        command("export", study.slug, "--out", tmp_path / name)
        assert (tmp_path / name).read_bytes() == contents(study, format)
    with pytest.raises(CommandError, match="give --format xlsx"):
        export(study, tmp_path / "links.xlsx", "csv")
    with pytest.raises(CommandError, match="give --format brat or huggingface"):
        command("export", study.slug, "--out", tmp_path / "links.zip")


def test_workers_have_pseudonyms_that_survive_a_withdrawal_and_names_only_on_request():
    project = make_study(5)
    first, second, third = project.workers.order_by("id")
    project.participants.create(worker=second, prolific_id="a" * 24, submission_id="b" * 24, verified=True)
    withdraw(first)
    rows = table(project, "workers")
    assert [(row["worker"], row["answers"]) for row in rows] == [("worker-2", "4"), ("worker-3", "4")]
    second.refresh_from_db()
    assert float(rows[0]["alpha"]) == pytest.approx(second.alpha, abs=1e-5)
    assert float(rows[0]["reliability"]) == pytest.approx(second.reliability.accuracy, abs=0.05)
    assert {row["worker"] for row in table(project, "answers")} == {"worker-2", "worker-3"}
    assert b"a" * 24 not in contents(project, "answers") + contents(project, "workers")
    for format in ("answers", "workers"):
        named = {(row["worker_name"], row["prolific_id"]) for row in table(project, format, "--identified")}
        assert named == {(str(second), "a" * 24), (str(third), "")}


def test_answers_name_the_entity_that_their_choice_was_merged_into():
    project = make_project(1, min_answers=1, max_answers=1)
    worker = ApiWorker(project)
    worker.answer(worker.task(), "club")
    load(project.slug, kb=[{**KB[0], "replaces": ["club"]}, KB[1], *KB[3:]])
    (row,) = table(project, "answers")
    assert row["choice"] == "port"
    assert sorted(json.loads(row["candidates"])) == ["port", "ship", "stars"]


def test_spreadsheets_run_nothing_and_a_workbook_keeps_text_as_it_is():
    names = ["=cmd|' /C calc'!A0", "@SUM(A1)", "<r><t>x</t></r></is><f>1</f><is><r></r>", "1E5", "a\x01b"]
    project = make_project([document(f"00{n}", name, name, gold="port") for n, name in enumerate(names)])
    assert [row["mention"] for row in table(project, "csv")][:2] == [f"'{name}" for name in names[:2]]
    found = [(row[0], row[3]) for row in sheets(project)["Links"][1:]]
    assert found[:4] == [(f"00{n}", name) for n, name in enumerate(names[:4])]
    assert found[4][1] == "a_x0001_b"  # Excel's own escape, which openpyxl leaves as it is


def test_a_workbook_goes_on_in_further_sheets(study, monkeypatch):
    whole = sheets(study)
    monkeypatch.setattr(workbook, "SHEET_ROWS", 7)
    parted = sheets(study)
    assert [name for name in parted if "Links" in name] == ["Links", "Links 2"]
    assert parted["Links"] + parted["Links 2"][1:] == whole["Links"]
    assert len(whole["Answers"]) - 1 == study.answers.count()


def test_a_workbook_lists_the_cells_that_it_cut(tmp_path):
    project = make_project(1, min_answers=1, max_answers=1)
    worker = ApiWorker(project)
    worker.answer(worker.task())
    project.answers.update(comment="😀" * 20_000)
    said = export(project, tmp_path / "out.xlsx", "xlsx")
    assert said == "Not held by this format: ends of cells longer than 32,767 characters: 1.\n"
    assert "😀" * 16_383 in sheets(project)["Answers"][1]


def read_vectors(project, format):
    count, *rows = contents(project, format).decode().splitlines()
    assert count == f"{len(rows)} {project.crowd_dimensions}"
    return {key: np.array(numbers, float) for key, *numbers in map(str.split, rows)}


def test_vectors_fitted_in_blocks_are_those_of_the_papers_fit(study, monkeypatch):
    documents, _ = labelled_corpus(study, knowledge_base(study))
    whole = fit_crowd_features([d.mentions[0] for d in documents], study.crowd_dimensions)
    expected = whole.mentions @ whole.entities[whole.entity_ids.index("port")]
    for block, first in ((100, 0), (5, 1)):  # so small a block may lack the NIL of document 0
        monkeypatch.setattr(vectors, "BLOCK", block)
        mentions, entities = read_vectors(study, "crowd-features"), read_vectors(study, "entity-vectors")
        assert list(mentions) == [f"{n}:19-23" for n in range(12)]
        found = np.array(list(mentions.values())) @ entities["port"]
        assert found[first:] == pytest.approx(expected[first:], abs=0.15)


def test_vectors_list_the_ids_that_they_changed_and_the_mentions_that_have_none(study, tmp_path):
    assert "written as %20: 1." in export(study, tmp_path / "out", "entity-vectors")
    assert "\nNew%20Vela " in (tmp_path / "out").read_text()
    assert "nor a label: 3." in export(make_project(3), tmp_path / "out", "crowd-features")


def card(folder):
    _, head, body = (folder / "README.md").read_text().split("---\n", 2)
    return yaml.safe_load(head), body


def test_the_card_tells_of_the_study_and_claims_no_licence_or_creator(study, tmp_path):
    export(study, tmp_path / "out", "huggingface")
    head, body = card(tmp_path / "out")
    report = study.reports.latest("id")
    for fact in (
        "# Harbours \\<of\\> \\*Vela\\*",
        "Each mention was to get 3 answers.",
        "Pay: 0.02 USD an answer.",
        f"Estimated accuracy: {report.accuracy:.1%}",
        f"on one mention: {report.raw_agreement:.1%}",
        "| `machine` | 0 | 0.0% |",
        f"The file kb.jsonl, with 7 entities, loaded on {study.kb.created:%Y-%m-%d}",
        "Unicode code points",
        "Licence: none has been stated",
    ):
        assert fact in body
    assert "license" not in head
    assert (
        not {"license", "creator", "url"} & json.loads((tmp_path / "out/croissant.json").read_text()).keys()
    )

    export(study, tmp_path / "out", "huggingface", "--license", "CC BY 4.0", "--creator", "A lab")
    head, body = card(tmp_path / "out")
    assert head["license"] == "cc-by-4.0"
    assert "Creator: A lab" in body


def test_the_card_calls_simulated_workers_simulated(study, tmp_path):
    project = make_study(5, pay_per_answer="0.02")
    Project.objects.filter(pk=project.pk).update(simulates=study)
    export(project, tmp_path / "out", "huggingface")
    head, body = card(tmp_path / "out")
    assert "Every answer here comes from a simulated worker" in body
    assert "0.02" not in body
    assert table(project, "answers")[0]["worker"] == "simulated-1"
    assert "crowdsourced" not in head["annotations_creators"]


def test_a_document_is_in_one_split_of_every_table_with_its_votes(study, tmp_path):
    export(study, tmp_path / "out", "huggingface")
    soft = {}
    for path in (tmp_path / "out/data").glob("*/*.parquet"):
        rows = pq.read_table(path).to_pylist()
        assert {split_of(row["document"]) for row in rows if "document" in row} <= {path.stem}
        soft |= {row["document"]: row for row in rows if "votes" in row}
    votes = dict(zip(soft["5"]["entities"], soft["5"]["votes"], strict=True))
    assert (votes["port"], votes["club"], sum(votes.values())) == (2, 1, 3)
    assert (soft["0"]["none_votes"], sum(soft["0"]["votes"])) == (3, 0)
    assert all(sum(row["probabilities"]) + row["rest"] == pytest.approx(1, abs=1e-3) for row in soft.values())
    splits = [split_of(str(n)) for n in range(2000)]
    assert [splits.count(split) for split in ("validation", "test")] == pytest.approx([200, 200], abs=40)


def test_a_folder_replaces_only_an_earlier_export_and_is_what_its_zip_holds(study, tmp_path):
    folder = tmp_path / "out"
    export(study, folder, "huggingface")
    export(study, folder, "huggingface")
    with zipfile.ZipFile(io.BytesIO(contents(study, "huggingface"))) as packed:
        assert "README.md" in packed.namelist()
        assert all(packed.read(name) == (folder / name).read_bytes() for name in packed.namelist())
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(CommandError, match="holds other files"):
        export(study, folder, "huggingface")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_project_with_nothing_in_it_is_exported_in_every_format(tmp_path):
    project = Project.objects.create(slug="bare", title="Bare")
    for name in formats().keys() - {"spacy"}:  # slow to load
        export(project, tmp_path / name, name)
        assert (tmp_path / name).exists()
