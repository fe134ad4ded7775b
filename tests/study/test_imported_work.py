"""Labels from other tools and tables of earlier answers, loaded into a project."""

import json
import signal
import subprocess
import sys

import pytest
from django.core.management import CommandError

from annotation.chores import tend_projects
from annotation.jobs import run_job
from annotation.models import Answer, Document, Job, Purpose
from annotation.queries.progress import committed
from learning.actions.training import planned_run
from learning.queries import knowledge_base, labelled_corpus
from tests.formats import tool_files as files
from tests.formats.tool_files import TEXT, annotation, label_studio, zipped
from tests.support import KB, ApiWorker, command, document, exported, jsonl, make_project, web_client

pytestmark = pytest.mark.usefixtures("projects")

TABLE = """Worker;Mention;Candidates;Choice
ann;m0;port|stars;stars
bo;m0;port|stars;stars
cy;0:16-20;port|stars|NIL;stars
ann;m1;port|stars;none
"""
TURK = "AssignmentId,WorkerId,AssignmentStatus,WorkTimeInSeconds,Input.mention,{}\n"


@pytest.fixture
def load(tmp_path):
    """Takes the contents of files."""

    def load(project, *words, documents=None, answers=None):
        for option, content in (("documents", documents), ("answers", answers)):
            if content is not None:
                name = (
                    f"{option}.zip" if content[:2] == b"PK" else "answers.csv" if option == "answers" else "a"
                )
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
                words += (f"--{option}", tmp_path / name)
        printed = command("load", project.slug, *words)
        project.refresh_from_db()
        return printed

    return load


def with_ids(**changes):
    return make_project([document(n, id=f"m{n}") for n in range(2)], **changes)


def results(project):
    return [(m["entity"], m["source"], m["answers"]) for m in exported(project)]


def choices(project):
    return list(project.answers.order_by("mention", "worker").values_list("outcome", "entity"))


@pytest.mark.parametrize(
    ("labels", "gold", "answers"),
    [("gold", ["port", ""], 0), ("spans", [None, None], 0), ("answers", [None, None], 2)],
)
def test_labels_count_as_the_user_says_however_often_they_are_loaded(load, labels, gold, answers):
    project = make_project(0)
    for _ in range(2):
        printed = load(project, "--labels", labels, documents=files.PUBTATOR)
        assert list(project.mentions.order_by("id").values_list("gold", flat=True)) == gold
        assert project.answers.count() == answers
    assert "Skipped 1 document" in printed


def test_gold_of_own_documents_can_count_as_one_annotators_answers():
    project = make_project([document(0, gold="stars"), document(1, gold=None), document(2)], labels="answers")
    assert choices(project) == [("entity", "stars"), ("not_in_kb", None)]
    assert not project.mentions.exclude(gold=None).exists()


def test_disagreement_is_reported_and_can_then_be_weighed(load):
    project = make_project(0)
    split = label_studio(annotation(1), annotation(2, "stars"))
    assert "No gold for 1 mention" in load(project, documents=split)
    assert [source for _, source, _ in results(project)] == ["open", "gold"]
    more = label_studio(annotation(1), *(annotation(who, "stars") for who in range(2, 9)))
    assert "Imported 16 answers by 8 workers" in load(project, "--labels", "answers", documents=more)
    assert results(project)[0][::2] == ("stars", 8)
    with pytest.raises(CommandError, match="already has a different document"):
        load(project, documents=more)


@pytest.mark.parametrize("labels", ["gold", "answers"])
def test_one_folder_for_each_annotator_gives_one_document(load, labels):
    first = files.BRAT.partition("T2")[0]
    anns = {"ann": first, "bo": files.BRAT.replace(":port", ":stars"), "cy": files.BRAT, "di": files.BRAT}
    both = zipped(
        {f"{who}/a.{end}": text for who, ann in anns.items() for end, text in (("ann", ann), ("txt", TEXT))}
    )
    project = make_project(0)
    for _ in range(2):
        load(project, "--labels", labels, documents=both)
        found = [(m.start, m.gold, m.answers.count()) for m in project.mentions.order_by("id")]
        assert found == ([(2, None, 0), (20, "", 0)] if labels == "gold" else [(2, None, 4), (20, None, 3)])


def pubtator(*entities):
    lines = [f"7\t{5 * n}\t{5 * n + 4}\tVela\tPlace\t{entity}\n" for n, entity in enumerate(entities)]
    return f"7|t|{'Vela ' * len(entities)}\n7|a|\n{''.join(lines)}"


