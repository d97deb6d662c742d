// A turn that no person asked for goes on by itself after a failure that may pass.

import { memoryStore } from "millrace/server";
import { shareTabs } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, deferred, simpleTool } from "../support/agent.js";
import { inPage, onServer, opened } from "./homes.js";
import { lastText, poll, resultsIn, statusesOf, textOf } from "./support.js";

const job = simpleTool((_, { defer }) => defer());
const retry = { maxRetries: 0 };

/** Begins a job for "Go". Given its result, it takes `steps` more steps, and is down at the step `at`. */
function provider({ steps = 0, at = 0, down = () => turn.error(503) } = {}) {
  const state = { isDown: true, refusals: 0, notes: [] };
  const model = mockModel(
    (request) => {
      const { role, content } = request.body.messages.at(-1);
      if (content === "Go") return turn.toolCall("job");
      if (content.includes("has begun")) return turn.text("Under way.");
      const step = request.body.messages.filter((message) => message.content === "noted").length;
      if (state.isDown && step === at) return (state.refusals++, down());
      if (role === "user") return turn.text(`Echo: ${content}`);
      return step < steps ? turn.toolCall("note", { step }) : turn.text("All done");
    },
    { strict: true },
  );
  const note = simpleTool(({ step }) => (state.notes.push(step), "noted"));
  const agent = (options) => agentOn(model, { tools: { job, note }, retry, ...options });
  return Object.assign(state, { agent, requests: model.requests });
}

/** The handler's store goes by this clock too. */
function useClock() {
  const clock = { now: Date.now() };
  const spy = vi.spyOn(Date, "now").mockImplementation(() => clock.now);
  onTestFinished(() => spy.mockRestore());
  return clock;
}

async function answered(place) {
  const chat = await place.open();
  await chat.sendMessage("Go");
  await poll(() => statusesOf(chat)).toEqual(["waiting"]);
  await place.give(chat, chat.getState().tasks[0].id, { output: "42" });
  return chat;
}

const reasonOf = (chat) => chat.getState().messages.at(-1).metadata.millrace.reason;

