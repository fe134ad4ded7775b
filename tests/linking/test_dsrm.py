"""A made-up KB of four trades. Links join colleagues, and documents tell which trades meet."""

import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

from annotation.errors import InputError
from annotation.records import NIL, Candidate, Consensus, Document, Entity, Fact, Mention
from learning.linking import dsrm_training
from learning.linking.device import choose_device
from learning.linking.dsrm import Dsrm
from learning.linking.dsrm_inputs import INPUTS, entity_features, letter_trigrams
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import MOST_PARTNERS, NEGATIVES, WINDOW, Lottery, graph_pairs, mention_pairs
from learning.linking.dsrm_training import GAMMAS, Trainer, pair_loss
from learning.linking.knowledge import KnowledgeBase
from learning.linking.relatedness import measure
from learning.linking.settings import Settings

SETTINGS = Settings(cache=Path(), device="cpu")
TRADES = {"sailor": "ships and harbours", "baker": "bread from the oven", "judge": "law", "miner": "coal pit"}
MEETS = {"sailor": "baker", "baker": "sailor", "judge": "miner", "miner": "judge"}
PEOPLE = 40  # of each trade


def make_entities():
    draw = random.Random(0)
    for trade, about in TRADES.items():
        for number in range(PEOPLE):
            name = "".join(draw.choices("aeioubdklmnrst", k=7))
            links = [f"{trade}{other}" for other in draw.sample(range(PEOPLE), 6)]
            yield Entity(f"{trade}{number}", name, about, types=[trade], links=links)


KB = KnowledgeBase(make_entities())


def make_document(draw):
    trade = draw.choice(list(TRADES))
    mentions = []
    for start, own in ((0, trade), (10, MEETS[trade])):
        candidates = [Candidate(f"{other}{draw.randrange(PEOPLE)}", 0.25) for other in TRADES]
        mentions.append(Mention(start, start + 5, candidates, gold=candidates[list(TRADES).index(own)].id))
    return Document("d", f"Smith and Jones met on day {draw.random()}", mentions=mentions)


DOCUMENTS = [make_document(random.Random(number)) for number in range(1000)]


def between_trades(vectors):
    """(4, 4): the mean cosine."""
    means = vectors[: 4 * PEOPLE].reshape(4, PEOPLE, -1).mean(axis=1)
    return means @ means.T


def named(pairs):
    return {(KB.entities[a].id, KB.entities[b].id) for a, b in zip(pairs.first, pairs.second, strict=True)}


def pairs_of(*mentions):
    return mention_pairs(KB, [Document("d", "x" * 999, mentions=list(mentions))])


@pytest.fixture(scope="module")
def dsrm():
    return Dsrm.fit(KB, [], SETTINGS)


def test_a_word_is_hashed_as_its_letter_trigrams():
    cat, cats, both = letter_trigrams(["cat", "cats", "CAT, cats!"]).toarray()
    assert (cat.sum(), cats.sum(), cat @ cats) == (3, 4, 2)
    assert np.array_equal(both, cat + cats)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("entities", {"links": ["c"]}),
        ("relations", {"facts": [Fact("owns", "b")]}),
        ("types", {"types": ["ship"]}),
        ("description", {"description": "A ship"}),
    ],
)
def test_each_input_reads_its_own_kind_of_knowledge_and_no_other(name, change):
    first, others = Entity("a", "Vela", facts=[Fact("in", "b")]), [Entity("b", "Orbo"), Entity("c", "Tarn")]
    before, after = (KnowledgeBase([entity, *others]) for entity in (first, replace(first, **change)))
    changed = [i for i in INPUTS if (entity_features(before, (i,)) != entity_features(after, (i,))).nnz]
    assert changed == [name]


def test_links_and_facts_give_pairs_in_both_orders_which_are_held_out_together():
    kb = KnowledgeBase(
        [
            Entity("a", "A", links=["b", "a", "lost"]),
            Entity("b", "B"),
            Entity("c", "C", facts=[Fact("in", "b")]),
        ]
    )
    pairs = graph_pairs(kb)
    assert set(zip(pairs.first, pairs.second, strict=True)) == {(0, 1), (1, 0), (1, 2), (2, 1)}
    pairs = graph_pairs(KB)
    held_out = set(zip(pairs.first[pairs.held_out], pairs.second[pairs.held_out], strict=True))
    assert held_out and held_out == {(b, a) for a, b in held_out}
    assert not pairs.held_out[pairs.draw(5000, np.random.default_rng(0))].any()


