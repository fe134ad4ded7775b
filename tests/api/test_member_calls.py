import hashlib
import json
import socket
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.core import mail
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import override_settings

from annotation.actions.accounts import OPERATOR, account
from annotation.actions.workers import withdraw
from annotation.models import Job, Mention, Project
from tests.api.callers import Caller, refusal
from tests.support import KB, ApiWorker, document, jsonl, make_project, member, settle, web_client


@pytest.fixture
def project(projects):
    return make_project(5, min_answers=1, max_answers=1, pay_per_answer="0.05")


@pytest.fixture
def owner(project):
    return Caller(project)


def answer_all(project, entity="port"):
    worker = ApiWorker(project)
    state = worker.next()
    while state["state"] == "task":
        state = worker.answer(state["task"], entity)
    return worker


def send_files(caller, **parts):
    files = {
        name: SimpleUploadedFile(*part) if isinstance(part, tuple) else part for name, part in parts.items()
    }
    return caller.client.post(caller.address("loads"), files)


def test_new_project_is_paused_until_it_has_work_and_is_launched(projects):
    caller = Caller(None, user=member())
    made = caller.post("/projects", title="Harbour news", slug="test-made")
    assert (made["role"], made["paused"], made["launched"]) == ("owner", True, False)
    assert "already" in caller.refusal("post", "/projects", title="Again", slug="test-made")
    caller.base = "/api/v1/projects/test-made"
    assert "nothing for workers" in caller.refusal("post", "launch")

    kb = ("towns.csv", "Nr;Ort\n007;Vela\n008;Örbo\n".encode("cp1252"))
    options = {"kb_columns": ["id=Nr", "name=Ort"], "encoding": "cp1252"}
    job = send_files(caller, kb=kb, documents=("a.txt", "😀 Vela and Örbo".encode()), **options).json()
    assert caller.finish(job)["state"] == "done"
    assert [(m["start"], m["text"], m["entity"]) for m in caller.every("mentions")] == [
        (2, "Vela", "007"),
        (11, "Örbo", "008"),
    ]
    assert not caller.post("launch")["paused"]
    assert caller.every("worker-links")[0]["url"].startswith("http://localhost/join/")

    assert "Nothing was deleted" in caller.refusal("delete", "/projects/test-made?confirm=yes")
    caller.call("delete", "/projects/test-made?confirm=test-made")
    assert not Project.objects.filter(slug="test-made").exists()


def test_account_that_may_not_create_projects_cannot_by_api(projects):
    user = member()
    user.is_staff = False
    user.save()
    assert "operator" in Caller(None, user=user).refusal("post", "/projects", 403, title="Mine")


def test_refused_file_is_named_with_its_line_and_does_not_stay_in_storage(project, owner):
    job = owner.finish(send_files(owner, documents=("news.jsonl", jsonl([document("x")]) + b"{oops")).json())
    assert (job["state"], job["message"][:18]) == ("failed", "news.jsonl, line 2")
    assert len(owner.every("documents")) == 5
    assert "again" in owner.refusal("post", f"jobs/{job['id']}/retry")
    stored = Job.objects.get(pk=job["id"]).arguments["documents"][0]["stored"]
    owner.finish(send_files(owner, documents=("news.jsonl", jsonl([document("x")]))).json())
    assert not default_storage.exists(stored)
    assert owner.every("documents", key="x")[0]["opening"] == "Ships sail from Vela at dawn."


def test_load_refuses_what_it_would_otherwise_lose(owner):
    def two():
        return [SimpleUploadedFile("a.jsonl", jsonl(KB)) for _ in range(2)]

    assert "Two files" in refusal(send_files(owner, documents=two()), 400)
    assert "kb" in refusal(send_files(owner, kb=two()), 400)
    assert "no field 'document'" in refusal(send_files(owner, document=two()), 400)
    assert "Nothing to load" in refusal(send_files(owner, labels="gold"), 400)
    owner.refusal("post", "loads", 415, kb="kb.jsonl")


def test_settings_change_together_or_not_at_all(project, owner):
    changed = owner.call("patch", "settings", max_answers=4, currency="eur", budget_money=20)
    assert (changed["max_answers"], changed["currency"], changed["budget_money"]) == (4, "EUR", "20.00")
    for changes, cause in [
        ({"min_answers": 9}, "cannot be above"),
        ({"target_accuracy": "nan"}, "number"),
        ({"max_answer": 9}, "no field 'max_answer'"),
        ({"guidelines": "> A [Vela](entity:prot) ship\n\n- [[Vela|prot]]"}, "prot"),
    ]:
        assert cause in owner.refusal("patch", "settings", title="Lost", **changes)
    assert owner.get("settings") == changed


