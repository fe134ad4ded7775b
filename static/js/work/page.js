// The workers' page: which screen shows, and what each key and button does.

import { listen } from "../live.js";
import { byId, Card, element, nameOf, write } from "./card.js";
import { Messages, onSubmit, open, openDialog, proposeEntity, Search, showDocument, SpanPicker } from "./dialogs.js";
import { PreviewQueue, Queue, Refusal } from "./queue.js";

const UNSEEN_MS = 400; // nobody reads a task sooner, and the second half of a double tap comes within it
const TOAST_MS = 8000;
const LONG_BREAK_MS = 30000;
const KEYS = {
  0: "none", n: "none", s: "search", "/": "search", k: "absent", p: "propose", u: "unsure", w: "span", m: "missed",
  d: "document", c: "comment", z: "undo", g: "guidelines", h: "help", "?": "help",
};

const config = JSON.parse(byId("config").textContent);
const main = document.querySelector("main");
const queue = new (config.preview ? PreviewQueue : Queue)(config, { onChange: render, onReceipt, onRefusal });
const [search, picker, messages] = [new Search(queue, config.remote), new SpanPicker(), new Messages(queue)];

let card = null;
let warmUp = null; // {feedback} while a warm-up answer is being explained
let resting = null; // {why, since} during a break
let last = null; // {task, name} of the answer that can be undone
let started = false;
let screen = "";
let guard, toastTimer;

// Screens

function render() {
  if (!started) return;
  const { state, why = "", completion } = situation();
  main.dataset.state = state;
  if (queue.run !== null) main.dataset.run = queue.run;
  const onCard = state === "task" || state === "feedback";
  byId("welcome").hidden = true;
  byId("task").hidden = !onCard;
  byId("moment").hidden = onCard;

  if (state === "task" && card?.task !== queue.current) showTask();
  if (!onCard) showMoment(state, why, completion);
  if (!onCard && screen !== state + why && state !== "loading") byId("moment").querySelector("h1").focus();
  screen = state + why;
  showTotals(state);
}

function situation() {
  const idle = queue.ahead.length || queue.current ? null : queue.idle;
  if (warmUp) return { state: "feedback" };
  if (idle && idle.state !== "wait") {
    resting = null;
    return idle;
  }
  // Without a bonus, further answers would be unpaid.
  if (config.required && !config.pay && !config.preview && queue.answered >= config.required) return { state: "enough" };
  if (resting && !idle) return { state: resting.why };
  resting = null;
  return queue.take() ? { state: "task" } : (idle ?? { state: "loading" });
}

function showTask() {
  closeTaskDialogs();
  card = new Card(queue.current);
  card.show(document.hasFocus() && !openDialog()); // a preview in a frame must not take the focus
  holdBack();
}

function closeTaskDialogs() {
  for (const id of ["search", "propose", "span", "document"]) byId(id).close();
}

function holdBack() {
  const shown = card;
  shown.ready = false;
  clearTimeout(guard);
  guard = setTimeout(() => (shown.ready = true), UNSEEN_MS);
}

function showMoment(state, why, completion) {
  closeTaskDialogs();
  card = null;
  byId("task").replaceChildren();
  for (const part of document.querySelectorAll("[data-when]")) {
    part.hidden = !part.dataset.when.split(" ").some((when) => when === state || when === why);
  }
  byId("completion").hidden = !completion;
  byId("unfinished").hidden = !(config.required && state === "left" && !completion);
  if (completion && byId("completion").querySelector("a").href !== completion.url) {
    byId("completion").querySelector("code").textContent = completion.code;
    byId("completion").querySelector("a").href = completion.url;
  }
}

