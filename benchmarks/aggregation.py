"""Measures the aggregation of plain label tables.

    python -m benchmarks.aggregation accuracy FOLDER   each method on each set
    python -m benchmarks.aggregation held-out FOLDER   the constants chosen without the set that is scored
    python -m benchmarks.aggregation gold FOLDER       the other items' accuracy when some have gold
    python -m benchmarks.aggregation replay FOLDER     real votes revealed under a stopping rule
    python -m benchmarks.aggregation speed PYTHON      a million answers, beside crowd-kit

FOLDER holds one folder for each set, with labels.csv (item,worker,label) and truth.csv (item,label).
PYTHON is an interpreter that has crowd-kit.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from pyarrow.csv import read_csv

from annotation.formats.columns import column_of
from learning.crowd.aggregate import METHODS, Aggregation, best
from learning.crowd.confusion import DEFAULTS, Constants, Model
from learning.crowd.labels import Labels

Figures = dict[str, float]

TRIED_SETTINGS, SETTING_RANGE = 60, 2  # each constant is drawn between half and twice its default
GOLD_SHARE = 0.1
REPLAY_TARGET, REPLAY_BUDGET, REPLAY_SEEDS, LEAST_REPLAY_OVERLAP = 0.99, 0.4, 3, 5
ASKED_PER_ROUND = 0.2  # the share of the items that get another vote between two fits

ITEMS, OVERLAP, WORKERS, ENTITIES, CLASSES = 200_000, 5, 2000, 50_000, 5
REPEATS = 3
MANAGE = Path(__file__).parents[1] / "manage.py"
PEER = """
import sys, time, pandas
from crowdkit import aggregation
table = pandas.read_csv(sys.argv[1], header=0, names=["task", "worker", "label"])
start = time.process_time()
labels = getattr(aggregation, sys.argv[3])().fit_predict(table)
print(time.process_time() - start)
labels.to_csv(sys.argv[2])
"""


@dataclass
class CrowdSet:
    rows: list[list[str]]
    truth: dict[str, str]
    table: Labels

    @classmethod
    def read(cls, folder: Path) -> "CrowdSet":
        rows, truth = (
            list(csv.reader((folder / name).read_text("utf-8").splitlines()))[1:]
            for name in ("labels.csv", "truth.csv")
        )
        return cls(rows, dict(truth), Labels.of(rows))

    def majority_of_all(self) -> float:
        """The accuracy of majority vote, when ties are broken at random."""
        table, shares = self.table, self.table.vote_shares()
        leads = table.options.normalise(1.0 * (shares == table.options.spread(table.options.max(shares))))
        options = zip(table.option_item, table.option_label, strict=True)
        right = [self.truth.get(table.items[item]) == table.labels[label] for item, label in options]
        return leads @ right / len(self.truth.keys() & table.items)


def score(result: Aggregation, truth: dict[str, str]) -> tuple[float, float]:
    """Accuracy, and calibration error over ten bins of equal width."""
    found = zip(result.items, result.labels, result.confidences, strict=True)
    confidence, right = np.array([(c, label == truth[item]) for item, label, c in found if item in truth]).T
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    return right.mean(), np.abs(gaps).sum() / len(right)


def accuracy(crowd: CrowdSet) -> Figures:
    figures = {}
    for name, method in METHODS.items():
        figures[name], figures[f"{name} error"] = score(method(crowd.table), crowd.truth)
    return figures | {"random ties": crowd.majority_of_all()}


def held_out(sets: dict[str, CrowdSet]) -> dict[str, Figures]:
    """Random settings, without the default. Each set gets the one that is best on the other sets."""
    rng = random.Random(0)
    settings = [
        Constants(**{name: v * SETTING_RANGE ** rng.uniform(-1, 1) for name, v in asdict(DEFAULTS).items()})
        for _ in range(TRIED_SETTINGS)
    ]
    # (settings, sets) each
    right, error = np.array([[score(best(s.table, c), s.truth) for c in settings] for s in sets.values()]).T
    merit = right - error
    chosen = (merit.sum(axis=1, keepdims=True) - merit).argmax(axis=0)
    return {
        name: {
            "accuracy": right[chosen[n], n],
            "error": error[chosen[n], n],
            "any setting's accuracy": right[:, n].mean(),
            "any setting's error": error[:, n].mean(),
        }
        for n, name in enumerate(sets)
    }


def with_gold(crowd: CrowdSet) -> Figures:
    known = dict(random.Random(0).sample(sorted(crowd.truth.items()), int(GOLD_SHARE * len(crowd.truth))))
    rest = {item: label for item, label in crowd.truth.items() if item not in known}
    return {
        "without": score(best(crowd.table), rest)[0],
        "with": score(best(Labels.of(crowd.rows, known)), rest)[0],
    }


def replay_once(crowd: CrowdSet, seed: int, routed: bool) -> tuple[float, float]:
    """Reveals a vote on each item, then on the least sure, until the target or the budget is reached.

    The vote is a random one of the item's; or if `routed`, that of the worker who so far seems best.
    """
    waiting = defaultdict(list)
    for row in random.Random(seed).sample(crowd.rows, len(crowd.rows)):
        waiting[row[0]].append(row)
    seen = [votes.pop() for votes in waiting.values()]
    while True:
        table = Labels.of(seen)
        model = Model(table)
        belief = model.fit()
        confidences = model.confidences(belief, table.winners(belief.options))
        room = min(int(REPLAY_BUDGET * len(crowd.rows)) - len(seen), int(ASKED_PER_ROUND * len(waiting)) + 1)
        if room <= 0 or confidences.mean() >= REPLAY_TARGET:
            return score(best(table), crowd.truth)[0], len(seen) / len(crowd.rows)
        merit = dict(zip(table.workers, model.informedness(belief).tolist(), strict=True))
        newcomer = fmean(merit.values())
        unsure = (waiting[table.items[item]] for item in np.argsort(confidences, kind="stable"))
        for votes in [*filter(None, unsure)][:room]:
            if routed:
                votes.sort(key=lambda row: merit.get(row[1], newcomer))
            seen.append(votes.pop())


def replay(crowd: CrowdSet) -> Figures:
    figures = {"majority of all": crowd.majority_of_all()}
    for name, routed in (("any worker", False), ("best worker", True)):
        runs = [replay_once(crowd, seed, routed) for seed in range(REPLAY_SEEDS)]
        figures[name], figures[f"{name}'s votes"] = np.mean(runs, axis=0)
    return figures


def write_simulated(path: Path, labels: int) -> None:
    """Simulated workers who know the truth or else guess among five labels."""
    rng = np.random.default_rng(0)
    steps = rng.integers(1, WORKERS // OVERLAP, size=(ITEMS, OVERLAP)).cumsum(axis=1)
    workers = (rng.integers(WORKERS, size=(ITEMS, 1)) + steps) % WORKERS
    guesses = rng.random(workers.shape) > rng.beta(7, 3, WORKERS)[workers]
    given = (
        rng.integers(labels, size=(ITEMS, 1)) + guesses * rng.integers(CLASSES, size=steps.shape)
    ) % labels
    with path.open("w", encoding="utf-8") as out:
        out.write("item,worker,label\n")
        answers = enumerate(zip(workers.flat, given.flat, strict=True))
        out.writelines(f"i{number // OVERLAP},w{worker},Q{label}\n" for number, (worker, label) in answers)


def run(*command: object) -> tuple[str, float, float]:
    """What a command prints, its CPU seconds and its peak megabytes."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def in_memory(path: Path) -> float:
    """CPU seconds from columns of text, as the peer's data frame holds them, to labels."""
    columns = read_csv(path).columns
    start = time.process_time()
    best(Labels(*map(column_of, columns)))
    return time.process_time() - start


