"""The requester's and researcher's steps through the pages, for tests that go on from there."""

from playwright.sync_api import expect

from annotation.models import Project
from tests.support import configure


def create_project(page, title, **settings):
    """Ends on the upload page. `settings` are set before any file arrives, as by the operator's command."""
    page.goto("/")
    page.get_by_label("Name of the study").fill(title)
    page.get_by_role("button", name="Create project").click()
    page.wait_for_url("**/upload")
    project = Project.objects.get(slug=page.url.split("/")[-2])
    configure(project, **{"auto_train": False, "pace_checks": False, "encoder": "", **settings})
    return project


def upload(page, project, *files, ignore_labels=False):
    """Drops the files, loads them, and waits for the job."""
    page.goto(f"{project.get_absolute_url()}/upload")
    page.get_by_label("Choose files").set_input_files(files)
    if ignore_labels:
        page.get_by_label("Ignore them").check()
    load_dropped(page)
    project.refresh_from_db()


def load_dropped(page):
    page.locator("#load").click()
    expect(page.locator("#load")).to_have_count(0)
    expect(page.get_by_role("region", name="Loaded so far").get_by_text("Done", exact=True)).to_be_visible()


def launch(page):
    """From the upload page to the overview. Returns the workers' link."""
    page.get_by_role("link", name="Continue").click()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Launch the study").click()
    return page.get_by_label("Workers' link").input_value()


def start_study(page, title, kb, documents, ignore_labels=False, **settings):
    """The whole guided start from two files. Returns the project and its workers' link."""
    project = create_project(page, title, **settings)
    upload(page, project, kb, documents, ignore_labels=ignore_labels)
    link = launch(page)
    project.refresh_from_db()
    return project, link


def download_export(page, project, what="links"):
    """`what` is "links" or "answers". Returns the path of the file."""
    page.goto(f"{project.get_absolute_url()}/export")
    page.get_by_role("radio", name=what).check()
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name=f"Export {what}").click()
    job = project.jobs.filter(kind="export").latest("id")
    with page.expect_download() as download:
        page.locator(f"#download-{job.pk}").click()
    return download.value.path()
