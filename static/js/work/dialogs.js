// The dialogs that do more than show text: search, new entries, spans, the document and messages.

import { byId, candidateList, centre, element, say, write, writePassage } from "./card.js";
import { Refusal } from "./queue.js";

const TYPING_MS = 120;
const REMOTE_TYPING_MS = 500; // all workers share a few calls a second to a remote knowledge base
const SNIPPET_CHARACTERS = 70;
const LONGEST_SPAN = 300;

const codePoints = (text) => [...text].length;
const statusOf = (dialog) => dialog.querySelector("[role=status]");

export const openDialog = () => document.querySelector("dialog[open]");

export function open(id) {
  openDialog()?.close();
  byId(id).showModal();
  return byId(id);
}

export function onSubmit(form, submit) {
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(form.elements);
  };
}

export class Search {
  results = [];
  #queue;
  #card;
  #latest = 0;
  #dialog = byId("search");
  #field = this.#dialog.querySelector("input");

  constructor(queue, remote) {
    this.#queue = queue;
    let typing, running;
    this.#field.oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => ((typing = null), (running = this.#run())), remote ? REMOTE_TYPING_MS : TYPING_MS);
    };
    this.#field.onkeydown = async (event) => {
      if (event.key === "Escape") this.#dialog.close(); // a search field would only empty itself
      if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      clearTimeout(typing);
      await (typing || !this.results.length ? this.#run() : running);
      typing = null;
      this.#dialog.querySelector(".choice, [data-do=absent]").focus();
    };
  }

  get text() {
    return this.#field.value.trim();
  }

  open(card) {
    const { before, mention, after } = card.task.context;
    this.#card = card;
    writePassage(this.#dialog.querySelector(".snippet"), {
      before: [...before].slice(-SNIPPET_CHARACTERS).join(""),
      mention,
      after: [...after].slice(0, SNIPPET_CHARACTERS).join(""),
      more_before: codePoints(before) > SNIPPET_CHARACTERS,
      more_after: codePoints(after) > SNIPPET_CHARACTERS,
    });
    this.#field.value = [...mention.replace(/\s+/g, " ")].slice(0, this.#field.maxLength).join("");
    this.#list([]);
    open("search");
    this.#field.select();
    this.#run();
  }

  async #run() {
    const turn = ++this.#latest;
    write(statusOf(this.#dialog), "searching");
    let failure = "failed";
    const reply = await this.#queue.request(`search?${new URLSearchParams({ q: this.text })}`).catch((error) => {
      if (error.cause === "kb_unavailable") failure = "kb-unavailable";
      return null;
    });
    if (turn !== this.#latest) return;
    // A failure must not look like an empty knowledge base.
    const results = reply?.results ?? [];
    write(statusOf(this.#dialog), !reply ? failure : results.length ? "found" : "not-found", { number: results.length });
    this.#card.searched ||= reply !== null;
    this.#list(results);
  }

  #list(results) {
    this.results = results;
    this.#dialog.querySelector(".choices").replaceChildren(...candidateList(results));
  }
}

export function proposeEntity(name, send) {
  const form = open("propose").querySelector("form");
  form.reset();
  form.elements.title.value = name;
  form.elements.title.select();
  onSubmit(form, ({ title, description }) => send({ kind: "entity", name: title.value, description: description.value }));
}

export async function showDocument(queue, task) {
  const passage = open("document").querySelector(".passage");
  write(passage, "checking");
  passage.dataset.of = task.id;
  const text = await queue.request(`tasks/${task.id}/document`).catch(() => null);
  if (passage.dataset.of !== String(task.id)) return;
  if (!text) return write(passage, "failed");
  writePassage(passage, text);
  centre(passage);
}

// Positions in here are UTF-16 units of the task's passage, until `#offsets` turns them into code points.
export class SpanPicker {
  #dialog = byId("span");
  #form = this.#dialog.querySelector("form");
  #passage = this.#dialog.querySelector(".passage");
  #task;
  #text;
  #words;
  #original;
  #span = null;
  kind;

  constructor() {
    document.addEventListener("selectionchange", () => this.#dialog.open && this.#followSelection());
    this.#form.elements.words.oninput = ({ target }) => this.#find(target.value.trim());
    for (const button of this.#form.querySelectorAll("[data-edge]")) {
      button.onclick = () => this.#nudge(Number(button.dataset.edge), Number(button.dataset.step));
    }
    this.#passage.onkeydown = (event) => {
      if (event.key === "Enter") this.#form.elements.send.click();
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#nudge(event.shiftKey ? 0 : 1, this.#passage.matches(":dir(rtl)") ? -step : step);
    };
  }

