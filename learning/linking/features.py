"""What can be said of a candidate from its mention and the text around it. Every feature is of order 1."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
from rapidfuzz import fuzz, process

from annotation.consensus.table import Runs
from annotation.records import Candidate
from annotation.spelling import words_of
from learning.linking.arrays import cells, dots, sparse_dots
from learning.linking.atlas import Atlas
from learning.linking.corpus import Corpus
from learning.linking.decl import DeepCrowdFeatures
from learning.linking.encoder import Contexts, beyond
from learning.linking.lexicon import bags, bare_name, spelling
from learning.linking.options import Columns, Options

SURE = 0.98  # a candidate's share of the belief in all candidates


def prior_features(corpus: Corpus, options: Options) -> Columns:
    prior = options.read(corpus.offered)
    generated = np.array([mention.generated for mention in corpus.mentions])[options.mention]
    is_offered = prior > 0
    behind = options.behind_best(np.log(np.maximum(prior, 1e-4))) * is_offered
    popularity = np.log1p(corpus.lexicon.popularity[options.entities])
    degree = np.log1p(np.diff(corpus.lexicon.kb.neighbours.indptr)[options.entities])
    return {
        "given": is_offered & ~generated,
        "given_prior": prior * ~generated,
        "given_log_prior": behind * ~generated / 3,
        "searched": is_offered & generated,
        "searched_prior": prior * generated,
        "searched_log_prior": behind * generated / 3,
        "popularity": options.of_entities(popularity) / 4,
        "degree": options.of_entities(degree) / 3,
    }


def name_features(corpus: Corpus, options: Options, atlas: Atlas, query_vectors: np.ndarray) -> Columns:
    """How well the mention matches the best of the candidate's names, worked out once for each pair."""
    lexicon, listed = corpus.lexicon, options.listed
    keys = corpus.query[options.mention[listed]] * options.width + options.column[listed]
    pairs, pair = np.unique(keys, return_inverse=True)
    query, entity = np.divmod(pairs, options.width)
    aliases = lexicon.counts[entity]
    each = Runs(np.diff(aliases.indptr))
    places, alias = np.unique(aliases.indices, return_inverse=True)
    names, queries = np.array([lexicon.names[p] for p in places], object), np.array(corpus.queries, object)
    asked = each.spread(query)
    same = queries[asked] == names[alias]
    ratio = process.cpdist(queries[asked], names[alias], scorer=fuzz.ratio) / 100
    unordered = (
        process.cpdist(_sorted_words(queries)[asked], _sorted_words(names)[alias], scorer=fuzz.ratio) / 100
    )
    cosine = dots(query_vectors, asked, atlas.name_vectors(places), alias)
    query_words, name_words = bags(map(str.split, queries)), bags(map(str.split, names))
    shared = sparse_dots(query_words * lexicon.rarity, asked, name_words, alias)
    query_weight, name_weight = (query_words @ lexicon.rarity)[asked], (name_words @ lexicon.rarity)[alias]
    sense = each.max(same * cells(lexicon.senses, aliases.indices, each.spread(entity)))
    entities = [lexicon.kb.entities[row] for row in options.entities]
    place = options.entities.searchsorted(entity)
    titles = np.array([lexicon.names[title] for title in lexicon.titles[entity]], object)
    initials = np.array(["".join(word[0] for word in words_of(bare_name(e))) for e in entities], object)[
        place
    ]
    by_pair = {
        "alias": each.max(same),
        "alias_sense": sense,
        "alias_count": np.log1p(each.max(same * aliases.data)) / 4,
        "alias_share": each.max(same * aliases.data) / lexicon.popularity[entity],
        "title": titles == queries[query],
        "bare_title": np.array([spelling(bare_name(e)) for e in entities], object)[place] == queries[query],
        "title_ratio": process.cpdist(queries[query], titles, scorer=fuzz.ratio) / 100,
        "initials": initials == np.array([text.replace(" ", "") for text in queries], object)[query],
        "ratio": each.max(ratio),
        "unordered_ratio": each.max(unordered) ** 2,
        "mention_covered": each.max(shared / (query_weight + 1e-6)),
        "name_covered": each.max(shared / (name_weight + 1e-6)),
        "word_overlap": each.max(shared / (query_weight + name_weight - shared + 1e-6)),
        "name_cosine": each.max(cosine) * 2,
        "name_cosine_sharp": each.max(cosine).clip(0) ** 6,
        "mean_name_cosine": each.sum(cosine) / each.lengths * 2,
    }
    return {name: options.of_candidates(values[pair]) for name, values in by_pair.items()}


def context_features(
    options: Options, contexts: Contexts, names: np.ndarray, entities: np.ndarray
) -> Columns:
    """`names` is (mentions, dimensions), and `entities` is (entities + 2, dimensions)."""
    by_name = dots(names, options.mention, entities, options.place)
    found = {"entity_cosine": 4 * by_name}
    for kind, vectors in vars(contexts).items():
        cosine = dots(beyond(vectors, names), options.mention, entities, options.place)
        found[f"{kind}_cosine"] = 6 * cosine / np.sqrt(1.05 - by_name**2)
    return found


def fit_features(atlas: Atlas, options: Options, in_context: np.ndarray) -> Columns:
    """The match by which candidates are found from their context."""
    keys = np.pad(atlas.keys(options.entities), ((0, 2), (0, 0)))
    fit = dots(in_context, options.mention, keys, options.place)
    return {"fit": fit, "fit_behind": 2 * options.behind_best(fit)}


def dcnn_features(
    corpus: Corpus, options: Options, ranked: np.ndarray, dcnn: DeepCrowdFeatures | None
) -> Columns:
    """The DCNN is slow, and is asked only where `ranked`, from `among_candidates`, leaves a choice."""
    asked = options.listed & options.runs.spread(options.runs.max(np.exp(ranked)) < SURE)
    cosines = np.zeros(len(options))
    if dcnn and asked.any():
        kb = corpus.lexicon.kb
        listed = (Candidate(kb.entities[row].id, 0) for row in options.column[asked])
        lists = (list(islice(listed, count)) for count in np.bincount(options.mention, asked).astype(int))
        documents = [
            replace(d, mentions=[replace(m, candidates=c) for m in d.mentions or () if (c := next(lists))])
            for d in corpus.documents
        ]
        cosines[asked] = np.concatenate([*chain.from_iterable(dcnn.similarities(kb, documents))])
    return {"dcnn": 3 * cosines, "dcnn_asked": asked}


def mention_features(corpus: Corpus, options: Options) -> Columns:
    """The same for all options of a mention: they tell the ranker which other features to trust."""
    by_mention = {
        "words": np.log([1 + name.count(" ") for name in corpus.spellings]),
        "upper_case": np.array([text.isupper() for text in corpus.texts]),
        "lower_case": np.array([text.islower() for text in corpus.texts]),
        "spelt_out": corpus.expanded,
        "short_form": corpus.full_mentions.sum(axis=1),
        "repeats": np.log(np.bincount(corpus.usage))[corpus.usage] / 2,
        "company": np.log(np.bincount(corpus.scope)[corpus.scope]) / 3,
        "candidates": np.log(options.runs.lengths) / 2,
    }
    flags = {"nil": options.nil, "unlisted": options.unlisted}
    return flags | {name: options.runs.spread(values) for name, values in by_mention.items()}


def _sorted_words(names: np.ndarray) -> np.ndarray:
    return np.array([" ".join(sorted(name.split())) for name in names], object)
