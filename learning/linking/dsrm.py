"""The deep semantic relatedness model of Huang, Heck and Ji (2015): a vector for each entity."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.torch import load_file, save_file
from scipy import sparse

from annotation.records import Document, Progress, no_progress
from learning.linking.device import choose_device
from learning.linking.dsrm_inputs import INPUTS, entity_features
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import Pairs, graph_pairs, linked_mentions, mention_pairs
from learning.linking.dsrm_training import FIRST_GAMMA, Trainer, full_steps
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

WARM_EFFORT = 0.3  # the share of the first stage that is run again for a new version of the KB
WARM_STEPS = 24  # at most, when the second stage goes on from an earlier one
WARM_GROWTH = 2  # when the linked mentions have multiplied by more than this, those are too few
REFIT_GROWTH = 0.25  # the change in linked mentions, as a share, that is worth a refit
REFIT_MENTIONS = 50  # and as a count


@dataclass
class Stage:
    """The network after one stage of training."""

    network: Network
    gamma: float


@dataclass(frozen=True)
class Source:
    """What a model was fitted on."""

    inputs: list[str]
    kb_digest: str
    linked_mentions: int

    def follows(self, earlier: "Source") -> bool:
        """Whether only some labels were added. Those that were taken away should leave no trace."""
        added = earlier.linked_mentions <= self.linked_mentions <= WARM_GROWTH * earlier.linked_mentions
        return added and self.kb_digest == earlier.kb_digest


class Dsrm:
    """Fitted in two stages: on the KB's links and facts, then on the project's linked mentions.

    The second stage remembers the labels that it saw. A model that learns from those same labels, such
    as the ranker, must call `vectors(kb, labelled=False)`, which has seen none.
    """

    def __init__(self, source: Source, graph: Stage, mentions: Stage | None) -> None:
        self.source = source
        self.graph = graph
        self.mentions = mentions

    @classmethod
    def fit(
        cls,
        kb: KnowledgeBase,
        documents: Sequence[Document],
        settings: Settings,
        previous: "Dsrm | None" = None,
        progress: Progress = no_progress,
        inputs: Sequence[str] = INPUTS,
    ) -> Self:
        """`previous` is a starting point, and is left as it is."""
        device = choose_device(settings.device)
        progress("Reading the knowledge base", 0)
        features = entity_features(kb, tuple(inputs))
        source = Source(list(inputs), digest(kb, features), count_linked(kb, documents))

        def train(start: Stage, pairs: Pairs, steps: int, step: str, done: float) -> Stage:
            network = start.network.copy_for(len(kb)).to(device)
            trainer = Trainer(network, features, pairs, start.gamma, settings.seed)
            trainer.fit(steps, lambda share: progress(step, done + share / 2))
            return Stage(network, trainer.gamma)

        graph = previous.graph if previous else Stage(Network.untrained(len(kb), settings.seed), FIRST_GAMMA)
        if not previous or previous.source.kb_digest != source.kb_digest:
            pairs = graph_pairs(kb)
            steps = math.ceil(full_steps(pairs) * (WARM_EFFORT if previous else 1))
            graph = train(graph, pairs, steps, "Learning relatedness from the knowledge base", 0)
        if not (pairs := mention_pairs(kb, documents)):
            return cls(source, graph, None)
        start, steps = graph, full_steps(pairs)
        if previous and previous.mentions and source.follows(previous.source):
            start, steps = previous.mentions, min(steps, WARM_STEPS)
        return cls(
            source, graph, train(start, pairs, steps, "Learning relatedness from linked mentions", 0.5)
        )

    def needs_refit(self, kb: KnowledgeBase, documents: Sequence[Document]) -> bool:
        """Whether the KB has changed, or the linked mentions by enough to be worth the time."""
        before = self.source.linked_mentions
        if abs(count_linked(kb, documents) - before) >= max(REFIT_MENTIONS, REFIT_GROWTH * before):
            return True
        return digest(kb, self.features(kb)) != self.source.kb_digest

    def features(self, kb: KnowledgeBase) -> sparse.csr_array:
        return entity_features(kb, tuple(self.source.inputs))

    def vectors(self, kb: KnowledgeBase, labelled: bool = True) -> np.ndarray:
        """(len(kb), 300) unit float32 vectors by row, for any KB. Unless `labelled`, from the first stage."""
        stage = self.mentions if labelled and self.mentions else self.graph
        return stage.network.embed(self.features(kb))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        stages = {"graph": self.graph} | ({"mentions": self.mentions} if self.mentions else {})
        for name, stage in stages.items():
            weights = {key: tensor.half().cpu() for key, tensor in stage.network.state_dict().items()}
            save_file(weights, folder / f"dsrm-{name}.safetensors")
        gammas = {name: stage.gamma for name, stage in stages.items()}
        (folder / "dsrm.json").write_text(json.dumps({"source": asdict(self.source), "gammas": gammas}))

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        device = choose_device(settings.device)
        saved = json.loads((folder / "dsrm.json").read_text())
        stages = {
            name: Stage(Network(load_file(folder / f"dsrm-{name}.safetensors")).to(device), gamma)
            for name, gamma in saved["gammas"].items()
        }
        return cls(Source(**saved["source"]), stages["graph"], stages.get("mentions"))


def digest(kb: KnowledgeBase, features: sparse.csr_array) -> str:
    """Changes when the network's inputs or its training pairs do."""
    parts = features.indptr, features.indices, kb.links.indptr, kb.links.indices
    return hashlib.sha256(np.concatenate(parts, dtype=np.int64)).hexdigest()


def count_linked(kb: KnowledgeBase, documents: Sequence[Document]) -> int:
    return sum(len(linked_mentions(kb, document)) for document in documents)
