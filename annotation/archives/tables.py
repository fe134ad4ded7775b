"""What an archive carries of `annotation`'s models, in an order in which rows refer only to earlier ones."""

import secrets
from typing import Annotated, Any, TypedDict
from urllib.parse import urlsplit

import numpy as np
from django.db import models
from django.db.models import Q
from msgspec import Meta

from annotation.archives.schema import Arrived, Invalid, Table
from annotation.consensus import NEWCOMER, Crowd
from annotation.exports.reading import Export
from annotation.formats import limits
from annotation.models import Answer, Document, Entity, KnowledgeBase, Mention, Project, Task, Worker
from annotation.models.corpus import Review
from annotation.models.feedback import Message, Proposal
from annotation.models.knowledge import Merge
from annotation.models.paying import CODES, Participant, ProlificStudy
from annotation.models.projects import OPERATOR_SETTINGS
from annotation.models.work import read_standing

# By the label of a model, why none of its rows is carried.
LEFT_OUT = {
    "annotation.Attempt": "rate limits belong to the installation",
    "annotation.DroppedFile": "it has not been loaded",
    "annotation.Invitation": "a secret",
    "annotation.Job": "work of the installation",
    "annotation.JobWorker": "a process of the installation",
    "annotation.LogEntry": "it names accounts, which belong to the installation",
    "annotation.MemberInvitation": "a secret",
    "annotation.Membership": "accounts belong to the installation",
    "annotation.Release": "each is a file of its own",
    "annotation.RemoteHost": "a cache",
    "annotation.RemoteReply": "a cache",
    "annotation.StagedAnswer": "it has not been loaded",
    "annotation.Token": "a secret",
}

Key = Annotated[str, Meta(max_length=limits.ID_CHARACTERS)]
Keys = Annotated[list[Key], Meta(max_length=limits.CANDIDATES_PER_MENTION)]
Chance = Annotated[float, Meta(ge=0, le=1.001)]  # a sum of probabilities may be a hair over 1
Distribution = Annotated[list[tuple[Key, Chance]], Meta(max_length=limits.CANDIDATES_PER_MENTION + 100)]
Fields = dict[str, Any]


class Change(TypedDict, total=False):
    decision: Key | None
    gold: Key | None
    project_id: int | None


def _consenting(export: Export) -> Q:
    return ~Q(worker__status=Worker.Status.WITHDRAWN)


def _check_project(row: Any, arrived: Arrived) -> None:
    if arrived.ids[Project].old:
        raise Invalid("an archive holds one project")
    usual = Crowd().to_json()
    for name, value in (row.crowd_parameters or {}).items():
        if name in usual and np.shape(value) != np.shape(usual[name]):
            raise Invalid(f"the worker model's `{name}` has the wrong length")


def _drop_credentials(row: Any, export: Export) -> None:
    parts = urlsplit(row.address)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="")
    if bare != parts:
        export.omissions["passwords or parameters in the knowledge base's address"] += 1
        row.address = bare.geturl()


def _note_length(row: Any, arrived: Arrived) -> None:
    arrived.text_lengths.append(len(row.text))


def _check_span(row: Any, arrived: Arrived) -> None:
    if not row.start < row.end <= arrived.text_lengths[arrived.ids[Document].place(row.document_id)]:
        raise Invalid(f"the span {row.start}-{row.end} is not within its document")


def _forget_withdrawn(row: Any, export: Export) -> None:
    """What they are owed stays, and so does their place among the pseudonyms."""
    if row.status == Worker.Status.WITHDRAWN:
        row.stored_standing, row.alpha, row.last_answered = b"", None, None
        row.checks = row.checks_passed = row.hasty = 0


def _check_standing(row: Any, arrived: Arrived) -> None:
    stored = row.stored_standing or b""
    if len(stored) not in (0, NEWCOMER.nbytes) or not np.isfinite(read_standing(stored)).all():
        raise Invalid("its `stored_standing` is not one of this worker model")


def _release(row: Any, arrived: Arrived) -> None:
    if row.state == Task.State.HELD:  # its worker has no token here
        row.state = Task.State.RELEASED


def _renumber_review(row: Any, arrived: Arrived) -> None:
    ids = arrived.ids
    for _, *sides in row.changes:
        for fields in sides:
            if fields.get("project_id") is not None:
                fields["project_id"] = ids[Project][fields["project_id"]]
    row.changes = [(ids[Mention][mention], before, after) for mention, before, after in row.changes]
    row.proposals = [ids[Proposal][old] for old in row.proposals or () if old in ids[Proposal]]


def _of_live_kb(export: Export) -> Q:
    return Q(kb=export.project.kb_id or 0)


