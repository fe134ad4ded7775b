"""The deep semantic relatedness model of Huang, Heck and Ji (2015): a vector for each entity."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.torch import load_file, save_file

from annotation.records import Document, Progress, no_progress, part_of
from learning.linking.device import choose_device
from learning.linking.dsrm_inputs import INPUTS, entity_features
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import Pairs, graph_pairs, mention_pairs
from learning.linking.dsrm_training import FIRST_GAMMA, Trainer, full_steps
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

WARM_EFFORT = 0.3  # the share of the first stage that is run again for a new version of the KB
WEIGHTS_FILE, SUMMARY_FILE = "dsrm.safetensors", "dsrm.json"
FIRST_STAGE = "first-stage"


@dataclass
class Dsrm:
    """Fitted in two stages: on the KB's links and facts, then on the documents' linked mentions.

    The second stage remembers its labels. A model that learns from those same labels, such as the ranker,
    needs a DSRM that was fitted without documents.
    """

    network: Network
    gamma: float
    inputs: Sequence[str]
    kb_digest: str  # of the features that the first stage was fitted on
    first_stage: "Dsrm | None" = None  # itself before the second stage, if there was one

    @classmethod
    def fit(
        cls,
        kb: KnowledgeBase,
        documents: Sequence[Document],
        settings: Settings,
        previous: "Dsrm | None" = None,
        progress: Progress = no_progress,
        inputs: Sequence[str] = INPUTS,
    ) -> "Dsrm":
        """`previous` is a starting point, and is left as it is. On its own KB it is the first stage."""
        progress("Reading the knowledge base", 0)
        features = entity_features(kb, tuple(inputs))
        digest = hashlib.sha256(features.indptr.tobytes() + features.indices.tobytes()).hexdigest()
        device, first_share = choose_device(settings.device), 0.5 if documents else 1

        def trained(start: Dsrm, pairs: Pairs, effort: float, source: str, progress: Progress) -> Dsrm:
            network = start.network.copy_for(len(kb)).to(device)
            trainer = Trainer(network, features, pairs, start.gamma, settings.seed)
            for done in trainer.fit(math.ceil(effort * full_steps(pairs))):
                progress(f"Learning relatedness from {source}", done)
            return cls(network, trainer.gamma, inputs, digest)

        if previous:
            first = previous.first_stage or previous
        else:
            first = cls(Network.untrained(len(kb), settings.seed), FIRST_GAMMA, inputs, "")
        if first.kb_digest != digest:
            effort = WARM_EFFORT if previous else 1
            first = trained(
                first, graph_pairs(kb), effort, "the knowledge base", part_of(progress, 0, first_share)
            )
        if not (pairs := mention_pairs(kb, documents)):
            return first
        second = trained(first, pairs, 1, "linked mentions", part_of(progress, first_share, 1))
        return replace(second, first_stage=first)

    def vectors(self, kb: KnowledgeBase) -> np.ndarray:
        """(len(kb), 300) unit float32 vectors by row, also for entities that training never saw."""
        return self.network.embed(entity_features(kb, tuple(self.inputs)))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: tensor.half().cpu() for name, tensor in self.network.state_dict().items()}
        save_file(weights, folder / WEIGHTS_FILE)
        summary = {"gamma": self.gamma, "inputs": self.inputs, "kb_digest": self.kb_digest}
        (folder / SUMMARY_FILE).write_text(json.dumps(summary))
        if self.first_stage:
            self.first_stage.save(folder / FIRST_STAGE)

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        network = Network(load_file(folder / WEIGHTS_FILE)).to(choose_device(settings.device))
        first = cls.load(folder / FIRST_STAGE, settings) if (folder / FIRST_STAGE).is_dir() else None
        return cls(network, **json.loads((folder / SUMMARY_FILE).read_text()), first_stage=first)
