// One to three chats on one storage, used at random through the public API.

import { createAgent, createChat, tool } from "millrace";
import { memoryStorage } from "millrace/storage";
import { faultsIn } from "../../ts/chat-support.js";
import { random } from "../random.js";
import { virtualBrowser } from "./browser.js";

/** A new one each time, since one that is shared would keep every world that waits for it. */
const hang = () => new Promise(() => {});
const copy = (value) => value && JSON.parse(JSON.stringify(value));
const encoder = new TextEncoder();

/** Plays one seed. Resolves to the rules that were broken, what was done, and what it came to. */
export async function simulate(seed) {
  const dice = random("chats", seed);
  const sharing = dice.pick(["locks", "locks", "channel", "none"]);
  const browser = virtualBrowser(dice, sharing);
  const world = new World(dice, browser);
  world.log.push(`sharing: ${sharing}, storage faults: ${world.faultPercent}%`);
  try {
    await world.play();
    await world.check();
  } finally {
    // This frees the runs of dead tabs too.
    for (const { chat } of world.everyTab) chat.dispose();
    await browser.advance(0);
    browser.restore();
  }
  return world;
}

class World {
  violations = [];
  log = [];
  /** What happened that the simulation is meant to reach. */
  seen = new Set();
  everyTab = [];
  tabs = [];
  inner = memoryStorage();
  /** Each message that a user sent: its text, its tab and the threads that it may be in. */
  sent = [];
  toolRuns = new Set();
  deletedThreads = new Set();
  count = 0;

  constructor(dice, browser) {
    Object.assign(this, { dice, browser });
    this.faultPercent = dice.pick([0, 0, 5, 25]);
    this.delays = dice.pick([[0], [0, 1, 3], [0, 2, 30, 400]]);
    this.isDestructive = dice.chance(35);
  }

  async play() {
    const { dice, browser } = this;
    for (let count = 1 + dice.below(3); count > 0; count--) this.tabs.push(this.openTab());
    for (let left = 4 + dice.below(12); left > 0; left--) {
      await browser.advance(dice.pick([0, 0, 0, 2, 10, 40, 250, 1500]));
      const tab = dice.pick(this.tabs);
      if (dice.chance(10)) {
        // Calling back in must be as safe as calling from a timer.
        const remove = tab.chat.listen(() => dice.chance(30) && (remove(), this.act(tab)));
      } else {
        this.act(tab);
      }
    }
  }

