"""The candidates that the rankers choose between, with all that is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from annotation.records import Distribution, Document
from learning.linking import features
from learning.linking.arrays import strongest
from learning.linking.coherence import Coherence
from learning.linking.corpus import Corpus
from learning.linking.cues import Cues, find_cues
from learning.linking.decl import DeepCrowdFeatures
from learning.linking.general import among_candidates
from learning.linking.memory import Memory, precedent_features, recall
from learning.linking.options import Columns, Options
from learning.linking.survey import Sources, Survey

# The shortlist: the general scorer's first few, those it gives a chance, and those that labels point to.
FEWEST, MOST, LEAST_CHANCE = 2, 16, 1e-3
MOST_RECALLED = 4  # for the name itself, and for names like it
LEAST_SAY = 0.03  # of names like it
UNSURVEYED = -7.0  # the general score of a candidate that only labels point to


@dataclass
class Case:
    corpus: Corpus
    survey: Survey
    options: Options  # the shortlist; its "unlisted" includes the survey's other candidates
    general: np.ndarray  # (options,) the general scorer's log-probabilities
    columns: Columns  # from the texts and the KB
    learnt: Columns  # from the labels of other documents
    coherence: Coherence
    cues: Cues
    memory: Memory

    def suggestions(self, probabilities: np.ndarray) -> list[list[Distribution]]:
        """By document and mention. The general scorer shares out what is left beside the shortlist."""
        options, surveyed = self.options, self.survey.options
        rest = _off_the_list(self.survey, options)
        shares = surveyed.runs.normalise(rest) * surveyed.runs.spread(probabilities[options.unlisted])
        both = options.matrix(probabilities * ~options.unlisted) + surveyed.matrix(shares)
        everything = Options(both)
        found = iter(everything.distributions(self.corpus.lexicon.kb, everything.read(both)))
        return [list(islice(found, len(document.mentions or ()))) for document in self.corpus.documents]


def examine(
    sources: Sources,
    dcnn: DeepCrowdFeatures | None,
    documents: Sequence[Document],
    memory: Memory | None = None,
    earlier_survey: Path | None = None,
) -> Case:
    """The documents have at least one mention. Without a `memory`, their own labels make one."""
    corpus = Corpus(sources.lexicon, documents)
    survey = Survey.of(sources, corpus, earlier_survey)
    contexts = sources.encoder.contexts(documents)
    memory = memory or Memory.of(corpus, contexts)
    recalled = recall(memory.votes, corpus, sources.encoder)
    chances = survey.options.matrix(np.exp(survey.scores) * survey.options.listed)
    likely = strongest(chances, FEWEST) + strongest(chances * (chances >= LEAST_CHANCE), MOST)
    remembered = recalled.same, recalled.similar * (recalled.similar >= LEAST_SAY)
    options = Options(likely + sum(strongest(votes, MOST_RECALLED) for votes in remembered))

    rows = options.read(survey.options.numbers()).astype(np.int64) - 1
    surveyed = rows >= 0
    general = np.where(surveyed, survey.scores[rows], UNSURVEYED)
    general[options.unlisted] = np.log(survey.options.runs.sum(_off_the_list(survey, options)))
    general = options.log_softmax(general)
    columns = {name: values[rows].astype(np.float32) * surveyed for name, values in survey.columns.items()}
    spaces = sources.spaces(options)
    return Case(
        corpus,
        survey,
        options,
        general,
        columns | {"unsurveyed": ~surveyed},
        recalled.features(options)
        | precedent_features(memory, corpus, options, contexts)
        | features.dcnn_features(corpus, options, among_candidates(options, general), dcnn),
        Coherence(corpus, options, spaces),
        find_cues(corpus, options, contexts, spaces["encoder"]),
        memory,
    )


def _off_the_list(survey: Survey, shortlist: Options) -> np.ndarray:
    """(the survey's options,) The general probabilities of the unlisted and of the candidates left out."""
    listed = survey.options.read(shortlist.matrix(1.0 * ~shortlist.unlisted))
    return np.exp(survey.scores) * (1 - listed)
