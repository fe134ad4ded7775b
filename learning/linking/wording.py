"""What the very words and letters of a candidate's title and description say about it."""

import re

import numpy as np
from scipy import sparse

from annotation.records import Entity
from learning.linking.arrays import sparse_dots
from learning.linking.corpus import Corpus
from learning.linking.lexicon import DESCRIPTION_CHARACTERS, bags, bare_name, spelling, stems_of
from learning.linking.options import Columns, Options

NEARBY_CHARACTERS, ADJACENT_CHARACTERS = 100, 20
YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")


def word_features(corpus: Corpus, options: Options) -> Columns:
    """Stems that the candidate shares with the document, beyond those of the mention itself."""
    rarity, listed = corpus.lexicon.stem_rarity, options.listed
    mention, place = options.mention[listed], options.place[listed]
    entities = [corpus.lexicon.kb.entities[row] for row in options.entities]
    own = bags(map(stems_of, corpus.texts))
    in_document = bags(stems_of(document.text) for document in corpus.documents)
    nearby, adjacent = (
        bags(
            stems_of(document.text[max(0, m.start - reach) : m.end + reach])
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

    title = sparse.csr_array(bags(stems_of(entity.name) for entity in entities) * rarity)
    title_own, title_document, title_nearby = shared(title)
    rest = title.sum(axis=1)[place] - title_own
    texts = (stems_of(f"{e.name} {e.description[:DESCRIPTION_CHARACTERS]}") for e in entities)
    text = sparse.csr_array(bags(texts) * rarity**2)
    text_own, text_document, text_nearby = shared(text)
    found = {
        "title_rest": np.log1p(rest.clip(0)),
        "title_in_document": title_document / (rest + 0.1),
        "title_nearby": title_nearby / (rest + 0.1),
        "title_adjacent": (sparse_dots(adjacent, mention, title, place) - title_own).clip(0) / (rest + 0.1),
        "mention_in_title": title_own / (own @ rarity + 1e-6)[mention],
        "mention_in_text": text_own / (own @ rarity**2 + 1e-6)[mention],
        "text_in_document": np.log1p(2 * text_document),
        "text_share_in_document": 3 * text_document / (text.sum(axis=1)[place] - text_own + 0.5),
        "text_nearby": np.log1p(2 * text_nearby),
        "described": np.array([bool(entity.description) for entity in entities])[place],
    }
    return {name: options.of_candidates(values) for name, values in found.items()}


def spelling_features(corpus: Corpus, options: Options) -> Columns:
    """Capitals, accents and word order, which the other features fold away: "turkey" is seldom "Turkey"."""
    entities = [corpus.lexicon.kb.entities[row] for row in options.entities]
    uses = [{alias.text: alias.count for alias in entity.aliases} for entity in entities]
    lower = [sum(n for text, n in u.items() if text.islower()) / (sum(u.values()) + 0.5) for u in uses]
    titles, texts, asked = [bare_name(entity) for entity in entities], corpus.texts, corpus.spellings
    spelt, listed = [spelling(title) for title in titles], options.listed
    pairs = list(zip(options.mention[listed].tolist(), options.place[listed].tolist(), strict=True))
    by_pair = {
        "letter_for_letter": [texts[m] == titles[e] for m, e in pairs],
        "lacks_accents": [texts[m].isascii() and not titles[e].isascii() for m, e in pairs],
        "ends_title": [spelt[e].endswith(f" {asked[m]}") for m, e in pairs],
        "starts_title": [spelt[e].startswith(f"{asked[m]} ") for m, e in pairs],
        "goes_beyond_title": [asked[m].startswith(f"{spelt[e]} ") for m, e in pairs],
    }
    same = options.of_candidates([uses[e].get(texts[m], 0) for m, e in pairs])
    everyday = options.of_entities(list(map(_is_everyday, entities, titles)))
    in_lower_case = options.runs.spread(np.array([1 if text.islower() else -1 for text in texts]))
    return {name: options.of_candidates(values) for name, values in by_pair.items()} | {
        "spelling_count": np.log1p(same) / 2,
        "spelling_sense": same / options.runs.spread(options.runs.sum(same) + 0.5),
        "case_agrees": np.sqrt(options.of_entities(lower)) * in_lower_case,
        "everyday": everyday,
        "everyday_agrees": everyday * in_lower_case,
        "title_brackets": options.of_entities([entity.name.endswith(")") for entity in entities]),
        "title_comma": options.of_entities([", " in entity.name for entity in entities]),
        "title_figures": options.of_entities([any(map(str.isdigit, entity.name)) for entity in entities]),
    }


def year_features(corpus: Corpus, options: Options) -> Columns:
    """How far the years that the candidate's description gives are from the document's."""

    def years(text: str) -> list[float]:
        return sorted(map(float, YEAR.findall(text))) or [np.nan]

    entities = [corpus.lexicon.kb.entities[row] for row in options.entities]
    lives = [years(f"{e.name} {e.description[:DESCRIPTION_CHARACTERS]}") for e in entities]
    middles = np.array([found[len(found) // 2] for found in (years(d.text) for d in corpus.documents)])
    middle = middles[corpus.document[options.mention]]
    later = options.of_entities([life[0] for life in lives]) - middle
    earlier = middle - options.of_entities([life[-1] for life in lives])
    return {
        "dated": ~np.isnan(later),
        "years_later": np.log1p(np.fmax(later, 0) / 3) / 2,
        "years_earlier": np.log1p(np.fmax(earlier, 0) / 10) / 2,
    }


def _is_everyday(entity: Entity, title: str) -> float:
    """How far the title looks like a common noun and not a proper name."""
    in_running_text = title.lower() in entity.description[1:DESCRIPTION_CHARACTERS]
    return in_running_text + 0.5 * (" " in title and title[1:].islower())
