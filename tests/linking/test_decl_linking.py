"""A made-up project: the words around a name decide its entity, and only labels can reveal how."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from annotation.errors import InputError
from annotation.records import NIL, Answer, Candidate, Consensus, Document, Entity, Mention, Outcome
from learning.linking import dcnn_training
from learning.linking.boosting import DEPTH, DeclClassifier, Ensemble
from learning.linking.decl import DeepCrowdFeatures, fold_of
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

SETTINGS = Settings(cache=Path(), crowd_dimensions=16, device="cpu")
NAMES = ["Vela", "Orbo", "Tarn"]
CONTEXTS = {
    "town": "harbour ferry mayor streets market bridge",
    "band": "guitar album tour singer drums stage",
    NIL: "recipe oven flour butter sugar spoon",
}
KB = KnowledgeBase(
    Entity(f"{name} {kind}", f"{name} ({kind})") for name in NAMES for kind in ("town", "band")
)


def make_documents(count, seed):
    draw = random.Random(seed)
    documents = []
    for number in range(count):
        name, kind = draw.choice(NAMES), draw.choice(list(CONTEXTS))
        candidates = [Candidate(f"{name} town", 0.5), Candidate(f"{name} band", 0.5)]
        mention = Mention(0, len(name), candidates, gold=kind and f"{name} {kind}")
        text = " ".join([name, *draw.choices(CONTEXTS[kind].split(), k=8)])
        documents.append(Document(f"{seed}-{number}", text, mentions=[mention]))
    return documents


TRAIN, NEW = make_documents(300, seed=0), make_documents(90, seed=1)


def relabelled(documents, change):
    return [
        replace(d, mentions=[replace(m, **{"gold": None} | change(m)) for m in d.mentions]) for d in documents
    ]


def unlabelled(documents):
    return relabelled(documents, lambda mention: {})


def crowd_answers(mention):
    shown = [candidate.id for candidate in mention.candidates]
    outcome = Outcome.ENTITY if mention.gold else Outcome.NOT_IN_KB
    return {"answers": [Answer(worker, shown, outcome, mention.gold or None) for worker in (1, 2)]}


def crowd_consensus(mention):
    return crowd_answers(mention) | {"consensus": Consensus({mention.gold: 0.9}, {mention.gold: 50.0})}


def cosines(deep, documents=NEW):
    return np.array([row[0] for row in deep.similarities(KB, documents)])


def accuracy(deep):
    mentions = [document.mentions[0] for document in NEW]
    best = cosines(deep).argmax(axis=1)
    return np.mean(
        [m.candidates[place].id == m.gold for m, place in zip(mentions, best, strict=True) if m.gold]
    )


@pytest.fixture(scope="module")
def deep():
    return DeepCrowdFeatures.fit(KB, TRAIN, SETTINGS)


@pytest.fixture(scope="module")
def untrained():
    return DeepCrowdFeatures.fit(KB, unlabelled(TRAIN), SETTINGS)


@pytest.fixture(scope="module")
def classifier(deep):
    return DeclClassifier.fit(KB, TRAIN, deep, SETTINGS)


def test_gold_labels_teach_what_the_text_alone_does_not(deep, untrained):
    assert accuracy(untrained) < 0.8
    assert accuracy(deep) > 0.95


@pytest.mark.parametrize("labels", [crowd_answers, crowd_consensus])
def test_the_crowd_teaches_as_gold_does(untrained, labels):
    assert accuracy(DeepCrowdFeatures.fit(KB, relabelled(TRAIN, labels), SETTINGS, untrained)) > 0.95


def test_training_in_half_precision_learns_too(untrained, monkeypatch):
    monkeypatch.setattr(dcnn_training, "mixed_precision", lambda device: torch.autocast("cpu"))
    assert accuracy(DeepCrowdFeatures.fit(KB, TRAIN, SETTINGS, untrained)) > 0.95


def test_a_mentions_similarity_owes_nothing_to_the_labels_of_its_fold(deep):
    own = [document for document in TRAIN if fold_of(document) == 0]
    others = [document for document in TRAIN if fold_of(document) == 1]
    wrong = relabelled(own, lambda mention: {"gold": mention.candidates[0].id})
    changed = {document.id: document for document in wrong}
    misled = DeepCrowdFeatures.fit(KB, [changed.get(d.id, d) for d in TRAIN], SETTINGS)
    assert np.array_equal(cosines(misled, own), cosines(deep, own))
    assert not np.allclose(cosines(misled, others), cosines(deep, others), atol=0.1)


def test_a_refit_keeps_word_vectors_and_learning_and_leaves_the_previous_fit_alone(deep):
    before = cosines(deep)
    refitted = DeepCrowdFeatures.fit(KB, TRAIN + make_documents(30, seed=2), SETTINGS, deep)
    assert refitted.words is deep.words
    assert accuracy(refitted) > 0.95
    assert np.array_equal(cosines(deep), before)


def test_much_new_text_or_other_settings_start_again(deep):
    assert (
        DeepCrowdFeatures.fit(KB, unlabelled(make_documents(300, 3)), SETTINGS, deep).words is not deep.words
    )
    smaller = DeepCrowdFeatures.fit(KB, unlabelled(TRAIN), replace(SETTINGS, crowd_dimensions=5), deep)
    assert smaller.features(KB, NEW).mentions.shape == (len(NEW), 5)


def test_a_refit_is_needed_when_labels_have_grown_by_a_fifth(deep, untrained):
    assert not deep.needs_refit(TRAIN + NEW[:10])
    assert deep.needs_refit(TRAIN + NEW)
    assert not untrained.needs_refit(unlabelled(TRAIN))
    assert untrained.needs_refit(TRAIN[:1])


def test_saved_models_give_the_same_results(deep, classifier, tmp_path):
    deep.save(tmp_path)
    classifier.save(tmp_path)
    loaded = DeepCrowdFeatures.load(tmp_path, SETTINGS)
    assert np.array_equal(cosines(loaded), cosines(deep))
    assert not loaded.needs_refit(TRAIN)
    assert DeepCrowdFeatures.load(tmp_path, replace(SETTINGS, crowd_dimensions=5)).needs_refit(TRAIN)
    assert DeclClassifier.load(tmp_path, loaded).suggest(KB, NEW) == classifier.suggest(KB, NEW)
    assert {path.suffix for path in tmp_path.iterdir()} == {".safetensors", ".json"}


def test_without_labels_or_documents_the_cosine_compares_texts():
    kb = KnowledgeBase([Entity("city", "北京", "中国的首都"), Entity("dish", "北京", "一种烤鸭菜肴")])
    mention = Mention(0, 2, [Candidate("dish", 0.5), Candidate("city", 0.5)])
    documents = [Document("d", "北京是中国的首都", mentions=[mention])]
    [[(dish, city)]] = DeepCrowdFeatures.fit(kb, [], SETTINGS).similarities(kb, documents)
    assert city > dish


def test_a_users_word_vectors_are_used(tmp_path):
    (tmp_path / "v.txt").write_text("3 2\nguitar 1 0\nband 1 0.1\ntown -1 0\n")
    deep = DeepCrowdFeatures.fit(KB, [], replace(SETTINGS, word_vectors=tmp_path / "v.txt"))
    assert deep.words.words == ["guitar", "band", "town"]


def test_empty_and_wordless_input_is_served(classifier):
    mentions = [Mention(0, 1, []), Mention(2, 3, [Candidate("lost", 1)], gold="lost")]
    documents = [Document("a", "? !", mentions=mentions), Document("b", "", mentions=[])]
    deep = DeepCrowdFeatures.fit(KnowledgeBase([]), documents, SETTINGS)
    [[none, one], []] = deep.similarities(KB, documents)
    assert none.shape == (0,)
    assert np.isfinite(one).tolist() == [True]
    assert deep.similarities(KB, []) == classifier.suggest(KB, []) == []
    assert classifier.suggest(KB, documents)[0][0] == {NIL: 1.0}


def test_progress_rises_and_can_cancel(untrained):
    shares = []

    def cancel_halfway(step, done):
        shares.append(done)
        if done > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        DeepCrowdFeatures.fit(KB, TRAIN, SETTINGS, untrained, cancel_halfway)
    assert shares == sorted(shares)


def test_the_classifier_links_and_says_nil_when_all_candidates_are_negative(classifier):
    distributions = [row[0] for row in classifier.suggest(KB, unlabelled(NEW))]
    right = [next(iter(d)) == new.mentions[0].gold for d, new in zip(distributions, NEW, strict=True)]
    assert np.mean(right) > 0.9
    assert [sum(distribution.values()) for distribution in distributions] == pytest.approx([1] * len(NEW))


@pytest.mark.parametrize("labels", [crowd_answers, crowd_consensus])
def test_tfidf_alone_learns_from_the_crowd(labels):
    classifier = DeclClassifier.fit(KB, relabelled(TRAIN, labels), None, SETTINGS)
    found = [next(iter(row[0])) for row in classifier.suggest(KB, NEW)]
    assert np.mean([entity == new.mentions[0].gold for entity, new in zip(found, NEW, strict=True)]) > 0.8


@pytest.mark.parametrize("documents", [[], unlabelled(TRAIN), relabelled(TRAIN, lambda m: {"gold": NIL})])
def test_the_classifier_says_that_it_needs_labels(documents):
    with pytest.raises(InputError, match="learn from labels"):
        DeclClassifier.fit(KB, documents, None, SETTINGS)


def test_stored_trees_score_as_scikit_learn_does():
    features = np.random.default_rng(0).random((200, 6), np.float32)
    matches = features[:, 0] * features[:, 1] > features[:, 2] * features[:, 3]
    fitted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=DEPTH), n_estimators=9, random_state=0)
    fitted.fit(features, matches)
    expected = fitted.decision_function(features) * fitted.estimator_weights_.sum() / 2
    assert Ensemble.of(fitted).log_odds(features) == pytest.approx(expected)
