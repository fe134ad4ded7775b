import json
from dataclasses import replace

import numpy as np
import pytest

from annotation.errors import InputError
from annotation.records import Alias, Document, Entity, Mention, no_progress
from annotation.search import NameIndex
from learning.linking import holdout, linker
from learning.linking.encoder import Encoder
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings
from tests.linking import league
from tests.linking.league import accuracy, blind, relabelled, stories


class Study:
    def __init__(self, folder, kb=league.KB, **settings):
        self.folder, self.kb = folder, kb
        self.settings = Settings(folder / "cache", **{"encoder": "", "crowd_dimensions": 16, **settings})
        self.index = NameIndex.build(folder / "names", kb.entities)

    def train(self, run, documents, previous=None):
        folders = self.folder / run, previous and self.folder / previous
        return linker.train(self.kb, self.index, documents, self.settings, *folders, no_progress)

    def link(self, run, documents, kb=None):
        served = linker.Linker(kb or self.kb, self.index, self.settings, self.folder / run, list)
        return served.suggest(blind(documents))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("runs"))
    study.documents = stories(40, study.index)
    study.first = study.train("first", study.documents)
    return study


def test_run_is_served_from_its_folder_without_pickle(study):
    unseen = stories(20, study.index, seed=1)
    assert study.first.accepted
    assert accuracy(unseen, study.link("first", unseen)) > 0.9
    assert {path.suffix for path in (study.folder / "first").rglob("*.*")} == {".json", ".safetensors"}


def test_next_run_starts_from_the_last_and_keeps_what_has_not_changed(study):
    second = study.train("second", study.documents, "first")
    assert second.accepted
    assert second.metrics["previous_accuracy"] == study.first.metrics["held_out_accuracy"]
    for part in ("dsrm", "dcnn"):
        files = list((study.folder / "first" / part).iterdir())
        assert files
        assert all(file.samefile(study.folder / "second" / part / file.name) for file in files)
    assert [study.first.metrics["warm_start"], second.metrics["warm_start"]] == [False, True]


def test_no_network_carries_a_label_to_its_own_mention_or_to_a_copy(tmp_path):
    """Labels that are pure chance can be predicted only by having seen them."""
    study, coins = Study(tmp_path), iter(np.random.default_rng(0).permutation([0, 1] * 180))
    documents = relabelled(stories(120, study.index), lambda m: replace(m, gold=m.candidates[next(coins)].id))
    documents += [replace(document, id=f"copy of {document.id}") for document in documents]
    assert accuracy(documents, study.train("run", documents).suggestions) < 0.6


def test_run_that_is_worse_on_held_out_labels_is_not_accepted(study, tmp_path):
    untaught = study.train("untaught", blind(study.documents))
    verdict = holdout.judge(
        study.documents, holdout.keep(study.documents, untaught.suggestions, tmp_path), study.folder / "first"
    )
    assert not verdict.accepted
    assert f"against {verdict.previous_accuracy:.1%} before" in verdict.reason
    assert study.train("taught", study.documents, "untaught").accepted


def test_run_links_to_an_entity_that_came_after_it(study):
    kb = KnowledgeBase([Entity("new", "Zanzo"), *league.KB.entities])
    [[suggestion]] = study.link(
        "first", [Document("d", "We slept in Zanzo.", mentions=[Mention(12, 17, [])])], kb
    )
    assert next(filter(None, suggestion)) == "new"


def test_project_without_documents_trains_and_links(tmp_path):
    study = Study(tmp_path)
    assert study.train("run", []).suggestions == []
    assert study.link("run", [Document("d", "Nothing.", mentions=[])]) == [[]]
    [[suggestion]] = study.link("run", [league.story(1, [("Vela", "town")], study.index)])
    assert next(iter(suggestion)) == "town Vela"


def test_encoder_that_cannot_be_loaded_is_named_with_a_way_out(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match=r"The encoder '.*model' could not be loaded.*Name another model"):
        Study(tmp_path, encoder=str(model)).train("run", [])


def test_real_encoder_reads_the_context_and_finds_a_synonym(tmp_path, monkeypatch):
    kb = KnowledgeBase(
        [
            Entity("cat", "Jaguar (animal)", "A large wild cat of the rainforest", [Alias("Jaguar")]),
            Entity("firm", "Jaguar (company)", "A maker of luxury cars", [Alias("Jaguar")]),
            Entity("doctor", "Physician", "One who practises medicine"),
            Entity("diet", "National Diet", "The parliament of Japan"),
            Entity("sejm", "Sejm", "The parliament of Poland"),
        ]
    )
    study = Study(tmp_path, kb, encoder=Settings.encoder)
    texts = [
        "Jaguar hunts deer in the jungle.",
        "Jaguar sells fast sedans.",
        "Doctor needed.",
        "Parliament votes on a law in Tokyo.",
    ]
    documents = [Document(text, text, mentions=[Mention(0, text.index(" "), [])]) for text in texts]
    suggestions = study.train("run", documents).suggestions
    assert [next(filter(None, found)) for [found] in suggestions] == ["cat", "firm", "doctor", "diet"]

    monkeypatch.delattr(Encoder, "_model")  # the cache must do
    assert study.link("run", documents) == suggestions
