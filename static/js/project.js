// Parts of a page with hx-trigger="changed from:body" fetch themselves again when the project changes.
// One that is marked `data-live` is patched in place, which keeps focus, selections and choices.

import { listen } from "./live.js";

const LEAST_PAUSE_MS = 1000;
const LOOK_ANYWAY_MS = 10000; // a job worker that dies sends no news, nor does a crowd that leaves
let pending = null;

export function refresh() {
  document.body.dispatchEvent(new Event("changed"));
}

export function showProblem(text) {
  const notice = document.getElementById("problem");
  notice.textContent = text;
  notice.hidden = !text;
}

export function problemOf(request) {
  if ([400, 413, 503].includes(request.status) && request.getResponseHeader("Content-Type")?.startsWith("text/plain")) return request.responseText;
  if (request.status === 413) return "The file is larger than this server's proxy allows.";
  return request.status ? `That did not work (error ${request.status}). Reload the page and try again.` : "The server cannot be reached.";
}

function refreshSoon() {
  pending ??= setTimeout(() => {
    pending = null;
    if (!document.hidden && document.getElementById("live")?.checked !== false) refresh();
  }, LEAST_PAUSE_MS);
}

function patchChildren(shown, fresh) {
  const olds = [...shown.childNodes];
  const news = [...fresh.childNodes];
  if (olds.length !== news.length) return shown.replaceChildren(...news);
  olds.forEach((old, position) => {
    const node = news[position];
    if (old.isEqualNode(node)) return;
    if (old.cloneNode().isEqualNode(node.cloneNode())) patchChildren(old, node);
    else old.replaceWith(node);
  });
}

document.body.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname === "/sign-in") {
    detail.shouldSwap = false;
    return location.reload();
  }
  const part = detail.target;
  if (!detail.shouldSwap || !part.matches("[data-live]")) return;
  detail.shouldSwap = false;
  const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html").getElementById(part.id);
  if (!fresh) return location.reload();
  const focused = document.activeElement;
  patchChildren(part, fresh);
  htmx.process(part);
  if (!focused.isConnected) (document.getElementById(focused.id) ?? part).focus({ preventScroll: true });
});

document.body.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.requestConfig.verb === "post" && detail.elt.closest("[data-live]")) {
    showProblem(detail.successful ? "" : problemOf(detail.xhr));
  }
});

const offline = document.getElementById("offline");
listen(offline.dataset.socket, { onMessage: refreshSoon, onStatus: (connected) => (offline.hidden = connected) });
document.addEventListener("visibilitychange", refreshSoon);
document.getElementById("live")?.addEventListener("change", refreshSoon);
if (document.querySelector("[data-live]")) setInterval(refreshSoon, LOOK_ANYWAY_MS);