PROJECT = Table(
    Project,
    "title guidelines consent language batch_size target_accuracy min_answers max_answers budget_answers "
    "pay_per_answer currency hourly_floor budget_money quality_control qualification_tasks check_share "
    "blind_share pace_checks candidates_shown lease_minutes crowd_dimensions seed created launched archived "
    "crowd_parameters threshold audit_share content_version rules_version evidence_version corrections "
    "has_retired has_merges stale_candidates settled_rules settled_evidence settled_answer swept_answer",
    owner="id",
    types={"crowd_parameters": dict[str, float | list[float]]},
    left_out={
        **dict.fromkeys(OPERATOR_SETTINGS, "it names a file or a download, which only an operator may"),
        **dict.fromkeys(["paused", "auto_train"], "an imported project stands still until its owner says"),
        "slug": "it is in the heading, and may be taken",
        "simulates": "a simulation is not archived",
        "kb": "only the one in use is carried",
        "run": "the linker's weights are not carried, so no run is live",
        "opening": "an export waits for it",
        "revision": "only open pages need it",
        "settle_after": "a rest between jobs",
    },
    arriving=_check_project,
)

TABLES = [
    PROJECT,
    Table(
        KnowledgeBase,
        "project file_name digest size created address language",
        where=lambda export: Q(pk=export.project.kb_id or 0),
        leaving=_drop_credentials,
    ),
    Table(
        Entity,
        "kb key name description url types aliases facts links retired added",
        owner="kb__project",
        types={
            "key": Annotated[str, Meta(min_length=1, max_length=limits.ID_CHARACTERS)],
            "name": Annotated[str, Meta(max_length=limits.NAME_CHARACTERS)],
            "types": list[str],
            "aliases": list[tuple[str, Annotated[float, Meta(ge=0, le=1e18)]]],
            "facts": list[tuple[str, str]],
            "links": list[str],
        },
        where=_of_live_kb,
    ),
    Table(Merge, "kb old new", owner="kb__project", types={"old": Key, "new": Key}, where=_of_live_kb),
    Table(
        Document,
        "project key digest author tags extra detected text",
        types={
            "key": Key,
            "tags": list[str],
            "extra": Fields,
            "text": Annotated[str, Meta(max_length=limits.DOCUMENT_CHARACTERS)],
        },
        left_out={"loading_into": "an upload under way is not carried"},
        arriving=_note_length,
    ),
    Table(
        Mention,
        "project document start end name group lot gold decision run revealed entity confidence counted "
        "votes upheld objection source concern wanted hard known stake reach priority generated extra "
        "candidates suggestion ranking",
        owner="document__project",
        types={
            **dict.fromkeys(["gold", "decision", "entity"], Key),
            **dict.fromkeys(["candidates", "suggestion", "ranking"], Distribution),
            **dict.fromkeys(["lot", "confidence"], Chance),
            "extra": Fields,
        },
        left_out={"held": "leases end", "version": "only running jobs need it"},
        arriving=_check_span,
    ),
    Table(
        Worker,
        "project joined consented_to status credited imported pay checks checks_passed hasty last_answered "
        "stored_standing alpha",
        left_out={"token_digest": "a secret"},
        leaving=_forget_withdrawn,
        arriving=_check_standing,
        fresh=lambda: {"token_digest": secrets.token_hex(32)},  # of no token
    ),
    Table(
        Task,
        "project worker mention purpose state leased expires shown suggestion run",
        types={"shown": Keys},
        where=_consenting,
        arriving=_release,
    ),
    Table(
        Answer,
        "project worker mention task outcome entity comment created seconds passed surplus credited "
        "superseded",
        where=_consenting,
    ),
    Table(Message, "project worker text appeal created reply handled", where=_consenting),
    Table(
        Proposal,
        "project worker document mention kind start end name description state created",
        where=_consenting,
        arriving=_check_span,
    ),
    Table(
        Review,
        "project mention summary changes proposals blind created",
        types={"changes": list[tuple[int, Change, Change]], "proposals": list[int]},
        left_out={"reviewer": "accounts belong to the installation"},
        arriving=_renumber_review,
    ),
    Table(
        ProlificStudy,
        "project answers_required reward study_id audience",
        left_out=dict.fromkeys(["api_token", *CODES], "a secret"),
    ),
    Table(
        Participant,
        "project worker prolific_id verified bonus_listed bonus_paid",
        left_out={"submission_id": "with it, anybody could return as that worker"},
        where=lambda export: _consenting(export) if export.options.identified else Q(pk=0),
        fresh=lambda: {"submission_id": secrets.token_hex(12)},
    ),
]


def uncarried(project: Project) -> dict[str, models.QuerySet]:
    """What its owner should know is missing from an archive."""
    return {
        "releases, which are files of their own": project.releases.all(),
        "members, who are invited again": project.memberships.all(),
        "files that were not loaded yet": project.dropped_files.all(),
        "Prolific settings' codes and API token": ProlificStudy.objects.filter(project=project),
    }
