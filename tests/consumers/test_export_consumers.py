"""Exports, opened by the libraries that people open them with."""

import os
import shutil

import pytest

from annotation.actions.projects import delete_project
from tests.exports.study import TEXT, export, make_study, table
from tests.support import command

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"


@pytest.fixture(scope="module")
def study(database):
    project = make_study(41, title="Harbours: of Vela")
    yield project
    delete_project(project)


def test_datasets_loads_every_config_with_its_types_and_splits(study, tmp_path):
    import datasets
    from huggingface_hub import DatasetCard

    folder = tmp_path / "dataset"
    export(study, folder, "huggingface", "--license", "cc-by-4.0")

    def load(*config):
        return datasets.load_dataset(str(folder), *config, cache_dir=str(tmp_path / "cache"))

    links, documents, soft = load(), load("documents"), load("soft_labels")
    assert list(links) == ["train", "validation", "test"]
    for split in links:
        texts = dict(zip(documents[split]["document"], documents[split]["text"], strict=True))
        assert set(texts.values()) == {TEXT}
        assert all(texts[row["document"]][row["start"] : row["end"]] == "Vela" for row in links[split])
        assert list(soft[split]["document"]) == list(links[split]["document"])
    entities = {row["document"]: row["entity"] for split in links.values() for row in split}
    assert (len(entities), entities["0"], entities["3"]) == (41, None, "007")
    assert soft["train"].features["probabilities"].feature.dtype == "float64"

    answers = load("answers")
    assert sum(answers.num_rows.values()) == study.answers.count()
    assert answers["test"].features["suggestion"].dtype == "string"  # though every cell is null
    assert set(entities.values()) - {None} <= set(load("entities")["train"]["entity"])
    assert list(load("workers")["train"]["worker"]) == ["worker-1", "worker-2", "worker-3"]
    assert DatasetCard.load(folder / "README.md").data.license == "cc-by-4.0"


@pytest.mark.parametrize(
    "credit", [[], ["--license", "mit", "--creator", "A lab", "--url", "https://lab.example"]]
)
def test_mlcroissant_reads_every_record_set_of_a_release(study, tmp_path, credit):
    import mlcroissant

    command("release", study.slug, f"v{len(credit)}-draft", "--out", tmp_path / "release.zip", *credit)
    shutil.unpack_archive(tmp_path / "release.zip", tmp_path)
    dataset = mlcroissant.Dataset(tmp_path / "croissant.json")
    records = {part.id: list(dataset.records(part.id)) for part in dataset.metadata.record_sets}
    assert sum(len(rows) for name, rows in records.items() if name.startswith("links_")) == 41
    assert {row["links_train/mention"] for row in records["links_train"]} == {b"Vela"}
    assert any(b"port" in row["answers_train/candidates"] for row in records["answers_train"])
    assert bool(dataset.metadata.creators) == bool(credit)


def test_gensim_finds_a_mentions_entity_nearest_to_it(study, tmp_path):
    from gensim.models import KeyedVectors

    def vectors(format):
        export(study, tmp_path / f"{format}.vec.gz", format)
        return KeyedVectors.load_word2vec_format(tmp_path / f"{format}.vec.gz")

    mentions, entities = vectors("crowd-features"), vectors("entity-vectors")
    assert (len(mentions), mentions.vector_size) == (41, study.crowd_dimensions)
    assert [entities.similar_by_vector(mentions[f"{n}:19-23"])[0][0] for n in (3, 4)] == ["007", "port"]


def test_crowd_kit_aggregates_the_answers(study, tmp_path):
    import pandas as pd
    from crowdkit.aggregation import MajorityVote

    export(study, tmp_path / "answers.csv", "answers")
    answers = pd.read_csv(tmp_path / "answers.csv", dtype=str, keep_default_na=False)
    answers = answers[~answers.outcome.isin(["unsure", "bad_span"])]
    answers["task"] = answers.document + ":" + answers.start + "-" + answers.end
    labels = MajorityVote().fit_predict(answers.rename(columns={"choice": "label"}))
    by_crowd = table(study, "csv", "--source", "crowd")
    assert len(by_crowd) > 10
    assert all(labels[f"{row['document']}:19-23"] == row["entity"] for row in by_crowd)
