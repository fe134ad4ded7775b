"""A worker's path through their page."""

from playwright.sync_api import expect

from annotation.actions.projects import invitation
from annotation.actions.workers import block, unblock
from annotation.models import Project
from annotation.models.paying import ProlificStudy
from tests.browser.accessibility import assert_accessible
from tests.support import ApiWorker, configure, document, eventually, make_project, member

PHONE = {"width": 390, "height": 844, "has_touch": True, "is_mobile": True}


def study(documents=6, **changes):
    """One answer a mention and no checks, so that a test knows what comes next."""
    return make_project(documents, **{"max_answers": 1, "blind_share": 0, **changes})


def begin(open_page, project, query="", **options):
    page = open_page(invitation(project).get_absolute_url() + query, **options)
    page.locator("#join button").click()
    return page


def shown(page):
    """The id of the task, once it takes an answer."""
    return int(page.locator("[data-task][data-ready]").get_attribute("data-task"))


def press(page, *keys):
    task = shown(page)
    for key in keys:
        page.keyboard.press(key)
    return task


def reach(page, state):
    expect(page.locator("main")).to_have_attribute("data-state", state)


def answers(project, count):
    current = project.answers.filter(superseded=False).order_by("id")
    eventually(lambda: current.count() >= count)
    return list(current.values_list("outcome", "entity"))


def test_a_first_visit_stays_within_the_budget_of_requests(open_page):
    page, fetched = open_page("/healthz"), []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("websocket", lambda socket: fetched.append(socket.url))
    page.goto(invitation(study()).get_absolute_url())
    page.locator("#join button").click()
    shown(page)
    assert len(fetched) < 10, fetched