def test_only_the_operator_sees_and_changes_settings_that_name_files(project, owner):
    assert "encoder" not in owner.get("settings")
    assert "operator" in owner.refusal("patch", "settings", 403, encoder="elsewhere/model")
    assert Caller(project, user=account(OPERATOR)).call("patch", "settings", device="cpu")["device"] == "cpu"


@pytest.mark.parametrize("query", [{}, {"at_least": 0}, {"name": "VELA"}, {"entity": "port"}])
def test_pages_hold_each_mention_once_whatever_their_size(projects, query):
    project = make_project(7)
    ids = sorted(project.mentions.values_list("id", flat=True))
    Mention.objects.filter(pk__in=ids[2:5]).update(confidence=1e-07)  # ties, and a cursor with an exponent
    Mention.objects.filter(pk__in=ids[:2]).update(confidence=0)
    Mention.objects.filter(pk__in=ids[::2]).update(source="crowd")
    caller = Caller(project, "researcher", "read")
    for limit in (1, 2, 7):
        assert sorted(row["id"] for row in caller.every("mentions", limit=limit, **query)) == ids


def test_bad_paging_and_filters_are_refused(owner):
    for query in ({"cursor": "x"}, {"limit": 1001}, {"sorce": "open"}, {"at_least": "nan"}, {"nil": False}):
        owner.refusal("get", "mentions", **query)


def test_answers_reach_progress_pay_and_evidence_and_leave_with_their_workers_consent(project, owner):
    worker = answer_all(project)
    settle(project)
    now = owner.get("progress")
    assert (now["settled"], now["answers"], now["spent"], now["sources"]["crowd"]) == (5, 5, "0.2500", 5)
    assert now["report"] == owner.every("reports")[-1]
    assert owner.get("pay")["total"] == "0.2500"
    assert [row["amount"] for row in owner.every("pay/earnings")] == ["0.25"]
    first, *later = owner.every("workers/answers", limit=2)
    assert (first["entity"], "port" in first["shown"], len(later)) == ("port", True, 4)
    assert owner.every("workers/answers", cursor=first["id"], worker=worker.row.pk) == later
    assert owner.every("workers/answers", mention=first["mention"]) == [first]
    assert owner.get(f"mentions/{first['mention']}")["votes"][0]["worker"] == worker.row.pk
    assert owner.get("entities/show", id="port")["mentions"] == 5

    withdraw(worker.row)
    for query in ({}, {"worker": worker.row.pk}, {"mention": first["mention"]}):
        assert owner.every("workers/answers", **query) == []
    assert owner.get(f"mentions/{first['mention']}")["votes"] == []
    owner.refusal("get", "mentions", 404, worker=worker.row.pk)


def test_filters_are_no_way_to_another_projects_answers(project, owner):
    other = make_project(1)
    worker, mention = answer_all(other).row, other.mentions.get()
    for path, query in [
        ("workers/answers", {"worker": worker.pk}),
        ("workers/answers", {"mention": mention.pk}),
        ("mentions", {"worker": worker.pk}),
        ("mentions", {"document": mention.document_id}),
    ]:
        owner.refusal("get", path, 404, **query)


def test_blocked_worker_appeals_and_is_let_back_in(project, owner):
    worker = ApiWorker(project)
    assert owner.post(f"workers/{worker.row.pk}/block")["status"] == "blocked"
    worker.call("messages", text="Why?")
    (message,) = owner.every("workers/messages", handled=False)
    assert message["appeal"]
    owner.post(f"workers/messages/{message['id']}/reply", text="Sorry", grant=True)
    assert worker.next(inbox=True)["messages"][0]["reply"] == "Sorry"
    assert owner.get(f"workers/{worker.row.pk}")["worker"]["status"] == "trusted"


