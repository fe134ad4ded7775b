"""The worker model for a plain table of labels, which records no priors and not what was shown.

As in a live study, a worker knows the truth or else guesses, and each answer is weighed by its worker's
other answers only. Labels that items share add a confusion matrix for each worker. docs/worker-model.md
says how the constants were chosen.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from annotation.consensus.kinds import Floats, Indexes
from annotation.consensus.table import sum_by
from learning.crowd.labels import Labels

MOST_ROUNDS = 10
SETTLED = 0.004  # a round that moves the options' probabilities by less, on average, is the last

SKILL_PRIOR = 1.5  # imagined answers of a worker who knows half the time
SKILL_RANGE = (0.02, 0.995)
ROW_PRIOR = 15  # imagined answers that pull a confusion row towards the worker's one skill
ROW_SHARE = 0.45  # and the most that the row's own counts can weigh
EASY_WEIGHT = 0.5  # an item on which three or more all agree may just be easy, so it says less of skill
UNSEEN_LABELS = 0.25  # rare labels that could be an item's truth although nobody gave them

# Two workers who agree far beyond chance are likely to share their mistakes too, and so count for less.
FULL_WEIGHT, ECHO_STRENGTH, ECHO_POWER, ECHO_PRIOR = 1.25, 2.5, 3, 60
MOST_COMPARED = 500  # the busiest workers; the others overlap too little to tell

# The power of the classes' shares in the prior. Low while learning, or the commonest class swallows the rest.
LEARNING_PRIOR_POWER, FINAL_PRIOR_POWER = 0.35, 1.5

# Real workers err together, so the posterior is far too sure. Confidence rests mostly on the margin.
MARGIN_PRIOR, MARGIN_SLOPE, POSTERIOR_SLOPE = 0.25, 1.2, 0.1


@dataclass
class Posterior:
    options: Floats  # (options,)
    classes: Floats  # (classes, items)


def independence(labels: Labels) -> Floats:
    """(workers,) The weight of a worker's answers, lowered by each colleague who echoes them."""
    answers = np.bincount(labels.worker)
    busiest = np.argsort(-answers, kind="stable")[:MOST_COMPARED]
    column = np.full(len(answers), -1)
    column[busiest] = np.arange(len(busiest))
    kept = np.flatnonzero(column[labels.worker] >= 0)
    worker, option = column[labels.worker[kept]], labels.option[kept]

    def in_common(keys: Indexes) -> Floats:
        given = csr_array((np.ones(len(kept)), (keys, worker)))
        return (given.T @ given).toarray()

    items, agreed = in_common(labels.option_item[option]), in_common(option)
    by_chance = in_common(labels.option_label[option]) / np.outer(answers[busiest], answers[busiest])
    kappa = np.maximum(agreed - by_chance * items, 0) / ((1 - by_chance) * items + ECHO_PRIOR)
    np.fill_diagonal(kappa, 0)
    echoes = np.zeros(len(answers))
    echoes[busiest] = (kappa**ECHO_POWER * items).sum(axis=1) / answers[busiest]
    return FULL_WEIGHT / (1 + ECHO_STRENGTH * echoes)