  open(task, kind, send) {
    const { before, mention, after } = task.context;
    [this.#task, this.kind, this.#text] = [task, kind, before + mention + after];
    const segments = new Intl.Segmenter(undefined, { granularity: "word" }).segment(this.#text);
    this.#words = [...segments].filter((s) => s.isWordLike).map((s) => [s.index, s.index + s.segment.length]);
    this.#original = [before.length, before.length + mention.length];
    this.#passage.replaceChildren(this.#text);
    this.#form.querySelector("[data-do=span]").hidden = kind !== "span";
    onSubmit(this.#form, () => send({ kind, ...this.#offsets() }));
    open("span");
    centre(this.#passage, this.#range(this.#original));
    this.#set(kind === "span" ? this.#original : null);
    if (kind !== "span") this.#form.elements.words.focus();
  }

  #offsets() {
    const first = this.#task.start - codePoints(this.#task.context.before);
    const [start, end] = this.#span.map((position) => first + codePoints(this.#text.slice(0, position)));
    return { start, end };
  }

  #range([start, end]) {
    const range = new Range();
    range.setStart(this.#passage.firstChild, start);
    range.setEnd(this.#passage.firstChild, end);
    return range;
  }

  #set(span, { typed = false } = {}) {
    const words = span ? this.#text.slice(...span) : "";
    const tooLong = codePoints(words) > LONGEST_SPAN;
    this.#span = span;
    if (!typed) this.#form.elements.words.value = words.replace(/\s+/g, " ");
    CSS.highlights?.set("picked", new Highlight(...(span ? [this.#range(span)] : [])));
    this.#form.elements.send.disabled = !span || tooLong || String(span) === String(this.#original);
    statusOf(this.#dialog).replaceChildren(...(tooLong ? say("span-long") : [element("span", words, "unseen")]));
  }

  #followSelection() {
    const { anchorNode, focusNode, anchorOffset, focusOffset } = getSelection();
    if (anchorNode !== this.#passage.firstChild || focusNode !== anchorNode) return;
    const [start, end] = [anchorOffset, focusOffset].sort((a, b) => a - b);
    const selected = this.#text.slice(start, end);
    if (selected.trim()) this.#set([end - selected.trimStart().length, start + selected.trimEnd().length]);
    // Focusing the passage puts a caret at its start, which is no tap.
    else if (start > 0) this.#set(this.#words.find(([from, to]) => from <= start && start <= to) ?? this.#span);
  }

  // The place nearest to the task's mention where these words stand.
  #find(words) {
    const pattern = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    const matches = words ? [...this.#text.matchAll(new RegExp(pattern, "giu"))] : [];
    const [origin] = this.#original;
    const spans = matches.map((match) => [match.index, match.index + match[0].length]);
    const eligible = spans.filter((span) => this.kind === "span" || String(span) !== String(this.#original));
    const [nearest = null] = eligible.sort(([a], [b]) => Math.abs(a - origin) - Math.abs(b - origin));
    this.#set(nearest, { typed: true });
    if (nearest) centre(this.#passage, this.#range(nearest));
    else if (words) write(statusOf(this.#dialog), "span-absent");
  }

  #nudge(edge, step) {
    const span = [...(this.#span ?? this.#original)];
    const stops = this.#words.map((word) => word[edge]);
    span[edge] = step > 0 ? stops.find((stop) => stop > span[edge]) : stops.findLast((stop) => stop < span[edge]);
    if (span[0] < span[1]) this.#set(span);
  }
}

export class Messages {
  #queue;
  #dialog = byId("messages");

  constructor(queue) {
    this.#queue = queue;
    onSubmit(this.#dialog.querySelector("form"), async ({ text, send }) => {
      send.disabled = true;
      if (await this.#exchange({ text: text.value })) {
        text.value = "";
        write(statusOf(this.#dialog), "sent");
      }
      send.disabled = false;
      text.focus();
    });
  }

  get #replies() {
    return JSON.stringify(this.#queue.messages.map((message) => message.reply).filter(Boolean));
  }

  get unread() {
    return this.#replies !== "[]" && this.#replies !== this.#queue.recall("replies");
  }

  open() {
    statusOf(open("messages")).replaceChildren();
    this.#list();
    this.#exchange();
  }

  async #exchange(body) {
    try {
      this.#queue.messages = (await this.#queue.request("messages", body)).messages;
    } catch (error) {
      write(statusOf(this.#dialog), error instanceof Refusal ? "refused" : "failed");
      return false;
    }
    this.#list();
    return true;
  }

  #list() {
    const bubble = (who, text) => {
      const item = Object.assign(document.createElement("li"), { className: who });
      item.append(element("b", say(who)[0], "small"), element("p", text));
      return item;
    };
    const bubbles = this.#queue.messages.flatMap(({ text, reply }) => [bubble("you", text), ...(reply ? [bubble("requester", reply)] : [])]);
    this.#dialog.querySelector(".thread").replaceChildren(...bubbles);
    this.#queue.remember("replies", this.#replies);
    byId("unread").hidden = true;
  }
}
