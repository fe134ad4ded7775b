"""How well a candidate's neighbours in the KB fit the text, and the other entities that the text names."""

import numpy as np
from scipy import sparse

from learning.linking.arrays import cells, dots, sparse_dots, strongest
from learning.linking.atlas import Atlas
from learning.linking.corpus import Corpus
from learning.linking.encoder import Contexts, beyond, faint
from learning.linking.options import Columns, Options

MOST_NAMED = 150  # entities of one scope


def neighbourhood_features(
    atlas: Atlas, corpus: Corpus, options: Options, contexts: Contexts, names: np.ndarray
) -> Columns:
    """`names` is (mentions, dimensions). Sums are taken for a scope, less the name's own part."""
    listed = options.listed
    mention, place, row = options.mention[listed], options.place[listed], options.column[listed]
    scope, voice = corpus.scope[mention], corpus.voice[mention]
    by_voice = corpus.usual_senses[:, : atlas.size]
    by_scope = corpus.voices_of_scopes @ by_voice + corpus.unmarked_senses[:, : atlas.size]
    by_scope = by_scope * (strongest(by_scope * atlas.rarity, MOST_NAMED) > 0)
    by_voice = by_voice * (by_scope[corpus.scope_of_voice] > 0)
    named = np.unique(by_scope.indices)
    whole, own = by_scope[:, named], by_voice[:, named]
    rare, own_rare = (sparse.csr_array(part * atlas.rarity[named]) for part in (whole, own))
    circles, named_circles = atlas.circles(options.entities), atlas.circles(named)

    def on(targets: sparse.csr_array, whole: sparse.csr_array, own: sparse.csr_array) -> np.ndarray:
        """The weight that the other names put on each candidate's targets."""
        return (sparse_dots(whole, scope, targets, place) - sparse_dots(own, voice, targets, place)).clip(0)

    def topic(vectors: np.ndarray) -> np.ndarray:
        return faint((rare @ vectors)[corpus.scope_of_voice] - own_rare @ vectors)

    implied = atlas.implied[options.entities]
    naming = on(implied[:, named], rare, own_rare)
    named_by = cells(whole @ atlas.implied[named], scope, row) - cells(own @ atlas.implied[named], voice, row)
    spaces = {"own": atlas.topics[options.entities], "around": faint(circles @ atlas.topics)}
    topics = {"own": topic(atlas.topics[named]), "around": topic(faint(named_circles @ atlas.topics))}
    found = {
        "shared_neighbours": np.log1p(10 * on(circles, whole @ named_circles, own @ named_circles)),
        "description_names": np.log1p(5 * naming),
        "description_names_share": 2 * naming / ((implied @ atlas.rarity)[place] + 0.5),
        "in_descriptions": np.log1p(3 * named_by.clip(0)),
        "in_any_description": np.log1p(atlas.implied.sum(axis=0))[row] / 2,
    }
    for kind, vectors in spaces.items():
        found |= {f"{kind}_by_{of}": 4 * dots(topics[of], voice, vectors, place) for of in topics}
        for part in ("nearby", "document"):
            asked = beyond(getattr(contexts, part), names)[:, : vectors.shape[1]]
            found[f"{kind}_{part}"] = 6 * dots(asked, mention, vectors, place)
    return {name: options.of_candidates(values) for name, values in found.items()}
