from urllib.parse import parse_qs, urlsplit

import pytest

from annotation.actions.projects import invitation
from annotation.actions.workers import block
from annotation.models.paying import ProlificStudy
from tests.support import ApiWorker, configure, make_project, member, web_client
from tests.working.prolific_stand_in import API_TOKEN, AUDIENCE, STUDY, Prolific, new_key

pytestmark = pytest.mark.usefixtures("projects")

SET_UP = {
    "answers_required": 2,
    "reward": "1.00",
    "completed_code": "DONE",
    "stopped_code": "STOP",
    "no_tasks_code": "NONE",
}


@pytest.fixture(autouse=True)
def prolific(monkeypatch):
    with Prolific() as stand_in:
        monkeypatch.setenv("CROWDLINK_PROLIFIC_URL", stand_in.url)
        yield stand_in
        stand_in.shutdown()


def paid_project(documents=6, **study):
    project = make_project(documents, pay_per_answer="0.125", min_answers=3, max_answers=3)
    ProlificStudy.objects.create(project=project, **SET_UP | study)
    return project


def arrive(project, ids):
    return web_client().get(invitation(project).get_absolute_url(), ids)


def ticket(project, ids):
    return parse_qs(urlsplit(arrive(project, ids).url).query)["ticket"][0]


def participant(project, ids, answers=0):
    worker = ApiWorker(project, ticket=ticket(project, ids))
    work(worker, answers)
    return worker


def work(worker, answers):
    for _ in range(answers):
        worker.answer(worker.task())


def try_to_join(project, **body):
    return web_client().post(f"/api/v1/invitations/{invitation(project).code}/join", body, "application/json")


def test_one_person_is_one_worker_on_any_device(prolific):
    project, ids = paid_project(), prolific.place()
    participant(project, ids, answers=1)
    assert participant(project, ids).next()["answered"] == 1
    assert project.workers.count() == 1
    assert not project.participants.get().verified


def test_an_unverified_id_alone_does_not_open_someones_work(prolific):
    project, ids = paid_project(), prolific.place()
    participant(project, ids)
    other_submission = prolific.place(ids["PROLIFIC_PID"])
    assert try_to_join(project, ticket=ticket(project, other_submission)).status_code == 400


def test_a_prolific_study_admits_nobody_else(prolific):
    project, ids = paid_project(study_id=STUDY), prolific.place()
    for query in (
        {},
        {**ids, "PROLIFIC_PID": "=cmd()"},
        {**ids, "STUDY_ID": "6" * 24},
        {"ticket": "made-up"},
    ):
        assert arrive(project, query).status_code == 403
    for body in ({}, {"ticket": "made-up"}, {"ticket": ticket(paid_project(0), ids)}):
        assert try_to_join(project, **body).status_code == 400
    assert not project.workers.exists()


def test_arrival_from_before_verification_was_set_up_must_come_again(prolific):
    project = paid_project(0)
    unverified = ticket(project, prolific.place())
    ProlificStudy.objects.filter(project=project).update(api_token=API_TOKEN)
    assert try_to_join(project, ticket=unverified).status_code == 400


def test_with_a_token_each_arrival_is_looked_up(prolific):
    project, ids = paid_project(api_token=API_TOKEN), prolific.place()
    forged = [{**ids, "PROLIFIC_PID": "1" * 24}, {**ids, "SESSION_ID": "1" * 24}]
    for query in [*forged, prolific.place(status="TIMED-OUT")]:
        assert arrive(project, query).status_code == 403
    participant(project, ids)
    participant(project, prolific.place(ids["PROLIFIC_PID"], "AWAITING_REVIEW"))
    assert project.participants.get().verified