describe.each([
  ["in a page", inPage],
  ["on a server", onServer],
])("%s, a turn for a result", (_, home) => {
  async function failed(model, options) {
    const place = home(model.agent(options));
    const chat = await answered(place);
    await poll(() => model.refusals).toBeGreaterThan(0);
    await poll(() => chat.getState().status).toBe("error");
    return { ...place, chat };
  }

  test("goes on in the same reply, with the result once and no tool run again", async () => {
    const model = provider({ steps: 2, at: 1 });
    const { chat } = await failed(model);
    model.isDown = false;
    await poll(() => lastText(chat)).toBe("All done");
    await poll(() => chat.getState().status).toBe("ready");
    expect(chat.getState().messages.map(textOf)).toEqual(["Go", "Under way.", "All done"]);
    expect(resultsIn(model.requests.at(-1))).toHaveLength(1);
    expect(model.notes).toEqual([0, 1]);
  });

  test("goes on after a reload", async () => {
    const model = provider();
    const { chat, open } = await failed(model);
    await chat.settled();
    chat.dispose();
    model.isDown = false;
    const next = await open();
    await poll(() => lastText(next)).toBe("All done");
  });

  test.each([
    ["max-steps", { maxSteps: 3 }],
    ["max-cost", { maxCost: 5, price: () => 1 }],
  ])("ends as %s where one with no failure would", async (reason, options) => {
    const model = provider({ steps: 9, at: 2 });
    const { chat } = await failed(model, options);
    model.isDown = false;
    await poll(() => reasonOf(chat)).toBe(reason);
    expect(model.notes).toEqual([0, 1, 2]);
  });

  test.each([
    ["Retry", (chat) => chat.resumeStream(), "All done"],
    ["message", (chat) => chat.sendMessage("Well?"), "Echo: Well?"],
  ])("still goes on if a person's %s fails too", async (_, act, answer) => {
    const model = provider();
    const { chat } = await failed(model);
    await act(chat);
    expect(model.refusals).toBeGreaterThan(1);
    model.isDown = false;
    await poll(() => lastText(chat)).toBe(answer);
    expect(resultsIn(model.requests.at(-1))).toHaveLength(1);
  });

  test("does not hold up a message that was sent while it ran", async () => {
    const gate = deferred();
    const model = provider({ down: () => gate.promise });
    const chat = await answered(home(model.agent({ retry: false })));
    await poll(() => model.refusals).toBe(1);
    const sending = chat.sendMessage("Well?");
    await poll(() => chat.getState().queue).toHaveLength(1);
    model.isDown = false;
    gate.resolve(turn.error(503));
    await sending;
    expect(lastText(chat)).toBe("Echo: Well?");
  });

  test("rests for as long as its provider asks", async () => {
    const model = provider({ down: () => turn.error(429, { headers: { "retry-after": "600" } }) });
    const clock = useClock();
    const { chat, handler } = await failed(model);
    async function look(afterMs) {
      clock.now += afterMs;
      await handler?.sweep();
      await chat.renameThread(chat.getState().threadId, `Looked at ${clock.now}`);
      await chat.settled();
    }
    await look(0);
    await look(599_000);
    expect(model.refusals).toBe(1);
    model.isDown = false;
    await look(60_000);
    await poll(() => lastText(chat)).toBe("All done");
  });

  test("waits out an outage of its goal's judge, and is not written again", async () => {
    const model = Object.assign(provider(), { isDown: false });
    const judge = mockModel([turn.error(503), turn.error(503), turn.text('{"decision":"done"}')]);
    const place = home(model.agent({ goals: { model: { model: "judge", fetch: judge } } }));
    const chat = await place.open();
    await chat.setGoal("Finish the job");
    await chat.sendMessage("Go");
    await poll(() => statusesOf(chat)).toEqual(["waiting"]);
    await place.give(chat, chat.getState().tasks[0].id, { output: "42" });
    await poll(() => chat.getState().goal).toMatchObject({ status: "done", iteration: 1 });
    await poll(() => chat.getState().status).toBe("ready");
    expect(chat.getState().messages.map(textOf)).toEqual(["Go", "Under way.", "All done"]);
    expect([model.requests.length, judge.requests.length]).toEqual([3, 3]);
  });

  test("says so if it is the last that `maxTaskTurns` allows", async () => {
    for (const [maxTaskTurns, isTold] of [
      [1, true],
      [2, false],
    ]) {
      const model = Object.assign(provider(), { isDown: false });
      const chat = await answered(home(model.agent({ maxTaskTurns })));
      await poll(() => lastText(chat)).toBe("All done");
      const { content } = model.requests.at(-1).body.messages.at(-1);
      expect(content.includes("your last turn")).toBe(isTold);
    }
  });

  test("says when it goes on, and then reads the results that came meanwhile", async () => {
    const calls = turn.toolCalls([
      { name: "job", input: { at: 0 } },
      { name: "job", input: { at: 1 } },
    ]);
    const refusal = turn.error(429, { headers: { "retry-after": "600" } });
    const model = mockModel([calls, turn.text("Under way."), refusal, turn.text("Both done")]);
    const clock = useClock();
    const { open, give, handler } = home(agentOn(model, { tools: { job }, retry }));
    const chat = await open();
    await chat.sendMessage("Go");
    await poll(() => statusesOf(chat)).toEqual(["waiting", "waiting"]);
    const [first, second] = chat.getState().tasks;
    await give(chat, first.id, { output: "1" });
    await poll(() => chat.getState().error?.retryAt).toBeGreaterThanOrEqual(clock.now + 600_000);
    await give(chat, second.id, { output: "2" });
    await poll(() => statusesOf(chat)).toEqual(["done", "done"]);
    await handler?.sweep();
    await chat.settled();
    expect(model.requests).toHaveLength(3);
    clock.now = chat.getState().error.retryAt;
    await handler?.sweep();
    await chat.renameThread(chat.getState().threadId, "A change makes a page look again");
    await poll(() => lastText(chat)).toBe("Both done");
    expect([chat.getState().messages.length, resultsIn(model.requests[3]).length]).toEqual([3, 2]);
  });

  test("gives way to a person's message", async () => {
    const model = provider();
    const clock = useClock();
    const { chat, handler } = await failed(model);
    model.isDown = false;
    await chat.sendMessage("Well?");
    clock.now += 60_000;
    await handler?.sweep();
    await chat.sendMessage("Bye");
    expect(chat.getState().messages.slice(2).map(textOf)).toEqual([
      "",
      "Well?",
      "Echo: Well?",
      "Bye",
      "Echo: Bye",
    ]);
    expect(resultsIn(model.requests.at(-1))).toHaveLength(1);
  });

  test.each([
    ["the provider will never take it", { down: () => turn.error(400) }, {}],
    ["the agent has `retry: false`", {}, { retry: false }],
  ])("is not tried again if %s", async (_, behaviour, options) => {
    const model = provider(behaviour);
    const clock = useClock();
    const { chat, handler } = await failed(model, options);
    clock.now += 60_000;
    await handler?.sweep();
    await chat.renameThread(chat.getState().threadId, "A change makes a page look again");
    await chat.settled();
    expect([model.refusals, chat.getState().status]).toEqual([1, "error"]);
  });
});