def test_reviewer_decides_and_undoes_and_overrules_only_on_purpose(project):
    reviewer = Caller(project, "reviewer")
    worker = ApiWorker(project)
    worker.answer(worker.task(), outcome="bad_span", more=False)
    (waiting,) = reviewer.every("review")
    path = f"review/mentions/{waiting['id']}"
    assert "required" in reviewer.refusal("post", f"{path}/decide")
    step = reviewer.post(f"{path}/decide", entity=None, scope="everywhere")
    assert len(step["changed"]) == len(reviewer.every("mentions", nil=True, source="review")) == 5
    assert "decided" in reviewer.refusal("post", f"{path}/decide", entity="ship")
    Caller(project, "reviewer").refusal("delete", f"review/steps/{step['id']}", 404)
    reviewer.call("delete", f"review/steps/{step['id']}")
    assert reviewer.every("review") == [waiting]

    for start, end in [(20, 16), (16, 999), (5, 6)]:
        assert "The span" in reviewer.refusal("post", f"{path}/span", start=start, end=end)
    reviewer.post(f"{path}/span", start=11, end=20)
    assert [m["text"] for m in reviewer.every("mentions", document=waiting["document"])] == ["from Vela"]


def test_proposed_entity_is_accepted_in_the_workers_words(project, owner):
    worker = ApiWorker(project)
    worker.call("proposals", task=worker.task()["id"], kind="entity", name="Vela Bay", description="A bay")
    (proposal,) = owner.every("review/proposals")
    assert "letter" in owner.refusal("post", f"review/proposals/{proposal['id']}/accept", name="?")
    owner.post(f"review/proposals/{proposal['id']}/accept")
    (added,) = owner.every("entities", added=True)
    assert (added["name"], added["description"]) == ("Vela Bay", "A bay")
    assert owner.get("entities/search", q="vela bay")["results"][0]["id"] == added["id"]
    assert "already" in owner.refusal("post", f"review/proposals/{proposal['id']}/decline")


def test_sample_hides_the_link_and_counts_the_check(project, owner):
    answer_all(project)
    drawn = owner.get("review/sample")["mention"]
    assert "entity" not in drawn
    assert [card["name"] for card in drawn["candidates"]] == sorted(e["name"] for e in KB[:4])
    assert owner.get("review/sample", below=drawn["lot"])["mention"]["id"] != drawn["id"]
    step = owner.post(f"review/sample/{drawn['id']}", entity="ship")
    assert (step["blind"], project.spot_checks.get().upheld) == (True, False)
    owner.refusal("delete", f"review/steps/{step['id']}", 404)
    owner.call("delete", f"review/sample/steps/{step['id']}")
    assert owner.get("review/sample")["checked"] == 0


def test_training_and_simulation_are_queued_once_and_can_be_cancelled_and_retried(project, owner):
    job = owner.post("forecast", sample=3)
    assert owner.post("forecast", sample=3)["id"] == job["id"]
    assert owner.get("forecast")["least_answers"] == 5
    assert "owner" in Caller(project, "reviewer").refusal("post", f"jobs/{job['id']}/cancel", 403)
    assert owner.post(f"jobs/{job['id']}/cancel")["state"] == "cancelled"
    again = owner.post(f"jobs/{job['id']}/retry")
    assert Job.objects.get(pk=again["id"]).arguments == {"sample": 3}
    project.runs.create(number=1, settings={}, content_version=0, answers=0)
    assert "weights" in owner.refusal("post", "runs/1/roll-back")
    assert [owner.post("runs")["id"]] == [job["id"] for job in owner.every("jobs", kind="train")]


def test_invited_member_joins_and_the_last_owner_stays(project, owner):
    invitation, guest = owner.post("invitations", role="reviewer"), member()
    web_client(guest).post(invitation["url"])
    own, joined = owner.every("members")
    assert (joined["account"], joined["role"], owner.every("invitations")) == (guest.username, "reviewer", [])
    assert "needs an owner" in owner.refusal("delete", f"members/{own['id']}")
    assert owner.call("put", f"members/{joined['id']}", role="owner")["role"] == "owner"
    owner.call("delete", f"members/{own['id']}")
    owner.refusal("get", "members", 404)


def test_invitation_is_shown_only_to_its_maker(project, owner):
    assert owner.post("invitations", role="owner")["url"]
    assert [row["url"] for row in Caller(project).every("invitations")] == [None]