  act(tab) {
    if (tab.isDead || tab.isDisposed || this.isOver) return;
    const { dice } = this;
    const { chat } = tab;
    const { messages, pending, queue, threads, threadId, branches, loading } = chat.getState();
    const [message, call, queued] = [messages, pending, queue].map(dice.pick);
    const thread = dice.pick(threads)?.id;
    const say = (send) => {
      const sent = { text: `said-${++this.count}.`, tab, threads: new Set([threadId]) };
      this.sent.push(sent);
      return send(sent.text).then(() => {
        const state = chat.getState();
        sent.threads.add(state.threadId);
        sent.isAccepted = !sent.isShown ? tab.whenBusy !== "drop" : true;
        sent.isSaved = !tab.isDead && !tab.isDisposed && !state.storageError;
      });
    };
    const answer = () =>
      call.kind === "approval"
        ? chat.addToolApprovalResponse({ id: call.id, approved: dice.chance(80) })
        : chat.addToolOutput({ toolCallId: call.id, output: "An answer" });
    const sendMessage = () => say(chat.sendMessage);
    // Each is how often it is chosen, if it is possible at all, and what it does.
    const actions = {
      sendMessage: [8, sendMessage],
      answer: [call && 14, answer],
      stop: [2, chat.stop],
      stopAndSend: [1, () => Promise.all([chat.stop(), sendMessage()])],
      resumeStream: [2, chat.resumeStream],
      regenerate: [message && 2, () => chat.regenerate({ messageId: message.id })],
      editMessage: [
        message?.role === "user" && 2,
        () => say((text) => chat.editMessage(message.id, text)),
      ],
      switchBranch: [
        branches[message?.id]?.count > 1 && 5,
        () => chat.switchBranch(message.id, dice.below(2)),
      ],
      sendQueued: [queued && 4, () => chat.sendQueued(queued.id)],
      removeQueued: [queued && 1, () => (this.excuse(queued), chat.removeQueued(queued.id))],
      setModel: [1, () => chat.setModel(dice.pick(["small", "large"]))],
      setMode: [1, () => chat.setMode(dice.pick(["plan", "build"]))],
      clearError: [1, chat.clearError],
      newThread: [1, chat.newThread],
      switchThread: [thread && 2, () => chat.switchThread(thread)],
      renameThread: [thread && 1, () => chat.renameThread(thread, `Title ${++this.count}`)],
      importThread: [!loading && 1, () => this.duplicate(chat)],
      deleteThread: [
        this.isDestructive && thread && 1,
        () => (this.deletedThreads.add(thread), chat.deleteThread(thread)),
      ],
      setMessages: [this.isDestructive && !loading && 2, () => this.truncate(tab)],
      crash: [2, () => this.replace(tab, () => this.browser.kill(tab.page))],
      remount: [
        1,
        () => this.replace(tab, () => ((tab.isDisposed = true), chat.dispose()), tab.page),
      ],
    };
    const name = dice.pick(
      Object.entries(actions).flatMap(([one, [weight]]) => Array(weight || 0).fill(one)),
    );
    this.log.push(
      `${Date.now() - 1e12} tab ${this.everyTab.indexOf(tab)} (${chat.getState().status}): ${name}`,
    );
    this.seen.add(name);
    const action = { name, isSettled: false };
    tab.actions.push(action);
    void (async () => actions[name][1]())()
      .catch((error) => {
        // What an action names may have gone by the time that it is carried out.
        if (!/^(invalid_options|storage)$/.test(error.code))
          this.violations.push(`${name}: ${error.stack}`);
        for (const sent of this.sent) if (sent.action === action) sent.isExcused = true;
      })
      .finally(() => (action.isSettled = true));
    for (const sent of this.sent) sent.action ??= action;
  }

  excuse(message) {
    const text = JSON.stringify(message);
    for (const sent of this.sent) sent.isExcused ||= text.includes(sent.text);
  }

  /** It deletes whatever the thread holds by the time that it is carried out, and nothing later. */
  async truncate(tab) {
    const { threadId } = tab.chat.getState();
    const kept = this.dice.pick([0, 0, 2]);
    const excuse = () => {
      for (const sent of this.sent)
        sent.isExcused ||= sent.threads.has(threadId) || sent.threads.has(undefined);
    };
    tab.chat.setMessages((messages) => messages.slice(0, kept));
    excuse();
    tab.onDeath.push(excuse);
    await tab.chat.settled();
    if (!tab.isDead) excuse();
  }

  /** The copy's calls get new ids, since approving one of them is a new decision. */
  async duplicate(chat) {
    const json = await chat.exportThread();
    await chat.importThread(
      json.replaceAll("call-", `call-${++this.count}-`).replaceAll("said-", "copy-"),
    );
  }

  replace(tab, end, page) {
    end();
    if (tab.isDead)
      for (const other of this.everyTab)
        if (other.page === tab.page) other.onDeath.forEach((act) => act());
    this.tabs[this.tabs.indexOf(tab)] = this.openTab(page);
  }

