// A mention in the text opens its votes in the panel, without leaving the page.

import { problemOf, showProblem } from "./project.js";

const panel = document.getElementById("panel");
let opener = null;

async function open(tag) {
  for (const part of document.querySelectorAll(".chosen, [data-scrolls-to-focus] .focus")) part.classList.remove("chosen", "focus");
  for (const part of document.querySelectorAll(`[data-mention="${tag.dataset.mention}"]`)) part.classList.add("chosen");
  opener = tag;
  await htmx.ajax("get", tag.href, { source: "#panel-body", target: "#panel-body" });
  panel.classList.add("open");
  panel.focus({ preventScroll: true });
  tag.scrollIntoView({ block: "nearest" }); // on a phone, out from under the panel
}

function close() {
  panel.classList.remove("open");
  opener?.focus();
}

if (panel) {
  document.addEventListener("click", (event) => {
    const part = event.target.closest("[data-mention]");
    if (!part || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(part.closest(".linked").querySelector(`a[data-mention="${part.dataset.mention}"]`));
  });
  panel.querySelector("[data-close]").addEventListener("click", close);
  panel.addEventListener("keydown", ({ key }) => key === "Escape" && close());
}

// Searches and the panel say when they fail, so that a failure never looks like an empty result.
const isLookUp = ({ elt, requestConfig }) => requestConfig.verb === "get" && !elt.closest("[data-live]");
for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.body.addEventListener(failure, ({ detail }) => isLookUp(detail) && showProblem(problemOf(detail.xhr)));
}
document.body.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful && isLookUp(detail) && showProblem(""));

document.querySelector("[data-scrolls-to-focus] .focus")?.scrollIntoView({ block: "center" });
