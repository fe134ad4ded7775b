// Draws a task. Whatever came from a file or a person goes in as text.

const LONG_DESCRIPTION = 120; // the style sheet may cut one longer than this

export const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className, dir: "auto" });
}

// A translated sentence, as pieces to append. Values are isolated, so that none reorders the sentence.
export function say(id, values = {}) {
  const pieces = byId("words").content.getElementById(id).textContent.split(/\{(\w+)\}/);
  return pieces.map((piece, place) => (place % 2 ? element("bdi", values[piece]) : piece));
}

export function write(target, id, values) {
  target.replaceChildren(...say(id, values));
}

const plainly = (pieces) => pieces.map((piece) => piece.textContent ?? piece).join("");

// The mark is not isolated: the words must run as they would without it.
export function writePassage(target, { before, mention, after, more_before, more_after }) {
  const mark = Object.assign(document.createElement("mark"), { textContent: mention });
  const opening = more_before ? `… ${before.replace(/^\S{0,20}\s/u, "")}` : before;
  const closing = more_after ? `${after.replace(/\s\S{0,20}$/u, "")} …` : after;
  target.replaceChildren(opening, mark, closing);
}

export function centre(passage, inner = passage.querySelector("mark")) {
  const offset = inner.getBoundingClientRect().top - passage.getBoundingClientRect().top;
  passage.scrollTop += offset - passage.clientHeight / 2 + 14;
}

export function candidateList(entities, suggestion) {
  return entities.map((entity, place) => {
    const item = fromTemplate("candidate");
    const part = (selector) => item.querySelector(selector);
    part("button").dataset.entity = entity.id;
    part("button").toggleAttribute("data-suggested", entity.id === suggestion);
    if (entity.id !== suggestion) part(".badge").remove();
    part("kbd").textContent = place + 1;
    part("b").textContent = entity.name;
    part(".types").textContent = entity.types.join(", ");
    const namesake = entities.some((other) => other !== entity && other.name === entity.name);
    part(".description").textContent = entity.description || (namesake ? entity.id : "");
    if (entity.description.length > LONG_DESCRIPTION) part(".description").title = entity.description;
    part(".facts").append(...entity.facts.map((fact) => element("span", `${fact.relation}: ${fact.target}`)));
    const label = plainly(say("more", { name: entity.name }));
    if (entity.url) Object.assign(part("a"), { href: entity.url, ariaLabel: label, title: label });
    else part("a").remove();
    return item;
  });
}

// What a choice is called. `entities` are those whose names the page knows.
export function nameOf({ outcome, entity }, entities) {
  const known = entities.find(({ id }) => id === entity);
  return known?.name ?? plainly(say(outcome === "entity" ? "another" : outcome));
}

export class Card {
  searched = false;

  constructor(task) {
    this.task = task;
    this.root = fromTemplate("card");
    this.root.dataset.task = task.id;
    write(this.#part("h1"), "question", { name: task.context.mention });
    writePassage(this.#part("#context"), task.context);
    this.#part(".choices").append(...candidateList(task.candidates, task.suggestion));
    this.#part("[data-part=warm-up]").hidden = !task.qualification;
    this.#part("[data-part=empty]").hidden = task.candidates.length > 0;
    this.#part("[data-do=document]").hidden = !task.context.more_before && !task.context.more_after;
  }

  #part(selector) {
    return this.root.querySelector(selector);
  }

  show(focus) {
    byId("task").replaceChildren(this.root);
    centre(this.#part("#context"));
    scrollTo(0, 0);
    if (focus) this.focus();
  }

  focus() {
    this.#part("h1").focus({ preventScroll: true });
  }

  get ready() {
    return this.root.hasAttribute("data-ready");
  }

  set ready(ready) {
    this.root.toggleAttribute("data-ready", ready);
    for (const button of this.root.querySelectorAll(".choice, .others button")) button.ariaDisabled = !ready;
  }

  get comment() {
    return this.#part("textarea").value.replace(/[\0\p{Cs}]/gu, "").trim(); // the server would refuse the answer for these
  }

  openComment() {
    this.#part("[data-part=comment]").hidden = false;
    this.#part("textarea").focus();
  }

  // After a warm-up answer. `feedback` is absent until the server has replied.
  showFeedback(chosen, feedback) {
    const panel = this.#part("[data-part=feedback]");
    const heading = panel.querySelector("h2");
    panel.hidden = false;
    for (const selector of [".others", ".extras", "[data-part=empty]"]) this.#part(selector).hidden = true;
    panel.querySelector("button").hidden = !feedback;
    if (!feedback) return write(heading, "checking");

    panel.classList.add(feedback.right ? "right" : "wrong");
    write(heading, feedback.right ? "right" : "wrong");
    const verdict = document.createElement("p");
    const answer = feedback.entity?.name ?? nameOf({ outcome: "not_in_kb" }, []);
    write(verdict, "right-answer", { answer });
    const why = feedback.explanation || feedback.entity?.description;
    this.#part("#verdict").replaceChildren(verdict, ...(why ? [element("p", why)] : []));
    for (const button of this.root.querySelectorAll(".choice")) {
      const isRight = button.dataset.entity === feedback.entity?.id;
      if (isRight || button.dataset.entity === chosen) button.classList.add(isRight ? "right" : "wrong");
    }
    heading.focus();
  }
}
