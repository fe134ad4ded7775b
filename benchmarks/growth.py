"""How the linkers' cost grows with the data: `python -m benchmarks.growth COMMAND PACK`.

growth  DSRM and DeCL
best    a whole run and its suggestions, after the one-time encoding

The training documents and their candidates are taken once, and then ten times over. Each copy has its own
ids and its letters shifted, so that the KB and the vocabulary grow with the labels.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase

import torch

from annotation.records import Document, Entity, no_progress
from annotation.search import NameIndex
from benchmarks.measuring import Trial, row, run
from benchmarks.packs import without_labels
from learning.linking import linker
from learning.linking.atlas import Atlas
from learning.linking.boosting import DeclClassifier
from learning.linking.decl import DeepCrowdFeatures, mentions_of
from learning.linking.dsrm import Dsrm
from learning.linking.encoder import Encoder
from learning.linking.knowledge import KnowledgeBase
from learning.linking.lexicon import Lexicon

FACTOR = 10


class Copy:
    def __init__(self, number: int) -> None:
        self.number = number
        shifted = "".join(case[number:] + case[:number] for case in (ascii_lowercase, ascii_uppercase))
        self.letters = str.maketrans(ascii_lowercase + ascii_uppercase, shifted)

    def id(self, original: str) -> str:
        return original and f"{original} {self.number}"

    def entity(self, entity: Entity) -> Entity:
        return replace(
            entity,
            id=self.id(entity.id),
            name=entity.name.translate(self.letters),
            description=entity.description.translate(self.letters),
            aliases=[replace(alias, text=alias.text.translate(self.letters)) for alias in entity.aliases],
            links=[*map(self.id, entity.links)],
            facts=[replace(fact, target=self.id(fact.target)) for fact in entity.facts],
        )

    def document(self, document: Document) -> Document:
        mentions = [
            replace(
                mention,
                gold=mention.gold and self.id(mention.gold),
                candidates=[replace(c, id=self.id(c.id)) for c in mention.candidates or ()],
            )
            for mention in document.mentions or ()
        ]
        return replace(document, text=document.text.translate(self.letters), mentions=mentions)


def measure_alone(name: str, work: Callable[[], object]) -> None:
    """In a process of its own, so that the peak is this work's, beyond the data."""

    def measured() -> None:
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        work()
        added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**20
        on_gpu = torch.cuda.max_memory_allocated() / 2**30
        row(
            name, f"{time.process_time() - start:.0f} CPU s", f"{added:.2f} GB", f"{on_gpu:.2f} GB on the GPU"
        )

    process = multiprocessing.get_context("fork").Process(target=measured)
    process.start()
    process.join()


def sizes(trial: Trial) -> Iterator[tuple[KnowledgeBase, list[Document]]]:
    needed = {c.id for mention in mentions_of(trial.labelled) for c in mention.candidates or ()}
    for count in (1, FACTOR):
        copies = [*map(Copy, range(count))]
        kb = KnowledgeBase(copy.entity(e) for copy in copies for e in trial.kb.entities if e.id in needed)
        documents = [copy.document(document) for copy in copies for document in trial.labelled]
        row(f"{len(kb)} entities", f"{len(mentions_of(documents))} mentions")
        yield kb, documents


def measure_networks(trial: Trial, kb: KnowledgeBase, documents: list[Document]) -> None:
    def decl() -> None:
        deep = DeepCrowdFeatures.fit(kb, documents, trial.settings)
        deep.similarities(kb, documents)
        DeclClassifier.fit(kb, documents, deep, trial.settings)

    measure_alone("DSRM", lambda: Dsrm.fit(kb, documents, trial.settings).vectors(kb))
    measure_alone("DeCL", decl)


def growth(trial: Trial) -> None:
    for kb, documents in sizes(trial):
        measure_networks(trial, kb, documents)


def measure_best(trial: Trial, kb: KnowledgeBase, documents: list[Document]) -> None:
    settings = trial.settings
    folder = settings.cache / str(len(kb))
    folder.mkdir()

    def encode() -> None:
        NameIndex.build(folder / "names", kb.entities)
        Atlas(Lexicon(kb), encoder := Encoder(settings)).encode()
        encoder.contexts(documents)

    def train() -> None:
        linker.train(kb, NameIndex(folder / "names"), documents, settings, folder / "run", None, no_progress)

    def link() -> None:
        served = linker.Linker(kb, NameIndex(folder / "names"), settings, folder / "run", list)
        served.suggest(without_labels(documents))

    for step in (encode, train, link):
        measure_alone(step.__name__, step)


def best(trial: Trial) -> None:
    for kb, documents in sizes(trial):
        measure_best(trial, kb, documents)


if __name__ == "__main__":
    run(__doc__, growth, best)