def test_worker_goes_from_consent_to_the_end_by_keyboard(open_page):
    long = [document(n, "Ships sail from Vela at dawn. " + "Far away. " * 60 + "The end.") for n in range(6)]
    project = study(
        long, consent="May we?", guidelines="Read [[Vela|port]].", batch_size=3, pay_per_answer="0.05"
    )
    page = open_page(invitation(project).get_absolute_url())
    reach(page, "welcome")
    page.keyboard.press("2")
    expect(page.get_by_text("only the animal swims")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Start").press("Enter")
    assert not project.workers.exists()
    page.get_by_label("I have read this").press("Space")
    page.get_by_role("button", name="Start").press("Enter")

    press(page, "d")
    expect(page.get_by_role("dialog")).to_contain_text("The end.")
    press(page, "Escape", "g")
    expect(page.get_by_role("dialog")).to_contain_text("A harbour town")
    press(page, "g", "c", *"no 1", "Enter")
    assert_accessible(page)
    first = press(page, "2")
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    press(page, "z")
    assert press(page, "1") == first
    press(page, "0")
    press(page, "s", *"orb", "Enter")
    expect(page.get_by_role("dialog").get_by_role("button", name="Orbo")).to_be_focused()
    assert_accessible(page)
    page.keyboard.press("1")

    reach(page, "break")
    expect(page.locator("#moment")).to_contain_text("0.15 USD")
    page.keyboard.press("Enter")
    press(page, "u")
    press(page, "k")
    expect(page.get_by_role("dialog")).to_contain_text("Results")
    page.keyboard.press("k")
    press(page, "w", "w")
    reach(page, "done")
    assert answers(project, 6) == [
        ("entity", "port"),
        ("none", None),
        ("entity", "orbo"),
        ("unsure", None),
        ("not_in_kb", None),
        ("bad_span", None),
    ]
    assert project.answers.get(superseded=True).comment == "no 1"
    assert project.workers.get().consented_to == "May we?"


def test_held_key_and_double_click_answer_one_task_each(open_page):
    project = study()
    page = begin(open_page, project)
    shown(page)
    page.keyboard.down("1")
    second = shown(page)
    for _ in range(3):
        page.keyboard.down("1")  # a repeat
    page.keyboard.up("1")
    assert shown(page) == second
    page.locator("[data-entity=stars]").dblclick()
    shown(page)
    # Two taps that the browser does not count as a double one.
    page.evaluate("() => [0, 1].forEach(() => document.querySelector('[data-entity=club]').click())")
    page.get_by_role("button", name="Finish").click()
    reach(page, "left")
    assert [entity for _, entity in answers(project, 3)] == ["port", "stars", "club"]
    assert not project.tasks.filter(state="held").exists()


def test_lost_replies_a_dead_connection_and_a_reload_lose_and_double_nothing(open_page):
    project = study()
    page = begin(open_page, project)
    page.route("**/answers", lambda route: (route.fetch(), route.abort()))
    press(page, "1")
    expect(page.get_by_text("No connection")).to_be_visible()
    page.unroute_all(behavior="wait")
    page.route("**/answers", lambda route: route.abort())
    press(page, "2")
    third = shown(page)
    page.reload()
    expect(page.get_by_text("No connection")).to_be_visible()
    page.unroute_all(behavior="wait")
    assert shown(page) == third

    page.context.set_offline(True)
    press(page, "0")
    expect(page.get_by_text("No connection")).to_be_visible()
    press(page, "s")
    expect(page.get_by_role("dialog")).to_contain_text("could not be reached")
    page.context.set_offline(False)
    expect(page.get_by_text("No connection")).to_be_hidden()
    assert answers(project, 3) == [("entity", "port"), ("entity", "stars"), ("none", None)]
    assert project.workers.get().credited == 3


def test_stale_tab_is_told_what_was_saved(open_page):
    project = study()
    page = begin(open_page, project)
    task = shown(page)
    other = page.context.new_page()
    other.goto(page.url)
    assert shown(other) == task
    press(page, "1")
    answers(project, 1)
    press(other, "2")
    expect(other.get_by_text("The first answer was kept: Port Vela")).to_be_visible()
    assert answers(project, 1) == [("entity", "port")]
    assert project.workers.count() == 1


def test_new_suggestions_reach_the_next_task_and_leave_the_shown_one(open_page):
    project = study()
    page = begin(open_page, project)
    task, card = shown(page), page.locator("[data-task]").inner_html()
    project.mentions.update(suggestion=[["club", 0.9], ["port", 0.1]], run=1)
    Project.objects.filter(pk=project.pk).update(run=1)
    expect(page.locator("main")).to_have_attribute("data-run", "1")
    assert (shown(page), page.locator("[data-task]").inner_html()) == (task, card)

    press(page, "1")
    marked = page.locator("[data-suggested]")
    expect(marked).to_have_attribute("data-entity", "club")
    expect(marked).to_contain_text("Suggested")
    expect(marked).not_to_be_focused()
    second = press(page, "Enter")
    assert shown(page) == second
    assert answers(project, 1) == [("entity", "port")]


def test_warm_up_explains_the_right_answer(open_page):
    known = document("known", gold="port", explanation="Only a town has a harbour.")
    page = begin(open_page, make_project([known, document(1)], qualification_tasks=1), color_scheme="dark")
    page.locator("[data-entity=stars]").click()
    expect(page.get_by_role("heading", name="Not this time")).to_be_focused()
    expect(page.locator("#verdict")).to_have_text("The right answer: Port VelaOnly a town has a harbour.")
    assert_accessible(page)
    page.keyboard.press("Enter")
    reach(page, "task")


def test_spans_and_entities_are_proposed_in_code_points(open_page):
    text = "😀 " * 200 + "A\r\nPort Vela 在东京 and <b>Orbo</b>"
    project = study([document(n, text) for n in range(2)])
    page = begin(open_page, project)
    press(page, "m", *"orbo", "Enter")
    press(page, "m")
    page.locator("#span .passage").evaluate(
        "({firstChild: text}) => getSelection().setBaseAndExtent("
        "text, text.data.indexOf('东'), text, text.data.indexOf(' and') + 1)"
    )
    expect(page.get_by_label("The marked words")).to_have_value("东京")
    assert_accessible(page)
    page.get_by_role("button", name="Send").click()
    press(page, "w", "Shift+ArrowLeft", "Enter")
    press(page, "k", "p", "End", *" Bay", "Tab", *"A bay", "Enter")
    assert answers(project, 2) == [("bad_span", None), ("not_in_kb", None)]
    assert [(p.kind, text[p.start : p.end], p.name) for p in project.proposals.order_by("id")] == [
        ("missed", "Orbo", "Orbo"),
        ("missed", "东京", "东京"),
        ("span", "Port Vela", "Port Vela"),
        ("entity", "Vela", "Vela Bay"),
    ]


def test_arabic_page_works_by_touch_and_the_mark_reorders_no_word(open_page):
    project = study([document(n, "زار Port Vela 2 أمس") for n in range(2)])
    page = begin(open_page, project, locale="ar", color_scheme="dark", **PHONE)
    expect(page.locator("html")).to_have_attribute("dir", "rtl")
    shown(page)
    marked, plain = page.locator("#context").evaluate(
        """(passage) => [passage.cloneNode(true).childNodes, [passage.textContent]].map((content) => {
          passage.replaceChildren(...content);
          const letters = [], texts = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
          for (let text; (text = texts.nextNode()); ) [...text.data].forEach((letter, place) => {
            const range = new Range();
            range.setStart(text, place);
            range.setEnd(text, place + 1);
            if (letter.trim()) letters.push([range.getBoundingClientRect().left, letter]);
          });
          return letters.sort(([a], [b]) => a - b).map(([, letter]) => letter).join("");
        })"""
    )
    assert marked == plain == "سمأPortVela2راز"
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert_accessible(page)
    page.locator("[data-entity=club]").tap()
    page.locator(".others [data-do=span]").tap()
    page.get_by_role("group", name="في البداية").get_by_role("button", name="إضافة كلمة").tap()
    page.get_by_role("button", name="إرسال").tap()
    assert answers(project, 2) == [("entity", "club"), ("bad_span", None)]
    assert project.proposals.get().name == "Port Vela"


def test_waiting_worker_gets_the_task_that_comes_back(open_page):
    project = study(1)
    holder = ApiWorker(project)
    holder.task()
    page = begin(open_page, project)
    reach(page, "wait")
    expect(page.get_by_text("Other workers have the remaining tasks")).to_be_visible()
    holder.call("leave")
    press(page, "1")
    reach(page, "done")


def test_stopped_worker_appeals_reads_the_reply_and_may_withdraw(open_page):
    project = study()
    page = begin(open_page, project)
    shown(page)
    block(worker := project.workers.get())
    press(page, "1")
    reach(page, "stopped")
    assert_accessible(page)
    page.get_by_role("button", name="Appeal").click()
    page.get_by_label("Write to the requester").fill("I did read <them>.")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("dialog")).to_contain_text("Sent.")
    assert project.messages.filter(appeal=True).update(reply="Welcome back.")
    unblock(worker)

    page.reload()
    page.get_by_role("button", name="New reply").click()
    expect(page.get_by_role("dialog")).to_contain_text("I did read <them>.RequesterWelcome back.")
    press(page, "Escape", "?")
    assert_accessible(page)
    page.get_by_label("Use these keys").uncheck()
    press(page, "Escape", "1")
    page.get_by_role("button", name="Help").click()
    page.get_by_role("button", name="Withdraw from the study").click()
    page.get_by_role("button", name="Withdraw my consent").click()
    expect(page.get_by_role("heading", name="You have withdrawn")).to_be_visible()
    assert project.answers.count() == 1


