// The reviewer's keys. Each control names its own in aria-keyshortcuts.

const KEYS_OFF = "crowdlink-review-keys-off";
const singleKeys = document.getElementById("single-keys");
const search = document.getElementById("search");
const found = document.getElementById("found");
let leaving = false; // a second press must not reach a mention that is no longer on show
let searched = ""; // what the results are for
let takeFirst = false; // Enter came before the results did

function use(control) {
  if (control.matches("select")) {
    control.selectedIndex = (control.selectedIndex + 1) % control.length;
    control.focus();
  } else if (control.matches("input:not([type=checkbox])")) {
    control.focus();
    control.select();
  } else {
    control.focus({ preventScroll: true });
    control.click();
  }
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, input:not([type=checkbox])");
  if (event.key === "Escape" && typing) return event.target.blur();
  if (typing || !singleKeys.checked || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (candidate) => candidate.getAttribute("aria-keyshortcuts") === event.key.toUpperCase(),
  );
  if (!control) return;
  event.preventDefault();
  if (!event.repeat && !leaving) use(control);
});

document.addEventListener("submit", (event) => {
  if (leaving) event.preventDefault();
  leaving = true;
});
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

search?.closest(".searching").addEventListener("keydown", (event) => {
  const stops = [search, ...found.querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && event.target === search && !event.isComposing) {
    takeFirst = searched !== search.value;
    if (!takeFirst) stops[1]?.click();
  }
});
search?.addEventListener("input", () => (takeFirst = false));
found?.addEventListener("htmx:afterSwap", ({ detail }) => {
  searched = detail.requestConfig.parameters.q;
  if (takeFirst && searched === search.value) found.querySelector("button")?.click();
});

// The names in the tags cannot be selected, so a selection holds the document's words alone.
const span = document.getElementById("span");
const text = document.querySelector(".context .prose");
document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  const inText = [selection.anchorNode, selection.focusNode].every((node) => text?.contains(node));
  if (span && inText && !selection.isCollapsed) span.value = selection.toString().trim();
});

singleKeys.checked = !localStorage.getItem(KEYS_OFF);
singleKeys.addEventListener("change", () => localStorage.setItem(KEYS_OFF, singleKeys.checked ? "" : "yes"));
