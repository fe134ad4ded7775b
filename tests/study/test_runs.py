"""Training, linking and simulating through the commands, on the demo's data."""

import pytest
from django.core.management import CommandError

from learning.chores import is_due
from learning.linking.pretrained import identity
from learning.models import Run
from tests.support import (
    DEMO,
    ApiWorker,
    command,
    configure,
    document,
    exported,
    load,
    make_demo,
    make_project,
    read_jsonl,
    settle,
)

pytestmark = pytest.mark.usefixtures("projects")

DOCUMENTS = read_jsonl(DEMO / "documents.jsonl")
TRUTH = {(d["id"], m["start"]): m["gold"] for d in DOCUMENTS for m in d["mentions"]}


def answer_truly(worker, count):
    reply = worker.next()
    for number in range(1, count + 1):
        entity = TRUTH[reply["task"]["document"], reply["task"]["start"]]
        reply = worker.answer(reply["task"], entity, None if entity else "not_in_kb", more=number < count)


def train(project, *options):
    printed = command("train", project.slug, *options)
    project.refresh_from_db()
    return printed


def suggestions(project):
    return list(project.mentions.order_by("id").values_list("suggestion", flat=True))


def test_runs_follow_the_answers_and_can_be_rolled_back():
    project = make_demo(blind_share=0, quality_control="off")
    reader = ApiWorker(project)
    held = reader.task()
    train(project)
    first = suggestions(project)
    assert all(first)
    assert reader.task() == held
    assert "too little new" in train(project)

    answer_truly(ApiWorker(project), 60)
    train(project)
    assert (project.run, project.runs.get(number=2).answers) == (2, 60)
    assert suggestions(project) != first
    assert ApiWorker(project).task()["run"] == 2
    assert not [path for path in project.folder.rglob("*") if path.suffix in (".pt", ".pkl", ".pickle")]

    configure(project, seed=7)
    assert "differ from its own: seed" in train(project, "--roll-back-to", 1)
    assert (project.run, suggestions(project)) == (1, first)


def test_a_failed_run_says_why_and_leaves_the_last_good_one_live(tmp_path):
    project = make_project()
    train(project)
    before = suggestions(project)
    configure(project, encoder=tmp_path)
    with pytest.raises(CommandError, match="encoder"):
        train(project)
    failed = project.runs.get(number=2)
    assert (failed.state, "encoder" in failed.reason) == (Run.State.FAILED, True)
    project.refresh_from_db()
    assert (project.run, suggestions(project)) == (1, before)
    configure(project, encoder="")
    assert not is_due(project)


def test_a_run_of_another_linker_version_is_replaced_before_it_links(tmp_path, monkeypatch):
    project = make_project()
    train(project)
    monkeypatch.setattr("learning.actions.training.LINKER_VERSION", -1)
    assert not is_due(project)  # an upgrade alone reopens no mention
    (tmp_path / "in.jsonl").write_text('{"id": "new", "text": "Ships sail from Vela."}')
    command("link", project.slug, tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")
    project.refresh_from_db()
    assert project.run == 2
    assert [run.number for run in project.runs.filter(has_weights=True)] == [2]


def test_a_run_whose_encoder_has_changed_is_trained_anew_and_does_not_link_meanwhile(tmp_path, monkeypatch):
    project = make_project()
    train(project)
    for module in ("learning.actions.training", "learning.linking.encoder"):
        monkeypatch.setattr(f"{module}.identity", lambda name: "other")
    (tmp_path / "in.jsonl").write_text('{"id": "new", "text": "Ships sail from Vela."}')
    link = "link", project.slug, tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl"
    with pytest.raises(CommandError, match="has changed"):
        command(*link)
    assert "Trained run 2" in train(project)
    command(*link)


def test_an_encoder_folder_is_told_by_what_it_holds(tmp_path):
    for name, weights in ("first", b"1"), ("moved", b"1"), ("changed", b"2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.safetensors").write_bytes(weights)
    first, moved, changed = (identity(str(tmp_path / name)) for name in ("first", "moved", "changed"))
    assert first == moved != changed


@pytest.mark.parametrize("name", ["link", "relate"])
def test_json_lines_are_not_written_under_the_name_of_a_table(name, tmp_path):
    with pytest.raises(CommandError, match="JSON Lines"):
        command(name, make_project().slug, DEMO / "documents.jsonl", "--out", tmp_path / "out.CSV")
    assert not (tmp_path / "out.CSV").exists()


def test_a_run_forgets_withdrawn_answers():
    documents = [document(n, f"{n} ships sail from Vela.") for n in range(12)]
    project = make_project(documents, min_answers=3, max_answers=3)
    train(project)
    untaught, workers = suggestions(project), [ApiWorker(project) for _ in range(3)]
    for worker in workers * 12:
        worker.answer(worker.task())
    assert is_due(project)
    train(project)
    assert suggestions(project) != untaught
    for worker in workers:
        worker.call("withdraw")
    assert is_due(project)
    train(project)
    assert suggestions(project) == untaught
    assert [run.number for run in project.runs.filter(has_weights=True)] == [3]


def test_no_run_reopens_a_study_whose_workers_have_been_sent_home():
    project = make_project(12, quality_control="off", target_accuracy=0.6)
    train(project)
    for _ in range(4):
        worker = ApiWorker(project)
        while task := worker.next().get("task"):
            worker.answer(task)
        settle(project)
    assert worker.next()["state"] == "done"
    assert not is_due(project)


def test_link_needs_no_documents_or_training_and_stores_nothing(tmp_path):
    project = make_project(0, DEMO / "kb.jsonl")
    command("link", project.slug, DEMO / "documents.jsonl", "--out", tmp_path / "out.jsonl")
    linked = [(d["id"], m) for d in read_jsonl(tmp_path / "out.jsonl") for m in d["mentions"]]
    assert sum(m["entity"] == TRUTH[key, m["start"]] for key, m in linked) > len(TRUTH) / 2
    assert all(0 < m["confidence"] <= 1 for _, m in linked)
    assert not project.documents.exists()


def test_a_simulation_forecasts_on_a_copy_that_no_real_worker_can_join():
    project = make_project(0, DEMO / "kb.jsonl")
    load(project.slug, DOCUMENTS[:20], labels="spans")
    printed = command("simulate", project.slug, "--truth", DEMO / "documents.jsonl")
    forecast = project.forecasts.get()
    assert "Simulated workers" in printed
    assert forecast.accuracy > dict(forecast.majority)[1]
    assert 1 <= forecast.answers_per_mention < 5
    assert forecast.simulation.answers.exists()
    assert not project.workers.exists()
    assert {mention["answers"] for mention in exported(project)} == {0}
    with pytest.raises(CommandError, match="simulation"):
        command("invite", forecast.simulation.slug)