def test_participant_earns_a_code_and_the_owner_sees_the_bonus(open_page):
    project = study(pay_per_answer="0.10")
    ProlificStudy.objects.create(project=project, answers_required=1, completed_code="DONE")
    page = begin(open_page, project, f"?PROLIFIC_PID={'a' * 24}&STUDY_ID={'b' * 24}&SESSION_ID={'c' * 24}")
    press(page, "1")
    reach(page, "enough")
    page.keyboard.press("Enter")
    press(page, "1")
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("link", name="Return to Prolific")).to_have_attribute(
        "href", "https://app.prolific.com/submissions/complete?cc=DONE"
    )

    pay = open_page(f"{project.get_absolute_url()}/pay", member(project), **PHONE)
    expect(pay.get_by_text("in bonuses is due")).to_contain_text("0.10 USD")
    pay.get_by_text("Change the set-up").click()
    assert pay.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert_accessible(pay)


def test_preview_goes_through_tasks_and_stores_nothing(open_page):
    project = study(2)
    configure(project, paused=True)
    page = open_page(f"{project.get_absolute_url()}/preview", member(project))
    first = press(page, "1")
    press(page, "z")
    assert press(page, "1") == first
    press(page, "s", "Enter")
    page.get_by_role("dialog").locator("[data-entity=ship]").click()
    reach(page, "previewed")
    assert not project.workers.exists()
