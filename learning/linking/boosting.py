"""DeCL's classifier (sections 3.4 and 3.5): AdaBoost on |x - y| of tf-idf joined with deep crowd features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse, special
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from annotation.errors import InputError
from annotation.records import NIL, Distribution, Document, Mention, Progress, no_progress
from learning.crowd.decl import crowd_votes
from learning.linking.dcnn_texts import Passage, entity_passages, mention_passages
from learning.linking.decl import DeepCrowdFeatures, mentions_of
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

TERMS = 2**18  # words are hashed, so one that training never saw still matches itself
SPLIT_TERMS = 300  # the commonest, on which trees may split; all terms count in the length of |x - y|
TREES, DEPTH = 100, 3
FEATURE_SHARE = 0.1  # tried at each split
LENGTH_COPIES = 30  # of each length, so that nearly every split tries it
MAX_MENTIONS = 8000  # a sample of the labelled ones
NEGATIVES = 4  # drawn for each mention
CHUNK = 8192  # pairs scored at a time
WEIGHTS_FILE = "adaboost.safetensors"


class Ensemble(NamedTuple):
    """Fitted trees as plain arrays over all their nodes, which can be stored without pickle."""

    roots: np.ndarray  # (trees,)
    children: np.ndarray  # (nodes, 2); a leaf is its own child
    feature: np.ndarray  # (nodes,)
    threshold: np.ndarray  # (nodes,)
    vote: np.ndarray  # (nodes,): the tree's weight, positive for a match

    @classmethod
    def of(cls, fitted: AdaBoostClassifier) -> Self:
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        parts = []
        for tree, root, weight in zip(trees, roots, fitted.estimator_weights_, strict=False):
            children = np.column_stack([tree.children_left, tree.children_right])
            children = root + np.where(children < 0, np.arange(tree.node_count)[:, None], children)
            vote = weight * (2 * tree.value[:, 0].argmax(axis=1) - 1)
            parts.append((children, tree.feature.clip(min=0), tree.threshold, vote))
        return cls(roots, *map(np.concatenate, zip(*parts, strict=True)))

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """(pairs, features) -> (pairs,): its sign is the paper's class label, and it is the paper's score."""
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(DEPTH):
            goes_right = np.take_along_axis(features, self.feature[nodes], axis=1) > self.threshold[nodes]
            nodes = self.children[nodes, goes_right.astype(np.int8)]
        return self.vote[nodes].sum(axis=1)


class Pairs:
    """Every (mention, candidate) of some documents, in order."""

    def __init__(
        self, kb: KnowledgeBase, documents: Sequence[Document], deep: DeepCrowdFeatures | None
    ) -> None:
        candidates = [mention.candidates or () for mention in mentions_of(documents)]
        rows: dict[str, int] = {}
        self.entity = np.array(
            [rows.setdefault(c.id, len(rows)) for row in candidates for c in row], np.int64
        )
        self.mention = np.repeat(
            np.arange(len(candidates)), np.array([len(row) for row in candidates], np.int64)
        )
        self.mention_terms = count_terms(p for document in documents for p in mention_passages(document))
        self.entity_terms = count_terms(entity_passages(kb, rows))
        self.deep = deep.features(kb, documents) if deep else None
        if self.deep:
            self.deep_entity = np.concatenate(self.deep.candidates)

    def texts_by_term(self) -> np.ndarray:
        return np.bincount(np.append(self.mention_terms.indices, self.entity_terms.indices), minlength=TERMS)

    def joint_features(self, pairs: np.ndarray, idf: np.ndarray, split_terms: np.ndarray) -> np.ndarray:
        """Equations 4 to 6, with the length of each part of |x - y|, which small trees cannot add up."""
        x = tf_idf(self.mention_terms[self.mention[pairs]], idf)
        y = tf_idf(self.entity_terms[self.entity[pairs]], idf)
        terms = abs(x - y)
        parts = [terms[:, split_terms].toarray(), copies(sparse.linalg.norm(terms, axis=1))]
        if self.deep:
            deep = abs(self.deep.mentions[self.mention[pairs]] - self.deep.entities[self.deep_entity[pairs]])
            parts += [deep, copies(np.linalg.norm(deep, axis=1))]
        return np.column_stack(parts).astype(np.float32, copy=False)


@dataclass
class DeclClassifier:
    """With `deep` it is the method `decl`, and without it `tfidf`."""

    deep: DeepCrowdFeatures | None
    idf: np.ndarray  # (TERMS,)
    split_terms: np.ndarray
    ensemble: Ensemble

    @classmethod
    def fit(
        cls,
        kb: KnowledgeBase,
        documents: Sequence[Document],
        deep: DeepCrowdFeatures | None,
        settings: Settings,
        progress: Progress = no_progress,
    ) -> Self:
        progress("Reading labelled mentions", 0.0)
        random = np.random.default_rng(settings.seed)
        sample = draw_examples(documents, random)
        matches = np.array([c.id == m.gold for m in mentions_of(sample) for c in m.candidates or ()])
        if matches.all() or not matches.any():
            raise InputError(
                "The decl and tfidf methods learn from labels: they need mentions with a right candidate and "
                "mentions with a wrong one. Collect answers, or load documents with gold labels, then train."
            )
        pairs = Pairs(kb, sample, deep)
        texts = pairs.texts_by_term()
        total = pairs.mention_terms.shape[0] + pairs.entity_terms.shape[0]
        idf = (1 + np.log((1 + total) / (1 + texts))).astype(np.float32)
        split_terms = np.argsort(-texts, kind="stable")[: min(SPLIT_TERMS, np.count_nonzero(texts))]
        features = pairs.joint_features(np.arange(len(matches)), idf, split_terms)
        progress("Boosting", 0.2)
        return cls(deep, idf, split_terms, boost(features, matches, settings.seed))

    def suggest(self, kb: KnowledgeBase, documents: Sequence[Document]) -> list[list[Distribution]]:
        """A softmax of the scores with NIL at zero, so NIL leads just when all candidates are negative."""
        scores = iter(self._scores(kb, documents))

        def distribution(mention: Mention) -> Distribution:
            logits = {candidate.id: next(scores) for candidate in mention.candidates or ()} | {NIL: 0.0}
            ranked = sorted(logits, key=lambda entity: -logits[entity])
            return dict(zip(ranked, special.softmax([logits[e] for e in ranked]).tolist(), strict=True))

        return [[distribution(mention) for mention in document.mentions or ()] for document in documents]

    def _scores(self, kb: KnowledgeBase, documents: Sequence[Document]) -> list[float]:
        if not any(mention.candidates for mention in mentions_of(documents)):
            return []
        pairs = Pairs(kb, documents, self.deep)
        chunks = np.split(np.arange(len(pairs.mention)), range(CHUNK, len(pairs.mention), CHUNK))
        features = (pairs.joint_features(chunk, self.idf, self.split_terms) for chunk in chunks)
        return np.concatenate([self.ensemble.log_odds(chunk) for chunk in features]).tolist()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        arrays = {"idf": self.idf, "split_terms": self.split_terms, **self.ensemble._asdict()}
        save_file(arrays, folder / WEIGHTS_FILE)

    @classmethod
    def load(cls, folder: Path, deep: DeepCrowdFeatures | None) -> Self:
        """`deep` is what the classifier was fitted with."""
        arrays = load_file(folder / WEIGHTS_FILE)
        return cls(deep, arrays.pop("idf"), arrays.pop("split_terms"), Ensemble(**arrays))


def copies(lengths: np.ndarray) -> np.ndarray:
    return lengths[:, None].repeat(LENGTH_COPIES, axis=1)


def draw_examples(documents: Sequence[Document], random: np.random.Generator) -> list[Document]:
    """Equation 7's tuples: copies with the label as `gold`, and a few of the wrong candidates."""
    mentions = mentions_of(documents)
    labels = list(map(label_of, mentions, crowd_votes(mentions)))
    usable = [row for row, mention in enumerate(mentions) if mention.candidates and labels[row] is not None]
    examples = {}
    for row in random.permutation(usable)[:MAX_MENTIONS]:
        mention, candidates = mentions[row], mentions[row].candidates or []
        right = [candidate for candidate in candidates if candidate.id == labels[row]]
        wrong = [candidates[at] for at in random.permutation(len(candidates)) if candidates[at] not in right]
        examples[id(mention)] = replace(mention, gold=labels[row], candidates=right + wrong[:NEGATIVES])
    return [
        replace(document, mentions=[examples[id(m)] for m in document.mentions or () if id(m) in examples])
        for document in documents
    ]