function showTotals(state) {
  const { answered } = queue;
  const toward = answered <= config.required && config.required; // the answers that a completion code needs
  const all = toward || config.batch;
  const done = toward ? answered : (answered - config.required) % all || (state === "break" ? all : 0);
  const amount = money(Math.max(0, answered - config.required) * config.pay);
  Object.assign(byId("progress").querySelector("progress"), { max: all, value: done });
  write(byId("count"), "count", { done, all });
  write(byId("earned"), "earned", { amount });
  byId("earned").hidden = !config.pay || answered < config.required;
  byId("total-answers").textContent = answered;
  byId("total-earned")?.replaceChildren(element("bdi", amount));
  byId("worker").textContent = queue.recall("worker");

  const working = ["task", "feedback", "loading", "break", "enough", "wait"].includes(state);
  byId("progress").hidden = !working;
  byId("tools").hidden = state === "gone";
  byId("tools").querySelector("[data-do=leave]")?.toggleAttribute("hidden", !working);
  byId("unread")?.toggleAttribute("hidden", !messages.unread);
  byId("offline").hidden = !queue.offline;
  if (["stopped", "left", "gone"].includes(state)) last = null;
  byId("latest").hidden = !last;
  if (last) write(byId("last"), "last", { answer: last.name });
}

function money(amount) {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 4, numberingSystem: "latn" };
  return `${amount.toLocaleString(document.documentElement.lang, digits)} ${config.currency}`;
}

function toast(id, values) {
  write(byId("toast"), id, values);
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

// What the server says of an answer

function onReceipt(saved, { body, task }) {
  if (saved.outcome !== body.outcome || saved.entity !== (body.entity ?? null)) {
    const name = nameOf(saved, task.candidates);
    toast("repeated", { answer: name });
    if (last?.task === task) last = null;
  } else if (!saved.credited) toast("uncredited");
  else if (saved.surplus) toast("surplus");
  if (!warmUp || card.task !== task) return;
  if (saved.feedback) card.showFeedback(saved.entity, (warmUp.feedback = saved.feedback));
  else warmUp = null;
}

function onRefusal({ call, task }) {
  toast(["answers", "undo"].includes(call) ? `refused-${call}` : "refused");
  if (task && card?.task === task) warmUp = null;
  if (task && last?.task === task) last = null;
}

// What the worker does

// Input meant for the task before must not answer this one. Each such try restarts the wait.
function tooSoon() {
  if (card.ready) return false;
  holdBack();
  return true;
}

function answer(choice, proposal) {
  if (main.dataset.state !== "task" || tooSoon()) return;
  const { task, comment } = card;
  openDialog()?.close();
  if (proposal) propose(proposal);
  queue.answer({ ...choice, comment });
  last = task.qualification ? null : { task, name: nameOf(choice, [...task.candidates, ...search.results]) };
  if (task.qualification) {
    warmUp = {};
    card.ready = false;
    card.showFeedback();
  }
  const beyond = queue.answered - config.required;
  if (!config.preview && beyond >= 0 && beyond % config.batch === 0) {
    resting = { why: beyond ? "break" : "enough", since: Date.now() };
  }
  render();
}

function propose(proposal) {
  queue.send("proposals", { task: card.task.id, ...proposal });
  openDialog()?.close();
  toast("proposed");
}

function end(call) {
  openDialog()?.close();
  warmUp = resting = null;
  queue.end(call);
  render();
}

const ON_A_TASK = {
  none: () => answer({ outcome: "none" }),
  unsure: () => answer({ outcome: "unsure" }),
  search: () => (byId("search").open ? byId("search").querySelector("input").select() : search.open(card)),
  absent() {
    if (card.searched) return answer({ outcome: "not_in_kb" });
    if (!byId("search").open) search.open(card);
    byId("search").querySelector("[data-do=absent]").focus();
  },
  propose: () => proposeEntity(search.text, (proposal) => answer({ outcome: "not_in_kb" }, proposal)),
  span() {
    if (!byId("span").open) picker.open(card.task, "span", (proposal) => answer({ outcome: "bad_span" }, proposal));
    else if (picker.kind === "span") answer({ outcome: "bad_span" });
  },
  missed: () => picker.open(card.task, "missed", propose),
  document: () => showDocument(queue, card.task),
  comment: () => card.openComment(),
};

const ANY_TIME = {
  guidelines: () => open("guidelines"),
  help: () => open("help"),
  withdraw: () => open("withdraw"),
  messages: () => messages.open(),
  close: () => openDialog().close(),
  leave: () => end("leave"),
  undo() {
    if (!last) return;
    queue.undo(last.task);
    last = resting = card = null;
    render();
  },
  continue() {
    const { state } = main.dataset;
    if (state === "feedback" && warmUp.feedback) warmUp = null;
    else if (state === "left" || state === "previewed") queue.refetch();
    else if (resting && !warmUp) {
      if (Date.now() - resting.since > LONG_BREAK_MS) queue.refetch();
      resting = null;
    }
    render();
  },
};

function perform(action) {
  if (action in ANY_TIME) ANY_TIME[action]();
  else if (main.dataset.state === "task") ON_A_TASK[action]();
}

function practise(button) {
  const right = button.hasAttribute("data-right");
  button.classList.add(right ? "right" : "wrong");
  byId("practice-result").className = `notice ${right ? "success" : "warning"}`;
  write(byId("practice-result"), right ? "practice-right" : "practice-wrong");
}

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  if (button?.closest("#practice")) practise(button);
  else if (button?.closest(".answering, #search") && detail > 1) return; // the rest of a double click
  else if (button?.dataset.entity !== undefined) answer({ outcome: "entity", entity: button.dataset.entity });
  else if (button?.dataset.do) perform(button.dataset.do);
});

