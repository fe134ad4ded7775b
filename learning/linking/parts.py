"""The networks in a run's folder: each is kept from the run before, refitted, or fitted on first use."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from annotation.records import Document, Progress
from learning.linking.decl import DeepCrowdFeatures, count_labels
from learning.linking.dsrm import Dsrm
from learning.linking.knowledge import KnowledgeBase
from learning.linking.made_once import made_once
from learning.linking.settings import Settings

DSRM, LINKED_DSRM, DCNN = "dsrm", "dsrm-linked", "dcnn"
VECTORS_FILE = "vectors.safetensors"


def fit_dsrm(
    kb: KnowledgeBase, settings: Settings, folder: Path, previous: Path | None, progress: Progress
) -> np.ndarray:
    """(entities, dimensions) From the KB alone, so that they carry no label into the ranker."""
    if previous and (vectors := _stored_vectors(kb, previous)) is not None:
        _share(previous / DSRM, folder / DSRM)
        return vectors
    before = Dsrm.load(previous / DSRM, settings) if previous else None
    dsrm = Dsrm.fit(kb, [], settings, before, progress)
    dsrm.save(folder / DSRM)
    vectors = dsrm.vectors(kb).astype(np.float16)
    save_file({"vectors": vectors}, folder / DSRM / VECTORS_FILE, {"kb": kb.digest})
    return vectors


def load_dsrm(kb: KnowledgeBase, settings: Settings, folder: Path) -> np.ndarray:
    """The vectors of `fit_dsrm`, also for a KB that has changed since."""
    vectors = _stored_vectors(kb, folder)
    return Dsrm.load(folder / DSRM, settings).vectors(kb) if vectors is None else vectors


def _stored_vectors(kb: KnowledgeBase, folder: Path) -> np.ndarray | None:
    with safe_open(folder / DSRM / VECTORS_FILE, "numpy") as stored:
        return stored.get_tensor("vectors") if stored.metadata()["kb"] == kb.digest else None


def linked_dsrm(
    kb: KnowledgeBase, corpus: Callable[[], list[Document]], settings: Settings, folder: Path
) -> Dsrm:
    """The run's DSRM after it has also learnt from the linked mentions."""

    def fit(target: Path) -> None:
        Dsrm.fit(kb, corpus(), settings, Dsrm.load(folder / DSRM, settings)).save(target)

    return Dsrm.load(made_once(folder / LINKED_DSRM, fit), settings)


def fit_dcnn(
    kb: KnowledgeBase,
    documents: list[Document],
    settings: Settings,
    folder: Path,
    previous: Path | None,
    progress: Progress,
) -> DeepCrowdFeatures | None:
    """None while there are no labels."""
    if not count_labels(documents):
        return None
    before = load_dcnn(settings, previous) if previous else None
    if previous and before and not before.needs_refit(documents):
        _share(previous / DCNN, folder / DCNN)
        return before
    deep = DeepCrowdFeatures.fit(kb, documents, settings, before, progress)
    deep.save(folder / DCNN)
    return deep


def load_dcnn(settings: Settings, folder: Path) -> DeepCrowdFeatures | None:
    return DeepCrowdFeatures.load(folder / DCNN, settings) if (folder / DCNN).is_dir() else None


def _share(previous: Path, folder: Path) -> None:
    """Give a run an unchanged part of another. Files are never rewritten, so both may hold the same ones."""

    def link(source: str, target: str) -> None:
        try:
            os.link(source, target)
        except OSError:  # the file system has no hard links
            shutil.copyfile(source, target)

    shutil.copytree(previous, folder, copy_function=link)
