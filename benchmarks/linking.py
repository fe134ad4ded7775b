"""Measures the `best` linker on a pack: `python -m benchmarks.linking COMMAND PACK`.

score   trained on one split, or on none, and scored on another
parts   the same with one source of knowledge taken away at a time
labels  with few labels, and with simulated answers on the mentions that it is least sure of
speed   the commands' time and memory, on a tenth of the training split and on all of it
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from annotation.formats import write_documents
from annotation.records import NIL, Consensus, Distribution, Document, Mention, no_progress
from benchmarks.packs import Pack, pack_file, read_pack, without_labels
from learning.linking import linker
from learning.linking.best import Best
from learning.linking.case import Case, examine
from learning.linking.decl import DeepCrowdFeatures, mentions_of
from learning.linking.dsrm import Dsrm
from learning.linking.encoder import Encoder
from learning.linking.knowledge import KnowledgeBase
from learning.linking.lexicon import Lexicon
from learning.linking.memory import Memory
from learning.linking.settings import Settings
from learning.linking.survey import Sources

SETTINGS = Settings(Path(os.environ.get("CROWDLINK_CACHE") or user_cache_path("crowdlink")))
HEADING = "| | in-KB | recall at 7 | overall | calibration error |\n|---|---|---|---|---|"
LABELS = (0, 100, 1000)
ANSWERS = (300, 1000, 3000)  # after each round
WORKER_ACCURACY, SHOWN = 0.75, 7
NEW_LABELS = 1000


def report(name: str, documents: list[Document], suggestions: list[list[Distribution]]) -> None:
    pairs = list(zip(chain(*suggestions), (m.gold for m in mentions_of(documents)), strict=True))
    ranked = [(list(filter(None, found)), gold) for found, gold in pairs if gold]
    confidence = np.array([max(found.values()) for found, _ in pairs])
    right = np.array([next(iter(found)) == gold for found, gold in pairs])
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)
    recalls = [np.mean([gold in ids[:depth] for ids, gold in ranked]) for depth in (1, 7)]
    figures = [*recalls, right.mean(), abs(gaps).sum() / len(pairs)]
    print(f"| {name} |", *(f"{figure:.3f} |" for figure in figures), flush=True)


@dataclass
class Trial:
    pack: Pack
    train: list[Document]
    test: list[Document]

    @cached_property
    def sources(self) -> Sources:
        dsrm = Dsrm.fit(self.pack.kb, [], SETTINGS).vectors(self.pack.kb)
        return Sources(Lexicon(self.pack.kb), self.pack.index, Encoder(SETTINGS), dsrm)

    def score(self) -> None:
        kb, index = self.pack.kb, self.pack.index
        with tempfile.TemporaryDirectory() as folder:
            linker.train(kb, index, self.train, SETTINGS, Path(folder), None, no_progress)
            served = linker.Linker(kb, index, SETTINGS, Path(folder), lambda: self.train)
            for method in ("prior", "best"):
                report(method, self.test, served.suggest(without_labels(self.test), method))

    def parts(self) -> None:
        sources, dcnn = self.sources, DeepCrowdFeatures.fit(self.pack.kb, self.train, SETTINGS)

        def run(name: str, sources: Sources = sources, change: Callable[[Case], Case] = lambda c: c) -> None:
            settings = replace(SETTINGS, encoder=sources.encoder.name)
            case = examine(
                sources, dcnn, self.train, Memory([], {}) if name == "no memory of names" else None
            )
            best, _ = Best.fit(change(case), settings, None)
            case = change(examine(sources, dcnn, without_labels(self.test), best.memory))
            report(name, self.test, case.suggestions(best.probabilities(case, settings)))

        run("all parts")
        run("no memory of names")
        run("no DCNN", change=lambda case: replace(case, learnt=case.learnt | {"dcnn": 0 * case.general}))
        run(
            "no cues",
            change=lambda case: replace(
                case, cues=replace(case.cues, traits=0 * case.cues.traits, profiles=0 * case.cues.profiles)
            ),
        )
        run("no DSRM", replace(sources, dsrm=0 * sources.dsrm))
        run("no encoder", replace(sources, encoder=Encoder(replace(SETTINGS, encoder=""))))
        unlinked = KnowledgeBase(replace(entity, links=[], facts=[]) for entity in self.pack.kb.entities)
        run("no links in the KB, no DSRM", replace(sources, lexicon=Lexicon(unlinked), dsrm=0 * sources.dsrm))

    def labels(self) -> None:
        """Scored on the training split, which is what a study needs. The DCNN is left out, for speed."""
        random, documents = np.random.default_rng(0), without_labels(self.train)
        pairs = list(zip(mentions_of(documents), mentions_of(self.train), strict=True))
        with tempfile.TemporaryDirectory() as folder:
            survey = Path(folder, "survey")

            def fit(name: str, previous: Best | None = None) -> tuple[Best, list[Distribution]]:
                case = examine(self.sources, None, documents, None, survey)
                case.survey.save(survey)
                best, probabilities = Best.fit(case, SETTINGS, previous)
                report(name, self.train, suggestions := case.suggestions(probabilities))
                return best, list(chain(*suggestions))

            order = random.permutation(len(pairs))
            for count in reversed(LABELS):
                for place, (mention, labelled) in zip(order, pairs, strict=True):
                    mention.gold = labelled.gold if place < count else None
                best, found = fit(f"{count} true labels")
            for before, count in zip((0, *ANSWERS), ANSWERS, strict=False):
                waiting = [n for n, (mention, _) in enumerate(pairs) if not mention.consensus]
                for n in sorted(waiting, key=lambda n: max(found[n].values()))[: count - before]:
                    pairs[n][0].consensus = _simulated_answer(pairs[n][1], found[n], random)
                best, found = fit(f"{count} simulated answers", best)


def _simulated_answer(mention: Mention, suggestion: Distribution, random: np.random.Generator) -> Consensus:
    wrong = [entity for entity in (*islice(filter(None, suggestion), SHOWN), NIL) if entity != mention.gold]
    choice = str(mention.gold if random.random() < WORKER_ACCURACY or not wrong else random.choice(wrong))
    return Consensus({choice: 1}, {choice: WORKER_ACCURACY / (1 - WORKER_ACCURACY) * max(1, len(wrong))})


def speed(folder: Path, train: list[Document], test: str, every: int) -> None:
    """The later `train` follows new documents as well as new labels, which is the dearer case."""
    train = train[::every]
    late = np.cumsum([len(d.mentions or ()) for d in reversed(train)]).searchsorted(NEW_LABELS / every) + 1
    with tempfile.TemporaryDirectory() as scratch:

        def command(name: str, *words: object) -> None:
            start = time.monotonic()
            line = [sys.executable, Path(__file__).parents[1] / "manage.py", words[0], "bench", *words[1:]]
            environment = os.environ | {"CROWDLINK_DATA": f"{scratch}/data"}
            process = subprocess.Popen(list(map(str, line)), env=environment, stdout=subprocess.DEVNULL)
            _, failed, used = os.wait4(process.pid, 0)
            if failed:
                raise SystemExit(f"{name} failed")
            times = f"{time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} CPU s"
            print(f"1/{every}, {name}: {times}, {used.ru_maxrss / 2**20:.2f} GB", flush=True)

        for name, documents in (("first", train[:-late]), ("later", train[-late:])):
            with (path := Path(scratch, f"{name}.jsonl")).open("wb") as file:
                write_documents(file, ((d, [{} for _ in d.mentions or ()]) for d in documents))
            kb = ["--kb", pack_file(folder, "kb")] if name == "first" else []
            command(f"{name} load", "load", "--documents", path, *kb)
            command(f"{name} train", "train")
        command("link", "link", pack_file(folder, test), "--out", Path(scratch, "linked.jsonl"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["score", "parts", "labels", "speed"])
    parser.add_argument("pack", type=Path, help="a folder with a kb file and labelled splits")
    parser.add_argument("--train", default="train", help='a split, or "" for no labels')
    parser.add_argument("--test", default="dev")
    parser.add_argument("--every", type=int, default=1, help="train on every so manieth document")
    arguments = parser.parse_args()
    pack = read_pack(arguments.pack, *filter(None, (arguments.train, arguments.test)))
    train = pack.splits.get(arguments.train, [])[:: arguments.every]
    if arguments.command == "speed":
        for every in (10, 1):
            speed(arguments.pack, train, arguments.test, every)
    else:
        print(HEADING)
        getattr(Trial(pack, train, pack.splits[arguments.test]), arguments.command)()


if __name__ == "__main__":
    main()
