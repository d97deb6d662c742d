// Two devices of one user, on a virtual clock. Their requests and answers get lost, they reload, and
// they do everything to their threads. Whatever was typed must be in a thread once, or on its device.

import "fake-indexeddb/auto";
import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { afterEach, expect, test, vi } from "vitest";
import { agentOn, delta, finish, never, simpleTool } from "../support/agent.js";
import { secret } from "../support/handler.js";
import { textOf } from "../ts/chat-support.js";
import { random } from "./random.js";

/** Beyond the everyday seeds, these have found faults. */
const REGRESSIONS = [3204, 7668];
const { SEED, SEEDS = "200" } = process.env;
const first = Number(SEED ?? 0);
const count = SEED && !process.env.SEEDS ? 1 : Number(SEEDS);
const encoder = new TextEncoder();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const realSetTimeout = setTimeout;
const realRandom = Math.random;
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
  Math.random = realRandom;
});

class World {
  violations = [];
  log = [];
  /** Each text, with its device and the threads that were open when it was typed. */
  typed = [];
  deletedIds = new Set();
  toolRuns = new Set();
  store = memoryStore();
  callCount = 0;
  isCalm = false;

  constructor(seed) {
    this.seed = seed;
    this.dice = random("outbox", seed);
    const pay = simpleTool(
      (_, { toolCallId }) => {
        if (this.toolRuns.has(toolCallId)) this.violations.push(`${toolCallId} ran twice`);
        return this.toolRuns.add(toolCallId).size;
      },
      { needsApproval: true },
    );
    const agent = agentOn((_, { body }) => this.respond(JSON.parse(body)), { tools: { pay } });
    this.handler = createHandler(agent, {
      secret,
      store: this.store,
      authorize: () => "u",
      onError() {},
    });
    this.lossPercent = this.dice.pick([0, 10, 30]);
    // A reload keeps what the tab has stored. Without that, each one is like a new tab.
    const kept = new Map();
    const tabStorage = { getItem: (key) => kept.get(key), setItem: kept.set.bind(kept) };
    vi.stubGlobal("sessionStorage", seed % 2 === 0 ? undefined : tabStorage);
    this.devices = ["phone", "laptop"].map((name) => this.open({ name, isOffline: false }));
  }

  /** A bare reader is many times faster than a `Response`, and all that the loop uses. */
  async respond({ messages }) {
    const { dice } = this;
    const asks = !this.isCalm && messages.at(-1).role === "user" && dice.chance(70);
    const call = {
      index: 0,
      id: `c${++this.callCount}`,
      function: { name: "pay", arguments: "{}" },
    };
    const ending = asks ? delta({ tool_calls: [call] }) + finish("tool_calls") : finish();
    const frames = [delta({ content: "Some words" }), ending];
    const status = !this.isCalm && dice.chance(8) ? 400 : 200;
    async function read() {
      if (frames.length === 0 || status !== 200) return { done: true };
      if (frames.length === 1) await sleep(dice.pick([0, 0, 120]));
      return { done: false, value: encoder.encode(frames.shift()) };
    }
    const reader = { read, cancel: async () => {} };
    return { status, headers: { get: () => null }, body: { getReader: () => reader } };
  }

  open(device) {
    const page = { isDead: false, readers: new Set(), actions: [] };
    const isLost = () => device.isOffline || (!this.isCalm && this.dice.chance(this.lossPercent));
    const fetch = async (url, init) => {
      if (page.isDead) return never;
      if (SEED)
        this.log.push(`${performance.now()} ${device.name} posts ${init.body.slice(0, 300)}`);
      if (isLost()) {
        if (this.dice.chance(50)) throw new TypeError("Failed to fetch");
        return new Response("Down", { status: 500 });
      }
      const response = await this.handler(new Request(url, { ...init, signal: undefined }));
      const reader = response.body.getReader();
      page.readers.add(reader);
      async function read() {
        const step = await reader.read();
        if (page.readers.has(reader) && !isLost()) return step;
        void reader.cancel();
        throw new TypeError("Network error");
      }
      const body = { getReader: () => ({ read, cancel: () => reader.cancel() }) };
      return { status: response.status, ok: response.ok, headers: response.headers, body };
    };
    page.cut = () => {
      for (const reader of page.readers) void reader.cancel();
      page.readers.clear();
    };
    const agent = connect({
      protocol: "millrace",
      url: "http://app.test/chat",
      threads: "server",
      fetch,
    });
    const whenBusy = this.dice.pick(["queue", "queue", "steer", "interrupt"]);
    page.chat = createChat({ agent, id: `${this.seed} ${device.name}`, whenBusy });
    void page.chat.settled();
    return Object.assign(device, { page });
  }

