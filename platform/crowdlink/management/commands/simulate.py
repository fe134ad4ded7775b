from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.actions import uploads
from annotation.errors import InputError
from annotation.jobs import run_now
from annotation.management import base
from annotation.models import Job, Project
from crowdlink import demo
from learning.actions.simulating import SAMPLE
from learning.crowd.simulated import CrowdMix


class Command(base.Command):
    help = "Forecast cost and accuracy with simulated workers on a copy of a project."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", nargs="?", metavar="PROJECT", help="default: the demo")
        parser.add_argument("--sample", type=int, default=SAMPLE, help="mentions to copy (%(default)s)")
        parser.add_argument(
            "--skill",
            type=float,
            default=CrowdMix.skill,
            help="how often a careful worker is right (%(default)s)",
        )
        parser.add_argument(
            "--careless", type=float, default=CrowdMix.careless, help="the share who do not try (%(default)s)"
        )
        parser.add_argument("--truth", type=Path, metavar="FILE", help="the same documents, with gold")
        parser.add_argument("--seed", type=int, default=0)

    def handle(self, truth: Path | None, **options: Any) -> str:
        arguments = {name: options[name] for name in ("sample", "skill", "careless", "seed")}
        if arguments["sample"] < 1 or not 0 < arguments["skill"] < 1 or not 0 <= arguments["careless"] < 1:
            raise InputError("--sample must be 1 or more, and --skill and --careless shares between 0 and 1.")
        if options["project"]:
            project = base.find_project(options["project"])
        else:
            project, truth = demo.demo_project(), truth or demo.DOCUMENTS
        upload = base.upload(truth) if truth else None
        try:
            with base.progress_bar() as progress:
                summary = run_now(project, Job.Kind.SIMULATE, progress, truth=upload, **arguments)
        finally:
            uploads.discard([upload] if upload else [])
        return "\n".join([summary, *_details(project)])


def _details(project: Project) -> list[str]:
    forecast = project.forecasts.latest("id")
    mentions = project.mentions.filter(gold=None).count()
    answers = round(mentions * forecast.answers_per_mention)
    cost = f", or {answers * project.pay_per_answer:,.2f} in pay" if project.pay_per_answer else ""
    return [
        f"For all {mentions:,} mentions, expect about {answers:,} answers{cost}.",
        "A majority vote of the same workers: "
        + ", ".join(f"{a:.1%} with {n}" for n, a in forecast.majority)
        + ".",
        f"The copy is at {base.absolute_url(forecast.simulation.get_absolute_url())}",
    ]
