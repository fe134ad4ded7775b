"""The worker model of live studies on real entity-linking votes: python -m benchmarks.real_votes FOLDER

FOLDER has items.csv (item, candidates), labels.csv (item, worker, label) and truth.csv (item, label).
"""

import csv
import random
import sys
from pathlib import Path
from statistics import fmean

from annotation.consensus import Item
from annotation.records import NIL, Answer, Outcome
from learning.crowd.fit import fit


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return [{k: NIL if v == "NIL" else v for k, v in row.items()} for row in csv.DictReader(file)]


def main(folder: Path) -> None:
    items, workers, rng = {}, {}, random.Random(0)
    for row in rows(folder / "items.csv"):
        candidates = [name for name in row["candidates"].split() if name != "NIL"]
        items[row["item"]] = Item({name: 1 / len(candidates) for name in candidates}, [])
    for row in rows(folder / "labels.csv"):
        item, label = items[row["item"]], row["label"]
        shown = rng.sample(list(item.prior), len(item.prior))  # the order that workers saw is not known
        worker = workers.setdefault(row["worker"], len(workers))
        item.answers.append(Answer(worker, shown, Outcome.ENTITY if label else Outcome.NONE, label or None))
    found = dict(zip(items, fit([[item] for item in items.values()]).consensus, strict=True))
    judged = [(found[row["item"]][0], row["label"]) for row in rows(folder / "truth.csv")]
    accuracy, claimed = (
        fmean(c.entity == truth for c, truth in judged),
        fmean(c.confidence for c, _ in judged),
    )
    print(f"accuracy {accuracy:.3f}, claimed {claimed:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
