"""A load says what it did that its user may not expect."""

import pytest
from django.core.management import CommandError

from tests.support import KB, command, document, exported, load, make_project

pytestmark = pytest.mark.usefixtures("projects")


def test_a_new_kb_version_counts_what_it_merged_and_retired():
    project = make_project()
    port, stars, _, _, orbo = KB
    said = load(project.slug, kb=[{**port, "replaces": ["ship", "never-loaded"]}, stars, orbo])
    assert "Merged 1 entity into others. Retired 1 entity that this version lacks, such as 'club'." in said
    later = load(project.slug, kb=[{**port, "name": "Vela Port"}, stars, orbo])
    assert later.strip() == "Loaded 3 entities."


def test_the_wrong_kb_is_noticed_and_the_right_one_undoes_it():
    project = make_project([document(1, gold="port"), document(2)])
    before = exported(project)
    assert "Retired 5 entities" in load(project.slug, kb=[{"id": "flu", "name": "Influenza"}])
    load(project.slug, kb=KB)
    assert exported(project) == before


def test_notes_on_unused_content_reach_the_summary():
    said = load(make_project(0).slug, [document(1, entity="port")], [{**row, "synonyms": []} for row in KB])
    assert "These fields are left out: synonyms." in said
    assert "`entity` does not count as a label" in said


def test_labels_loaded_again_as_gold_are_said_to_stay_as_they_were():
    labelled = [document(1, gold="port")]
    project = make_project(labelled, labels="spans")
    assert "count as they did when they were first loaded" in load(project.slug, labelled)
    assert exported(project)[0]["source"] == "open"


def test_a_text_with_new_labels_is_not_sent_to_be_loaded_twice():
    project = make_project([document(1)])
    with pytest.raises(CommandError, match="Its text is the same") as refusal:
        load(project.slug, [document(1, gold="port")])
    assert "another id" not in str(refusal.value)


def test_spans_that_prodigy_never_saw_keep_their_id_and_their_unused_labels_are_counted():
    project = make_project(0)
    spans = [{"start": 0, "end": 4, "kb_id": "port"}]
    said = load(project.slug, [{"id": 7, "text": "Vela thanked Orbo.", "spans": spans}])
    assert 'labels of tasks without `"answer": "accept"` (1)' in said
    sentences = [{"id": 8, "text": text, "spans": [], "_input_hash": 1} for text in ("One.", "Two.")]
    assert "Loaded 2 documents" in load(project.slug, sentences)
    assert project.documents.order_by("id").first().key == "7"


def test_the_card_says_what_imported_answers_do_not_record(tmp_path):
    project = make_project([document(1, gold="port")], labels="answers")
    command("export", project.slug, "--format", "huggingface", "--out", tmp_path / "set")
    assert "`time` is that of the import" in (tmp_path / "set/README.md").read_text()
