"""The deep semantic relatedness model of Huang, Heck and Ji (2015): a vector for each entity."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.torch import load_file, save_file

from annotation.records import Document, Progress, no_progress
from learning.linking.device import choose_device
from learning.linking.dsrm_inputs import INPUTS, entity_features
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import graph_pairs, mention_pairs
from learning.linking.dsrm_training import FIRST_GAMMA, Trainer, full_steps
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

WARM_EFFORT = 0.3  # the share of the first stage that is run again for a new version of the KB
WEIGHTS_FILE, SUMMARY_FILE = "dsrm.safetensors", "dsrm.json"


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
        """`previous` is a starting point, and is left as it is. On its own KB it is the first stage."""
        progress("Reading the knowledge base", 0)
        features = entity_features(kb, tuple(inputs))
        network = (
            previous.network.copy_for(len(kb)) if previous else Network.untrained(len(kb), settings.seed)
        )
        network.to(choose_device(settings.device))
        gamma = previous.gamma if previous else FIRST_GAMMA
        digest = hashlib.sha256(features.indptr.tobytes() + features.indices.tobytes()).hexdigest()
        stages = []
        if not previous or previous.kb_digest != digest:
            stages.append(("the knowledge base", graph_pairs(kb), WARM_EFFORT if previous else 1))
        if documents:
            stages.append(("linked mentions", mention_pairs(kb, documents), 1))
        for number, (source, pairs, effort) in enumerate(stages):
            trainer = Trainer(network, features, pairs, gamma, settings.seed)
            for done in trainer.fit(math.ceil(effort * full_steps(pairs))):
                progress(f"Learning relatedness from {source}", (number + done) / len(stages))
            gamma = trainer.gamma
        return cls(network, gamma, inputs, digest)

    def vectors(self, kb: KnowledgeBase) -> np.ndarray:
        """(len(kb), 300) unit float32 vectors by row, also for entities that training never saw."""
        return self.network.embed(entity_features(kb, tuple(self.inputs)))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: tensor.half().cpu() for name, tensor in self.network.state_dict().items()}
        save_file(weights, folder / WEIGHTS_FILE)
        summary = {"gamma": self.gamma, "inputs": self.inputs, "kb_digest": self.kb_digest}
        (folder / SUMMARY_FILE).write_text(json.dumps(summary))

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        network = Network(load_file(folder / WEIGHTS_FILE)).to(choose_device(settings.device))
        return cls(network, **json.loads((folder / SUMMARY_FILE).read_text()))
