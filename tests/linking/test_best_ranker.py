import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.records import NIL, Document, Mention
from annotation.search import NameIndex
from learning.linking.best import Best
from learning.linking.case import examine
from learning.linking.encoder import Encoder
from learning.linking.lexicon import Lexicon
from learning.linking.settings import Settings
from learning.linking.survey import Sources
from tests.linking import league
from tests.linking.league import accuracy, answered, blind, relabelled, stories, story


class World:
    """`best` without its networks, which tests/linking/test_linker_runs.py adds."""

    def __init__(self, folder):
        self.settings = Settings(folder, encoder="")
        self.index = NameIndex.build(folder / "names", league.KB.entities)
        no_vectors = np.zeros((len(league.KB), 1))
        self.sources = Sources(Lexicon(league.KB), self.index, Encoder(self.settings), no_vectors)
        self.unseen = stories(30, self.index, seed=1)

    def fit(self, documents):
        case = examine(self.sources, None, documents)
        best, probabilities = Best.fit(case, self.settings, None)
        return best, case.suggestions(probabilities)

    def link(self, best, documents):
        case = examine(self.sources, None, blind(documents), best.votes)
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
