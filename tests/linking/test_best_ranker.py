import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.records import NIL, Candidate, Document, Entity, Mention
from annotation.search import NameIndex
from learning.linking.arrays import nearest
from learning.linking.best import Best
from learning.linking.case import examine
from learning.linking.corpus import Corpus
from learning.linking.encoder import Contexts, Encoder
from learning.linking.knowledge import KnowledgeBase
from learning.linking.lexicon import Lexicon
from learning.linking.memory import Memory, precedent_features
from learning.linking.options import Options
from learning.linking.settings import Settings
from learning.linking.survey import Sources
from tests.linking import league
from tests.linking.league import accuracy, answered, blind, relabelled, stories, story


class World:
    """`best` without its networks, which tests/linking/test_linker_runs.py adds."""

    def __init__(self, folder, kb=league.KB):
        self.settings = Settings(folder, encoder="")
        self.index = NameIndex.build(folder / "names", kb.entities)
        no_vectors = np.zeros((len(kb), 1))
        self.sources = Sources(Lexicon(kb), self.index, Encoder(self.settings), no_vectors)
        self.unseen = stories(30, self.index, seed=1)

    def fit(self, documents):
        case = examine(self.sources, None, documents)
        best, probabilities = Best.fit(case, self.settings, None)
        return best, case.suggestions(probabilities)

    def link(self, best, documents):
        case = examine(self.sources, None, blind(documents), best.memory)
        return case.suggestions(best.probabilities(case, self.settings))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("league"))


@pytest.fixture(scope="module")
def taught(world):
    return world.fit(stories(34, world.index))[0]


def test_without_labels_the_prior_leads_and_a_full_name_tells_its_short_form(world):
    alone = story(1, [("Vela", "town")], world.index)
    both = Document("2", "Vela Rovers won. Vela are top.", mentions=[Mention(0, 11, []), Mention(17, 21, [])])
    [[first]], [[_, second]] = world.fit(blind([alone]))[1], world.fit([both])[1]
    assert next(iter(first)) == "town Vela"
    assert second["club Vela"] > 3 * first["club Vela"]


def test_first_hundred_labels_teach_senses_and_nil(world, taught):
    untaught = world.fit(blind(world.unseen))[1]
    assert accuracy(world.unseen, untaught) < 0.5
    assert accuracy(world.unseen, world.link(taught, world.unseen)) > 0.9


def test_noisy_answers_teach_more_than_the_workers_know(world):
    rng = random.Random(0)

    def guess(mention):
        wrong = [c for c in (NIL, *(c.id for c in mention.candidates[:2])) if c != mention.gold]
        return answered(mention, mention.gold if rng.random() < 0.7 else rng.choice(wrong), 0.7 / 0.15)

    documents = stories(150, world.index)
    verdicts = league.verdicts(documents, world.fit(relabelled(documents, guess))[1])
    confidence, right = np.mean(verdicts, axis=0)
    assert right > 0.78
    assert abs(confidence - right) < 0.12


def test_answers_that_say_next_to_nothing_change_next_to_nothing(world):
    before = world.fit(blind(world.unseen))[1]
    after = world.fit(relabelled(world.unseen, lambda mention: answered(mention, NIL, 1.02)))[1]
    assert max(abs(a[0][NIL] - b[0][NIL]) for a, b in zip(before, after, strict=True)) < 0.02


def test_answers_on_a_name_do_not_reach_its_suggestions_in_the_same_document(world):
    others = stories(34, world.index)
    twice = story("twice", [("Vela", "town"), ("Orbon", "town"), ("Vela", "town")], world.index)

    def suggested(choice):
        first, *rest = blind([twice])[0].mentions
        document = replace(twice, mentions=[answered(first, choice, 1e6), *rest])
        return world.fit([document, *others])[1][0]

    agreed, contradicted = suggested("town Vela"), suggested("club Vela")
    for place in (0, 2):
        assert contradicted[place]["club Vela"] == pytest.approx(agreed[place]["club Vela"], abs=0.02)