def test_only_mentions_within_the_window_are_paired():
    starts = {"sailor0": 0, "baker0": 5 + WINDOW, "judge0": 11 + 2 * WINDOW}
    pairs = pairs_of(*(Mention(start, start + 5, gold=entity) for entity, start in starts.items()))
    assert named(pairs) == {("sailor0", "baker0"), ("baker0", "sailor0")}


def test_a_sure_consensus_gives_pairs_but_doubt_nil_and_lost_entities_do_not():
    pairs = pairs_of(
        Mention(0, 1, gold="sailor0"),
        Mention(2, 3, consensus=Consensus({"baker0": 0.95}, {})),
        Mention(4, 5, consensus=Consensus({"judge0": 0.6}, {})),
        Mention(6, 7, gold=NIL, consensus=Consensus({"miner0": 0.99}, {})),
        Mention(8, 9, gold="lost"),
    )
    assert named(pairs) == {("sailor0", "baker0"), ("baker0", "sailor0")}


def test_pairs_grow_in_proportion_to_densely_packed_mentions():
    pairs = pairs_of(*(Mention(0, 5, gold=entity.id) for entity in KB.entities))
    assert len(pairs) <= 2 * MOST_PARTNERS * len(KB)


def test_negatives_are_the_other_candidates_and_the_likely_ones_most_often():
    candidates = [Candidate("baker0", 0.5), Candidate("judge0", 0.45), Candidate("miner0", 0.05)]
    pairs = pairs_of(Mention(0, 1, gold="sailor0"), Mention(2, 3, candidates, gold="baker0"))
    examples = pairs.examples(np.zeros(400, int), np.random.default_rng(0), torch.device("cpu")).numpy()
    assert examples.shape == (400, 2 + NEGATIVES)
    assert set(examples[:, 2:].flat) == {KB.rows["judge0"], KB.rows["miner0"]}
    assert (examples[:, 2:] == KB.rows["judge0"]).mean() == pytest.approx(0.75, abs=0.04)


def test_a_lottery_keeps_to_its_row():
    lottery = Lottery(sparse.csr_array([[1e9, 0, 0], [0, 0, 0], [0, 1e-9, 0], [0, 0, 1]]))
    assert lottery.draw(torch.tensor([3, 2, 0] * 9), np.random.default_rng(0)).tolist() == [2, 1, 0] * 9


def test_the_loss_is_the_papers_softmax_and_the_right_entity_is_never_its_own_rival():
    vectors = torch.tensor([[[1, 0], [0.8, 0.6], [0.6, 0.8], [0.8, 0.6]]])
    loss = pair_loss(vectors, torch.tensor([[0, 1, 2, 1]]), gamma=5, batch_weight=0)
    assert float(loss) == pytest.approx(-np.log(np.exp(4) / (np.exp(4) + np.exp(3))))


def test_the_tables_update_follows_the_gradient_that_autograd_finds():
    network = Network.untrained(len(KB), 0)
    trainer = Trainer(network, entity_features(KB), graph_pairs(KB), 10, 0)
    bags, upstream = trainer.features.of(torch.tensor([3, 7, 50])), torch.randn(3, 300)
    before = network.table.clone().requires_grad_()
    bags.sum(before).backward(upstream)
    trainer.update_table(bags, upstream, rate=0.1)
    expected = -0.1 * torch.nn.functional.normalize(before.grad) * 300**0.5  # Adagrad's first step
    assert torch.allclose(network.table - before, expected, atol=1e-3)


def test_gamma_is_chosen_by_how_well_it_fits_held_out_pairs(dsrm):
    trainer = Trainer(dsrm.network, entity_features(KB), replace(graph_pairs(KB), batch_weight=0), 10, 0)
    right = torch.tensor([[n, n + 1, PEOPLE + n] for n in range(PEOPLE - 1)])
    assert trainer.best_gamma(right) == max(GAMMAS)
    assert trainer.best_gamma(right[:, [0, 2, 1]]) == min(GAMMAS)


def test_training_on_links_brings_colleagues_together():
    kb = KnowledgeBase(replace(entity, description="", types=[]) for entity in KB.entities)
    before = between_trades(Network.untrained(len(kb), 0).embed(entity_features(kb)))
    after = between_trades(Dsrm.fit(kb, [], SETTINGS).vectors(kb))
    assert after[0, 0] - after[0, 1] > 1.5 * (before[0, 0] - before[0, 1])


