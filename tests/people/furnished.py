"""A project with one of everything that a route can name, and one of every kind of visitor."""

import secrets

from django.contrib.auth.tokens import default_token_generator
from django.core.files.base import ContentFile

from annotation.actions.accounts import OPERATOR, account, email_proof
from annotation.actions.dropping import drop_files
from annotation.actions.members import invite_member
from annotation.actions.projects import invitation
from annotation.actions.releasing import release_now
from annotation.actions.reviewing import decide
from annotation.actions.tokens import create_token
from annotation.exports.format import Options
from annotation.jobs import run_now
from annotation.models import Job, Role
from annotation.models.paying import ProlificStudy
from annotation.records import no_progress
from tests.support import KB, ApiWorker, document, make_project, member, web_client

MARKUP = "<b onfocus=x>"  # in every text that a stranger could have written
TEXT = f"Quixotic ships sail from Vela at dawn. {MARKUP}"
ENTITIES = [{**entity, "description": MARKUP, "types": [MARKUP], "url": "javascript:x"} for entity in KB]
TELLTALE = b"Quixotic"


class Study:
    def __init__(self):
        self.project = project = make_project(
            [document(f"{number}{MARKUP}", TEXT) for number in range(4)],
            ENTITIES,
            title=MARKUP,
            guidelines=MARKUP,
        )
        self.other = make_project(1)
        self.users = {role: member(project, role) for role in Role.values}
        self.users |= {"operator": account(OPERATOR), "outsider": member(self.other)}
        self.workers = {"worker": ApiWorker(project), "outside worker": ApiWorker(self.other)}

        owner, worker = self.users["owner"], self.workers["worker"]
        task = worker.answer(worker.task(), comment=MARKUP)["task"]
        mention = project.mentions.order_by("id").last()
        drop_files(project, [("more.txt", ContentFile(TEXT.encode()))])
        run_now(project, Job.Kind.EXPORT, format="jsonl")
        create_token(owner, "read", name=MARKUP)
        by_worker = {"worker": worker.row}
        span = {"document": mention.document, "start": 0, "end": 8, "name": "Quixotic"}
        self.rows = {
            "document_id": mention.document,
            "file_id": project.dropped_files.get(),
            "invitation_id": invite_member(project, owner, Role.RESEARCHER),
            "job_id": project.jobs.get(kind=Job.Kind.EXPORT),
            "link_id": invitation(project),
            "member_id": member(project, Role.RESEARCHER).membership_set.get(),
            "mention_id": mention,
            "message_id": project.messages.create(text=secrets.token_hex(), reply=MARKUP, **by_worker),
            "proposal_id": project.proposals.create(kind="missed", mention=mention, **span, **by_worker),
            "release_id": release_now(project, "v1", Options(), MARKUP, no_progress),
            "review_id": decide(project, mention, "port", owner),
            "task_id": worker.row.tasks.get(pk=task["id"]),
            "token_id": owner.api_tokens.get(),
            "worker_id": worker.row,
        }
        run = project.runs.create(number=1, state="accepted", settings={}, content_version=0, answers=0)
        linked = member()
        self.arguments = {name: row.pk for name, row in self.rows.items()} | {
            "slug": project.slug,
            "code": invitation(self.other).code,  # the project itself admits only people from Prolific
            "format": "jsonl",
            "proof": email_proof(owner, "owner@mail.example"),
            "run_number": run.number,
            "token": default_token_generator.make_token(linked),
            "user_id": linked.pk,
        }
        paid = ProlificStudy.objects.create(project=project)
        participant = project.participants.create(
            prolific_id=secrets.token_hex(12), verified=False, **by_worker
        )
        self.owners_files = {}
        for name, format, identified in (("archive", "archive", False), ("identified", "workers", True)):
            run_now(project, Job.Kind.EXPORT, format=format, options={"identified": identified})
            self.owners_files[name] = project.jobs.filter(kind=Job.Kind.EXPORT).latest("id")
        project.log.create(
            action=MARKUP, through="page", changes=[dict.fromkeys(["name", "old", "new"], MARKUP)]
        )
        self.owners_secrets = {
            "a workers' link": self.rows["link_id"].code,
            "an invitation": self.rows["invitation_id"].code,
            "a worker's message": self.rows["message_id"].text,
            "a Prolific id": participant.prolific_id,
            "a completion code": paid.completed_code,
        }
        self.cookies = {
            name: web_client(user).cookies.output(attrs=[], header="").strip()
            for name, user in self.users.items()
        }

    def headers(self, visitor):
        if visitor in self.workers:
            return self.workers[visitor].headers
        return {"cookie": self.cookies[visitor]} if visitor in self.cookies else {}
