"""How well a candidate fits what the other names of its scope are believed to mean.

Each sum is taken once for a scope, less a name's own part, so the cost is linear in the mentions.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from learning.linking.arrays import dots, table
from learning.linking.atlas import rarity_of
from learning.linking.corpus import Corpus
from learning.linking.encoder import faint
from learning.linking.options import Columns, Options

NODES_PER_CHUNK = 50_000
LEAST_WEIGHT = 0.002  # less says nothing about the topic


class Circles:
    """Entities in groups, and the KB's links within each group. A node is one entity in one group."""

    def __init__(self, links: sparse.csr_array, groups: np.ndarray, columns: np.ndarray) -> None:
        width = links.shape[0]
        keys, self.node = np.unique(groups * width + columns, return_inverse=True)
        self.size = len(keys)
        sources, targets = [], []
        for start in range(0, self.size, NODES_PER_CHUNK):
            group, entity = np.divmod(keys[start : start + NODES_PER_CHUNK], width)
            leaving = links[entity].tocoo()
            wanted = group[leaving.row] * width + leaving.col
            found = keys.searchsorted(wanted).clip(max=self.size - 1)
            inside = keys[found] == wanted
            sources.append(start + leaving.row[inside])
            targets.append(found[inside])
        source, target = np.concatenate(sources), np.concatenate(targets)
        self.links = table(source, target, np.ones(len(source)), (self.size, self.size))
        self.mutual = self.links * self.links.T

    def support(self, weights: np.ndarray, rarity: np.ndarray) -> np.ndarray:
        """(5, members) The weight on the same entity; on those it links to, from, both ways; on rare ones."""
        mass, rare = (np.bincount(self.node, w, self.size) for w in (weights, weights * rarity))
        either = self.links @ rare + self.links.T @ rare - self.mutual @ rare
        return np.array([mass, self.links @ mass, self.links.T @ mass, self.mutual @ mass, either])[
            :, self.node
        ]


class Coherence:
    def __init__(self, corpus: Corpus, options: Options, spaces: dict[str, np.ndarray]) -> None:
        """`spaces` are vectors of the candidates, each (entities + 2, dimensions)."""
        self.corpus, self.options, self.spaces = corpus, options, spaces
        kb = corpus.lexicon.kb
        self.links = kb.links.copy()
        self.links.resize(corpus.width, corpus.width)
        self.rarity = rarity_of(np.append(np.diff(kb.neighbours.indptr), [0, 0]))
        self.order = np.lexsort((np.array([m.start for m in corpus.mentions]), corpus.document))
        self.scopes = Circles(self.links, corpus.scope[options.mention], options.column)
        self.voices = Circles(self.links, corpus.voice[options.mention], options.column)
        self.scope_of_voice, self.in_scope = corpus.scope_of_voice, corpus.voices_of_scopes
        self.others = np.bincount(self.scope_of_voice)[corpus.scope][options.mention] - 1

    def named_features(self, related: Callable[[np.ndarray], np.ndarray]) -> Columns:
        """Support from the other names in their usual senses, whether or not they are marked as mentions."""
        corpus, options = self.corpus, self.options
        spotted = corpus.unmarked_senses.tocoo()
        columns = np.append(options.column, spotted.col)
        circles = Circles(self.links, np.append(corpus.scope[options.mention], spotted.row), columns)
        weights = np.append(np.zeros(len(options)), spotted.data)
        unmarked = circles.support(weights, self.rarity[columns])[:, : len(options)]
        weights = self._weights(options.read(corpus.offered))
        same, to, back, _, rare = unmarked + self._support(weights)
        weights *= self.rarity[options.column]
        own = self._by_voice(weights) @ self.spaces["dsrm"]
        rows, places = np.unique(spotted.col, return_inverse=True)
        rare_spotted = spotted.data * self.rarity[spotted.col]
        named = table(spotted.row, places, rare_spotted, (len(corpus.documents), len(rows)))
        topic = (named @ related(rows) + self.in_scope @ own)[self.scope_of_voice] - own
        return {
            "named_same": same.clip(max=1),
            "named_in_full": options.read(corpus.full_names @ corpus.senses),
            "named_links": np.log1p(to + back),
            "named_any_link": np.log1p(20 * (to + back)) / 3,
            "named_rare_links": np.log1p(5 * rare),
            "named_topic": self._match(topic, self.spaces["dsrm"]),
        }

    def _weights(self, belief: np.ndarray) -> np.ndarray:
        """A name has one voice in its scope, however often it is mentioned."""
        voice = self.corpus.voice
        return belief * self.options.listed / np.bincount(voice)[voice][self.options.mention]

    def _support(self, weights: np.ndarray) -> np.ndarray:
        rarity = self.rarity[self.options.column]
        return (self.scopes.support(weights, rarity) - self.voices.support(weights, rarity)).clip(0)

    def _by_voice(self, weights: np.ndarray) -> sparse.csr_array:
        """(voices, entities + 2)"""
        options, kept = self.options, weights >= LEAST_WEIGHT
        shape = len(self.scope_of_voice), len(options.entities) + 2
        return table(self.corpus.voice[options.mention[kept]], options.place[kept], weights[kept], shape)

    def _match(self, topics: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """(options,) from (voices, dimensions)."""
        return 3 * dots(faint(topics), self.corpus.voice[self.options.mention], vectors, self.options.place)

    def features(self, belief: np.ndarray) -> Columns:
        """`belief` is (options,). No feature of a mention depends on the beliefs about its own name."""
        corpus, options = self.corpus, self.options
        weights = self._weights(belief)
        same, to, back, mutual, rare = self._support(weights)
        either = (to + back - mutual).clip(0)
        found = {
            "same_entity": same.clip(max=1),
            "full_mention": options.read(corpus.full_mentions @ options.matrix(belief)),
            "links_to": np.log1p(to),
            "links_from": np.log1p(back),
            "links_mutual": np.log1p(mutual),
            "links_any": np.log1p(20 * either) / 3,
            "links_share": 2 * either / (self.others + 1),
            "links_rare": np.log1p(5 * rare),
        }
        by_voice, beside = self._by_voice(weights), self._beside()
        for name, vectors in self.spaces.items():
            own = by_voice @ vectors
            found[f"{name}_topic"] = self._match((self.in_scope @ own)[self.scope_of_voice] - own, vectors)
            found[f"{name}_beside"] = 3 * dots(beside @ own, options.mention, vectors, options.place)
        return found

    def _beside(self) -> sparse.csr_array:
        """(mentions, voices) The other names just before and after each mention."""
        corpus, order = self.corpus, self.order
        left = np.concatenate([order[:-step] for step in (1, 2)])
        right = np.concatenate([order[step:] for step in (1, 2)])
        kept = (corpus.document[left] == corpus.document[right]) & (corpus.voice[left] != corpus.voice[right])
        rows, columns = np.append(left[kept], right[kept]), np.append(right[kept], left[kept])
        return table(
            rows, corpus.voice[columns], np.full(len(rows), 0.25), (len(corpus), len(self.scope_of_voice))
        )
