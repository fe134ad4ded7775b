"""Each name is a town or a band. Towns are related to towns, and bands to bands."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.records import NIL, Candidate, Consensus, Document, Entity, Mention
from learning.linking.graph import (
    GROUP_SIZE,
    NEIGHBOURS,
    PASSAGE,
    SHORT_DOCUMENT,
    Name,
    Nodes,
    document_groups,
    edges,
    link_collectively,
    passages,
)
from learning.linking.knowledge import KnowledgeBase
from learning.linking.relatedness import DotProduct

NAMES = ["Vela", "Ozzo", "Fynn", "Kell", "Moor", "Dune"]
ABOUT = {"town": "harbour market", "band": "guitar singer"}
KB = KnowledgeBase(Entity(f"{name} {kind}", name, about) for name in NAMES for kind, about in ABOUT.items())
RELATED = DotProduct(np.tile(np.eye(2, dtype=np.float32), (len(NAMES), 1)))


def document(*towns, first=0, text="", labels=None, **fields):
    """A mention for each prior of being the town. `labels` are further fields of the last mention."""
    names, mentions = NAMES[first : first + len(towns)], []
    for place, (name, town) in enumerate(zip(names, towns, strict=True)):
        candidates = [Candidate(f"{name} town", town), Candidate(f"{name} band", 1 - town)]
        label = labels if labels and name == names[-1] else {}
        mentions.append(Mention(5 * place, 5 * place + 4, [c for c in candidates if c.prior], **label))
    return Document("d", " ".join([*names, text]), mentions=mentions, **fields)


def linked(*documents):
    """The first document's choices."""
    return [next(iter(found)) for found in link_collectively(KB, documents, RELATED)[0]]


def test_a_lone_mention_follows_its_prior_unless_its_context_says_otherwise():
    assert linked(document(0.6)) == ["Vela town"]
    assert linked(document(0.6, text="the singer and her guitar")) == ["Vela band"]


def test_an_unambiguous_name_decides_its_neighbours():
    assert linked(document(0.6, 0)) == ["Vela band", "Ozzo band"]


def test_a_seed_stays_fixed_against_all_its_neighbours():
    assert linked(document(0.94, 0, 0, 0, 0, 0))[0] == "Vela band"
    assert link_collectively(KB, [document(0.96, 0, 0, 0, 0, 0)], RELATED)[0][0]["Vela band"] == 0


def test_a_sure_prior_is_no_seed_where_the_context_disagrees():
    assert linked(document(0.96, 0, 0, 0, text="guitar"))[0] == "Vela band"


@pytest.mark.parametrize("labels", [{"gold": "Ozzo band"}, {"consensus": Consensus({"Ozzo band": 0.95}, {})}])
def test_one_settled_mention_helps_its_whole_document(labels):
    [[vela, orbo]] = link_collectively(KB, [document(0.6, 0.9, labels=labels)], RELATED)
    assert next(iter(vela)) == "Vela band"
    assert orbo == {"Ozzo band": 1}


def test_a_doubtful_consensus_is_no_seed():
    labels = {"consensus": Consensus({"Ozzo band": 0.6}, {})}
    assert linked(document(0.6, 0.9, labels=labels)) == ["Vela town", "Ozzo town"]


@pytest.mark.parametrize(
    ("fields", "other", "kind"),
    [
        ({"author": "ann"}, {"author": "ann"}, "band"),
        ({"tags": ["a", "b"]}, {"tags": ["b"]}, "band"),
        ({}, {}, "town"),
        ({"author": "ann"}, {"author": "bo", "tags": ["ann"]}, "town"),
        ({"author": "ann"}, {"author": "ann", "text": "." * SHORT_DOCUMENT}, "town"),
    ],
)
def test_short_documents_that_share_an_author_or_a_tag_are_linked_together(fields, other, kind):
    assert linked(document(0.6, **fields), document(0, first=1, **other)) == [f"Vela {kind}"]


@given(st.lists(st.tuples(st.sampled_from(["", "a", "b"]), st.lists(st.sampled_from("xyz"))), max_size=70))
def test_every_document_is_in_one_group_of_bounded_size(ties):
    groups = document_groups([Document("d", "", author, tags) for author, tags in ties])
    assert sorted(position for group in groups for position in group) == list(range(len(ties)))
    assert all(len(group) <= GROUP_SIZE for group in groups)


def test_a_long_document_is_cut_into_even_passages():
    long = Document("d", "x", mentions=[Mention(0, 1)] * (2 * PASSAGE + 10))
    assert [len(passage) for passage in passages([long], [0])] == [70, 70, 70]


def test_edges_join_nearest_nodes_of_different_names():
    kb = KnowledgeBase(Entity(str(number), "") for number in range(200))
    nodes = Nodes(kb, [Name({str(n): 0.5, str(n + 1): 0.5}, "") for n in range(0, 200, 2)])
    weights = edges(nodes, DotProduct(np.random.default_rng(0).random((200, 50)) - 0.5)).toarray()
    assert np.array_equal(weights, weights.T)
    assert not weights[nodes.names[:, None] == nodes.names].any()
    assert NEIGHBOURS <= (weights > 0).sum(axis=1).mean() <= 2 * NEIGHBOURS


@settings(max_examples=30)
@given(st.lists(st.floats(0, 1), max_size=len(NAMES)))
def test_each_mention_gets_a_distribution_best_first(priors):
    [found] = link_collectively(KB, [document(*priors)], RELATED)
    assert [sum(shares.values()) for shares in found] == pytest.approx([1] * len(priors))
    assert all(list(shares.values()) == sorted(shares.values(), reverse=True) for shares in found)


def test_a_mention_with_no_candidate_in_the_kb_is_nil():
    mentions = [Mention(0, 1, []), Mention(0, 1, [Candidate("lost", 1)])]
    assert link_collectively(KB, [Document("d", "x", mentions=mentions)], RELATED) == [[{NIL: 1}, {NIL: 1}]]