def test_ids_match_under_other_spellings_and_the_rest_is_named_and_never_nil(load):
    kb = [
        {"id": "Q1", "name": "Vela", "url": "https://en.wikipedia.org/wiki/Port_Vela", "replaces": ["Q0"]},
        *({"id": id, "name": "Vela"} for id in ("MESH:D1", "A:7", "B:7")),
    ]
    ids = ["wd:Q1", "http://dbpedia.org/resource/Port_Vela", "wd:Q0", "D1", "7", "OMIM:D1", "D1|D2"]
    project = make_project(0, kb)
    printed = load(project, documents=pubtator(*ids))
    mentions = list(project.mentions.order_by("id"))
    assert [m.gold for m in mentions] == ["Q1", "Q1", "Q1", "MESH:D1", None, None, None]
    assert [m.extra["unmatched"] for m in mentions[4:]] == [["7"], ["OMIM:D1"], ["D1|D2"]]
    assert "Matched 4 ids" in printed and "label of 3 mentions" in printed and "'OMIM:D1' (" in printed


@pytest.mark.parametrize(
    ("ids", "cause"), [(["Q8", "-1"], "No label fits .* 'Q8'"), (["OMIM:1", "Gene:2"], "different registers")]
)
def test_labels_of_another_knowledge_base_are_refused(load, ids, cause):
    project = make_project(0, [{"id": id, "name": "Vela"} for id in "12"])
    with pytest.raises(CommandError, match=cause):
        load(project, documents=pubtator(*ids))
    assert "2 mentions" in load(project, "--labels", "spans", documents=pubtator(*ids))


def test_imported_answers_settle_and_teach_but_cost_nothing(load):
    project = with_ids(pay_per_answer="0.05", budget_answers=1, min_answers=3, max_answers=3)
    assert "Imported 4 answers by 3 workers" in load(project, answers=TABLE)
    assert project.mentions.order_by("id").values_list("entity", "source")[0] == ("stars", "crowd")
    assert committed(project) == (0, 0) and planned_run(project).labels == 4
    assert all(worker.standing.any() for worker in project.workers.all())
    (first,) = labelled_corpus(project, knowledge_base(project))[0][0].mentions
    assert [answer.shown for answer in first.answers] == [["port", "stars"]] * 3
    assert set(project.tasks.values_list("purpose", flat=True)) == {Purpose.IMPORTED}
    assert ApiWorker(project).task()["document"] == "1"


def test_imported_workers_are_nameless_and_cannot_sign_in(load):
    project, other = with_ids(), with_ids()
    for one in (project, other):
        load(one, answers=TABLE)
    digests = list(project.workers.values_list("token_digest", flat=True))
    assert not other.workers.filter(token_digest__in=digests).exists()
    for token in ("ann", digests[0], digests[0].removeprefix("imported:")):
        url = f"/api/v1/projects/{project.slug}/next"
        reply = web_client().post(url, {}, "application/json", headers={"authorization": f"Bearer {token}"})
        assert reply.status_code == 401


def test_a_longer_table_adds_only_what_is_new(load):
    project = with_ids()
    load(project, answers=TABLE)
    printed = load(project, answers=TABLE + "bo;m1;;orbo\nann;m1;;port\n")
    assert (
        "Imported 1 answer" in printed and "Skipped 4" in printed and "differ from the first (1)" in printed
    )
    assert sorted(project.workers.values_list("imported", flat=True)) == [1, 2, 2]


def test_own_export_loads_elsewhere_with_its_documents_and_never_counts_twice_at_home(load, tmp_path):
    home = make_project(3, min_answers=1, max_answers=1)
    worker = ApiWorker(home)
    for choice in ({"entity": "orbo"}, {"outcome": "not_in_kb"}, {"outcome": "unsure"}):
        worker.answer(worker.task(), **choice, more=False)
    command("export", home.slug, "--format", "answers", "--out", tmp_path / "out.csv")
    table, away = (tmp_path / "out.csv").read_bytes(), make_project(0, min_answers=1, max_answers=1)
    load(away, documents=jsonl(map(document, range(3))), answers=table)
    assert (choices(away), results(away)) == (choices(home), results(home))
    assert [t.shown for t in away.tasks.order_by("mention")] == [
        t.shown for t in home.tasks.order_by("mention")
    ]
    assert "this very project (3)" in load(home, answers=table) and home.answers.count() == 3


