"""Answers paid against accuracy in whole studies with simulated workers, beside majority vote.

python -m benchmarks.study PACK [--split train] [--plot FILE] [--study "KEY=VALUE KEY=VALUE" ...]

Each study starts cold, on all of the split's mentions. The product sees no gold label.
"""

import argparse
import tempfile
from io import StringIO
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from django.core.management import call_command

from benchmarks.installation import set_up

if TYPE_CHECKING:
    from learning.models import Forecast

SLUG = "study"
STUDIES = ["min_answers=0", "min_answers=0 target_accuracy=0.98"]
DEFAULTS = ["min_answers=1", "target_accuracy=0.95"]
ALL = 10**9
INK, QUIET, COLOURS = "#1d2728", "#848f8e", ["#0d6a66", "#c98a12", "#a8321f"]


def command(*words: object) -> None:
    call_command(*map(str, words), stdout=StringIO())


def run(documents: Path, settings: str, seed: int) -> "Forecast":
    from learning.models import Forecast

    command("configure", SLUG, *DEFAULTS, *settings.split())
    command("simulate", SLUG, "--truth", documents, "--sample", ALL, "--seed", seed)
    forecast = Forecast.objects.get()
    claimed = fmean(forecast.simulation.mentions.values_list("confidence", flat=True))
    print(f"{settings}: {forecast.answers_per_mention:.2f} answers a mention, ", end="")
    print(
        f"accuracy {forecast.accuracy:.3f}, claimed {claimed:.3f}; majority votes {forecast.majority}",
        flush=True,
    )
    return forecast


def plot(forecasts: dict[str, "Forecast"], title: str, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for (settings, forecast), colour in zip(forecasts.items(), COLOURS, strict=False):
        axes.plot(*zip(*forecast.curve, strict=True), color=colour, label=f"Crowdlink, {settings}")
        axes.plot(*forecast.curve[-1], "o", color=colour)
    axes.plot(*zip(*forecast.majority, strict=True), "s--", color=QUIET, label="majority vote")
    axes.set(xlabel="answers paid for each mention", ylabel="links that are right", xlim=0, ylim=(None, 1))
    axes.set_title(title, loc="left", color=INK)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--split", default="train")
    parser.add_argument("--study", nargs="+", default=STUDIES, metavar="SETTINGS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    kb, documents = (next(options.pack.glob(f"{name}.jsonl*")) for name in ("kb", options.split))
    with tempfile.TemporaryDirectory(prefix="crowdlink-") as folder:
        set_up(Path(folder))
        command("load", SLUG, "--kb", kb, "--documents", documents, "--labels", "spans")
        forecasts = {settings: run(documents, settings, options.seed) for settings in options.study}
    if options.plot:
        plot(forecasts, f"{options.pack.name}, with simulated workers", options.plot)


if __name__ == "__main__":
    main()