  act(device) {
    const { dice } = this;
    const { page } = device;
    const { chat } = page;
    const { messages, pending, queue, threads, threadId, branches, loading } = chat.getState();
    const [message, call, queued, thread] = [messages, pending, queue, threads].map(dice.pick);
    const type = (send) => {
      const entry = { text: `said-${this.typed.length}.`, device, threadIds: new Set([threadId]) };
      this.typed.push(entry);
      const sending = send(entry.text);
      entry.threadIds.add(chat.getState().threadId);
      return sending;
    };
    const excuse = (removed) => {
      for (const entry of this.typed) entry.isRemoved ||= entry.text === textOf(removed);
    };
    // Each is how often it is chosen, if it is possible at all, and what it does.
    const actions = {
      send: [!loading && 9, () => type(chat.sendMessage)],
      edit: [
        !loading && message?.role === "user" && 3,
        () => type((text) => chat.editMessage(message.id, text)),
      ],
      regenerate: [message && 1, () => chat.regenerate({ messageId: message.id })],
      retry: [1, () => chat.resumeStream()],
      answer: [
        call && 8,
        () => chat.addToolApprovalResponse({ id: call.id, approved: dice.chance(80) }),
      ],
      stop: [2, chat.stop],
      switchBranch: [
        branches[message?.id]?.count > 1 && 4,
        () => chat.switchBranch(message.id, dice.below(2)),
      ],
      sendQueued: [queued && 2, () => chat.sendQueued(queued.id)],
      removeQueued: [queued && 1, () => (excuse(queued), chat.removeQueued(queued.id))],
      newThread: [1, chat.newThread],
      switchThread: [thread && 2, () => chat.switchThread(thread.id)],
      rename: [thread && 1, () => chat.renameThread(thread.id, "Named")],
      delete: [
        thread && dice.chance(50) && 1,
        () => (this.deletedIds.add(thread.id), chat.deleteThread(thread.id)),
      ],
      outage: [3, () => ((device.isOffline = !device.isOffline), page.cut())],
      reload: [3, () => (this.kill(page), this.open(device))],
    };
    const name = dice.pick(
      Object.entries(actions).flatMap(([one, [weight]]) => Array(weight || 0).fill(one)),
    );
    this.log.push(`${performance.now()} ${device.name} (${chat.getState().status}): ${name}`);
    const action = { name, isSettled: false };
    page.actions.push(action);
    void (async () => actions[name][1]())()
      .catch((error) => {
        // Reading or deleting a thread needs the server, and what an action names may have gone.
        if (!error.code) this.violations.push(`${name}: ${error.stack}`);
      })
      .finally(() => (action.isSettled = true));
  }

  kill(page) {
    page.isDead = true;
    page.cut();
    page.chat.dispose();
  }

  async play() {
    const { dice, devices } = this;
    for (let left = 4 + dice.below(8); left > 0; left--) {
      await vi.advanceTimersByTimeAsync(dice.chance(3) ? 1600 : dice.pick([0, 0, 20, 70, 150]));
      // IndexedDB answers in real tasks, which the virtual clock does not wait for.
      for (let tasks = dice.pick([0, 12, 12, 12]); tasks > 0; tasks--)
        await new Promise(setImmediate);
      this.act(dice.pick(devices));
    }
    this.isCalm = true;
    for (const device of devices) device.isOffline = false;
    for (let round = 0; round < 40; round++) {
      await vi.advanceTimersByTimeAsync(round < 4 ? 150 : 600);
      if (await this.isQuiet()) return;
      // A chunk loads, and a wasm instance is replaced, on the real clock.
      if (round > 15) await new Promise((resolve) => realSetTimeout(resolve, 20));
    }
  }

