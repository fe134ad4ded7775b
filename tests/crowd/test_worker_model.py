"""What single answers and small handfuls of them do to a consensus and to a standing."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.consensus import NEWCOMER, Crowd, Item, bad_span_probability, judge, reliability, weigh_all
from annotation.consensus.behaviour import guessing, knowing, mistaken
from annotation.consensus.kinds import Habit
from annotation.consensus.table import UNLISTED_ENTITIES, Table, Votes
from annotation.records import NIL, Answer, Outcome

CROWD = Crowd()
SHOWN = ["a", "b", "c"]
PRIOR = {"a": 0.6, "b": 0.2, NIL: 0.1, "c": 0.05}


def weigh(crowd, group, standings):
    return weigh_all(crowd, [group], standings)


def pick(entity, worker=1, suggestion=None):
    return Answer(worker, SHOWN, Outcome.ENTITY, entity, suggestion)


def say(outcome, worker=1):
    return Answer(worker, SHOWN, outcome)


def item(*answers, gold=None):
    return Item(PRIOR, list(answers), gold, linked=True)


def chances(*answers, standings=None):
    return weigh(CROWD, [item(*answers)], standings or {})[0].probabilities


def standing_on_gold(answers):
    return sum(judge(CROWD, [item(gold="a")], 0, answer, {}) for answer in answers)


def test_each_agreeing_answer_adds_confidence():
    beliefs = [chances(*(pick("b", w) for w in range(count)))["b"] for count in range(5)]
    assert beliefs == sorted(beliefs)
    assert beliefs[0] < 0.25 and beliefs[-1] > 0.95


def test_following_a_suggestion_counts_for_less_than_a_blind_answer():
    assert chances()["a"] < chances(pick("a", suggestion="a"))["a"] < chances(pick("a"))["a"]


def test_none_favours_candidates_that_were_not_shown():
    prior = {"a": 0.4, "hidden": 0.3, NIL: 0.3}
    none, absent = (
        weigh(CROWD, [Item(prior, [Answer(1, ["a"], outcome)], linked=True)], {})[0].probabilities
        for outcome in (Outcome.NONE, Outcome.NOT_IN_KB)
    )
    assert none["hidden"] > 0.35 > none["a"]
    assert absent[NIL] > 0.55 > none[NIL]


@pytest.mark.parametrize("outcome", [Outcome.UNSURE, Outcome.BAD_SPAN])
def test_abstaining_says_nothing_of_the_entity(outcome):
    assert chances(say(outcome)) == pytest.approx(chances())


def test_answers_count_for_less_on_a_mention_that_others_found_hard():
    unsure = [say(Outcome.UNSURE, worker) for worker in (2, 3, 4)]
    assert chances(pick("b"), *unsure)["b"] < chances(pick("b"))["b"] - 0.05


def test_entity_found_by_search_can_win():
    assert chances(pick("z", 1), pick("z", 2))["z"] > 0.9


def test_gold_holds_against_hundreds_of_answers():
    (result,) = weigh(CROWD, [item(*(pick("b", w) for w in range(500)), gold="a")], {})
    assert (result.entity, result.confidence) == ("a", 1)
    assert np.isfinite(np.float32(list(result.evidence.values()))).all()


def test_trusted_worker_outvotes_two_careless_ones():
    careless = standing_on_gold([pick("b"), pick("c"), say(Outcome.NONE), pick("a")] * 4)
    standings = {1: standing_on_gold([pick("a")] * 15), 2: careless, 3: careless}
    assert chances(pick("b", 1), pick("c", 2), pick("c", 3), standings=standings)["b"] > 0.6


def test_answer_informs_the_same_name_in_its_document():
    _, sibling = weigh(CROWD, [item(pick("b", 1), pick("b", 2)), item()], {})
    assert sibling.entity == "b"
    assert sibling.evidence == {}


def test_many_mentions_of_a_name_do_not_sharpen_the_prior():
    assert weigh(CROWD, [item()] * 10, {})[0].probabilities == pytest.approx(chances())


def test_mention_can_differ_from_its_siblings():
    group = [item(*(pick(entity, 10 * n + w) for w in range(6))) for n, entity in enumerate("aaab")]
    assert [result.entity for result in weigh(CROWD, group, {})] == list("aaab")


def test_one_worker_repeating_a_choice_is_not_five_opinions():
    alone, five = (
        weigh(CROWD, [item(pick("b", w)) for w in workers], {})[0] for workers in ([1] * 5, range(5))
    )
    assert alone.probabilities["b"] < 0.8 and five.probabilities["b"] > 0.9


def test_raw_priors_leave_room_for_nil_and_unlisted_entities():
    (result,) = weigh(CROWD, [Item({"a": 1.0}, [])], {})
    assert result.confidence < 0.85
    assert 0.1 < result.probabilities[NIL] < 1 - result.confidence


def test_answer_is_not_its_own_witness():
    """Where nothing else is known, a pick cannot show skill."""
    unknown = Item(dict.fromkeys([*SHOWN, NIL], 0.25), [], linked=True)
    after = reliability(CROWD, judge(CROWD, [unknown], 0, pick("b"), {}))
    assert after.accuracy == pytest.approx(reliability(CROWD, NEWCOMER).accuracy, abs=0.04)


def test_interval_narrows_around_the_true_accuracy():
    early, late = (reliability(CROWD, standing_on_gold(([pick("a")] * 4 + [pick("c")]) * n)) for n in (1, 40))
    assert early.low < late.low < 0.8 < late.high < early.high


@pytest.mark.parametrize(
    ("answer", "habit"),
    [
        (Answer(1, ["c", "b", "a"], Outcome.ENTITY, "c"), "picks the first candidate"),
        (pick("b", suggestion="b"), "copies the suggestion"),
        (say(Outcome.NONE), "rejects the candidates"),
        (say(Outcome.BAD_SPAN), "skips tasks"),
    ],
)
def test_careless_habit_is_named(answer, habit):
    result = reliability(CROWD, standing_on_gold([answer] * 10))
    assert result.careless > 0.95
    assert result.habit == habit


def test_flagging_spans_costs_no_standing_where_many_are_bad():
    crowd = replace(CROWD, flags=0.4)
    answers = [pick("a"), say(Outcome.BAD_SPAN)] * 10
    assert reliability(crowd, sum(judge(crowd, [item(gold="a")], 0, a, {}) for a in answers)).accuracy > 0.8


def test_bad_span_needs_workers_to_agree():
    flag = say(Outcome.BAD_SPAN)
    assert bad_span_probability(CROWD, item(), {}) < 0.05
    assert bad_span_probability(CROWD, item(flag, pick("a", 2), pick("a", 3)), {}) < 0.4
    assert bad_span_probability(CROWD, item(flag, say(Outcome.BAD_SPAN, 2)), {}) > 0.9


def test_crowd_survives_json():
    crowd = replace(CROWD, sway=0.123, difficulties=(0.1, 0.2, 0.7))
    assert Crowd.from_json(json.loads(json.dumps(crowd.to_json()))) == crowd
    assert Crowd.from_json({}) == CROWD


@pytest.mark.parametrize(("shown", "suggestion"), [(SHOWN, None), (SHOWN, "b"), (["a"], "a"), ([], None)])
def test_every_behaviour_is_a_distribution_over_the_possible_answers(shown, suggestion):
    entities = shown + [f"unlisted {n}" for n in range(UNLISTED_ENTITIES)]
    answers = [Answer(1, shown, Outcome.ENTITY, entity, suggestion) for entity in entities]
    answers += [
        Answer(1, shown, outcome, None, suggestion) for outcome in Outcome if outcome != Outcome.ENTITY
    ]
    table = Table([[item(*answers)]])
    votes = Votes(table)
    truths = [table.places[0][name] for name in [NIL, *shown, "unlisted 0"]]
    for behaviour in (knowing, mistaken):
        totals = behaviour(CROWD, votes).reshape(len(answers), -1).sum(axis=0)
        assert totals[truths] == pytest.approx(1, abs=0.01)
    assert guessing(CROWD, votes)[Habit.RANDOM :].sum(axis=1) == pytest.approx(1, abs=0.01)


ids = st.sampled_from("abcdef")


@st.composite
def any_answer(draw):
    outcome = draw(st.sampled_from(Outcome))
    entity = draw(ids) if outcome == Outcome.ENTITY else None
    return Answer(
        draw(st.integers(0, 3)), draw(st.lists(ids, unique=True)), outcome, entity, draw(st.none() | ids)
    )


any_item = st.builds(
    Item,
    st.dictionaries(ids | st.just(NIL), st.floats(0, 1)),
    st.lists(any_answer(), max_size=4),
    st.none() | ids | st.just(NIL),
    st.booleans(),
)
any_group = st.lists(any_item, min_size=1, max_size=3)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(any_group, any_answer())
def test_any_group_gives_ranked_probabilities_whatever_the_order(group, answer):
    results = weigh(CROWD, group, {})
    backwards = weigh(CROWD, [replace(i, answers=i.answers[::-1]) for i in reversed(group)], {})
    for result, other in zip(results, reversed(backwards), strict=True):
        values = list(result.probabilities.values())
        assert NIL in result.probabilities
        assert values == sorted(values, reverse=True) and values[-1] >= 0 and sum(values) < 1 + 1e-9
        assert all(0 < ratio < math.inf for ratio in result.evidence.values())
        assert result.probabilities == pytest.approx(other.probabilities)
    assert np.isfinite(judge(CROWD, group, len(group) - 1, answer, {})).all()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(any_group, max_size=3))
def test_groups_weighed_together_do_not_affect_each_other(groups):
    apart = [result for group in groups for result in weigh(CROWD, group, {})]
    for together, alone in zip(weigh_all(CROWD, groups, {}), apart, strict=True):
        assert together.probabilities == pytest.approx(alone.probabilities)
