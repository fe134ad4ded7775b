// The Export tab shows only the text and the options of the chosen format.

const choice = document.getElementById("choice");

function showChosen() {
  const takes = choice.querySelector("[name=format]:checked").dataset.takes.split(" ");
  for (const part of choice.querySelectorAll("[data-for]")) {
    part.hidden = part.disabled = !takes.includes(part.dataset.for);
  }
}

choice.addEventListener("change", showChosen);
choice.addEventListener("submit", (event) => {
  event.preventDefault();
  choice.querySelector("[data-for]:not([hidden]) button").click();
});
addEventListener("pageshow", showChosen); // a browser may bring back an earlier choice

const release = document.getElementById("new-release");
release?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return;
  release.open = false;
  release.querySelector("summary").focus();
  for (const name of ["name", "notes"]) detail.elt.elements[name].value = "";
});