test("a turn for a result that a reload cut off goes on in the next page", async () => {
  const model = provider({ down: () => turn.hold("All d") });
  const place = inPage(model.agent());
  const chat = await answered(place);
  await poll(() => lastText(chat)).toBe("All d");
  chat.dispose();
  model.isDown = false;
  const next = await place.open();
  await poll(() => lastText(next)).toBe("All done");
  expect(resultsIn(model.requests.at(-1))).toHaveLength(1);
});

// The factory is asked for the message, for the task once it has its answer, and for the turn.
test.each([
  [429, "a task", 2],
  [503, "a task", 2],
  [429, "a result's turn", 3],
])("a factory's %i for %s is reported, and its wait is kept", async (status, _, nth) => {
  const model = Object.assign(provider(), { isDown: false });
  const clock = useClock();
  const asked = [];
  const errors = [];
  function factory(_, user, { isFollowUp }) {
    asked.push(isFollowUp);
    if (asked.length !== nth) return model.agent();
    return new Response("Slow down", { status, headers: { "retry-after": "30" } });
  }
  const onError = ({ message }) => void errors.push(message);
  const place = onServer(factory, { store: memoryStore(), onError });
  const chat = await answered(place);
  await poll(() => chat.getState().error ?? chat.getState().tasks[0].retryAt).toBeDefined();
  expect(errors).toEqual(["Slow down"]);
  clock.now += 29_000;
  await place.handler.sweep();
  expect(asked).toHaveLength(nth);
  clock.now += 60_000;
  await poll(async () => (await place.handler.sweep(), lastText(chat))).toBe("All done");
  expect(asked.slice(1)).not.toContain(undefined);
});

test("Retry ends the rest of a turn that its factory refused", async () => {
  const model = Object.assign(provider(), { isDown: false });
  let count = 0;
  const refusal = () => new Response("Later", { status: 429, headers: { "retry-after": "3600" } });
  const factory = () => (++count === 3 ? refusal() : model.agent());
  const chat = await answered(onServer(factory, { store: memoryStore(), onError() {} }));
  await poll(() => chat.getState().status).toBe("error");
  await chat.resumeStream();
  await poll(() => chat.getState().messages.map(textOf)).toEqual(["Go", "Under way.", "All done"]);
  expect(chat.getState().error).toBeUndefined();
});