def test_entity_found_by_search_is_offered_for_the_name_elsewhere(world):
    def nickname(key):
        return Document(key, f"The Zebras lost, {key}.", mentions=[Mention(4, 10, [])])

    found = relabelled([nickname("a")], lambda mention: answered(mention, "club Tamist", 100))
    [own], [elsewhere] = world.fit([*found, nickname("b")])[1]
    assert "club Tamist" not in own
    assert next(filter(None, elsewhere)) == "club Tamist"


def test_saved_ranker_gives_the_same_suggestions(world, taught, tmp_path):
    taught.save(tmp_path)
    assert world.link(Best.load(tmp_path), world.unseen) == world.link(taught, world.unseen)


@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from(["Vela", "Rovers", "北京", "😀", "(", "\n", "9", " ", "é"]), min_size=1, max_size=8
    )
)
def test_any_mentions_get_ranked_probabilities(world, taught, pieces):
    ends = np.cumsum([len(piece) for piece in pieces]).tolist()
    mentions = [Mention(start, end, []) for start, end in zip([0, *ends], ends, strict=False)]
    for suggestion in world.link(taught, [Document("d", "".join(pieces), mentions=mentions)])[0]:
        chances = list(suggestion.values())
        assert NIL in suggestion
        assert chances == sorted(chances, reverse=True)
        assert 0 < sum(chances) < 1.0001


def test_descriptions_link_entities_in_a_kb_without_links(tmp_path):
    kb = KnowledgeBase(
        [
            Entity("north", "Vela (north)", "A town beside Kisberg."),
            Entity("south", "Vela (south)", "A town beside Dunist."),
            Entity("Kisberg", "Kisberg", "A hill."),
            Entity("Dunist", "Dunist", "A hill."),
            Entity("Orbon", "Orbon", "A singer born in Kisberg."),
            Entity("Tamon", "Tamon", "A singer born in Dunist."),
        ]
    )
    world = World(tmp_path, kb)
    offered = [Candidate("north", 0.5), Candidate("south", 0.5)]
    documents = [
        Document(singer, f"Vela welcomed {singer}.", mentions=[Mention(0, 4, offered)])
        for singer in ("Orbon", "Tamon")
    ]
    [first], [second] = world.fit(documents)[1]
    assert first["north"] > first["south"]
    assert second["south"] > second["north"]


def test_votes_from_a_like_context_say_more_and_a_documents_own_say_nothing(world):
    documents = [story(n, [("Vela", kind)], world.index) for n, kind in enumerate(["town", "club", "town"])]
    corpus = Corpus(world.sources.lexicon, [*documents[:2], *blind(documents[2:])])
    contexts = Contexts(*[np.array([[1, 0], [0, 1], [1, 0]], "f")] * 3)
    options = Options(corpus.offered)
    say = precedent_features(Memory.of(corpus, contexts), corpus, options, contexts)["name_document_say"]
    by_entity = options.matrix(say).toarray()
    town, club = (by_entity[:, league.KB.rows[f"{kind} Vela"]] for kind in ("town", "club"))
    assert town[2] > 10 * club[2] > 0
    assert town[0] == club[1] == 0


def test_a_documents_own_votes_displace_no_others(world):
    documents = [story(n, [("Vela", "town")], world.index) for n in range(40)]
    contexts = Contexts(*np.ones((3, 40, 2), "f"))
    corpus = Corpus(world.sources.lexicon, documents)
    options = Options(corpus.offered)
    say = precedent_features(Memory.of(corpus, contexts), corpus, options, contexts)["name_document_say"]
    assert len(set(options.runs.max(say).round(5))) == 1


@pytest.mark.parametrize("size", [0, 3, 1024, 5000])
def test_nearest_vectors_are_those_of_a_full_sort(size):
    rng = np.random.default_rng(size)
    queries, vectors = rng.standard_normal((20, 8), "f"), rng.standard_normal((size, 8), "f")
    assert np.array_equal(nearest(queries, vectors, 6)[0], np.argsort(-queries @ vectors.T)[:, :6])