@pytest.mark.parametrize("half_precision", [False, True])
def test_linked_mentions_teach_what_the_kb_does_not_say(dsrm, half_precision, monkeypatch):
    if half_precision:  # also on hardware that only emulates it
        monkeypatch.setattr(dsrm_training, "mixed_precision", lambda device: torch.autocast("cpu"))
    before = dsrm.vectors(KB)
    sailors, _, _, miners = between_trades(Dsrm.fit(KB, DOCUMENTS, SETTINGS, dsrm).vectors(KB))
    assert abs(between_trades(before)[0, 1] - between_trades(before)[0, 2]) < 0.15
    assert sailors[1] > sailors[2] + 0.3
    assert miners[2] > miners[1] + 0.3
    assert np.array_equal(dsrm.vectors(KB), before)


def test_a_graph_still_hears_the_kb_after_labels_have_taught_something_else(dsrm, tmp_path):
    Dsrm.fit(KB, DOCUMENTS[:300], SETTINGS, dsrm).save(tmp_path)
    related, rows = measure("dsrm", KB, Dsrm.load(tmp_path, SETTINGS)), np.arange(len(KB))
    from_labels, from_kb = related.matrix(rows, rows), measure("dsrm", KB, dsrm).matrix(rows, rows)
    assert abs(from_labels - from_kb).max() > 0.2
    assert related.ties(rows) == pytest.approx(
        (from_labels.clip(0) ** 2 + from_kb.clip(0) ** 2) / 2, abs=0.01
    )


def test_an_entity_that_training_never_saw_lands_among_its_like(dsrm):
    kinds = {"description": "bakes bread in an oven"}, {"links": ["judge1", "judge2"]}
    newcomers = [Entity(f"{list(kind)} {n}", f"Xq{n}", **kind) for kind in kinds for n in range(5)]
    vectors = dsrm.vectors(KnowledgeBase([*KB.entities, *newcomers]))
    closeness = (vectors[-10:] @ vectors[:-10].T).reshape(2, 5, 4, PEOPLE).mean(axis=(1, 3))
    assert closeness.argmax(axis=1).tolist() == [1, 2]


def test_a_fit_repeats_with_its_seed_and_is_not_redone_for_the_same_kb(dsrm):
    assert np.array_equal(Dsrm.fit(KB, [], SETTINGS).vectors(KB), dsrm.vectors(KB))
    assert np.array_equal(Dsrm.fit(KB, [], SETTINGS, dsrm).vectors(KB), dsrm.vectors(KB))


def test_a_new_version_of_the_kb_starts_from_the_old_network(dsrm):
    grown = KnowledgeBase([*KB.entities, *(Entity(f"new{n}", f"new {n}") for n in range(400))])
    refitted = Dsrm.fit(grown, [], SETTINGS, dsrm)
    assert len(refitted.network.table) > len(dsrm.network.table)
    assert 0.8 < np.vecdot(refitted.vectors(grown), dsrm.vectors(grown)).mean() < 0.9999


def test_a_saved_model_gives_the_same_vectors_and_holds_no_pickle(dsrm, tmp_path):
    dsrm.save(tmp_path)
    loaded = Dsrm.load(tmp_path, SETTINGS)
    assert np.allclose(loaded.vectors(KB), dsrm.vectors(KB), atol=1e-3)
    assert loaded.gamma == dsrm.gamma
    assert {path.suffix for path in tmp_path.iterdir()} == {".safetensors", ".json"}


@pytest.mark.parametrize("names", [[], [""], ["?", "北京", "\U0001f30d"]])
def test_a_kb_with_no_links_or_words_is_served(names):
    kb = KnowledgeBase(Entity(str(number), name) for number, name in enumerate(names))
    vectors = Dsrm.fit(kb, DOCUMENTS[:2], SETTINGS).vectors(kb)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * len(names), abs=1e-5)


def test_progress_rises_through_both_stages():
    told = []
    Dsrm.fit(KB, DOCUMENTS[:100], SETTINGS, progress=lambda step, done: told.append(done))
    assert told == sorted(told)
    assert told[-1] == 1


def test_asking_for_a_gpu_that_is_not_there_names_the_setting(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="device=auto"):
        choose_device("cuda")


def test_the_networks_can_be_imported_without_django_or_gensim():
    modules = ", ".join(f"learning.linking.{name}" for name in ("dsrm", "decl", "graph", "boosting"))
    code = f"import sys; sys.modules.update(django=None, gensim=None, tantivy=None); import {modules}"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