describe("pages that share a thread", () => {
  async function resting(down) {
    const model = provider({ down });
    const clock = useClock();
    const place = inPage(model.agent());
    place.storage.tabs = shareTabs(crypto.randomUUID());
    const chat = await answered(place);
    await poll(() => chat.getState().error?.retryAt).toBeDefined();
    await chat.settled();
    return { ...place, model, clock, chat };
  }

  test("keep to the rest that the provider asked for, even with `resume`", async () => {
    const down = () => turn.error(429, { headers: { "retry-after": "3600" } });
    const { model, clock, chat, storage } = await resting(down);
    expect(chat.getState().error.retryAt).toBe(clock.now + 3_600_000);
    chat.dispose();
    model.isDown = false;
    for (const afterMs of [3_599_000, 1_000]) {
      expect(model.requests).toHaveLength(3);
      clock.now += afterMs;
      const next = await opened({ agent: model.agent(), storage, resume: true });
      await next.renameThread(next.getState().threadId, `Looked at ${clock.now}`);
      await next.settled();
      if (afterMs === 1_000) await poll(() => lastText(next)).toBe("All done");
      next.dispose();
    }
  });

  test("make one try between them after each rest, which doubles", async () => {
    const { model, clock, chat, open } = await resting();
    const chats = [chat, await open(), await open()];
    for (const restMs of [2_000, 4_000, 8_000]) {
      clock.now = chat.getState().error.retryAt;
      await Promise.all(chats.map((one) => one.renameThread(one.getState().threadId, `${restMs}`)));
      for (const one of chats)
        await poll(() => one.getState().error?.retryAt).toBe(clock.now + restMs);
      await Promise.all(chats.map((one) => one.settled()));
    }
    expect(model.refusals).toBe(4);
  });

  test("end a rest for want of a connection when one of them opens", async () => {
    const { model, clock, chat, open } = await resting(() => {
      throw new TypeError("Failed to fetch");
    });
    chat.dispose();
    model.isDown = false;
    clock.now += 1;
    const next = await open();
    await poll(() => lastText(next)).toBe("All done");
  });
});

test.each([
  ["by itself", false, "All done"],
  ["after a person's message", true, "Echo: Well?"],
])("a turn for a result, %s, goes on after a look at another thread", async (_, writes, answer) => {
  const failures = writes ? 2 : 0;
  const down = () => (model.refusals > failures ? turn.hold("All d") : turn.error(503));
  const model = provider({ down });
  const clock = useClock();
  const chat = await answered(inPage(model.agent()));
  if (writes) {
    await poll(() => chat.getState().status).toBe("error");
    await chat.sendMessage("Well?");
  }
  await poll(() => ((clock.now += 1_000), lastText(chat))).toBe("All d");
  const { threadId } = chat.getState();
  await chat.newThread();
  model.isDown = false;
  await chat.switchThread(threadId);
  await poll(() => ((clock.now += 1_000), lastText(chat))).toBe(answer);
  expect(resultsIn(model.requests.at(-1))).toHaveLength(1);
});

test("with `retry: false`, a page that opens the thread does not try again either", async () => {
  const model = provider();
  const clock = useClock();
  const place = inPage(model.agent({ retry: false }));
  const chat = await answered(place);
  await poll(() => chat.getState().status).toBe("error");
  await chat.settled();
  chat.dispose();
  const next = await place.open();
  for (const title of ["A change makes a page look", "And again"]) {
    await next.settled();
    clock.now += 60_000;
    await next.renameThread(next.getState().threadId, title);
  }
  await next.settled();
  expect(model.refusals).toBe(1);
});

