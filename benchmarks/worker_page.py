"""Measures the workers' page in Chromium: its weight, and the time from a key to the next task.

    python benchmarks/worker_page.py PACK [--split dev] [--answers 100] [--latency 0]

PACK is a folder with `kb` and the split as native files. It exits non-zero if a budget is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, Request, sync_playwright

MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
MOST_KB, MOST_REQUESTS, MOST_MS = 150, 10, 50
READING_MS = 600
SETTINGS = ["auto_train=false", "encoder=", "pace_checks=false", "quality_control=off", "batch_size=1000"]

# From the key's own time stamp until the frame that holds the next task has been laid out and painted.
STOPWATCH = """() => {
  let pressed;
  window.laps = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  new MutationObserver(() => {
    if (!document.querySelector("[data-task]")) return;
    requestAnimationFrame(() => {
      const afterPaint = new MessageChannel();
      afterPaint.port1.onmessage = () => laps.push(performance.now() - pressed);
      afterPaint.port2.postMessage(null);
    });
  }).observe(document.getElementById("task"), { childList: true });
}"""


@contextmanager
def study(pack: Path, split: str) -> Iterator[str]:
    """Serves the pack from a temporary installation, and gives the workers' link."""
    with tempfile.TemporaryDirectory(prefix="crowdlink-") as data:
        env = {**os.environ, "CROWDLINK_DATA": data, "CROWDLINK_URL": "", "DATABASE_URL": ""}

        def run(*words: object) -> str:
            return subprocess.check_output([*MANAGE, *map(str, words)], env=env, text=True)

        run("load", "bench", "--kb", next(pack.glob("kb.jsonl*")))
        run("configure", "bench", *SETTINGS)
        run("load", "bench", "--documents", next(pack.glob(f"{split}.jsonl*")), "--labels", "spans")
        with subprocess.Popen([*MANAGE, "serve", "--port", "0"], env=env, stdout=subprocess.PIPE) as server:
            try:
                next(line for line in server.stdout or () if line.startswith(b"Crowdlink is at"))
                yield run("invite", "bench").split()[-1]
            finally:
                server.terminate()


def first_visit(page: Page, link: str) -> tuple[float, int]:
    """Kilobytes and requests with an empty cache, up to the first task. Headers and the socket count."""
    requests: list[Request] = []
    page.on("request", lambda request: requests.append(request))
    page.goto(link)
    with page.expect_websocket():
        page.get_by_role("button", name="Start").click()
    page.wait_for_selector("[data-ready]")
    sizes = [request.sizes() for request in requests]
    return sum(s["responseBodySize"] + s["responseHeadersSize"] for s in sizes) / 1000, len(requests) + 1


def key_to_task(page: Page, answers: int, latency: int) -> tuple[list[float], float]:
    """Each wait, and the page's CPU time for a whole answer, which a busy machine distorts less. In ms."""
    conditions = {"offline": False, "latency": latency, "downloadThroughput": -1, "uploadThroughput": -1}
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", conditions)
    page.evaluate(STOPWATCH)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    for _ in range(answers):
        page.keyboard.press("1" if page.evaluate("!!document.querySelector('[data-entity]')") else "0")
        page.wait_for_timeout(READING_MS)
        page.wait_for_selector("[data-ready]")
    metrics = {
        metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
    }
    return page.evaluate("laps"), 1000 * metrics["TaskDuration"] / answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--split", default="dev")
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--latency", type=int, default=0, help="milliseconds added to each request")
    arguments = parser.parse_args()
    with study(arguments.pack, arguments.split) as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        kilobytes, requests = first_visit(page, link)
        laps, cpu = key_to_task(page, arguments.answers, arguments.latency)
    median, p95 = np.percentile(laps, [50, 95])
    print(f"first visit: {kilobytes:.0f} KB in {requests} requests (budget: {MOST_KB} KB in {MOST_REQUESTS})")
    print(f"key to next task, {len(laps)} times: median {median:.0f} ms, p95 {p95:.0f} (budget: {MOST_MS})")
    print(f"the page's CPU time for an answer: {cpu:.0f} ms")
    sys.exit(int(kilobytes > MOST_KB or requests > MOST_REQUESTS or p95 > MOST_MS))


if __name__ == "__main__":
    main()
