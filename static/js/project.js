// Parts of a page with hx-trigger="changed from:body" fetch themselves again when the project changes.

import { listen } from "./live.js";

const LEAST_PAUSE_MS = 1000;
let pending = null;

function refreshSoon() {
  pending ??= setTimeout(() => {
    pending = null;
    if (!document.hidden) document.body.dispatchEvent(new Event("changed"));
  }, LEAST_PAUSE_MS);
}

const offline = document.getElementById("offline");
listen(offline.dataset.socket, { onMessage: refreshSoon, onStatus: (connected) => (offline.hidden = connected) });
document.addEventListener("visibilitychange", refreshSoon);