def speed(peer: str) -> dict[str, Figures]:
    """The best of a few runs: from a table in memory to its labels, and the whole program."""
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        entities, classes, out = (Path(folder, name) for name in ("entities.csv", "classes.csv", "out.csv"))
        write_simulated(entities, ENTITIES)
        write_simulated(classes, CLASSES)
        # Children come first, since a child's peak memory includes its parent's.
        for model in ["DawidSkene", *["Wawa"] * REPEATS]:
            runs[model].append(run(peer, "-c", PEER, classes, out, model))
        ours = [run(sys.executable, MANAGE, "aggregate", entities, "--out", out) for _ in range(REPEATS)]
        runs["best"] = [(in_memory(entities), seconds, megabytes) for _, seconds, megabytes in ours]
    columns = ["seconds in memory", "seconds in all", "megabytes"]
    return {name: dict(zip(columns, np.array(r, float).min(axis=0), strict=True)) for name, r in runs.items()}


def show(name: str, figures: Figures) -> None:
    print(f"{name:14}", "  ".join(f"{key} {value:.4f}" for key, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "held-out", "gold", "replay", "speed"])
    parser.add_argument("path", help="FOLDER, or PYTHON for speed")
    args = parser.parse_args()
    if args.measure == "speed":
        for name, figures in speed(args.path).items():
            show(name, figures)
        return
    sets = {p.parent.name: CrowdSet.read(p.parent) for p in sorted(Path(args.path).glob("*/labels.csv"))}
    if args.measure == "replay":
        sets = {
            name: s for name, s in sets.items() if len(s.rows) >= LEAST_REPLAY_OVERLAP * len(s.table.items)
        }
    if not sets:
        parser.error(f"no sets to measure in {args.path}")
    measure = {"accuracy": accuracy, "gold": with_gold, "replay": replay}.get(args.measure)
    results = {name: measure(crowd) for name, crowd in sets.items()} if measure else held_out(sets)
    for name, figures in results.items():
        show(name, figures)
    show("mean", {key: fmean(result[key] for result in results.values()) for key in figures})


if __name__ == "__main__":
    main()
