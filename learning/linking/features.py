"""What can be said of a candidate from its mention and the text around it. Every feature is of order 1."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
from rapidfuzz import fuzz, process
from scipy import sparse

from annotation.consensus.table import Runs
from annotation.records import Candidate
from annotation.spelling import words_of
from learning.linking.arrays import cells, dots, sparse_dots
from learning.linking.corpus import Corpus
from learning.linking.decl import DeepCrowdFeatures
from learning.linking.encoder import Contexts, Encoder, unit
from learning.linking.lexicon import bags, bare_name, spelling
from learning.linking.options import Columns, Options

NEARBY_CHARACTERS, ADJACENT_CHARACTERS = 80, 14
DESCRIPTION_CHARACTERS = 500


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


def name_features(corpus: Corpus, options: Options, encoder: Encoder, query_vectors: np.ndarray) -> Columns:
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
    cosine = dots(query_vectors, asked, encoder.texts(list(names)), alias)
    query_words, name_words = bags(map(str.split, queries)), bags(map(str.split, names))
    shared = sparse_dots(query_words * lexicon.rarity, asked, name_words, alias)
    query_weight, name_weight = (query_words @ lexicon.rarity)[asked], (name_words @ lexicon.rarity)[alias]
    sense = each.max(same * cells(lexicon.senses, aliases.indices, each.spread(entity)))
    entities = [lexicon.kb.entities[row] for row in options.entities]
    place = options.entities.searchsorted(entity)
    titles = np.array([spelling(e.name) for e in entities], object)[place]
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
    return {name: _on_candidates(options, values[pair]) for name, values in by_pair.items()}


def word_features(corpus: Corpus, options: Options) -> Columns:
    """Words that the candidate shares with the document, beyond those of the mention itself."""
    rarity, listed = corpus.lexicon.rarity, options.listed
    mention, place = options.mention[listed], options.place[listed]
    entities = [corpus.lexicon.kb.entities[row] for row in options.entities]
    own = bags(map(words_of, corpus.texts))
    in_document = bags(words_of(document.text) for document in corpus.documents)
    nearby, adjacent = (
        bags(
            words_of(document.text[max(0, m.start - reach) : m.end + reach])
            for document in corpus.documents
            for m in document.mentions or ()
        )
        for reach in (NEARBY_CHARACTERS, ADJACENT_CHARACTERS)
    )

    def shared(entity_words: sparse.csr_array) -> list[np.ndarray]:
        """With the mention; then, apart from that, with the document and with what is nearby."""
        with_own = sparse_dots(entity_words, place, own, mention)
        with_document = sparse_dots(in_document, corpus.document[mention], entity_words, place)
        with_nearby = sparse_dots(nearby, mention, entity_words, place)
        return [with_own, (with_document - with_own).clip(0), (with_nearby - with_own).clip(0)]

    title = sparse.csr_array(bags(words_of(entity.name) for entity in entities) * rarity)
    title_own, title_document, title_nearby = shared(title)
    rest = title.sum(axis=1)[place] - title_own
    texts = (words_of(f"{e.name} {e.description[:DESCRIPTION_CHARACTERS]}") for e in entities)
    text = sparse.csr_array(bags(texts) * rarity**2)
    text_own, text_document, text_nearby = shared(text)
    found = {
        "title_rest": np.log1p(rest.clip(0)),
        "title_in_document": title_document / (rest + 0.1),
        "title_nearby": title_nearby / (rest + 0.1),
        "title_adjacent": (sparse_dots(adjacent, mention, title, place) - title_own).clip(0) / (rest + 0.1),
        "mention_in_text": text_own / (own @ rarity**2 + 1e-6)[mention],
        "text_in_document": np.log1p(2 * text_document),
        "text_share_in_document": 3 * text_document / (text.sum(axis=1)[place] - text_own + 0.5),
        "text_nearby": np.log1p(2 * text_nearby),
        "described": np.array([bool(entity.description) for entity in entities])[place],
    }
    return {name: _on_candidates(options, values) for name, values in found.items()}


def context_features(
    options: Options, contexts: Contexts, names: np.ndarray, entities: np.ndarray
) -> Columns:
    """`names` is (mentions, dimensions), and `entities` is (entities + 2, dimensions)."""
    by_name = dots(names, options.mention, entities, options.place)
    found = {"entity_cosine": 4 * by_name}
    for kind, vectors in vars(contexts).items():
        # All candidates resemble the name. What tells them apart is at right angles to it.
        beyond = unit(vectors - np.vecdot(vectors, names)[:, None] * names)
        cosine = dots(beyond, options.mention, entities, options.place)
        found[f"{kind}_cosine"] = 6 * cosine / np.sqrt(1.05 - by_name**2)
    return found


def spelling_features(corpus: Corpus, options: Options) -> Columns:
    """Capitals, which the other features fold away: "turkey" is seldom "Turkey"."""
    entities = [corpus.lexicon.kb.entities[row] for row in options.entities]
    uses = [{alias.text: alias.count for alias in entity.aliases} for entity in entities]
    lower = [sum(n for text, n in u.items() if text.islower()) / (sum(u.values()) + 0.5) for u in uses]
    pairs = zip(options.mention[options.listed].tolist(), options.place[options.listed].tolist(), strict=True)
    same = _on_candidates(options, np.array([uses[place].get(corpus.texts[m], 0) for m, place in pairs]))
    is_lower = options.runs.spread(np.array([text.islower() for text in corpus.texts]))
    return {
        "spelling_count": np.log1p(same) / 2,
        "spelling_sense": same / options.runs.spread(options.runs.sum(same) + 0.5),
        "case_agrees": np.sqrt(options.of_entities(lower)) * np.where(is_lower, 1, -1),
    }


def dcnn_features(corpus: Corpus, options: Options, dcnn: DeepCrowdFeatures | None) -> Columns:
    if not dcnn:
        return {"dcnn": np.zeros(len(options))}
    kb = corpus.lexicon.kb
    listed = (Candidate(kb.entities[row].id, 0) for row in options.column[options.listed])
    counts = iter(options.runs.lengths - 2)
    documents = [
        replace(
            d, mentions=[replace(m, candidates=list(islice(listed, next(counts)))) for m in d.mentions or ()]
        )
        for d in corpus.documents
    ]
    cosines = np.concatenate([*chain.from_iterable(dcnn.similarities(kb, documents))])
    return {"dcnn": 3 * _on_candidates(options, cosines)}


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


def _on_candidates(options: Options, values: np.ndarray) -> np.ndarray:
    column = np.zeros(len(options), np.float32)
    column[options.listed] = values
    return column


def _sorted_words(names: np.ndarray) -> np.ndarray:
    return np.array([" ".join(sorted(name.split())) for name in names], object)