  /** A chat that is made again in the same page has the same storage object. */
  openTab(page = this.openPage(), options = {}) {
    const { dice, browser } = this;
    const execute =
      (isIdempotent) =>
      async (_, { toolCallId }) => {
        if (page.isDead) return hang();
        if (!isIdempotent && this.toolRuns.has(toolCallId))
          this.violations.push(`${toolCallId} ran twice`);
        this.toolRuns.add(toolCallId);
        await browser.sleep(dice.pick([0, 5, 300]));
        return dice.chance(40) ? "long ".repeat(900) : "done";
      };
    const inputSchema = { "~standard": { validate: (value) => ({ value }) } };
    const toolWith = (fields) => tool({ inputSchema, jsonSchema: { type: "object" }, ...fields });
    const agent = createAgent({
      model: "test",
      baseURL: "https://model.test/v1",
      retry: false,
      modes: { build: {}, plan: {} },
      fetch: (_, { body }) => (page.isDead ? hang() : this.respond(JSON.parse(body))),
      tools: {
        pay: toolWith({ needsApproval: true, execute: execute(false) }),
        mail: toolWith({ execute: execute(false) }),
        look: toolWith({ idempotent: true, execute: execute(true) }),
        ask: toolWith({}),
      },
    });
    const whenBusy = dice.pick(["queue", "queue", "steer", "interrupt", "drop"]);
    const chat = createChat({
      agent,
      storage: page.storage,
      whenBusy,
      resume: dice.chance(30),
      ...options,
    });
    const tab = {
      chat,
      page,
      whenBusy,
      actions: [],
      onDeath: [],
      get isDead() {
        return page.isDead;
      },
    };
    chat.subscribe(({ messages, queue, threadId }) => {
      const unseen = this.sent.filter((sent) => sent.tab === tab && !sent.isShown);
      const text = unseen.length > 0 && JSON.stringify([messages.slice(-2), queue]);
      for (const sent of unseen)
        if ((sent.isShown = text.includes(sent.text))) sent.threads.add(threadId);
    });
    this.everyTab.push(tab);
    return tab;
  }

  openPage() {
    const { dice, browser } = this;
    const page = { isDead: false };
    const call =
      (method) =>
      async (...values) => {
        if (page.isDead) return hang();
        const given = copy(values);
        const pause = () => {
          const ms = this.isOver ? 0 : dice.pick(this.delays);
          return ms && browser.sleep(ms);
        };
        const fault =
          !this.isOver && dice.chance(this.faultPercent) && dice.pick(["refused", "unanswered"]);
        await pause();
        if (fault === "refused") throw new Error("Refused");
        const result = copy(await this.inner[method](...given));
        if (result === true && given[2].some(({ type }) => type === "edit"))
          this.seen.add("edit item");
        if (method === "write") this.seen.add(result ? `${fault || "answered"} write` : "conflict");
        await pause();
        if (page.isDead) return hang();
        if (fault) throw new Error("No answer");
        return result;
      };
    page.storage = {
      tabs: browser.tabsOf(page),
      list: call("list"),
      read: call("read"),
      write: call("write"),
    };
    return page;
  }