def test_with_an_audience_only_signed_links_work(prolific):
    project, ids = paid_project(audience=AUDIENCE), prolific.place()
    refused = [
        ids,
        prolific.signed(ids, key=new_key()),
        prolific.signed(ids, exp=1),
        prolific.signed(ids, aud="https://other.example"),
        prolific.signed(ids, iss="https://other.example"),
        {**prolific.signed(ids), "PROLIFIC_PID": "1" * 24},
    ]
    assert {arrive(project, query).status_code for query in refused} == {403}
    participant(project, prolific.signed(ids))
    assert project.participants.get().verified


@pytest.mark.parametrize("study", [{"api_token": API_TOKEN}, {"audience": AUDIENCE}])
def test_an_outage_asks_for_patience_and_admits_nobody(prolific, study):
    prolific.down = True
    response = arrive(paid_project(0, **study), prolific.signed(prolific.place()))
    assert response.status_code == 503
    assert "You did nothing wrong" in response.text


def test_every_ending_has_its_code_and_checks_never_take_the_full_one(prolific):
    project = paid_project()
    finished, stopped, early = (participant(project, prolific.place(), n) for n in (2, 1, 1))
    assert "completion" not in early.next()
    assert "completion" not in early.call("leave")
    assert finished.call("leave")["completion"] == {
        "code": "DONE",
        "url": "https://app.prolific.com/submissions/complete?cc=DONE",
    }
    block(finished.row)
    block(stopped.row)
    configure(project, paused=True)
    assert [w.next()["completion"]["code"] for w in (finished, stopped, early)] == ["DONE", "STOP", "NONE"]


def test_bonus_file_lists_what_is_due_and_never_the_same_money_twice(prolific):
    project, ids = paid_project(), prolific.place()
    worker = participant(project, ids, answers=3)
    participant(project, prolific.place(), answers=2)
    owner, pay = web_client(member(project)), f"{project.get_absolute_url()}/pay"
    assert owner.post(f"{pay}/bonuses.csv").text == f"{ids['PROLIFIC_PID']},0.13\n"
    work(worker, 2)  # while the file is being paid
    block(worker.row)
    for _ in range(2):
        owner.post(f"{pay}/bonuses-paid")
    assert owner.post(f"{pay}/bonuses.csv").text == f"{ids['PROLIFIC_PID']},0.25\n"
    owner.post(f"{pay}/bonuses-paid")
    assert owner.post(f"{pay}/bonuses.csv").text == ""
    assert f"{worker.row},blocked,5,0.63\n" in owner.get(f"{pay}/earnings.csv").text


def test_token_is_kept_until_removed_and_never_shown():
    project = make_project(0)
    owner, pay = web_client(member(project)), f"{project.get_absolute_url()}/pay"
    refused = owner.post(pay, {**SET_UP, "stopped_code": "DONE", "api_token": API_TOKEN}).text
    assert "three codes to differ" in refused
    assert not ProlificStudy.objects.filter(project=project).exists()
    owner.post(pay, {**SET_UP, "api_token": API_TOKEN})
    owner.post(pay, {**SET_UP, "api_token": ""})
    assert ProlificStudy.objects.get(project=project).api_token == API_TOKEN
    assert API_TOKEN not in refused + owner.get(pay).text
    owner.post(pay, {**SET_UP, "forget_token": "on"})
    assert ProlificStudy.objects.get(project=project).api_token == ""
    assert web_client(member(project, "reviewer")).get(pay).status_code == 403


def test_hourly_pay_warns_below_the_floor():
    project = make_project(5, pay_per_answer="0.02", hourly_floor="9")
    owner, pay = web_client(member(project)), f"{project.get_absolute_url()}/pay"
    work(ApiWorker(project), 5)
    project.answers.update(seconds=10)
    page = owner.get(pay).text
    assert "7.20 USD" in page
    assert "It would take 0.0250 USD an answer" in page
    owner.post(f"{pay}/rates", {"pay_per_answer": "0.025", "currency": "EUR", "hourly_floor": "9"})
    page = owner.get(pay).text
    assert "9.00 EUR" in page
    assert "your floor" not in page
