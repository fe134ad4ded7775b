import math
from pathlib import Path

import numpy as np
import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.errors import InputError
from annotation.records import Entity
from learning.linking.dsrm import Dsrm
from learning.linking.knowledge import KnowledgeBase
from learning.linking.relatedness import measure
from learning.linking.settings import RELATE_METHODS, Settings
from tests.support import command, make_project, read_jsonl, write_jsonl

ROWS = [
    {"id": "port", "name": "Vela", "description": "stone harbour town", "links": ["ship", "sea"]},
    {"id": "ship", "name": "Orbo", "links": ["sea"]},
    {"id": "sea", "name": "Tarn", "links": ["fish"]},
    {"id": "fish", "name": "Cod"},
    {"id": "dock", "name": "Quay", "description": "stone harbour"},
    {"id": "star", "name": "Sirius"},
    {"id": "7", "name": "Seven"},
]
KB = KnowledgeBase(Entity(**row) for row in ROWS)


@pytest.fixture(scope="module")
def measures():
    dsrm = Dsrm.fit(KB, [], Settings(cache=Path(), device="cpu"))
    return {method: measure(method, KB, dsrm) for method in RELATE_METHODS}


def score(related, a, b):
    return float(related.pairs([KB.rows[a]], [KB.rows[b]])[0])


def test_milne_witten_is_one_minus_the_distance_between_neighbourhoods(measures):
    # The port has three members and the fish two. They share the sea, among seven entities.
    expected = 1 - (math.log(3) - math.log(1)) / (math.log(7 + 1) - math.log(2))
    assert score(measures["milne-witten"], "port", "fish") == pytest.approx(expected, abs=1e-6)


def test_ngd_and_vsp_also_read_descriptions(measures):
    assert score(measures["milne-witten"], "port", "dock") == 0
    for method in ("ngd", "vsp"):
        assert score(measures[method], "port", "dock") > score(measures[method], "port", "star") == 0


@pytest.mark.parametrize("method", RELATE_METHODS)
def test_an_entity_is_closest_to_itself_then_to_its_neighbour(measures, method):
    itself, neighbour, stranger = (
        score(measures[method], "port", other) for other in ("port", "sea", "star")
    )
    assert itself == pytest.approx(1, abs=1e-5)
    assert itself > neighbour > stranger


@settings(max_examples=20)
@given(st.sampled_from(RELATE_METHODS), st.lists(st.tuples(*[st.integers(0, len(KB) - 1)] * 2), max_size=9))
def test_a_score_depends_only_on_the_pair(measures, method, pairs):
    related, (a, b) = measures[method], np.array(pairs, int).reshape(-1, 2).T
    alone = [related.pairs([second], [first])[0] for first, second in pairs]
    assert related.pairs(a, b).tolist() == alone
    assert related.matrix(a, b).diagonal() == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize(("method", "message"), [("dsrm", "Train the project"), ("other", "Choose from")])
def test_a_method_that_cannot_be_served_says_why(method, message):
    with pytest.raises(InputError, match=message):
        measure(method, KB, None)


def test_relate_scores_each_candidate_and_keeps_the_users_fields(projects, tmp_path):
    project = make_project(0, ROWS)
    lines = [
        {"query": "port", "note": "mine", "candidates": [{"id": "ship", "relevance": 1}, {"id": 7}]},
        {"query": "sea", "candidates": []},
        {"query": "ship", "candidates": [{"id": "port"}]},
    ]
    queries, out = write_jsonl(tmp_path / "in.jsonl", lines), tmp_path / "out.jsonl"
    for method in RELATE_METHODS:
        command("relate", project.slug, queries, "--out", out, "--method", method)
        scored = read_jsonl(out)
        ship, seven, port = (candidate.pop("score") for line in scored for candidate in line["candidates"])
        assert ship == port > seven
        assert scored == lines


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"query": "port", "candidates": [{"id": "lost"}]}, "line 2.*no entity with the id 'lost'"),
        ({"query": "port"}, "line 2.*candidates"),
    ],
)
def test_relate_names_a_bad_line_and_writes_nothing(projects, tmp_path, line, message):
    queries = write_jsonl(tmp_path / "in.jsonl", [{"query": "port", "candidates": []}, line])
    with pytest.raises(CommandError, match=message):
        command("relate", make_project(0, ROWS).slug, queries, "--out", tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()