  /** A bare reader is many times faster than a `Response`, and all that the client uses. */
  respond(body) {
    const { dice, browser } = this;
    this.violations.push(...faultsIn({ body }));
    const isAsked = body.messages.at(-1).role === "user";
    const names = Array.from(
      { length: dice.chance(isAsked ? 55 : 20) ? 1 + dice.below(2) : 0 },
      () => dice.pick(["pay", "pay", "mail", "look", "ask"]),
    );
    const tool_calls = names.map((name, index) => {
      return { index, id: `call-${++this.count}`, function: { name, arguments: "{}" } };
    });
    const choices = [
      { delta: { content: "Some " } },
      {
        delta: { content: "words", tool_calls },
        finish_reason: names.length > 0 ? "tool_calls" : "stop",
      },
    ];
    const frames = choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`);
    frames[1] += "data: [DONE]\n\n";
    const status = dice.chance(4) ? 500 : 200;
    if (dice.chance(4)) frames.pop();
    const read = async () => {
      if (frames.length === 0 || status !== 200) return { done: true };
      await browser.sleep(dice.pick([0, 5, 300]));
      return { done: false, value: encoder.encode(frames.shift()) };
    };
    const reader = { read, cancel: async () => {} };
    return Promise.resolve({
      status,
      headers: { get: () => null },
      body: { getReader: () => reader },
    });
  }

  /** Runs the clock until the promise settles. */
  async wait(what, promise) {
    let outcome;
    promise.then(
      (value) => (outcome = { value }),
      (error) => (outcome = { value: void this.violations.push(`${what}: ${error.message}`) }),
    );
    for (const ms of [0, 10, 100, 1000, 5000, 60_000]) if (!outcome) await this.browser.advance(ms);
    if (!outcome) this.violations.push(`${what} never settled`);
    return outcome?.value;
  }

  async check() {
    const { browser, violations } = this;
    this.isOver = true;
    await browser.advance(30_000);
    // Between devices, only showing the page brings news.
    for (let round = 0; round < 2; round++) {
      browser.showTabs();
      await browser.advance(15_000);
    }
    for (const { chat } of this.tabs) await this.wait("settled()", chat.settled());

    const { chat: reopened } = this.openTab(undefined, { resume: false });
    await this.wait("Reopening", reopened.settled());
    let stored = "";
    for (const { id } of reopened.getState().threads) {
      await this.wait("switchThread", reopened.switchThread(id));
      const json = await this.wait("exportThread", reopened.exportThread());
      stored += json;
      const expected = { ...viewOf(reopened), json: JSON.parse(json ?? "{}") };
      for (const { chat } of this.tabs.filter(({ chat }) => chat.getState().threadId === id)) {
        const actual = {
          ...viewOf(chat),
          json: JSON.parse((await this.wait("exportThread", chat.exportThread())) ?? "{}"),
        };
        this.compare(actual, expected);
      }
    }
    for (const { chat, actions } of this.tabs) {
      const { threads, threadId, messages, queue, storageError } = chat.getState();
      // Why a thread did not open, or a message went with one, is shown until the user goes on.
      const isExplained =
        this.deletedThreads.size > 0 || actions.some(({ name }) => name === "switchThread");
      if (storageError && !isExplained) violations.push(storageError.message);
      this.compare({ threads }, { threads: reopened.getState().threads });
      if (threads.some(({ id }) => id === threadId) || messages.length + queue.length === 0)
        continue;
      violations.push("A thread with messages is not listed");
    }

    for (const { chat } of this.tabs) chat.dispose();
    await browser.advance(5000);
    for (const { actions } of this.everyTab.filter(({ isDead }) => !isDead)) {
      for (const { name, isSettled } of actions)
        if (!isSettled) violations.push(`${name} never settled`);
    }
    for (const { text, tab, threads, isAccepted, isSaved, isExcused } of this.sent) {
      const isDeleted = [...threads].some((id) =>
        this.deletedThreads.has(id ?? [...this.deletedThreads][0]),
      );
      const isOwed = isAccepted && (isSaved || !tab.isDead) && !isExcused && !isDeleted;
      if (isOwed && !stored.includes(text)) violations.push(`${text} was lost`);
    }
  }

  compare(actual, expected) {
    for (const name of Object.keys(expected)) {
      const [got, wanted] = [actual[name], expected[name]].map((value) =>
        JSON.stringify(value, sortKeys),
      );
      if (got === wanted) continue;
      const at = Math.max(
        0,
        [...(got ?? "")].findIndex((letter, index) => letter !== wanted?.[index]) - 150,
      );
      this.violations.push(
        `A tab's ${name} differs:\n${got?.slice(at, at + 400)}\n${wanted?.slice(at, at + 400)}`,
      );
    }
  }
}

function viewOf(chat) {
  const { messages, branches, pending, queue, usage, status } = chat.getState();
  return { messages, branches, pending, queue, usage, isBusy: !/ready|error/.test(status) };
}

function sortKeys(_, value) {
  if (typeof value !== "object" || !value || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
}
