"""A project's archive, with `learning`'s models added to `annotation`'s."""

from typing import BinaryIO

from annotation.actions.importing import import_archive
from annotation.archives import tables
from annotation.archives.schema import Table
from annotation.archives.writing import write_archive
from annotation.exports.reading import Export
from annotation.models import Job
from annotation.records import Progress
from learning.crowd.accuracy import Basis
from learning.models import Report, Run, SpotCheck

LEFT_OUT = {**tables.LEFT_OUT, "learning.Forecast": "it belongs to a simulation"}


TABLES = [
    *tables.TABLES,
    Table(
        Run,
        "project number state reason started finished content_version answers corrections withdrawals "
        "metrics",
        types={"metrics": tables.Fields},
        left_out={
            "has_weights": "they are large, cannot be checked, and can be trained again",
            "settings": "they name files on the server, and serve only to open the weights",
        },
        fresh=lambda: {"settings": {}},
    ),
    Table(
        Report,
        "project updated answers settled accuracy low high basis raw_agreement krippendorff_alpha "
        "agreement_note sway blind_sway",
        types={"basis": Basis},
    ),
    Table(SpotCheck, "project mention claimed upheld", types={"claimed": tables.Chance}),
]


def write(export: Export, out: BinaryIO) -> None:
    write_archive(TABLES, export, out)
    export.omissions["trained linkers, which training makes again"] += bool(export.project.run)


def run_import(job: Job, progress: Progress) -> str:
    return import_archive(TABLES, job, progress)