  /** What each device shows of its open thread, and what the server has of that. */
  async views() {
    const threads = threadsOf(this.store, "u");
    const views = [];
    for (const { page } of this.devices) {
      const { threadId, messages, queue, unsent, status, connection } = page.chat.getState();
      const refusedIds = unsent.flatMap(({ refusal, message }) => (refusal ? message.id : []));
      const stored = threadId && (await threads.read(threadId));
      views.push({
        shown: {
          messages,
          queue: queue.filter(({ id }) => !refusedIds.includes(id)),
          isDone:
            connection === "open" &&
            /ready|error/.test(status) &&
            unsent.length === refusedIds.length,
        },
        stored: { messages: stored?.messages ?? [], queue: stored?.queue ?? [], isDone: true },
      });
    }
    return JSON.parse(JSON.stringify(views));
  }

  async isQuiet() {
    const views = await this.views();
    const isLevel = views.every(
      ({ shown, stored }) => JSON.stringify(shown) === JSON.stringify(stored),
    );
    return isLevel && (await this.store.countLeases("u")) === 0 && (await this.lost()).length === 0;
  }

  async lost() {
    const threads = threadsOf(this.store, "u");
    const listed = (await threads.list()).threads;
    const stored = await Promise.all(listed.map(({ id }) => threads.read(id)));
    const words = stored.flatMap(({ all, queue }) => {
      const steers = all.flatMap(({ parts }) =>
        parts.filter(({ type }) => type === "steering-message"),
      );
      // A reply's versions each hold its steers.
      return [...all, ...queue, ...new Map(steers.map((steer) => [steer.id, steer])).values()].map(
        textOf,
      );
    });
    return this.typed.flatMap(({ text, device, threadIds, isRemoved }) => {
      const copies = words.filter((word) => word === text).length;
      if (copies > 1) return `${text} is stored ${copies} times`;
      const isOnDevice = device.page.chat.getState().queue.map(textOf).includes(text);
      const isDeleted = [...threadIds].some((id) => this.deletedIds.has(id));
      return copies > 0 || isOnDevice || isRemoved || isDeleted ? [] : `${text} was lost`;
    });
  }

  async check() {
    this.violations.push(...(await this.lost()));
    const states = this.devices.map(({ page }) => {
      const { status, connection, error, unsent } = page.chat.getState();
      return JSON.stringify({ status, connection, error, unsent });
    });
    const context = [`SEED=${this.seed}`, ...this.log, ...states, ""].join("\n");
    for (const { shown, stored } of await this.views()) expect(shown, context).toEqual(stored);
    for (const { page } of this.devices) page.chat.dispose();
    await vi.advanceTimersByTimeAsync(0);
    for (let round = 0; round < 8 && this.unsettled().length > 0; round++)
      await vi.advanceTimersByTimeAsync(500);
    expect([...this.violations, ...this.unsettled()], context).toEqual([]);
    for (const { page } of this.devices) this.kill(page);
    await this.handler.close();
    vi.clearAllTimers();
  }

  unsettled() {
    const actions = this.devices.flatMap(({ page }) => page.actions);
    return actions.flatMap(({ name, isSettled }) => (isSettled ? [] : `${name} never settled`));
  }
}

test(
  `every typed text is in a thread or on its device, and the devices agree (${count} seeds)`,
  { timeout: 120_000 + count * 2_000 },
  async () => {
    // The lazy chunks and the wasm load on the real clock.
    const warm = new World(-1);
    warm.respond = async () => new Response(delta({ content: "Hi" }) + finish());
    warm.isCalm = true;
    await warm.devices[0].page.chat.sendMessage("Load");
    for (const { page } of warm.devices) warm.kill(page);
    await warm.handler.close();

    vi.useFakeTimers({
      toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance"],
    });
    const seeds = Array.from({ length: count }, (_, at) => first + at);
    const totals = { typed: 0, tools: 0 };
    for (const seed of SEED ? seeds : [...REGRESSIONS, ...seeds]) {
      const jitter = random("jitter", seed);
      Math.random = () => jitter.below(2 ** 20) / 2 ** 20;
      const world = new World(seed);
      await world.play();
      await world.check();
      await new Promise(
        (resolve) => (indexedDB.deleteDatabase("millrace-outbox").onsuccess = resolve),
      );
      totals.typed += world.typed.length;
      totals.tools += world.toolRuns.size;
    }
    if (count < 200) return;
    expect(totals.typed).toBeGreaterThan(count);
    expect(totals.tools).toBeGreaterThan(count / 50);
  },
);
