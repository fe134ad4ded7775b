"""Measures the aggregation of plain label tables: accuracy, answers saved by stopping early, and speed.

    python -m benchmarks.aggregation accuracy FOLDER
    python -m benchmarks.aggregation replay FOLDER
    python -m benchmarks.aggregation speed PYTHON

FOLDER holds one folder for each set, with labels.csv (item,worker,label) and truth.csv (item,label).
PYTHON is an interpreter that has crowd-kit.
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from learning.crowd.aggregate import METHODS, Aggregation, aggregate
from learning.crowd.labels import Row

Figures = dict[str, float]

REPLAY_TARGET, REPLAY_BUDGET, REPLAY_SEEDS = 0.95, 0.4, 3
LEAST_REPLAY_OVERLAP = 5
ASKED_PER_ROUND = 0.2  # the share of the items that get another vote between two fits

ITEMS, OVERLAP, WORKERS, ENTITIES, CLASSES = 200_000, 5, 2000, 50_000, 5
REPEATS = 3
PEER = """
import json, sys, time, pandas
from crowdkit.aggregation import DawidSkene, Wawa
table, seconds = pandas.read_csv(sys.argv[1], names=["task", "worker", "label"]), {}
for model in [Wawa, DawidSkene] * int(sys.argv[2]):
    start = time.process_time()
    model().fit_predict(table)
    seconds.setdefault(model.__name__, []).append(time.process_time() - start)
print(json.dumps({name: min(times) for name, times in seconds.items()}))
"""


def read_sets(folder: Path) -> Iterator[tuple[str, list[Row], dict[str, str]]]:
    for path in sorted(folder.glob("*/labels.csv")):
        with (
            path.open(encoding="utf-8") as labels,
            path.with_name("truth.csv").open(encoding="utf-8") as truth,
        ):
            rows = [(row["item"], row["worker"], row["label"]) for row in csv.DictReader(labels)]
            yield path.parent.name, rows, {row["item"]: row["label"] for row in csv.DictReader(truth)}


def score(result: Aggregation, truth: dict[str, str]) -> tuple[float, float]:
    """Accuracy, and calibration error over ten bins of equal width."""
    found = zip(result.items, result.labels, result.confidences, strict=True)
    confidence, right = np.array([(c, label == truth[item]) for item, label, c in found if item in truth]).T
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    return right.mean(), np.abs(gaps).sum() / len(right)


def by_item(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[0]].append(row)
    return grouped


def majority_of_all(rows: list[Row], truth: dict[str, str]) -> float:
    """The accuracy of majority vote, when ties are broken at random."""
    chances = []
    for item, votes in by_item(rows).items():
        if item in truth:
            counts = Counter(label for *_, label in votes)
            leaders = [label for label, count in counts.items() if count == max(counts.values())]
            chances.append((truth[item] in leaders) / len(leaders))
    return fmean(chances)


def accuracy(rows: list[Row], truth: dict[str, str]) -> Figures:
    figures = {}
    for method in METHODS:
        figures[method], figures[f"{method} error"] = score(aggregate(rows, method), truth)
    return figures | {"random ties": majority_of_all(rows, truth)}


def replay_once(rows: list[Row], truth: dict[str, str], seed: int) -> tuple[float, float]:
    """Reveals votes in random order, least sure items first, until the target or the budget is reached."""
    waiting = by_item(random.Random(seed).sample(rows, len(rows)))
    seen = [votes.pop() for votes in waiting.values()]
    while True:
        result = aggregate(seen)
        ranked = sorted(zip(result.confidences, result.items, strict=True))
        room = min(int(REPLAY_BUDGET * len(rows)) - len(seen), int(ASKED_PER_ROUND * len(waiting)) + 1)
        if room <= 0 or fmean(result.confidences) >= REPLAY_TARGET:
            return score(result, truth)[0], len(seen) / len(rows)
        seen += [waiting[item].pop() for item in [item for _, item in ranked if waiting[item]][:room]]


def replay(rows: list[Row], truth: dict[str, str]) -> Figures:
    right, used = np.mean([replay_once(rows, truth, seed) for seed in range(REPLAY_SEEDS)], axis=0)
    return {"accuracy": right, "majority of all": majority_of_all(rows, truth), "votes used": used}


def write_simulated(path: Path, labels: int) -> None:
    """Simulated workers who know the truth or else guess among five labels."""
    rng = np.random.default_rng(0)
    skill = rng.beta(7, 3, WORKERS)
    with path.open("w", encoding="utf-8") as out:
        for item, truth in enumerate(rng.integers(labels, size=ITEMS)):
            workers = rng.choice(WORKERS, OVERLAP, replace=False)
            slips = (rng.random(OVERLAP) > skill[workers]) * rng.integers(CLASSES, size=OVERLAP)
            out.writelines(
                f"i{item},w{w},l{(truth + s) % labels}\n" for w, s in zip(workers, slips, strict=True)
            )


def speed(peer: str) -> Figures:
    """CPU seconds from a table in memory to its labels, the best of a few runs; and our peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        entities, classes = Path(folder, "entities.csv"), Path(folder, "classes.csv")
        write_simulated(entities, ENTITIES)
        write_simulated(classes, CLASSES)
        figures = json.loads(subprocess.check_output([peer, "-c", PEER, classes, str(REPEATS)]))
        with entities.open(encoding="utf-8") as lines:
            # Equal strings are shared, as they are in the peer's table.
            rows = [(sys.intern(i), sys.intern(w), sys.intern(label)) for i, w, label in csv.reader(lines)]
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        aggregate(rows)
        times.append(time.process_time() - start)
    return figures | {
        "best": min(times),
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def show(name: str, figures: Figures) -> None:
    print(f"{name:14}", "  ".join(f"{key} {value:.4f}" for key, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "replay", "speed"])
    parser.add_argument("path", help="FOLDER, or PYTHON for speed")
    args = parser.parse_args()
    if args.measure == "speed":
        show("1M answers", speed(args.path))
        return
    results = []
    for name, rows, truth in read_sets(Path(args.path)):
        if args.measure == "accuracy" or len(rows) >= LEAST_REPLAY_OVERLAP * len(by_item(rows)):
            results.append((accuracy if args.measure == "accuracy" else replay)(rows, truth))
            show(name, results[-1])
    if not results:
        parser.error(f"no sets to measure in {args.path}")
    show("mean", {key: fmean(figures[key] for figures in results) for key in results[0]})


if __name__ == "__main__":
    main()
