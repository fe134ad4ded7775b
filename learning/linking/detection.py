"""Better mentions than the KB's names alone give: a filter learnt from the project, or a NER model."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError

from annotation.candidates import detect
from annotation.errors import InputError
from annotation.records import Document, Mention, Outcome
from annotation.search import NameIndex

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

HASHED_FEATURES = 2**18
CONTEXT_CHARACTERS = 30
MEMORY_CHARACTERS = 2_000
LEAST_OF_EACH_KIND = 30
MOST_EXAMPLES = 200_000
FOLDS = 3
# A lost mention is gone for good, while a false one costs an answer or two.
KEPT_SHARE = 0.95
THOROUGH_SHARE = 0.8  # of the matches whose name is marked somewhere else

NER_BATCH = 8
NER_WINDOW = 512  # tokens
NER_OVERLAP = 1 / 8  # of a window


class Example(NamedTuple):
    group: int  # the document's number
    document: Document
    mention: Mention
    is_real: bool


@dataclass(frozen=True)
class MentionFilter:
    """A logistic regression that tells real mentions from chance matches of the KB's names."""

    weights: np.ndarray  # (HASHED_FEATURES,)
    threshold: float

    @classmethod
    def fit(cls, documents: Iterable[Document], index: NameIndex) -> "MentionFilter | None":
        """Learn from given spans and from `bad_span` answers. None when there are too few of either kind."""
        found = (
            Example(number, document, mention, is_real)
            for number, document in enumerate(documents)
            for mention, is_real in _examples(document, index)
        )
        examples = list(islice(found, MOST_EXAMPLES))
        if not _marks_every_mention([example for example in examples if not example.document.detected]):
            examples = [example for example in examples if example.document.detected]
        labels, groups = [e.is_real for e in examples], [e.group for e in examples]
        documents_of_kind = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
        for kind in (True, False):
            if labels.count(kind) < LEAST_OF_EACH_KIND or documents_of_kind[kind] < FOLDS:
                return None
        features = [_features(example.document.text, example.mention) for example in examples]
        return cls(*_regress(_hashed(features), np.array(labels), np.array(groups)))

    def keep(self, text: str, mentions: list[Mention]) -> list[Mention]:
        """The detected mentions that are likely to be real."""
        if not mentions:
            return []
        scores = _hashed([_features(text, mention) for mention in mentions]) @ self.weights
        return [mention for mention, score in zip(mentions, scores, strict=True) if score >= self.threshold]


def _examples(document: Document, index: NameIndex) -> Iterator[tuple[Mention, bool]]:
    """Detected spans, each with whether it is a real mention."""
    if document.mentions is None:
        return
    if not document.detected:
        given = {(mention.start, mention.end) for mention in document.mentions}
        for mention in detect(document.text, index):
            yield mention, (mention.start, mention.end) in given
        return
    for mention in document.mentions:
        votes = Counter(answer.outcome for answer in mention.answers if answer.outcome != Outcome.UNSURE)
        margin = votes.total() - 2 * votes[Outcome.BAD_SPAN]
        if mention.gold is not None or margin:
            yield mention, mention.gold is not None or margin > 0


def _marks_every_mention(given: list[Example]) -> bool:
    """Whether a name that is marked once is marked throughout. If not, an unmarked match may well be real."""
    names = [example.document.text[example.mention.start : example.mention.end] for example in given]
    marks = Counter(name for name, example in zip(names, given, strict=True) if example.is_real)
    repeats = [e.is_real for name, e in zip(names, given, strict=True) if marks[name] > e.is_real]
    return len(repeats) >= LEAST_OF_EACH_KIND and sum(repeats) >= THOROUGH_SHARE * len(repeats)


def _features(text: str, mention: Mention) -> list[str]:
    name = text[mention.start : mention.end]
    words = name.lower().split()
    left = text[max(0, mention.start - CONTEXT_CHARACTERS) : mention.start]
    right = text[mention.end : mention.end + CONTEXT_CHARACTERS]
    before, after = ["", *left.split()][-1], [*right.split(), ""][0]
    return [
        f"name {name}",
        f"folded {name.lower()}",
        f"first {words[0]}",
        f"last {words[-1]}",
        f"ending {name[-3:].lower()}",
        f"words {min(len(words), 4)}",
        f"length {len(name).bit_length()}",
        f"shape {_shape(name)}",
        f"before {before.lower()}",
        f"after {after.lower()}",
        f"ending before {before[-2:].lower()}",
        f"shape before {_shape(before)} {_shape(left[-1:] + name[0])}",
        f"shape after {_shape(name[0] + right[:1])} {_shape(after)}",
        f"said before {text.find(name, max(0, mention.start - MEMORY_CHARACTERS), mention.start) >= 0}",
    ]


def _shape(text: str) -> str:
    """`Aa Aa-0` for `Port Vela-12`."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in text)
    return "".join(kind for kind, _ in groupby(kinds))


def _hashed(features: list[list[str]]) -> "csr_matrix":
    from sklearn.feature_extraction import FeatureHasher

    return FeatureHasher(HASHED_FEATURES, input_type="string").transform(features)


def _regress(features: "csr_matrix", labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights, and the score that `KEPT_SHARE` of the real mentions in held-out documents reach."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    model = LogisticRegression(solver="liblinear", dual=True, max_iter=1000, random_state=0)
    folds = StratifiedGroupKFold(FOLDS)
    held_out = cross_val_predict(model, features, labels, groups=groups, cv=folds, method="decision_function")
    # A span that is more likely real than not is always kept.
    threshold = min(0, np.quantile(held_out[labels], 1 - KEPT_SHARE))
    model.fit(features, labels)
    return model.coef_[0].astype(np.float32), float(threshold - model.intercept_[0])


def ner_mentions(model: str, texts: list[str], device: str) -> list[list[Mention]]:
    """Each text's mentions by a Hugging Face NER model, named or in a folder. `device`: auto, cpu or cuda."""
    tagger = _tagger(model, device)
    filled = [text for text in texts if text.strip()]
    tagged = iter(tagger(filled, batch_size=NER_BATCH) if filled else ())
    return [list(_trimmed(text, next(tagged))) if text.strip() else [] for text in texts]


@lru_cache(maxsize=1)
def _tagger(name: str, device: str) -> Any:
    from transformers import AutoModelForTokenClassification, AutoTokenizer, logging, pipeline

    from learning.linking.device import choose_device
    from learning.linking.pretrained import local_first

    logging.set_verbosity_error()  # its report of unused weights reads like a failure
    logging.disable_progress_bar()
    try:
        model, loading = local_first(
            AutoModelForTokenClassification.from_pretrained,
            name,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        tokenizer = local_first(AutoTokenizer.from_pretrained, name, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"The NER model {name!r} could not be loaded or downloaded: {error}") from error
    if loading["missing_keys"]:
        raise InputError(f"The model {name!r} was not trained for NER: it has no token classifier.")
    window = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", NER_WINDOW))
    tokenizer.model_max_length = min(window, NER_WINDOW)
    return pipeline(
        "token-classification",
        model=model,
        tokenizer=tokenizer,
        device=choose_device(device),
        aggregation_strategy="first",
        stride=int(tokenizer.model_max_length * NER_OVERLAP),
    )


def _trimmed(text: str, entities: list[dict[str, Any]]) -> Iterator[Mention]:
    """Some tokenizers count the space before a word as part of it."""
    for entity in entities:
        covered = text[entity["start"] : entity["end"]]
        if name := covered.strip():
            start = int(entity["start"]) + covered.index(name)
            yield Mention(start, start + len(name))