describe("a message from server code", () => {
  async function failed(options) {
    const model = provider();
    const clock = useClock();
    const store = memoryStore();
    const finished = [];
    const asked = [];
    const factory = (_, user, { isFollowUp, context }) => {
      asked.push([isFollowUp, context]);
      return model.agent();
    };
    const onFinish = ({ result }) => void finished.push(result.status);
    const start = () => onServer(factory, { store, onFinish });
    const first = start();
    const thread = first.handler.thread("u", "order");
    await thread.send("Shipped", { context: "pro", ...options });
    const isIdle = async () => !(await store.read("u", "order", 0)).thread.lease;
    const ended = (count) =>
      poll(async () => [finished.length, await isIdle()]).toEqual([count, true]);
    const dueAt = async () =>
      JSON.parse((await store.read("u", "order", 0)).thread.data).retry.tries.rest.until;
    await ended(1);
    return { dueAt, model, clock, start, first, thread, finished, asked, ended, store };
  }

  test.each([{}, { hidden: true }])("is answered by another process later: %j", async (options) => {
    const { model, clock, start, first, finished, asked, ended, dueAt } = await failed(options);
    await first.handler.close();
    model.isDown = false;
    clock.now = await dueAt();
    const { handler, open } = start();
    await handler.sweep();
    await ended(2);
    expect(finished).toEqual(["error", "complete"]);
    expect(asked).toEqual([
      [undefined, "pro"],
      [true, "pro"],
    ]);
    const chat = await open();
    expect([lastText(chat), chat.getState().error]).toEqual(["Echo: Shipped", undefined]);
  });

  test("is still answered if the user's own message fails after it", async () => {
    const { model, clock, first, ended, dueAt } = await failed();
    const chat = await first.open();
    await chat.sendMessage("Well?");
    await ended(2);
    model.isDown = false;
    clock.now = await dueAt();
    await first.handler.sweep();
    await poll(() => lastText(chat)).toMatch(/^Echo: .*Well\?$/s);
  });

  test("rests twice as long each time, and is given up with its request deleted", async () => {
    const { model, clock, first, ended, store, dueAt } = await failed();
    for (let count = 0; count < 15; count++) {
      expect(await dueAt()).toBeGreaterThanOrEqual(clock.now + 1_000 * 2 ** count);
      await first.handler.sweep();
      expect(model.refusals).toBe(count + 1);
      clock.now = await dueAt();
      await first.handler.sweep();
      await ended(count + 2);
    }
    clock.now += 365 * 86_400_000;
    await first.handler.sweep();
    expect(model.refusals).toBe(16);
    const { items } = await store.read("u", "order", 0);
    expect(items.filter(({ id, data }) => id.startsWith("request:") && data)).toEqual([]);
  });

  test.each([
    ["a person has taken over", (thread) => thread.setAutoReply(false)],
    ["staff have answered it", (thread) => thread.append("It is on its way.")],
  ])("is not answered later if %s", async (_, act) => {
    const { model, clock, first, thread } = await failed();
    const chat = await first.open();
    expect(chat.getState().error.retryAt).toBeDefined();
    await act(thread);
    await poll(() => chat.getState().error?.retryAt).toBeUndefined();
    clock.now += 60_000;
    await first.handler.sweep();
    await first.handler.close();
    expect(model.requests).toHaveLength(1);
  });
});

test.each([
  ["regenerates", (chat) => chat.regenerate()],
  ["edits", (chat) => chat.sendMessage({ text: "Hey", messageId: chat.getState().messages[0].id })],
  ["shows another version", (chat, firstId) => chat.switchBranch(firstId)],
])("a hidden message that waits for a retry is answered once if the user %s", async (_, act) => {
  const model = Object.assign(provider(), { isDown: false });
  useClock();
  const contexts = [];
  const factory = (_, user, { context }) => (contexts.push(context), model.agent());
  const onError = vi.fn();
  const { open, handler } = onServer(factory, { store: memoryStore(), onError });
  const chat = await open();
  await chat.sendMessage("Hello");
  const firstId = chat.getState().messages[1].id;
  await chat.regenerate();
  model.isDown = true;
  await handler
    .thread("u", chat.getState().threadId)
    .send("Shipped", { hidden: true, context: "hook" });
  await poll(() => onError.mock.calls.length > 0 && chat.getState().status).toMatch(/ready|error/);
  await chat.settled();
  model.isDown = false;
  await act(chat, firstId);
  await poll(() => lastText(chat)).toBe("Echo: Shipped");
  expect(JSON.stringify(model.requests.at(-1).body).match(/Shipped/g)).toHaveLength(1);
  expect([chat.getState().messages.length, contexts.at(-1)]).toEqual([3, "hook"]);
});

