"""The dataset card. It says only what the project records, or its user gave."""

import re
from itertools import groupby
from operator import attrgetter
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml
from django.db.models import Count, Max, Min, Sum
from django.template.loader import render_to_string

from annotation.exports.reading import Export
from annotation.models import Project, Source, Worker
from annotation.queries.paying import hourly_rates, paces, prolific_study
from annotation.queries.progress import progress
from learning.crowd.accuracy import NOTES
from learning.exports.parquet import SPLITS, Part

# The Hub refuses a card whose licence is not one of its ids. These are the usual ones for data.
HUB_LICENSES = re.compile(
    r"cc0-1\.0|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-[34]\.0|cc-by-nd-4\.0|mit|apache-2\.0|bsd-[23]-clause"
    r"|odc-by|odbl|pddl|cdla-permissive-[12]\.0|cdla-sharing-1\.0|gpl-[23]\.0|unlicense"
)
MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]")


def summary(export: Export) -> str:
    who = " by simulated workers, not people" if export.project.simulates_id else ""
    return f"Mentions in text, linked to the entities of a knowledge base{who}. Made with Crowdlink."


def write_card(export: Export, parts: list[Part], path: Path) -> None:
    project, options = export.project, export.options
    configs = [(table, list(own)) for table, own in groupby(parts, attrgetter("table"))]
    texts = {"title": project.title, "notes": export.notes, "kb_name": _kb_name(project)}
    texts |= {"license": options.license, "creator": options.creator, "url": options.url}
    context = {
        "project": project,
        "version": export.version,
        "summary": summary(export),
        "filter": options.filter,
        "guidelines": project.guidelines.splitlines(),
        "splits": SPLITS,
        "configs": [(table, [_rows(own, split) for split in SPLITS]) for table, own in configs],
        "sources": _sources(export),
        "omissions": sorted((+export.omissions).items()),
        **{name: MARKUP.sub(r"\\\g<0>", " ".join(text.split())) for name, text in texts.items()},
        **_quality(project),
        **_crowd(project),
    }
    head = yaml.safe_dump(_metadata(export, parts), allow_unicode=True, sort_keys=False)
    body = re.sub(r"\n{3,}", "\n\n", render_to_string("exports/card.md", context).strip())
    path.write_bytes(f"---\n{head}---\n\n{body}\n".encode())


def _metadata(export: Export, parts: list[Part]) -> dict[str, Any]:
    simulated, license = bool(export.project.simulates_id), export.options.license
    as_id = license.lower().replace(" ", "-")
    configs: list[dict[str, Any]] = [
        {"config_name": name, "data_files": [{"split": part.split, "path": part.path} for part in own]}
        for name, own in groupby(parts, attrgetter("table.name"))
    ]
    sources = set(_counts(export))
    creators = {
        "crowdsourced": Source.CROWD in sources and not simulated,
        "expert-generated": Source.REVIEW in sources,
        "found": Source.GOLD in sources,
        "machine-generated": simulated or bool({Source.MACHINE, Source.OPEN} & sources),
    }
    return {
        "pretty_name": " ".join(export.project.title.split()),
        **({"license": as_id if HUB_LICENSES.fullmatch(as_id) else "other"} if license else {}),
        "annotations_creators": [name for name, holds in creators.items() if holds],
        "task_categories": ["token-classification"],
        "tags": ["entity-linking", *(["synthetic"] if simulated else [])],
        "configs": [{**config, "default": True} for config in configs[:1]] + configs[1:],
    }


def _rows(parts: list[Part], split: str) -> int:
    return sum(part.rows for part in parts if part.split == split)


def _kb_name(project: Project) -> str:
    """Without the folders of the machine that it was loaded on, whichever slash they have."""
    kb = project.kb
    return "" if kb is None else kb.file_name if kb.address else PureWindowsPath(kb.file_name).name


def _counts(export: Export) -> dict[str, int]:
    return dict(export.mentions.values_list("source").annotate(Count("id")))


def _sources(export: Export) -> list[tuple[str, str, int, str]]:
    words = {
        Source.GOLD: "Given with the documents, or set as gold by a reviewer",
        Source.REVIEW: "Settled by a reviewer",
        Source.CROWD: f"Settled by {'simulated workers' if export.project.simulates_id else 'workers'}",
        Source.MACHINE: "Settled by machine: the linker was sure enough",
        Source.OPEN: "Not settled: the entity is only the best guess",
    }
    counts = _counts(export)
    total = max(1, sum(counts.values()))
    return [(s, text, counts.get(s, 0), f"{counts.get(s, 0) / total:.1%}") for s, text in words.items()]


def _quality(project: Project) -> dict[str, Any]:
    report = project.reports.order_by("id").last()
    if report is None:
        return {}
    return {
        "report": report,
        "accuracy": f"{report.accuracy:.1%} (90% interval: {report.low:.1%} to {report.high:.1%})",
        "basis": dict[str, str](NOTES.items()).get(report.basis, ""),
        "agreement": report.raw_agreement is not None and f"{report.raw_agreement:.1%}",
    }


def _crowd(project: Project) -> dict[str, Any]:
    answered = project.workers.exclude(credited=0, imported=0)
    staying = answered.exclude(status=Worker.Status.WITHDRAWN)
    rates = answered.filter(credited__gt=0).aggregate(least=Min("pay"), most=Max("pay"))
    study = prolific_study(project)
    return {
        "now": progress(project),
        "workers": staying.count(),
        "stopped": staying.exclude(status__in=Worker.WORKING).count(),
        "withdrawn": answered.count() - staying.count(),
        "imported": staying.aggregate(count=Sum("imported"))["count"],
        "pay": rates["most"] and " to ".join(f"{rate.normalize():f}" for rate in sorted({*rates.values()})),
        "study": study,
        "hourly": next((rate.typical for rate in hourly_rates(project, study, paces(project))), None),
        "target": f"{100 * project.target_accuracy:g}%",
        "blind": f"{project.blind_share:.0%}",
    }
