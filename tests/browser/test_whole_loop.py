import csv

from playwright.sync_api import expect

from tests.browser.paths import download_export, start_study
from tests.support import DEMO, configure, member, read_jsonl

DOCUMENTS = DEMO / "documents.jsonl"
TRUTH = {(d["id"], m["start"]): m["gold"] for d in read_jsonl(DOCUMENTS) for m in d["mentions"]}


def begin(open_page, link):
    page = open_page(link)
    page.get_by_role("button", name="Start").click()
    return page


def shown_task(page):
    return page.locator("[data-task][data-ready]").get_attribute("data-task")


def answer_by_key(page, project):
    task_id = shown_task(page)
    task = project.tasks.get(pk=task_id)
    truth = TRUTH[task.mention.document.key, task.mention.start]
    page.keyboard.press(str(task.shown.index(truth) + 1) if truth in task.shown else "0")
    expect(page.locator(f"[data-task='{task_id}']")).to_have_count(0)


def test_upload_answers_training_suggestions_and_export(open_page):
    operator = member()
    operator.is_superuser = True
    operator.save()
    requester = open_page("/", operator)
    project, link = start_study(
        requester,
        "Names",
        DEMO / "kb.jsonl",
        DOCUMENTS,
        ignore_labels=True,
        blind_share=0,
        min_answers=2,
        max_answers=2,
    )

    workers = [begin(open_page, link) for _ in range(3)]
    for _ in range(4):
        for page in workers:
            answer_by_key(page, project)
    reader = workers[0]
    held = shown_task(reader)
    cards = reader.locator("[data-entity]").all_inner_texts()
    reader.evaluate("window.notReloaded = true")

    configure(project, auto_train=True)
    expect(reader.locator("main")).to_have_attribute("data-run", "1")
    expect(requester.get_by_text("Run 1", exact=True)).to_be_visible()
    assert project.runs.get(number=1).answers == 12
    assert (shown_task(reader), reader.locator("[data-entity]").all_inner_texts()) == (held, cards)

    for _ in range(20):  # only a suggestion that is sure enough is marked
        answer_by_key(reader, project)
        assert project.tasks.get(pk=shown_task(reader)).run is not None
        if reader.locator("[data-suggested]").count():
            break
    suggested = project.tasks.get(pk=shown_task(reader)).suggestion
    expect(reader.locator("[data-suggested]")).to_have_attribute("data-entity", suggested)
    assert reader.evaluate("window.notReloaded")

    links = [(d["id"], m) for d in read_jsonl(download_export(requester, project)) for m in d["mentions"]]
    answered = [m["entity"] == TRUTH[key, m["start"]] for key, m in links if m["answers"]]
    assert len(links) == len(TRUTH)
    assert sum(answered) >= 0.75 * len(answered) > 0
    with download_export(requester, project, "answers").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), len({row["worker"] for row in rows})) == (project.answers.count(), 3)