def label_of(mention: Mention, votes: Distribution) -> str | None:
    """Gold, else the consensus, else the crowd model's choice."""
    if mention.gold is not None or not votes:
        return mention.gold
    return mention.consensus.entity if mention.consensus else next(iter(votes))


def count_terms(passages: Iterable[Passage]) -> sparse.csr_matrix:
    counter = HashingVectorizer(
        analyzer=attrgetter("words"), n_features=TERMS, alternate_sign=False, norm=None, dtype=np.float32
    )
    return counter.transform(passages)


def tf_idf(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    return normalize(counts @ sparse.diags(idf))


def boost(features: np.ndarray, matches: np.ndarray, seed: int) -> Ensemble:
    """The classes weigh the same: wrong candidates are so many that too much would be called NIL."""
    tree = DecisionTreeClassifier(max_depth=DEPTH, max_features=FEATURE_SHARE)
    classifier = AdaBoostClassifier(tree, n_estimators=TREES, random_state=seed)
    try:
        classifier.fit(np.asfortranarray(features), matches, compute_sample_weight("balanced", matches))
    except ValueError as error:  # the first tree is no better than chance
        raise InputError(
            "The labelled mentions' texts do not tell right candidates from wrong ones."
        ) from error
    return Ensemble.of(classifier)
