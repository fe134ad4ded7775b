"""Each route that changes something or hands out data, in plain words."""

import re
from dataclasses import dataclass
from functools import cache

from annotation.audit import facts
from annotation.audit.facts import Reader


@dataclass(frozen=True)
class Act:
    """`words` may name the route's arguments. One with `facts` is logged only if they have changed."""

    words: str
    facts: Reader | None = None
    always: bool = False  # even if they have not
    creates: bool = False  # a project


# ~ is a project and * an argument. A page and a call may share a route. Without a method, it is a POST.
ACTS = {
    "|projects": Act("Created the project", creates=True),
    "import|imports": Act("Imported the project from an archive", creates=True),
    "~/import/abandon": Act("Gave up the import"),
    "~/delete|DELETE ~": Act("Deleted the project"),
    "~/settings|PATCH ~/settings|~/start/task|~/pay/rates": Act("Changed the settings", facts.settings),
    "~/start/plan": Act("Saved the plan", facts.settings),
    "~/launch": Act("Launched the study", facts.settings),
    "~/pause": Act("Paused the study", facts.settings),
    "~/resume": Act("Resumed the study", facts.settings),
    "~/archive": Act("Archived the project", facts.settings),
    "~/restore": Act("Took the project out of the archive", facts.settings),
    "~/upload/files": Act("Uploaded files"),
    "~/upload/files/*/columns|~/upload/files/*/sheet|~/upload/files/*/format|~/upload/files/*/language": Act(
        "Chose how to read uploaded file {file_id}"
    ),
    "~/upload/encoding": Act("Chose the encoding of the uploaded files"),
    "~/upload/files/*/remove": Act("Removed uploaded file {file_id}"),
    "~/upload/clear": Act("Removed the uploaded files"),
    "~/upload/load|~/loads": Act("Started loading files"),
    "~/upload/connect|~/kb/remote": Act("Connected a live knowledge base"),
    "~/jobs/*/cancel": Act("Cancelled job {job_id}"),
    "~/jobs/*/retry": Act("Tried job {job_id} again"),
    "~/forecast": Act("Asked for a forecast"),
    "~/runs/train|~/runs": Act("Asked for training"),
    "~/runs/*/roll-back": Act("Rolled the linker back to run {run_number}"),
    "~/review/mentions/*/decide": Act("Decided mention {mention_id}"),
    "~/review/mentions/*/hand-back": Act("Handed mention {mention_id} back to the crowd"),
    "~/review/mentions/*/span": Act("Changed the span of mention {mention_id}"),
    "~/review/mentions/*/remove": Act("Removed mention {mention_id}"),
    "~/review/proposals/*/accept": Act("Accepted proposal {proposal_id}"),
    "~/review/proposals/*/decline": Act("Declined proposal {proposal_id}"),
    "~/review/sample/*": Act("Checked mention {mention_id} for the sample"),
    "~/review/undo/*|DELETE ~/review/steps/*|~/review/sample/undo/*|DELETE ~/review/sample/steps/*": Act(
        "Undid review step {review_id}"
    ),
    "~/workers/*/block": Act("Blocked W{worker_id}"),
    "~/workers/*/unblock": Act("Let W{worker_id} back in"),
    "~/workers/*/erase": Act("Erased the personal data of W{worker_id}"),
    "~/workers/messages/*|~/workers/messages/*/reply": Act("Dealt with message {message_id}"),
    "~/pay|PATCH ~/pay/prolific": Act("Changed the Prolific study", facts.prolific),
    "~/pay/without-prolific|DELETE ~/pay/prolific": Act("Stopped using Prolific", facts.prolific),
    "~/pay/bonuses.csv|~/pay/bonuses": Act("Downloaded the bonuses that are due, with Prolific ids"),
    "~/pay/bonuses-paid|~/pay/bonuses/paid": Act("Marked bonuses as paid"),
    "GET ~/pay/participants": Act("Listed the workers' Prolific ids"),
    "GET ~/pay/earnings.csv|~/pay/earnings.csv": Act("Downloaded the earnings"),
    "GET ~/entities/added.jsonl|~/entities/added.jsonl": Act("Downloaded the added entities"),
    "~/export/*|~/exports": Act("Started an export"),
    "~/releases": Act("Started a release"),
    "GET ~/export/files/*|~/export/files/*|GET ~/exports/*/file": Act("Downloaded export {job_id}"),
    "GET ~/export/releases/*|~/export/releases/*|GET ~/releases/*/file": Act(
        "Downloaded release {release_id}"
    ),
    "~/members|~/invitations": Act("Invited a member", facts.team),
    "invitations/*": Act("Accepted an invitation", facts.team),
    "~/members/invitations/*/revoke|DELETE ~/invitations/*": Act("Revoked an invitation", facts.team),
    "~/members/*/role|PUT ~/members/*": Act("Changed a member's role", facts.team),
    "~/members/*/remove|DELETE ~/members/*": Act("Removed a member", facts.team),
    "~/members/links|~/worker-links": Act("Made a workers' link", facts.team),
    "~/members/links/*/expiry|PUT ~/worker-links/*": Act("Changed when a workers' link ends", facts.team),
    "~/members/links/*/revoke|DELETE ~/worker-links/*": Act("Revoked a workers' link", facts.team),
    "accounts": Act("Changed an account", facts.account),
    "account|account/mail/*": Act("Changed their own account", facts.account),
    "account/tokens": Act("Made an API token", facts.tokens),
    "account/tokens/*/revoke|DELETE token": Act("Revoked an API token", facts.tokens),
}
# Buttons that do more than their form: by route, and a pattern for the `field=value` that they send.
BUTTONS = {
    ("accounts", "action=link"): Act("Made a sign-in link for {account}"),
    ("accounts", "action=create"): Act("Made an account, and a sign-in link for it", facts.account),
    ("~/start/plan", "forecast=.*"): Act("Asked for a forecast", facts.settings, always=True),
}
# They take a POST, and change nothing but who is signed in, or are the workers'.
UNLOGGED = re.compile(
    r"sign-in.*|sign-out|invitations/\*/join|~/(link|services/.*)"
    r"|~/(answers|next|undo|leave|withdraw|messages|proposals)"
)
_BY_ROUTE = {route: act for routes, act in ACTS.items() for route in routes.split("|")}


def short_route(route: str) -> str:
    return re.sub("<.*?>", "*", route.removeprefix("api/v1/").replace("projects/<slug:slug>", "~"))


@cache
def act_of(method: str, route: str) -> Act | None:
    """A write that nobody has put into words is logged by its route."""
    short = short_route(route)
    if act := _BY_ROUTE.get(short if method == "POST" else f"{method} {short}"):
        return act
    return None if method == "GET" or UNLOGGED.fullmatch(short) else Act(f"Sent {method} to {short}")
