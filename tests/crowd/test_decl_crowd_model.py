import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from annotation.records import NIL, Answer, Candidate, Mention, Outcome
from learning.crowd.decl import GOLD_WORKER, Anchors, decl_distributions, fit_crowd_features


def answer(worker, shown, choice):
    return Answer(worker, shown, Outcome.ENTITY if choice else Outcome.NONE, choice or None)


def simulated_crowd(accuracies, activity=None):
    """600 mentions with five answers each, and their true entities."""
    draw = random.Random(0)
    mentions, truth = [], []
    for number in range(600):
        shown = [f"{number}-{place}" for place in range(4)]
        truth.append(draw.choice([*shown, NIL]))
        workers = set(draw.choices(range(len(accuracies)), activity, k=5))
        picks = {
            w: truth[-1] if draw.random() < accuracies[w] else draw.choice([*shown, NIL]) for w in workers
        }
        mentions.append(Mention(0, 1, answers=[answer(w, shown, pick) for w, pick in picks.items()]))
    return mentions, truth


def test_alpha_has_unit_length_and_ranks_workers_by_accuracy():
    accuracies = np.linspace(0, 1, 20)
    alpha = fit_crowd_features(simulated_crowd(accuracies)[0], 5).alpha
    assert np.linalg.norm(list(alpha.values())) == pytest.approx(1)
    assert spearmanr(accuracies, [alpha[worker] for worker in range(20)]).statistic > 0.9


def test_a_busy_guesser_ranks_below_quiet_careful_workers():
    mentions, _ = simulated_crowd([0.0] + [0.9] * 20, activity=[20] + [1] * 20)
    alpha = fit_crowd_features(mentions, 5).alpha
    assert min(alpha, key=alpha.get) == 0


def test_a_worker_who_always_gives_the_opposite_answer_gets_a_negative_alpha():
    labels = ["no", "yes"]
    mentions = [
        Mention(0, 1, answers=[answer(w, labels, labels[(item + (w == 3)) % 2]) for w in range(4)])
        for item in range(20)
    ]
    alpha = fit_crowd_features(mentions, 5).alpha
    assert alpha[3] < 0 < alpha[0]


def test_it_beats_the_majority_vote():
    mentions, truth = simulated_crowd([0.1, 0.95] * 10)
    found = [next(iter(d)) for d in decl_distributions(mentions, fit_crowd_features(mentions, 5))]
    majority = [Counter(a.entity or NIL for a in m.answers).most_common(1)[0][0] for m in mentions]
    assert np.mean(np.array(found) == truth) > np.mean(np.array(majority) == truth) + 0.02


def test_gold_counts_as_one_more_worker():
    mention = Mention(0, 1, [Candidate("a", 0.5), Candidate("b", 0.5)], gold="b")
    features = fit_crowd_features([mention], 16)
    assert features.alpha == {GOLD_WORKER: pytest.approx(1)}
    assert features.entity_ids == ["a", "b"]
    to_a, to_b = features.entities @ features.mentions[0]
    assert to_a < 0 < to_b


def test_rejecting_all_candidates_chooses_nil_and_unsure_chooses_nothing():
    mentions = [
        Mention(0, 1, answers=[Answer(1, ["a"], outcome)]) for outcome in Outcome if outcome != "entity"
    ]
    distributions = decl_distributions(mentions, fit_crowd_features(mentions, 5))
    assert [list(distribution) for distribution in distributions] == [[NIL, "a"], [NIL, "a"], [], []]


def test_an_entity_found_by_search_can_win():
    mentions = [Mention(0, 1, answers=[answer(1, ["a", "b"], "c")])]
    assert next(iter(decl_distributions(mentions, fit_crowd_features(mentions, 5))[0])) == "c"


def test_anchored_features_stay_near_their_text_and_move_towards_the_choice():
    axes = np.eye(4, dtype=np.float32)
    mentions = [Mention(0, 1, answers=[answer(1, ["a", "b"], "a")]), Mention(0, 1)]
    features = fit_crowd_features(mentions, 4, Anchors(axes[:2], lambda ids: axes[2:]))
    assert features.mentions[0, 0] > 0.3
    assert features.mentions[0] @ features.entities[0] > 0.5
    assert features.mentions[1] == pytest.approx(axes[1])


def test_no_answers_give_no_workers():
    assert fit_crowd_features([], 5).alpha == {}
    assert decl_distributions([Mention(0, 1)], fit_crowd_features([Mention(0, 1)], 5)) == [{}]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.dictionaries(st.integers(0, 4), st.sampled_from(["a", "b", "c", NIL])), max_size=8))
def test_the_order_of_rows_changes_nothing(table):
    mentions = [Mention(0, 1, answers=[answer(w, ["a", "b"], c) for w, c in row.items()]) for row in table]
    turned = [replace(mention, answers=mention.answers[::-1]) for mention in mentions[::-1]]
    features, other = fit_crowd_features(mentions, 5), fit_crowd_features(turned, 5)
    assert other.alpha == pytest.approx(features.alpha, abs=1e-3)
    pairs = zip(decl_distributions(mentions, features), decl_distributions(turned, other)[::-1], strict=True)
    for row, (first, second) in zip(table, pairs, strict=True):
        assert first == pytest.approx(second, abs=1e-3)
        assert sum(first.values()) == pytest.approx(1 if row else 0)
