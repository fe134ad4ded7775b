"""Logs what is done through commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connection

from annotation.actions.audit import record
from annotation.audit import facts
from annotation.audit.acts import Act
from annotation.audit.facts import Scene, changes
from annotation.models import Project
from annotation.models.audit import LogEntry

# The words may name the command's options, and what it has put into `logged`.
COMMANDS = {
    "backup": Act("Made a backup"),
    "configure": Act("Changed the settings", facts.settings),
    "erase": Act("Erased the personal data of {erased}"),
    "export": Act("Exported to {file_name}{details}"),
    "import": Act("Imported the project from an archive", creates=True),
    "invite": Act("Made an invitation or a workers' link", facts.team),
    "load": Act("Loaded files"),
    "release": Act("Made or fetched the release {name}"),
    "restore": Act("Restored a backup"),
    "signin": Act("Made a sign-in link for {name}"),
    "simulate": Act("Made a forecast"),
    "token": Act("Made or revoked an API token", facts.tokens),
    "train": Act("Trained the linker"),
}
UNLOGGED = ("aggregate", "demo", "link", "relate", "serve", "work")


def _act_of(name: str, options: dict[str, Any]) -> Act | None:
    if name in UNLOGGED or options.get("check") or (name == "release" and not options["name"]):
        return None
    if options.get("roll_back_to") is not None:
        return Act("Rolled the linker back to run {roll_back_to}")
    return COMMANDS.get(name, Act(f"Ran the command {name}"))


@contextmanager
def logging_command(name: str, options: dict[str, Any]) -> Iterator[dict[str, str]]:
    """One that fails leaves no entry."""
    logged = {"details": f" as {format}" if (format := options.get("format")) else ""}
    logged["details"] += ", with who the workers are" * bool(options.get("identified"))
    logged["file_name"] = Path(options.get("out") or "").name
    act = _act_of(name, options)
    if act is None:
        yield logged
        return
    named = Project.objects.filter(slug=options.get("project") or "")
    scene = (
        Scene(named.values_list("pk", flat=True).first(), options.get("account", ""))
        if act.facts
        else Scene()
    )
    before = act.facts(scene) if act.facts else {}
    yield logged
    changed = changes(before, act.facts(scene)) if act.facts else []
    # A backup may be made before the upgrade that adds the log.
    if (act.facts and not changed) or LogEntry._meta.db_table not in connection.introspection.table_names():
        return
    project = (
        (Project.objects.all() if act.creates else named).order_by("id").values_list("pk", "slug").last()
    )
    project_id, slug = project or (None, "")
    action = act.words.format_map(options | logged)
    through = LogEntry.Through.COMMAND
    record(LogEntry(project_id=project_id, slug=slug, through=through, action=action, changes=changed))
