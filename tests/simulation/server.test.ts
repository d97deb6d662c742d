// Devices, server processes and one store, on a virtual clock. Processes die, pause and close, the
// store fails and loses answers, and connections break, while users do everything that they can.

import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { afterEach, expect, test, vi } from "vitest";
import { deviceOn } from "../server/devices.js";
import { said, textOf } from "../server/support.js";
import { agentOn, never, simpleTool } from "../support/agent.js";
import { steadyClock } from "./clock.js";
import { random as seeded } from "./random.js";

const LEASE_MS = 1_000;
const ACTIONS = 30;
const { SEED, SEEDS = 60 } = process.env;

afterEach(() => void (vi.useRealTimers(), vi.restoreAllMocks()));

async function simulate(seed) {
  const { below, pick } = seeded("server", seed);
  const random = { next: () => below(2 ** 20) / 2 ** 20 };
  const wait = (most) => new Promise((resolve) => setTimeout(resolve, random.next() * most));
  const advance = steadyClock(seeded("ids", seed).below);
  vi.spyOn(Math, "random").mockImplementation(random.next);
  const store = memoryStore();
  const threads = threadsOf(store, "u");
  await threads.import([said("Hello"), { ...said("Hi"), role: "assistant" }], { id: "t" });
  const [executions, bills, problems] = [new Map(), new Map(), []];
  let [isCalm, isStoreDown, callCount] = [false, false, 0];

  function answer({ body: { messages } }) {
    const names =
      messages.at(-1).role === "tool"
        ? []
        : pick([[], ["look"], ["act"], ["pay"], ["act", "pay", "look"]]);
    const calls = names.map((name) => ({ name, id: `c${callCount++}` }));
    return calls.length > 0
      ? turn.toolCalls(calls, { text: "On it. " })
      : turn.text("All done now.");
  }

  function startProcess() {
    const self = { isDead: false, isPaused: false };
    const alive = async () => {
      while (self.isPaused && !self.isDead) await wait(200);
      if (self.isDead) await never;
    };
    const link = Object.entries(store).map(([name, method]) => [
      name,
      async (...values) => {
        await wait(10).then(alive);
        if (isStoreDown) throw new Error("ECONNREFUSED");
        const result = await method(...values);
        await wait(10).then(alive);
        if (!isCalm && random.next() < 0.02) throw new Error("Connection terminated");
        return result;
      },
    ]);
    async function execute(_, { toolCallId }) {
      await alive();
      const stored = JSON.stringify((await threads.read("t")).all);
      if (!stored.includes(`"${toolCallId}"`))
        problems.push(`${toolCallId} ran with no checkpoint`);
      executions.set(toolCallId, (executions.get(toolCallId) ?? 0) + 1);
      await wait(400);
      return "ok";
    }
    const tools = {
      look: simpleTool(() => wait(200), { idempotent: true }),
      act: simpleTool(execute),
      pay: simpleTool(execute, { needsApproval: true }),
    };
    const handler = createHandler(
      agentOn(mockModel(answer, { strict: true, delayMs: 40 }), { tools }),
      {
        secret: "a secret that is long enough to sign with",
        store: Object.fromEntries(link),
        leaseMs: LEASE_MS,
        authorize: () => "u",
        onFinish: ({ runId, result }) => alive().then(() => bills.set(runId, result.status)),
      },
    );
    return Object.assign(self, { handler });
  }

  const processes = [startProcess(), startProcess()];
  function startDevice() {
    const device = deviceOn(undefined, "u", { whenBusy: pick(["queue", "steer", "interrupt"]) });
    device.net.handler = (request) => {
      const process = (device.process = pick(processes));
      return process.handler(request);
    };
    void device.settled();
    return device;
  }
  const devices = [startDevice(), startDevice()];
  const [sent, promises] = [[], []];
  const track = (promise) => {
    const entry = { isSettled: false };
    promises.push(entry);
    Promise.resolve(promise)
      .catch((error) => problems.push(`${error.stack}`))
      .then(() => (entry.isSettled = true));
  };
  const approve = (device) => {
    for (const { id } of device.getState().pending)
      track(device.addToolApprovalResponse({ id, approved: random.next() < 0.8 }));
  };
  function replace(index, how) {
    const old = processes[index];
    processes[index] = startProcess();
    void Promise.resolve(how(old)).then(() => {
      old.isDead = true;
      for (const device of devices) if (device.process === old) device.net.cut();
    });
  }
  function send(device) {
    const text = `Message ${sent.length}.`;
    sent.push({ text, device });
    track(device.sendMessage(text));
  }

  /** As a webhook's sender does: it tries any process, until one has answered. */
  async function insist(act) {
    for (let isDone = false; !isDone;) {
      const attempt = act(pick(processes).handler.thread("u", "t")).then(
        () => true,
        (error) => (error.retryable ? wait(500) : problems.push(`${error.stack}`)),
      );
      isDone = await Promise.race([attempt, wait(5_000)]);
    }
  }
  const delivered = [];
  function deliver(kind, method, options) {
    const key = `${kind} ${delivered.length}.`;
    delivered.push(key);
    track(insist((thread) => thread[method](key, { ...options, key })));
  }

  const actions = [
    () =>
      deliver(
        ...pick([
          ["Event", "send"],
          ["Secret", "send", { hidden: true }],
          ["Reminder", "send", { at: Date.now() + 2_000 }],
        ]),
      ),
    () => deliver("Staff", "append", { author: { id: "staff" } }),
    () => {
      const handOff = insist((thread) => thread.setAutoReply(false)).then(() => wait(2_000));
      track(handOff.then(() => insist((thread) => thread.setAutoReply(true))));
    },
    send,
    send,
    send,
    approve,
    approve,
    () => devices.forEach(approve),
    (device) => device.getState().status !== "ready" && track(device.stop().catch(() => {})),
    (device) => track(device.resumeStream()),
    (device) => device.getState().status === "ready" && track(device.regenerate()),
    (device) => device.net.cut(),
    (device) => (
      (device.net.isOffline = true),
      device.net.cut(),
      wait(2_000).then(() => (device.net.isOffline = false))
    ),
    () => replace(pick([0, 1]), () => {}),
    () => replace(pick([0, 1]), (old) => old.handler.close()),
    () => {
      const process = pick(processes);
      process.isPaused = true;
      void wait(3 * LEASE_MS).then(() => (process.isPaused = false));
    },
    () => ((isStoreDown = true), wait(2 * LEASE_MS).then(() => (isStoreDown = false))),
  ];
  await advance(3_000);
  for (let count = 0; count < ACTIONS; count++) {
    void pick(actions)(pick(devices));
    await advance(random.next() * 400);
  }

  // Everything heals, and the users finish what is open.
  isCalm = true;
  const isOpen = (device) => {
    const { status, pending, queue } = device.getState();
    return status === "streaming" || status === "submitted" || pending.length + queue.length > 0;
  };
  await advance(65_000);
  for (let round = 0; round < 60 && devices.some(isOpen); round++) {
    const device = devices.find(isOpen);
    const { status, pending } = device.getState();
    if (pending.length > 0) approve(device);
    else if (status === "ready" || status === "error") track(device.sendQueued());
    await advance(3_000);
  }
  const fresh = startDevice();
  await advance(1_000);

  const { all, messages } = await threads.read("t");
  expect(problems).toEqual([]);
  const summaries = devices.filter(isOpen).map((device) => {
    const { status, connection, pending, queue } = device.getState();
    return {
      status,
      connection,
      pending,
      queue: queue.map(textOf),
      posts: device.net.posts.slice(-3),
    };
  });
  expect(summaries, (await store.read("u", "t", 0)).thread.data).toEqual([]);
  expect(
    promises.filter(({ isSettled }) => !isSettled),
    "promises that never settle",
  ).toEqual([]);
  expect(
    [...executions].filter(([, count]) => count > 1),
    "tools that ran twice",
  ).toEqual([]);
  expect(all.filter(({ status }) => status === "running")).toEqual([]);
  expect(await store.countLeases("u")).toBe(0);
  const words = all
    .flatMap((message) => [
      message,
      ...message.parts.filter(({ type }) => type === "steering-message"),
    ])
    .map(textOf);
  for (const { text, device } of sent) {
    const isKept = device.getState().messages.some((message) => textOf(message) === text);
    expect(words.includes(text) || isKept, `${text} is lost`).toBe(true);
    expect(all.filter((message) => textOf(message) === text).length, text).toBeLessThanOrEqual(1);
  }
  const stored = (await store.read("u", "t", 0)).items.map(({ data }) => JSON.parse(data));
  for (const text of delivered) {
    const copies = stored.filter((item) => item?.message?.parts[0]?.text === text);
    expect(
      copies.map(({ parentId }) => typeof parentId),
      text,
    ).toEqual(["string"]);
    if (text.startsWith("Staff")) expect(messages.map(textOf)).toContain(text);
  }
  for (const { net } of [...devices, fresh]) expect(net.received).not.toContain("Secret");
  expect(fresh.getState().messages).toEqual(messages);
  for (const device of devices) {
    // A device with a message that the server never took shows the branch that it was written on.
    const shown = device.getState().messages;
    const stored = new Map(all.map(({ parentId, ...message }) => [message.id, message]));
    const known = shown.filter(({ id }) => stored.has(id));
    expect(known).toEqual(
      known.length < shown.length ? known.map(({ id }) => stored.get(id)) : messages,
    );
  }
  for (const device of [...devices, fresh]) device.dispose();
  vi.clearAllTimers();
  return { tools: executions.size, runs: bills.size };
}

test(
  "no message is lost, no tool runs twice, and all devices agree",
  { timeout: 3_600_000 },
  async () => {
    // The lazy chunks and the wasm load on the real clock.
    const warm = createHandler(agentOn(mockModel([turn.text("Hi")], { strict: true })), {
      secret: "a secret that is long enough to sign with",
      store: memoryStore(),
      authorize: () => "u",
    });
    const first = deviceOn(warm, "u");
    await first.sendMessage("Hi");
    first.dispose();
    await warm.close();

    vi.useFakeTimers({
      toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance"],
    });
    const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, seed) => seed);
    const totals = { tools: 0, runs: 0 };
    for (const seed of seeds) {
      const counts = await simulate(seed).catch((error) => {
        error.message = `SEED=${seed}: ${error.message}`;
        throw error;
      });
      for (const name in totals) totals[name] += counts[name];
    }
    if (!SEED) expect(Math.min(totals.tools, totals.runs)).toBeGreaterThan(seeds.length);
  },
);
