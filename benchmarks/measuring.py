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

GPU_REPEATS = 5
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


def compare_training(
    device: torch.device, quality: Callable[[Network], str], **trainings: Callable[[], Network]
) -> None:
    """Time whole trainings, `plain` and `ours` among them, and judge what each has learnt.

    A GPU is timed by the clock: the median of several turns, after one to warm up. A CPU is timed once, by
    its own time.
    """

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
            return time.perf_counter()
        return time.process_time()

    row(torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU", f"torch {torch.__version__}")
    seconds = {}
    for name, training in trainings.items():
        times = []
        for _ in range(1 + GPU_REPEATS if device.type == "cuda" else 1):
            start, network = now(), training()
            times.append(now() - start)
        seconds[name] = median(warm := times[-GPU_REPEATS:])
        spread = f"{min(warm):.2f} to {max(warm):.2f}, the first {times[0]:.2f}"
        row(name, f"{seconds[name]:.2f} s ({spread})", quality(network))
    row(f"{seconds['plain'] / seconds['ours']:.1f} times as fast")


def compare_with_cpu(network: Network, vectors: Callable[[Network], np.ndarray]) -> None:
    """How far the same weights' unit vectors differ between their device and the CPU."""
    gaps = np.linalg.norm(vectors(network) - vectors(copy.deepcopy(network).cpu()), axis=1)
    row(
        "distance from the CPU's vectors",
        *(f"{q:.1%} within {np.quantile(gaps, q):.0e}" for q in (0.5, 0.999, 1)),
    )
