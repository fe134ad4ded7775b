// Sends dropped or chosen files to the server, a few at a time. The page then shows their preview.

import { problemOf, refresh, showProblem } from "./project.js";

const FILES_AT_ONCE = 50;
const BYTES_AT_ONCE = 2 ** 24;
const MOST_FILES = 20000;
const SYSTEM_FILE = /(^|\/)(\.|~\$|Thumbs\.db$|desktop\.ini$|__MACOSX\/)/;

const zone = document.getElementById("dropzone");
const sending = document.getElementById("sending");
let queue = Promise.resolve();

async function* filesUnder(entry) {
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail))];
  const reader = entry.createReader();
  for (;;) {
    const children = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!children.length) return;
    for (const child of children) if (!SYSTEM_FILE.test(child.name)) yield* filesUnder(child);
  }
}

async function droppedFiles(entries) {
  const files = [];
  for (const entry of entries) for await (const file of filesUnder(entry)) if (files.push(file) > MOST_FILES) return files;
  return files;
}

function post(batch, onProgress) {
  const body = new FormData(zone);
  for (const [path, file] of batch) {
    body.append("path", path);
    body.append("file", file);
  }
  return new Promise((done, fail) => {
    const request = new XMLHttpRequest(); // fetch does not report an upload's progress
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onloadend = () => (request.status === 204 ? done() : fail(new Error(problemOf(request))));
    request.open("POST", zone.action);
    request.send(body);
  });
}

function* batches(files) {
  let [batch, bytes] = [[], 0];
  for (const [path, file] of files) {
    if (batch.length === FILES_AT_ONCE || (batch.length && bytes + file.size > BYTES_AT_ONCE)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push([path, file]);
    bytes += file.size;
  }
  yield batch;
}

async function send(found) {
  const files = (await found).filter(([path]) => !SYSTEM_FILE.test(path));
  if (!files.length) throw new Error("There are no files in that folder.");
  if (files.length > MOST_FILES) throw new Error(`That is over ${MOST_FILES.toLocaleString("en")} files. Zip them first.`);
  const most = Number(zone.dataset.mostBytes);
  const [tooLarge] = files.find(([, file]) => file.size > most) ?? [];
  if (tooLarge) throw new Error(`${tooLarge}: over the limit of ${most.toLocaleString("en")} bytes in a file. Nothing was sent.`);
  let sent = 0;
  for (const batch of batches(files)) {
    await post(batch, (share) => (sending.querySelector("progress").value = (sent + share * batch.length) / files.length));
    sent += batch.length;
  }
}

function add(found) {
  queue = queue.then(async () => {
    const files = document.getElementById("files");
    showProblem("");
    sending.querySelector("progress").value = 0;
    sending.hidden = false;
    files.inert = true; // or half a folder could be loaded
    await send(found).catch((error) => showProblem(error.message));
    sending.hidden = true;
    files.inert = false;
    refresh();
  });
}

zone.addEventListener("change", ({ target }) => {
  if (target.files.length) add([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  target.value = "";
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  zone.classList.add("ready");
});
document.addEventListener("dragleave", () => zone.classList.remove("ready"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  zone.classList.remove("ready");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (entries.length) add(droppedFiles(entries));
});
addEventListener("beforeunload", (event) => sending.hidden || event.preventDefault());