// By its letter where the layout has Latin ones, and else by its place on the keyboard.
function keyOf({ key, code, shiftKey }) {
  if (/^[a-z0-9/?]$/i.test(key)) return key.toLowerCase();
  return (!shiftKey && key.length === 1 && /^(?:Digit|Key)(.)$/.exec(code)?.[1].toLowerCase()) || key;
}

let heldKey = null;
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target } = event;
  const [key, dialog] = [keyOf(event), openDialog()];
  const typing = target.matches("textarea, input:not([type=checkbox])");
  if (event.repeat) {
    if (event.code === heldKey || (key === "Enter" && !typing)) event.preventDefault();
    if (!key.startsWith("Arrow")) return;
  }
  heldKey = null;
  const act = typing ? typingAction(event, dialog) : keyAction(key, target, dialog);
  if (!act) return;
  event.preventDefault();
  heldKey = event.code;
  act();
});

function typingAction({ key, shiftKey }, dialog) {
  return !dialog && (key === "Escape" || (key === "Enter" && !shiftKey)) && (() => card.focus());
}

function keyAction(key, target, dialog) {
  const choices = [...(dialog ?? byId(started ? "task" : "practice")).querySelectorAll(".choice")];
  if (key === "Enter") return started && !dialog && !target.closest("button, a") && ANY_TIME.continue;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step && target.matches(".choice, .task h1")) {
    return () => (choices[choices.indexOf(target) + step] ?? (step < 0 && dialog?.querySelector("input")))?.focus?.();
  }
  if (!byId("use-keys").checked) return null;
  if (/^[1-9]$/.test(key)) return () => choices[key - 1]?.click();
  const action = started && KEYS[key];
  if (!action) return null;
  if (!dialog) return action !== "propose" && (() => perform(action));
  const allowed = { search: ["absent", "propose", "search"], span: ["span"] }[dialog.id];
  if (allowed) return allowed.includes(action) && (() => perform(action));
  return action === dialog.id && ANY_TIME.close; // the key that opened a text closes it
}

// Starting

function start() {
  started = true;
  render();
  if (config.socket) listen(config.socket, { greeting: queue.token, onMessage: ({ run }) => queue.noteRun(run) });
}

onSubmit(byId("withdraw").querySelector("form"), () => end("withdraw"));
onSubmit(byId("join"), async ({ consent }) => {
  const button = byId("join").querySelector("button");
  button.disabled = true;
  try {
    await queue.join(consent?.checked ?? false);
    start();
  } catch (error) {
    write(byId("join-problem"), error instanceof Refusal ? "join-failed" : "failed");
    if (error instanceof Refusal) byId("join-problem").append(Object.assign(element("span", error.message, "detail"), { lang: "en" }));
    byId("join-problem").hidden = button.disabled = false;
  }
});
byId("use-keys").checked = queue.recall("keys") !== "false";
byId("use-keys").onchange = ({ target }) => queue.remember("keys", target.checked);

if (queue.token) {
  if (!config.preview) queue.resume();
  start();
} else {
  main.dataset.state = "welcome";
  byId("welcome").hidden = false;
  if (config.pay) write(byId("terms"), "terms", { amount: money(config.pay) });
}