describe("a hidden message whose turn has failed", () => {
  async function failed(hidden) {
    const model = Object.assign(provider(), { isDown: false });
    const clock = useClock();
    const place = onServer(model.agent());
    const chat = await place.open();
    await chat.sendMessage("Hello");
    const versionIds = [chat.getState().messages[1].id];
    await chat.regenerate();
    versionIds.push(chat.getState().messages[1].id);
    const { threadId } = chat.getState();
    const stored = async () => JSON.parse((await place.store.read("u", threadId, 0)).thread.data);
    const rests = () => poll(stored).toMatchObject({ queue: [], retry: expect.anything() });
    model.isDown = true;
    const send = (text) => place.threadOf(chat).send(text, { hidden: true, key: text });
    for (const text of hidden) await send(text).then(rests);
    await chat.settled();
    return { ...place, model, clock, chat, versionIds, rests, send };
  }

  test("is there once and in order, however often the user changes versions", async () => {
    const { model, clock, chat, handler, versionIds, rests, send } = await failed(["W1", "W2"]);
    for (let count = 0; count < 5; count++) {
      await chat.switchBranch(versionIds[count % 2]);
      await rests();
    }
    await send("W1");
    model.isDown = false;
    clock.now += 60_000;
    await handler.sweep();
    await poll(() => lastText(chat)).toMatch(/^Echo: .*W2$/s);
    expect(JSON.stringify(model.requests.at(-1).body.messages).match(/W\d/g)).toEqual(["W1", "W2"]);
  });

  test("stays on its branch once its turn has run a tool", async () => {
    const pay = vi.fn(() => "Paid");
    const turns = [turn.text("Hi"), turn.toolCall("pay"), turn.error(503), turn.text("Hi again")];
    const model = mockModel(turns);
    useClock();
    const { open, threadOf, handler } = onServer(
      agentOn(model, { tools: { pay: simpleTool(pay) }, retry }),
    );
    const chat = await open();
    await chat.sendMessage("Hello");
    await threadOf(chat).send("Pay", { hidden: true });
    await poll(async () => (await open()).getState().error?.retryAt).toBeDefined();
    await chat.editMessage(chat.getState().messages[0].id, "Hey");
    await handler.close();
    expect([lastText(chat), model.requests.length, pay.mock.calls.length]).toEqual([
      "Hi again",
      4,
      1,
    ]);
  });
});

test("a turn that server code has answered a call of is tried again", async () => {
  const pay = vi.fn(() => "Paid");
  const model = mockModel([turn.toolCall("pay"), turn.error(503), turn.text("It is paid.")]);
  const tools = { pay: simpleTool(pay, { needsApproval: true }) };
  const { open, handler } = onServer(agentOn(model, { tools, retry }));
  const chat = await open();
  await chat.sendMessage("Pay");
  const { threadId, pending } = chat.getState();
  await handler.thread("u", threadId).answer(pending[0].toolCallId, { approved: true });
  await poll(() => lastText(chat)).toBe("It is paid.");
  expect(pay).toHaveBeenCalledOnce();
});

test("a person's own turn is left for them to retry", async () => {
  const model = provider();
  const clock = useClock();
  const { open, handler } = onServer(model.agent());
  const chat = await open();
  await chat.sendMessage("Hello");
  clock.now += 60_000;
  await handler.sweep();
  await handler.close();
  expect(model.requests).toHaveLength(1);
});
