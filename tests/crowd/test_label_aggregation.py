"""Aggregating plain tables of labels from simulated workers."""

import math
import random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learning.crowd.aggregate import METHODS
from learning.crowd.labels import Labels


def aggregate(rows, method="best", gold=None):
    return METHODS[method](Labels.of(rows, gold))


def simulate(skills, options, items=600):
    """Each worker knows the truth with their skill, or else guesses."""
    rng, rows, truths = random.Random(0), [], {}
    for item in map(str, range(items)):
        truths[item] = rng.choice(options(item))
        for worker, skill in enumerate(skills):
            rows.append(
                (item, f"w{worker}", truths[item] if rng.random() < skill else rng.choice(options(item)))
            )
    return rows, truths


def accuracy(rows, truths, method, gold=None):
    result = aggregate(rows, method, gold)
    return fmean(truths[item] == label for item, label in zip(result.items, result.labels, strict=True))


def classes(item):
    return ["x", "y", "z"]


def candidates(item):
    return ["NIL", f"{item}a", f"{item}b", f"{item}c"]


@pytest.mark.parametrize("options", [classes, candidates])
def test_best_beats_majority_when_skills_differ(options):
    rows, truths = simulate([0.9, 0.7, 0.6, 0.1, 0, 0, 0], options)
    assert accuracy(rows, truths, "best") > accuracy(rows, truths, "majority") + 0.05


def test_workers_who_always_give_one_label_do_not_sway_the_result():
    rows, truths = simulate([0.8, 0.7, 0.7, 0.7], classes)
    padded = rows + [(item, worker, "x") for item in truths for worker in ("lazy", "idle")]
    assert accuracy(padded, truths, "best") > accuracy(rows, truths, "majority") - 0.02
    assert accuracy(padded, truths, "best") > accuracy(padded, truths, "majority") + 0.05


def test_copies_of_a_weak_worker_count_for_less_than_independent_workers():
    rows, truths = simulate([0.2, 0.75, 0.75, 0.75, 0.75], classes)
    rows += [(item, f"copy{n}", label) for item, worker, label in rows if worker == "w0" for n in range(2)]
    assert accuracy(rows, truths, "best") > 0.9 > accuracy(rows, truths, "majority")


def test_confident_labels_are_more_often_right():
    rows, truths = simulate([0.5] * 5, classes)
    result = aggregate(rows)
    found = sorted(zip(result.confidences, result.items, result.labels, strict=True))
    right = [truths[item] == label for _, item, label in found]
    assert fmean(right[:200]) < 0.8 and fmean(right[-200:]) > 0.95


def test_workers_are_rated_in_the_order_of_their_skill():
    rows, _ = simulate([0.9, 0.7, 0.5, 0.3, 0], candidates)
    ratings = aggregate(rows).workers()
    assert [rating.answers for rating in ratings] == [600] * 5
    assert ratings == sorted(ratings, key=lambda r: -r.reliability) == sorted(ratings, key=lambda r: -r.alpha)
    assert ratings[2].low < 0.5 + 0.5 / 4 < ratings[2].high
    assert math.hypot(*(rating.alpha for rating in ratings)) == pytest.approx(1, abs=1e-5)


def test_worker_whom_nobody_overlaps_is_not_vouched_for():
    (rating,) = aggregate([(str(item), "alone", "x") for item in range(100)]).workers()
    assert rating.low < 0.1 and rating.high > 0.9


@pytest.mark.parametrize(
    "options", [lambda item: ["yes", "no"], candidates, lambda item: [item + letter for letter in "abcd"]]
)
def test_experts_who_agree_because_they_are_right_keep_their_weight(options):
    rows, truths = simulate([0.95, 0.9, 0.3, 0.3, 0.3], options)
    assert accuracy(rows, truths, "best") > 0.96


def test_workers_who_link_too_eagerly_do_not_outvote_nil():
    rows, truths = simulate([0.85, 0.85], candidates)
    rng = random.Random(1)
    for item, truth in truths.items():
        rows += [
            (item, f"eager{n}", f"{item}a" if truth == "NIL" or rng.random() < 0.2 else truth) for n in "12"
        ]
    nil = {item: truth for item, truth in truths.items() if truth == "NIL"}
    found = {method: aggregate(rows, method) for method in ("best", "majority")}
    share = {
        m: fmean(x == "NIL" for i, x in zip(r.items, r.labels, strict=True) if i in nil)
        for m, r in found.items()
    }
    assert share["best"] > share["majority"] + 0.1


def test_gold_on_a_tenth_of_the_items_exposes_a_wrong_majority():
    rows, truths = simulate([0.9] * 5, classes)
    shifted = dict(zip("xyz", "yzx", strict=True))
    rows = [(item, worker, shifted[label] if worker < "w3" else label) for item, worker, label in rows]
    gold = {item: truth for item, truth in truths.items() if item.endswith("0")}
    assert accuracy(rows, truths, "best") < 0.2 and accuracy(rows, truths, "best", gold) > 0.85


@pytest.mark.parametrize("method", METHODS)
def test_gold_wins_even_if_nobody_gave_it(method):
    result = aggregate([("a", "u", "x"), ("a", "v", "x"), ("b", "u", "y")], method, {"a": "q", "other": "r"})
    assert (result.items, result.labels, result.confidences[0]) == (["a", "b"], ["q", "y"], 1)


def test_worker_with_several_labels_for_an_item_has_one_vote():
    result = aggregate([("a", "u", "x"), ("a", "u", "y"), ("a", "u", "z"), ("a", "v", "z")], "majority")
    assert (result.labels, result.confidences) == (["z"], [pytest.approx(2 / 3)])


any_row = st.tuples(
    st.sampled_from("123456"), st.sampled_from("uvw"), st.sampled_from([*"abcdefghijklmnopq", ""])
)


@pytest.mark.parametrize("method", METHODS)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(any_row, min_size=1, max_size=8) | st.lists(any_row, min_size=30), st.randoms())
def test_order_and_repeats_of_rows_change_nothing(method, rows, rng):
    result, shuffled = aggregate(rows, method), aggregate(rng.sample(rows * 2, 2 * len(rows)), method)
    assert result.items == sorted({item for item, *_ in rows})
    assert set(zip(result.items, result.labels, strict=True)) <= {(item, label) for item, _, label in rows}
    assert all(0 <= confidence <= 1 for confidence in result.confidences)
    assert (result.labels, result.confidences) == (shuffled.labels, shuffled.confidences)