def test_mailed_invitation_is_shown_to_nobody(owner):
    terms = {"role": "owner", "mailed_to": "ana@mail.example"}
    assert "sends no mail" in owner.refusal("post", "invitations", **terms)
    mail.outbox = []
    with override_settings(SENDS_MAIL=True, EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend"):
        assert owner.post("invitations", **terms)["url"] is None
    assert "/invitations/" in mail.outbox[0].body


def test_revoked_link_admits_nobody(owner):
    link = owner.post("worker-links", days=2)
    assert owner.call("put", f"worker-links/{link['id']}", days=None)["expires"] is None
    assert owner.post(f"/invitations/{link['code']}/join")["token"]
    owner.call("delete", f"worker-links/{link['id']}")
    owner.refusal("post", f"/invitations/{link['code']}/join", 404)


def test_prolific_token_is_never_shown_and_a_bonus_is_listed_until_it_is_paid(project, owner):
    worker = answer_all(project).row
    study = owner.call("patch", "pay/prolific", answers_required=2, api_token="s3cret")
    assert study["verifies"]
    assert "s3cret" not in json.dumps([study, owner.get("pay/prolific")])
    assert "differ" in owner.refusal("patch", "pay/prolific", stopped_code=study["completed_code"])
    project.participants.create(worker=worker, prolific_id="a" * 24, verified=True)
    assert owner.post("pay/bonuses")["results"] == [{"prolific_id": "a" * 24, "amount": "0.15"}]
    assert owner.post("pay/bonuses/paid") == {"people": 1}
    assert owner.post("pay/bonuses")["results"] == []


def test_read_token_exports_but_gets_no_owners_file(project, owner):
    worker, reader = answer_all(project).row, Caller(project, "researcher", "read")
    job = reader.finish(reader.post("exports", format="jsonl", sources=["crowd"]))
    content = reader.send("get", f"exports/{job['id']}/file").getvalue()
    assert hashlib.sha256(content).hexdigest() == reader.get(f"exports/{job['id']}")["sha256"]
    assert [json.loads(line)["mentions"][0]["entity"] for line in content.splitlines()] == ["port"] * 5

    assert "owner" in reader.refusal("post", "exports", 403, format="answers", identified=True)
    named = owner.finish(owner.post("exports", format="answers", identified=True))
    reader.refusal("get", f"exports/{named['id']}/file", 403)
    withdraw(worker)
    assert "withdrawn" in reader.refusal("get", f"exports/{job['id']}/file")


def test_release_has_the_checksums_that_it_lists(project, owner):
    answer_all(project)
    assert owner.finish(owner.post("releases", name="v1", license="cc0-1.0"))["state"] == "done"
    (release,) = owner.every("releases")
    with ZipFile(BytesIO(owner.send("get", f"releases/{release['id']}/file").getvalue())) as zipped:
        found = {hashlib.sha256(zipped.read(name)).hexdigest() for name in zipped.namelist()}
    assert set() < set(release["checksums"].values()) < found
    assert "never changes" in owner.refusal("post", "releases", name="v1")


def test_archive_is_imported_as_a_project_of_its_sender(project, owner):
    answer_all(project)
    job = owner.finish(owner.post("exports", format="archive"))
    file = SimpleUploadedFile("moved.zip", owner.send("get", f"exports/{job['id']}/file").getvalue())
    other = Caller(None, user=member())
    job = other.client.post("/api/v1/imports", {"file": file, "slug": "test-moved"}).json()
    other.base = f"/api/v1/projects/{job['project']}"
    assert other.finish(job)["state"] == "done"
    assert [answer["entity"] for answer in other.every("workers/answers")] == ["port"] * 5


def test_remote_kb_on_a_host_that_is_not_allowed_is_refused(owner):
    with socket.create_server(("127.0.0.1", 0)) as stand_in:
        address = f"http://127.0.0.1:{stand_in.getsockname()[1]}/kb"
        assert "CROWDLINK_KB_HOSTS" in owner.refusal("post", "kb/remote", address=address)


def test_every_failure_has_the_one_shape(owner, monkeypatch):
    client, settings = owner.client, owner.address("settings")
    assert "no such call" in owner.refusal("get", "nothing", 404)
    assert client.put(settings)["Allow"] == "GET, PATCH, HEAD"
    owner.refusal("put", "settings", 405)
    owner.refusal("post", "/openapi.json", 405)
    owner.refusal("get", f"documents/{10**30}", 404)
    owner.refusal("patch", "settings", 413, guidelines="x" * 2**20)
    refusal(client.get(settings, headers={"host": "elsewhere.example"}), 400)
    refusal(client.get(owner.address("runs/9"), headers={"accept": "text/html"}), 404)
    for body in (b"[" * 100_000, b"[]", b"null", b"\xff", rb'{"language": "\ud800"}', rb'{"\ud800": 1}'):
        refusal(client.patch(settings, body, "application/json"), 400)
    monkeypatch.setattr("annotation.api.calls.projects.settings_for", lambda user: 1 / 0)
    client.raise_request_exception = False
    assert "log" in owner.refusal("get", "settings", 500)
