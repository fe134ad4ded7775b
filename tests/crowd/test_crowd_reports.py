"""The estimated accuracy of a dataset, and agreement."""

import random

import krippendorff
import numpy as np
import pytest

from learning.crowd.accuracy import Audit, estimate_accuracy
from learning.crowd.agreement import agreement

CLAIMS = [0.95] * 5000


def test_unaudited_accuracy_is_only_the_models_view():
    result = estimate_accuracy(CLAIMS)
    assert result.basis == "model"
    assert result.estimate == pytest.approx(0.95, abs=0.005)
    assert result.low < 0.9


def test_audits_that_bear_the_claim_out_narrow_the_interval():
    result = estimate_accuracy(CLAIMS, [Audit(0.95, 0.995)] * 380 + [Audit(0.95, 0.095)] * 20)
    assert result.basis == "audit"
    assert 0.92 < result.low < 0.95 < result.high < 0.975


def test_audits_that_overturn_links_lower_the_estimate():
    assert estimate_accuracy(CLAIMS, [Audit(0.95, 0.995)] * 160 + [Audit(0.95, 0.095)] * 40).high < 0.9


def test_reviewer_reveals_mistakes_that_the_crowd_shares():
    audits = [Audit(0.99, 0.999)] * 300
    result = estimate_accuracy([0.99] * 5000, audits, [Audit(0.99, 1)] * 90 + [Audit(0.99, 0)] * 10)
    assert result.basis == "review"
    assert result.low < 0.9 < result.high < 0.97


def test_gold_is_certain_and_no_mentions_have_no_accuracy():
    assert estimate_accuracy([1.0] * 10).low == 1
    assert estimate_accuracy([]) is None


def test_alpha_equals_the_librarys_on_the_full_table():
    rng = random.Random(0)
    items = [
        [max(0, n % 30 - rng.choice([0, 0, 0, 1, 2])) for _ in range(rng.randint(1, 5))] for n in range(200)
    ]
    counts = np.array([np.bincount(labels, minlength=30) for labels in items])
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
    assert agreement([map(str, labels) for labels in items]).alpha == pytest.approx(expected)


def test_agreement_copes_with_a_label_for_every_item():
    result = agreement([[f"e{n}", f"e{n}"] if n % 4 else [f"e{n}", "other"] for n in range(20_000)])
    assert result.raw == pytest.approx(0.75)
    assert 0.7 < result.alpha < 0.75


def test_full_agreement_has_an_alpha_of_one():
    assert agreement([["a", "a"], ["b", "b"]] * 10).alpha == 1


def test_agreement_says_why_it_is_missing():
    sparse, uniform = agreement([["a"]] * 50 + [["a", "b"]]), agreement([["a", "a"]] * 20)
    assert (sparse.raw, sparse.alpha) == (None, None) and "overlap" in sparse.reason
    assert (uniform.raw, uniform.alpha) == (1, None) and "one label" in uniform.reason