class Model:
    """The steps of expectation-maximisation. Unless said otherwise, arrays have one entry for each answer."""

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self.shared, self.items = len(labels.shared), len(labels.items)
        self.said = labels.option_class[labels.option]
        self.worker_said = labels.worker * labels.classes + self.said
        self.weight = independence(labels)[labels.worker]

        self.is_rare = labels.option_class == self.shared  # (options,)
        given = labels.options.sum(self.is_rare.astype(float))
        # (classes, items) How many labels a class stands for.
        self.width = np.ones((labels.classes, self.items))
        self.width[self.shared :] = np.maximum(given + UNSEEN_LABELS, 2)
        self.unseen = self.width[-1] - given  # (items,)
        self.alike = self.width[self.said, labels.item]  # labels in the class of the one given
        self.luck = (1 / self.width.sum(axis=0))[labels.item]
        unanimous = (labels.options.lengths == 1) & (labels.overlap > 2)
        self.telling = np.where(unanimous, EASY_WEIGHT, 1)  # (items,)
        self.answer_telling = self.telling[labels.item]
        self.skill_trials = self._others(self.answer_telling * (1 - self.luck)) + SKILL_PRIOR

    def _others(self, values: Floats) -> Floats:
        """The sum over the same worker's other answers."""
        return np.bincount(self.labels.worker, values)[self.labels.worker] - values

    def _others_alike(self, values: Floats) -> Floats:
        """The sum over the same worker's other answers of the same class."""
        return np.bincount(self.worker_said, values)[self.worker_said] - values

    def votes(self) -> Posterior:
        labels = self.labels
        shares = labels.vote_shares()
        keys = labels.option_class * self.items + labels.option_item
        return Posterior(shares, sum_by(keys, shares, self.width.size).reshape(self.width.shape))

    def _log_chance(self, count: Floats, row_total: Floats, by_skill: Floats) -> Floats:
        """The weighted log-likelihood of each answer, from a confusion row and from skill alone."""
        by_row = (count + ROW_PRIOR * by_skill) / (row_total + ROW_PRIOR)
        return self.weight * np.log(ROW_SHARE * by_row + (1 - ROW_SHARE) * by_skill)

    def _scores(self, belief: Posterior) -> tuple[Floats, Floats]:
        """Log-likelihoods: (classes, items) of a label of the class, if rare then one that nobody gave;
        and (options,) what a rare label gains from the answers that gave it.
        """
        labels = self.labels
        right = belief.options[labels.option] * self.answer_telling
        known = self._others(right - self.luck * self.answer_telling) + SKILL_PRIOR / 2
        skill = np.clip(known / self.skill_trials, *SKILL_RANGE)
        guess = (1 - skill) * self.luck

        scores, gains = np.empty_like(self.width), np.zeros(labels.options.size)
        for truth, chances in enumerate(belief.classes * self.telling):
            in_row = chances[labels.item]
            row_total, said_it = self._others(in_row), self.said == truth
            if truth < self.shared:
                count = self._others_alike(in_row) / self.alike
                logs = self._log_chance(count, row_total, guess + skill * said_it)
            else:
                hits = right * said_it
                misses = self._others_alike(in_row - hits) / np.maximum(self.alike - 1, 1)
                logs = self._log_chance(misses, row_total, guess)
                if_hit = self._log_chance(self._others(hits), row_total, guess + skill)
                gains = self.is_rare * np.bincount(labels.option, if_hit - logs)
            scores[truth] = np.bincount(labels.item, logs)
        return scores, gains

    def _posterior(self, scores: Floats, gains: Floats, class_weights: Floats) -> Posterior:
        labels = self.labels
        scores = scores + np.log(class_weights[:, None] / self.width)
        option_scores = scores[labels.option_class, labels.option_item] + gains
        top = np.maximum(scores.max(axis=0), labels.options.max(option_scores))
        classes, options = np.exp(scores - top), np.exp(option_scores - top[labels.option_item])
        classes[self.shared :] *= self.unseen
        classes[self.shared :] += labels.options.sum(options * self.is_rare)
        total = classes.sum(axis=0)
        return Posterior(options / total[labels.option_item], classes / total)

    def fit(self) -> Posterior:
        belief = self.votes()
        for _ in range(MOST_ROUNDS):
            scores, gains = self._scores(belief)
            class_sizes = belief.classes @ self.telling + 1
            before, belief = belief, self._posterior(scores, gains, class_sizes**LEARNING_PRIOR_POWER)
            if np.abs(belief.options - before.options).mean() < SETTLED:
                break
        return self._posterior(scores, gains, class_sizes**FINAL_PRIOR_POWER)

    def _informedness(self, belief: Posterior) -> Floats:
        """(workers,) How much more often a worker is right than their answers would be if shuffled."""
        labels = self.labels
        answers = np.bincount(labels.worker)
        habits = sum_by(self.worker_said, 1 / self.alike, len(answers) * labels.classes)
        truths = np.array([np.bincount(labels.worker, chances[labels.item]) for chances in belief.classes])
        by_chance = (truths.T * habits.reshape(len(answers), -1)).sum(axis=1) / answers
        right = np.bincount(labels.worker, belief.options[labels.option])
        return np.clip((right - by_chance + 1) / (answers - by_chance + 2), *SKILL_RANGE)

    def confidences(self, belief: Posterior, winners: Indexes) -> Floats:
        """(items,) The chance that each winner is right."""
        labels = self.labels
        support = sum_by(labels.option, self.weight * self._informedness(belief)[labels.worker], 0)
        lead = support[winners]
        support[winners] = 0
        margin = np.log((lead + MARGIN_PRIOR) / (labels.options.max(support) + MARGIN_PRIOR))
        certainty = np.arcsinh(logit(belief.options[winners].clip(1e-6, 1 - 1e-15)))
        return expit(MARGIN_SLOPE * margin + POSTERIOR_SLOPE * certainty)