def as_json(choice):
    form = [{"pick": {"port": choice == "port", "none": choice == "none"}, "comment": "easy"}]
    return '"' + json.dumps(form).replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("headings", "cells", "words"),
    [
        ("Answer.pick", str, []),
        (
            "Answer.pick,Answer.comment",
            lambda choice: f"{choice},easy",
            ["--answer-columns", "choice=Answer.pick"],
        ),
        ("Answer.pick.port,Answer.pick.none", lambda choice: f"{choice == 'port'},{choice == 'none'}", []),
        ("Answer.taskAnswers", as_json, ["--answer-columns", "choice=Answer.pick"]),
    ],
)
def test_turk_results_lose_repeats_and_rejected_work(load, headings, cells, words):
    rows = [
        ("a1,W1,Approved,7,m0", "port"),
        ("a1,W1,Approved,7,m0", "port"),
        ("a2,W2,Rejected,1,m0", "none"),
        ("a3,W2,Submitted,9,m1", "none"),
        ("a4,W3,Submitted,9,m1", ""),
    ]
    project = with_ids()
    printed = load(
        project, *words, answers=TURK.format(headings) + "".join(f"{r},{cells(c)}\n" for r, c in rows)
    )
    assert choices(project) == [("entity", "port"), ("none", None)]
    assert sorted(project.answers.values_list("seconds", flat=True)) == [7, 9]
    assert "repeated assignments (1); rejected assignments (1); assignments with no choice (1)" in printed


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE + "di;m9;;port\n", "line 6: the project has no mention 'm9'"),
        (TABLE + "di;m1;;absent\n", "line 6: the choice 'absent' fits no entity"),
        (TABLE + "di;m1;port;\n", "line 6: the `choice` cell is empty"),
        (
            "worker,document,start,end,mention,choice\na,0,16,20,Orbo,port\n",
            "line 2: .* is 'vela', not 'Orbo'",
        ),
        ("worker,choice\na,port\n", "no column `mention` or `document`"),
        (TURK.format("Answer.a,Answer.b") + "a1,W1,Approved,7,m0,port,x\n", "Say which is the choice"),
    ],
)
def test_a_bad_table_stores_neither_answers_nor_the_documents_beside_it(load, table, cause):
    project = with_ids()
    before = Document.objects.count(), Answer.objects.count()
    with pytest.raises(CommandError, match=f"answers.csv.*{cause}"):
        load(project, documents=jsonl([document("new")]), answers=table)
    assert (Document.objects.count(), Answer.objects.count(), project.workers.count()) == (*before, 0)


KILLED = """
import os, signal, sys, django
sys.path.insert(0, "platform")
django.setup()
from django.core.management import call_command
from annotation.actions import opening
opening.DOCUMENTS = opening.ANSWERS = 1
steps, open_documents = iter(range(int(sys.argv[1]))), opening._open_documents
def dying(project):
    more = open_documents(project)
    if next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return more
opening._open_documents = dying
call_command(*sys.argv[2:])
"""


def killed_load(tmp_path, steps):
    """Of three documents with an answer each, after so many of its five steps. Gives the command too."""
    project, path = make_project(0, KB), tmp_path / "a.jsonl"
    path.write_bytes(jsonl(document(n, gold="port") for n in range(3)))
    words = ["load", project.slug, "--documents", str(path), "--labels", "answers"]
    assert subprocess.run([sys.executable, "-c", KILLED, str(steps), *words]).returncode == -signal.SIGKILL
    project.jobs.filter(state=Job.State.RUNNING).update(state=Job.State.FAILED)  # as `recover_jobs` would
    return project, words


def test_a_load_killed_before_it_is_accepted_shows_nothing_and_can_be_repeated(tmp_path):
    project, words = killed_load(tmp_path, 0)
    tend_projects()
    assert not any(rows.exists() for rows in (project.mentions, project.answers, project.workers))
    assert exported(project) == []
    assert "Imported 3 answers by 1 worker" in command(*words)
    assert not Document.objects.filter(loading_into=project).exists() and not project.staged_answers.exists()


def test_an_export_has_all_of_an_upload_that_was_killed_while_it_opened(tmp_path):
    project, _ = killed_load(tmp_path, 1)
    assert project.mentions.count() == 1
    assert [(entity, answers) for entity, _, answers in results(project)] == [("port", 1)] * 3


def test_job_workers_finish_an_upload_that_was_killed_while_it_opened(tmp_path):
    project, words = killed_load(tmp_path, 4)
    assert project.answers.count() == 2
    tend_projects()
    run_job(project.jobs.get(kind=Job.Kind.LOAD, state=Job.State.QUEUED).pk)
    assert project.workers.get().imported == project.answers.count() == 3
    assert "Skipped 3 answers" in command(*words)
