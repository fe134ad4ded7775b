"""`best` on a GPU against the CPU, encoder and all: `python -m benchmarks.devices agreement PACK`.

Each device starts with an empty cache of encoder vectors.
"""

import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from annotation.records import Distribution, no_progress
from annotation.search import NameIndex
from benchmarks.measuring import Trial, accuracies, per_cent, row, run
from benchmarks.packs import without_labels
from learning.linking import linker
from learning.linking.encoder import Encoder

DEVICES = ("cuda", "cpu")
ENCODED = 2000  # entities


def agreement(trial: Trial) -> None:
    kb, scratch = trial.kb, trial.settings.cache
    index = NameIndex.build(scratch / "index", kb.entities)
    settings = {device: replace(trial.settings, device=device, cache=scratch / device) for device in DEVICES}

    def folder(device: str) -> Path:
        return scratch / device / "run"

    def suggest(trained_on: str, served_on: str) -> list[Distribution]:
        served = linker.Linker(kb, index, settings[served_on], folder(trained_on), lambda: trial.labelled)
        found = served.suggest(without_labels(trial.test))
        row(f"trained on {trained_on}, served on {served_on}", " / ".join(accuracies(found, trial.test)))
        return [*chain(*found)]

    for device in DEVICES:
        start = time.perf_counter()
        linker.train(kb, index, trial.labelled, settings[device], folder(device), None, no_progress)
        row(f"the first train on {device}", f"{time.perf_counter() - start:.0f} s")
    vectors = (Encoder(each).entities(kb.entities[:ENCODED]) for each in settings.values())
    row("least cosine of the encoder's two vectors", f"{np.vecdot(*vectors).min():.4f}")
    on_gpu = suggest("cuda", "cuda")
    for trained_on in DEVICES:
        pairs = list(zip(on_gpu, suggest(trained_on, "cpu"), strict=True))
        gap = np.mean([max(abs(a[entity] - b.get(entity, 0)) for entity in a) for a, b in pairs])
        same = per_cent(next(iter(a)) == next(iter(b)) for a, b in pairs)
        row("  against the GPU alone", f"{same}% the same choice", f"chances {gap:.4f} apart")


if __name__ == "__main__":
    run(__doc__, agreement)
