"""What the two papers' benchmarks share: the command line, clocks, and a comparison of devices."""

import argparse
import copy
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

import numpy as np
import torch

from annotation.records import NIL, Distribution, Document
from benchmarks.packs import read_pack
from learning.linking.decl import mentions_of
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings

TIMED_STEPS = 20
Result = TypeVar("Result")
Network = TypeVar("Network", bound=torch.nn.Module)


@dataclass
class Trial:
    folder: Path
    kb: KnowledgeBase
    labelled: list[Document]
    test: list[Document]
    test_name: str
    settings: Settings


def run(description: str | None, *commands: Callable[[Trial], None]) -> None:
    by_name = {command.__name__: command for command in commands}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=by_name)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--train", default="train")
    parser.add_argument("--test", default="dev")
    parser.add_argument("--documents", type=int, help="use only so many training documents, from the start")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    args = parser.parse_args()
    pack = read_pack(args.pack, args.train, args.test)
    labelled, test = pack.splits[args.train][: args.documents], pack.splits[args.test]
    settings = Settings(cache=Path(pack.scratch.name), device=args.device)
    by_name[args.command](Trial(args.pack, pack.kb, labelled, test, args.test, settings))


def row(*cells: object) -> None:
    print(*cells, sep=" | ", flush=True)


def timed(name: str, work: Callable[[], Result]) -> Result:
    start = time.process_time()
    result = work()
    row(name, f"{time.process_time() - start:.1f} CPU s")
    return result


def per_cent(right: Iterable[bool]) -> str:
    return f"{100 * fmean(right):.1f}"


def accuracies(found: Sequence[Sequence[Distribution]], test: list[Document]) -> tuple[str, str]:
    """In-KB (the best entity, where the truth is in the KB) and overall (NIL is an answer too)."""
    rankings = [list(distribution) for document in found for distribution in document]
    pairs = list(zip(rankings, (mention.gold for mention in mentions_of(test)), strict=True))
    in_kb = per_cent([e for e in ranking if e != NIL][:1] == [gold] for ranking, gold in pairs if gold)
    return in_kb, per_cent(ranking[0] == gold for ranking, gold in pairs)


def compare_speed(device: torch.device, plain: Iterable[object], ours: Iterable[object]) -> None:
    """Both yield after each training step. A GPU is timed by the clock, and a CPU by its own time."""

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
            return time.perf_counter()
        return time.process_time()

    slow, fast = (1000 * median(np.diff([now() for _ in steps])) for steps in (plain, ours))
    row(
        f"a step on {device}",
        f"plain {slow:.1f} ms",
        f"ours {fast:.1f} ms",
        f"{slow / fast:.1f} times as fast",
    )


def compare_with_cpu(network: Network, vectors: Callable[[Network], np.ndarray]) -> None:
    """How far the same weights' unit vectors differ between their device and the CPU."""
    gap = abs(vectors(network) - vectors(copy.deepcopy(network).cpu())).max()
    row("largest difference from the CPU's vectors", f"{gap:.1e}")
