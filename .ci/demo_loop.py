"""The demo's whole loop, through the `crowdlink` command beside this Python."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from urllib.parse import urljoin

import requests

CROWDLINK = str(Path(sys.executable).with_name("crowdlink"))
DOCUMENTS = Path(str(resources.files("crowdlink")), "demo", "documents.jsonl")
PAGES = ["", "/documents", "/entities", "/review", "/workers", "/runs", "/upload", "/export", "/settings"]
TRANSLATED = ["es", "de", "ar"]
ASSET = re.compile(r"""["'(]((?:/static/|\.\.?/)[\w./-]+\.\w+)["')]""")


def run(*words: str, **env: str) -> None:
    subprocess.run([CROWDLINK, *words], check=True, env=os.environ | env, stdout=subprocess.DEVNULL)


def mentions(path: Path) -> dict[tuple[str, int], dict]:
    documents = map(json.loads, path.read_bytes().splitlines())
    return {(row["id"], mention["start"]): mention for row in documents for mention in row["mentions"]}


@contextmanager
def demo() -> Iterator[tuple[str, str]]:
    """The sign-in link and the workers' link."""
    words = [CROWDLINK, "demo", "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            links = (line.split()[-1] for line in server.stdout or () if line.startswith("  "))
            yield next(links), next(links)
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def visit(browser: requests.Session, url: str, seen: set[str], **headers: str) -> str:
    """The page, and every static file that it or its modules and styles name."""
    response = browser.get(url, headers=headers, timeout=120, allow_redirects=False)
    assert response.status_code == 200, (url, response.status_code)
    seen.add(url)
    if "/static/" not in url or url.endswith((".js", ".css")):
        for asset in {urljoin(url, found) for found in ASSET.findall(response.text)} - seen:
            visit(browser, asset, seen)
    return response.text


def answer_all(link: str) -> int:
    """As one simulated worker who is always right."""
    truth, answers = mentions(DOCUMENTS), 0
    worker, api = requests.Session(), urljoin(link, "/api/v1")
    joined = worker.post(f"{api}/invitations/{link.split('/')[-1]}/join", json={})
    worker.headers["Authorization"] = f"Bearer {joined.json()['token']}"
    state = worker.post(f"{api}/projects/demo/next", json={}).json()
    while state["state"] == "task":
        task = state["task"]
        gold = truth[task["document"], task["start"]]["gold"]
        choice = {"outcome": "entity", "entity": gold} if gold else {"outcome": "not_in_kb"}
        state = worker.post(f"{api}/projects/demo/answers", json={"task": task["id"], **choice}).json()
        answers += 1
    assert state["state"] in ("wait", "done"), state
    return answers


def main() -> None:
    assert DOCUMENTS.is_relative_to(sys.prefix), f"{DOCUMENTS} is not in this environment"
    browser, seen = requests.Session(), set[str]()
    with demo() as (sign_in, link):
        run("configure", "demo", "pace_checks=false", "auto_train=false")
        english = visit(browser, link, seen)
        for language in TRANSLATED:
            page = visit(requests.Session(), link, seen, **{"Accept-Language": language})
            buttons, in_english = (re.findall(r"<button[^>]*>([^<]+)", text) for text in (page, english))
            assert f'lang="{language}"' in page and buttons != in_english, f"no translation into {language}"
        answers = answer_all(link) + answer_all(link)
        run("train", "demo")

        visit(browser, sign_in, seen)
        browser.post(sign_in, {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}).raise_for_status()
        for page in PAGES:
            visit(browser, urljoin(link, f"/projects/demo{page}"), seen)
        ready = browser.get(urljoin(link, "/readyz")).json()
        assert ready["checks"]["job_workers"] == "ok", ready
        run("backup", "demo.zip")
    run("export", "demo", "--out", "links.jsonl")
    run("export", "demo", "--out", "answers.csv", "--format", "answers")
    run("restore", "demo.zip", CROWDLINK_DATA="restored")
    run("export", "demo", "--out", "restored.csv", "--format", "answers", CROWDLINK_DATA="restored")

    assert Path("restored.csv").read_bytes() == Path("answers.csv").read_bytes()
    truth, links = mentions(DOCUMENTS), mentions(Path("links.jsonl"))
    right = sum(links[key]["entity"] == mention["gold"] for key, mention in truth.items())
    assert right >= 0.9 * len(truth), f"{right} of {len(truth)} links are right"
    static = sum("/static/" in url for url in seen)
    assert static, "no page names a static file"
    print(f"{answers} simulated answers, {right} of {len(truth)} links right, {static} static files.")


if __name__ == "__main__":
    main()
