// The worker's tasks, and their calls that the server has not confirmed yet.
//
// Calls are stored on the device before they are sent, go one at a time and in order, and are repeated
// until they get a reply. The server takes a repeat as the same call, so nothing is lost or doubled.

const AHEAD = 2;
const TIMEOUT_MS = 20000;
const LONGEST_PAUSE_MS = 8000;
const INBOX_MS = 60000;
const IDLE_SECONDS = 60;

// The server said no, so repeating the call is useless.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const sameMention = (a, b) => a.document === b.document && a.start === b.start && a.end === b.end;

export class Queue {
  current = null; // the task on the screen, which no reply replaces
  ahead = [];
  idle = null; // the latest reply, if it had no task
  run = null;
  messages = [];
  offline = false;

  #config;
  #listener;
  #answered = 0;
  #outbox = [];
  #nextWanted = false;
  #newRun = null;
  #sending = false;
  #wake = null;
  #poll = null;
  #inboxRead = 0;

  // The listener has onChange(), onReceipt(saved, call) and onRefusal(call).
  constructor(config, listener) {
    this.#config = config;
    this.#listener = listener;
    addEventListener("online", () => this.#wake?.());
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.token && this.idle?.state !== "left") this.sync();
    });
  }

  recall(name) {
    return localStorage.getItem(this.#config.storage + name);
  }

  remember(name, value) {
    localStorage.setItem(this.#config.storage + name, value);
  }

  get token() {
    return this.recall("token");
  }

  get answered() {
    return this.#answered + this.#waiting("answers").length - this.#waiting("undo").length;
  }

  async request(path, body, url = `${this.#config.api}/${path}`) {
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${this.token}` },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply = await response.json(); // throws on a proxy's error page, which is no refusal of ours
    if (response.status >= 500) throw new Error(reply.error.message, { cause: reply.error.code });
    if (!response.ok) throw new Refusal(response.status, reply.error.message);
    return reply;
  }

  async join(consent) {
    if (this.token) return this.resume(); // another tab was first
    const { join, ticket } = this.#config;
    const reply = await this.request("join", { consent, ticket, ahead: AHEAD }, join);
    this.remember("token", reply.token);
    this.remember("worker", reply.worker);
    this.#accept(reply, []);
  }

  // Sends what an earlier page left behind, then asks for tasks.
  resume() {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(`${this.#config.storage}call/`));
    this.#outbox = names.sort().map((name) => ({ ...JSON.parse(localStorage.getItem(name)), name, inherited: true }));
    this.sync();
  }

  take() {
    if (!this.#waiting("undo").length) this.current ??= this.ahead.shift() ?? null;
    return this.current;
  }

  answer(choice) {
    const task = this.current;
    this.current = this.idle = null;
    this.send("answers", { task: task.id, ...choice }, task);
  }

  undo(task) {
    if (this.current) this.ahead.unshift(this.current);
    this.current = this.idle = null;
    this.send("undo", { task: task.id });
  }

  // `call` is leave or withdraw.
  end(call) {
    this.ahead = [];
    this.current = this.idle = null;
    this.send(call, {});
  }

  // For when the leases may have run out.
  refetch() {
    this.ahead = [];
    this.idle = null;
    this.sync();
  }

  sync() {
    this.#nextWanted = true;
    this.#drain();
  }

  noteRun(run) {
    if (run === null || run === this.run) return;
    this.#newRun = run;
    this.#drain();
  }

  send(call, body, task) {
    const order = (performance.timeOrigin + performance.now()).toFixed(3);
    const name = `${this.#config.storage}call/${order}-${this.#outbox.length}`;
    // Leaving is not kept: whoever opens the page again has come back to work.
    if (call !== "leave") localStorage.setItem(name, JSON.stringify({ call, body }));
    this.#outbox.push({ call, body, task, name });
    this.#drain();
  }

  #waiting(call) {
    return this.#outbox.filter((entry) => entry.call === call);
  }

  async #drain() {
    if (this.#sending) return;
    this.#sending = true;
    for (let entry; (entry = this.#outbox[0] ?? this.#nextCall()); ) await this.#deliver(entry);
    this.#sending = false;
    this.#listener.onChange();
  }

  // A hidden tab gives nothing back, because the worker may be reading those tasks in another.
  #nextCall() {
    let refresh = [];
    if (this.#newRun !== null && !document.hidden) {
      refresh = this.ahead.filter((task) => task.run !== this.#newRun).map((task) => task.id);
      this.ahead = this.ahead.filter((task) => task.run === this.#newRun);
      if (!refresh.length) [this.run, this.#newRun] = [this.#newRun, null];
    }
    if (!refresh.length && !this.#nextWanted) return null;
    this.#nextWanted = false;
    return { call: "next", body: { refresh }, run: refresh.length ? this.#newRun : null };
  }

  async #deliver(entry) {
    const known = [this.current, ...this.ahead].filter(Boolean).slice(0, AHEAD + 1);
    const inbox = Date.now() - this.#inboxRead > INBOX_MS || this.idle !== null;
    const body = { ...entry.body, ahead: AHEAD, have: known.map((task) => task.id), inbox };
    const sentElsewhere = entry.inherited && localStorage.getItem(entry.name) === null;
    const reply = sentElsewhere ? {} : await this.#insist(entry.call, body);

    if (entry.name) localStorage.removeItem(this.#outbox.shift().name);
    if (entry.run && entry.run === this.#newRun) [this.run, this.#newRun] = [entry.run, null];
    if (reply instanceof Refusal) return this.#refused(entry, reply);
    // The count moved without this page, so the task on its screen may have been answered in another.
    const overtaken = entry.call === "next" && reply.answered !== this.#answered;
    if (entry.task && reply.saved) this.#listener.onReceipt(reply.saved, entry);
    else if (entry.task) this.#listener.onRefusal(entry);
    if (reply.state) this.#accept(reply, known, overtaken);
  }

  async #insist(call, body) {
    for (let failures = 0; ; failures++) {
      const reply = await this.request(call, body).catch((error) => (error instanceof Refusal ? error : null));
      this.offline = reply === null;
      if (reply) return reply;
      this.#listener.onChange();
      await new Promise((resolve) => {
        this.#wake = resolve;
        setTimeout(resolve, Math.min(500 * 2 ** failures, LONGEST_PAUSE_MS));
      });
    }
  }

  #refused(entry, refusal) {
    if (entry.call === "next") {
      this.ahead = [];
      this.current = null;
      this.idle = { state: "gone" };
      // The server does not know this worker, as after a restore. A reload then starts afresh.
      if (refusal.status === 401) localStorage.removeItem(`${this.#config.storage}token`);
    } else {
      this.#nextWanted = true;
      if (!entry.inherited) this.#listener.onRefusal(entry);
    }
  }

  #accept(reply, known, overtaken) {
    const listed = reply.task ? [reply.task, ...reply.ahead] : [];
    const held = listed.map((task) => known.find(({ id }) => id === task.id) ?? task);
    const lost = overtaken && !held.some((task) => task.id === this.current?.id);
    if (lost || reply.state === "stopped") this.current = null;

    const answers = this.#waiting("answers");
    const seen = [this.current, ...answers.map((entry) => entry.task)].filter(Boolean);
    const ending = this.#waiting("leave").length + this.#waiting("withdraw").length;
    this.ahead = held.filter(
      (task) => !ending && !seen.some((other) => sameMention(task, other)) && !answers.some(({ body }) => body.task === task.id),
    );
    this.#answered = reply.answered;
    this.#config.pay = reply.pay; // the worker's own, which may be above what newcomers are offered
    this.idle = reply.task ? null : reply;
    if (reply.messages) [this.messages, this.#inboxRead] = [reply.messages, Date.now()];

    clearTimeout(this.#poll);
    if (reply.state === "left") this.#nextWanted = false; // asking would lease tasks again
    else if (this.idle) {
      // A forgotten tab does not ask: it would hold tasks that others are waiting for.
      const seconds = Math.max(0.5, reply.retry_after ?? IDLE_SECONDS);
      this.#poll = setTimeout(() => document.hidden || this.sync(), seconds * 1000);
    }
    this.#listener.onChange();
  }
}

// Goes through a few tasks and sends nothing.
export class PreviewQueue extends Queue {
  #tasks;
  #answers = 0;

  constructor(config, listener) {
    super(config, listener);
    this.#tasks = config.tasks;
    this.refetch();
  }

  get token() {
    return "preview";
  }

  get answered() {
    return this.#answers;
  }

  recall() {
    return null;
  }

  remember() {}

  sync() {}

  refetch() {
    this.#answers = 0;
    this.send();
  }

  send(call) {
    if (call === "proposals") return;
    this.#answers += { answers: 1, undo: -1 }[call] ?? 0;
    this.ahead = this.#tasks.slice(this.#answers);
    this.idle = { state: "previewed" };
  }
}
