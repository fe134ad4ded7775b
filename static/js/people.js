// Copying a link, and asking before what cannot be undone.

const COPIED_MS = 2000;

document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches("[data-copy-link]")) return;
  const field = button.previousElementSibling;
  field.select();
  try {
    await navigator.clipboard.writeText(field.value);
  } catch {
    document.execCommand("copy"); // a server on plain http has no clipboard API
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.ask;
  if (question && !confirm(question)) event.preventDefault();
});
