"""The worker model for a plain table of labels, which records no priors and not what was shown.

As in a live study, a worker knows the truth or else guesses, some items are easier than others, and each
answer is weighed by its worker's other answers only. Labels that items share add a confusion matrix for
each worker. See docs/aggregation.md.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from annotation.consensus.kinds import Floats, Indexes
from annotation.consensus.table import sum_by
from learning.crowd.echoes import echoes
from learning.crowd.labels import Labels

MOST_ROUNDS = 10
SETTLED = 0.004  # a round that moves the options' probabilities by less, on average, is the last
SKILL_RANGE = (0.02, 0.995)
UNSEEN_LABELS = 0.25  # rare labels that could be an item's truth although nobody gave them


@dataclass(frozen=True)
class Constants:
    """One setting serves all tables. `benchmarks.aggregation held-out` shows how much it matters."""

    skill_prior: float = 1.5  # imagined answers of a worker who knows half the time
    row_prior: float = 15  # imagined answers that pull a confusion row towards the worker's one skill
    row_share: float = 0.5  # of the confusion model, in its average with the model of one skill
    obvious: float = 0.2  # the share of items that everyone gets right, which say nothing of skill
    # While learning, the classes' prior lies between even (0) and their shares (1). At 1 the commonest
    # class can swallow the rest.
    prior_power: float = 0.5
    echo_strength: float = 2
    echo_power: float = 3
    echo_prior: float = 60
    margin_prior: float = 0.25  # imagined support for the winner and for its rival
    margin_slope: float = 1.4


DEFAULTS = Constants()


@dataclass
class Posterior:
    options: Floats  # (options,)
    classes: Floats  # (classes, items)


class Model:
    """The steps of expectation-maximisation.

    Unless said otherwise, arrays have one entry for each answer, in single precision for speed.
    """

    def __init__(self, labels: Labels, constants: Constants = DEFAULTS) -> None:
        self.labels, self.constants = labels, constants
        self.shared, items = len(labels.shared), len(labels.items)
        self.said = labels.option_class[labels.option]
        self.worker_said = labels.worker * labels.classes + self.said
        # (workers × classes, items) Who gave which class of label to each item.
        self.gave = csr_array(
            (labels.vote.astype(float), self.worker_said, np.append(labels.answers.starts, len(self.said))),
            (items, len(labels.workers) * labels.classes),
        ).T
        echoed = echoes(labels, constants.echo_power, constants.echo_prior)
        self.weight = labels.vote * self._of_worker(1 / (1 + constants.echo_strength * echoed))

        self.is_rare = labels.option_class == self.shared  # (options,)
        given = labels.options.sum(self.is_rare.astype(float))
        # (classes, items) How many labels a class stands for.
        self.width = np.ones((labels.classes, items))
        self.width[self.shared :] = np.maximum(given + UNSEEN_LABELS, 2)
        self.unseen = self.width[-1] - given  # (items,)
        self.cell = labels.option_class * items + labels.option_item  # (options,) in (classes, items)
        self.alike = self._of_option(self.width.take(self.cell))  # labels in the class of the one given
        self.luck = self._of_item(1 / self.width.sum(axis=0))

    def _of_worker(self, values: Floats) -> np.ndarray:
        return values.astype(np.float32).take(self.labels.worker)

    def _of_option(self, values: Floats) -> np.ndarray:
        return values.astype(np.float32).take(self.labels.option)

    def _of_item(self, values: Floats) -> np.ndarray:
        return values.astype(np.float32).take(self.labels.item)

    def _others(self, values: np.ndarray) -> np.ndarray:
        """The sum over the same worker's other answers."""
        return np.maximum(self._of_worker(sum_by(self.labels.worker, values, 0)) - values, 0)

    def _belief(self, options: Floats) -> Posterior:
        return Posterior(options, sum_by(self.cell, options, self.width.size).reshape(self.width.shape))

    def _skills(self, right: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """The chance that the worker knows, from how far their other answers beat luck."""
        lucky, prior = self._others(counted * self.luck), self.constants.skill_prior
        skill = (self._others(right) - lucky + prior / 2) / (self._others(counted) - lucky + prior)
        return skill.clip(*SKILL_RANGE)

    def _log_chance(self, count: np.ndarray, row_total: np.ndarray, by_skill: np.ndarray) -> np.ndarray:
        """The weighted log-likelihood of each answer, averaged over a confusion row and skill alone."""
        prior, share = self.constants.row_prior, self.constants.row_share
        by_row = (np.maximum(count, 0) + prior * by_skill) / (row_total + prior)
        return self.weight * np.log(share * by_row + (1 - share) * by_skill)

    def _scores(self, belief: Posterior, telling: Floats) -> tuple[Floats, Floats]:
        """Log-likelihoods: (classes, items) of a label of the class, if rare then one that nobody gave;
        and (options,) of each option. `telling` (items,) is how much each item says of its workers.
        """
        labels = self.labels
        counted = labels.vote * self._of_item(telling)
        right = counted * self._of_option(belief.options)
        skill = self._skills(right, counted)
        guess = (1 - skill) * self.luck

        scores, gains = np.empty_like(self.width), np.zeros(labels.options.size)
        for truth, chances in enumerate(belief.classes * telling):
            row, own = self.gave @ chances, labels.vote * self._of_item(chances)
            count = row.astype(np.float32).take(self.worker_said) - own
            row_total = self._of_worker(row.reshape(-1, labels.classes).sum(axis=1)) - own
            said_it = self.said == truth
            if truth < self.shared:
                logs = self._log_chance(count / self.alike, row_total, guess + skill * said_it)
            else:
                hits = self._others(right * said_it)
                misses = (count - hits * said_it) / np.maximum(self.alike - 1, 1)
                logs = self._log_chance(misses, row_total, guess)
                if_hit = self._log_chance(hits, row_total, guess + skill)
                gains = self.is_rare * labels.by_option(if_hit - logs)
            scores[truth] = sum_by(labels.item, logs, 0)
        return scores, scores.take(self.cell) + gains

    def _posterior(self, scores: Floats, option_scores: Floats, class_weights: Floats) -> Posterior:
        labels, item = self.labels, self.labels.option_item
        top = scores.max(axis=0)
        np.maximum.at(top, item, option_scores)
        prior = class_weights[:, None] / self.width
        classes = prior * np.exp(scores - top)
        options = prior.take(self.cell) * np.exp(option_scores - top[item])
        classes[self.shared :] *= self.unseen
        classes[self.shared :] += sum_by(item, options * self.is_rare, 0)
        total = classes.sum(axis=0)
        classes /= total
        options /= total[item]
        if len(labels.gold):
            options, known = labels.with_gold(options), item[labels.gold]
            classes[:, known] = self._belief(options).classes[:, known]
        return Posterior(options, classes)

    def _telling(self, belief: Posterior, option_scores: Floats) -> Floats:
        """(items,) The chance that the item is not obvious. Only one on which all agree can be."""
        first, share = self.labels.options.starts, self.constants.obvious
        obvious = share * belief.options[first] * (self.labels.options.lengths == 1)
        ordinary = (1 - share) * np.exp(option_scores[first].clip(-50, 0))
        return ordinary / (ordinary + obvious)

    def fit(self) -> Posterior:
        labels = self.labels
        belief, telling = self._belief(labels.vote_shares()), np.ones(len(labels.items))
        if len(labels.gold):  # the first round trusts gold alone, in case the majority is wrong
            is_gold = np.bincount(labels.option_item[labels.gold], minlength=len(telling)).astype(float)
            belief = self._posterior(*self._scores(belief, is_gold), np.ones(labels.classes))
        for _ in range(MOST_ROUNDS):
            scores = self._scores(belief, telling)
            sizes = belief.classes @ telling + 1
            before, belief = belief, self._posterior(*scores, sizes**self.constants.prior_power)
            if np.abs(belief.options - before.options).mean() < SETTLED:
                break
            telling = self._telling(belief, scores[1])
        return self._posterior(*scores, sizes) if labels.classes > 1 else belief

    def informedness(self, belief: Posterior) -> Floats:
        """(workers,) How much more often a worker is right than their answers would be if shuffled."""
        labels, shape = self.labels, (len(self.labels.workers), self.labels.classes)
        answers = sum_by(labels.worker, labels.vote, 0)
        habits = sum_by(self.worker_said, labels.vote / self.alike, shape[0] * shape[1]).reshape(shape)
        truths = (self.gave @ belief.classes.T).reshape(*shape, -1).sum(axis=1)
        by_chance = (truths * habits).sum(axis=1) / answers
        right = sum_by(labels.worker, labels.vote * self._of_option(belief.options), 0)
        return np.clip((right - by_chance + 1) / (answers - by_chance + 2), *SKILL_RANGE)

    def confidences(self, belief: Posterior, winners: Indexes) -> Floats:
        """(items,) The chance that each winner is right.

        Real workers err together, so the posterior grows too sure as answers are added. It is averaged with
        a view that rests on the winner's share of the support alone, and gives way to that view.
        """
        labels, constants = self.labels, self.constants
        support = labels.by_option(self.weight * self._of_worker(self.informedness(belief) ** 2))
        lead = support[winners] + constants.margin_prior
        support[winners] = 0
        rival = labels.options.max(support) + constants.margin_prior
        by_margin = 1 / (1 + (rival / lead) ** constants.margin_slope)
        trust = 2 / (1 + labels.answers.lengths)
        trust[labels.option_item[labels.gold]] = 1
        return trust * belief.options[winners] + (1 - trust) * by_margin
