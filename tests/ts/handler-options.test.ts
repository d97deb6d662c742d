// What a stateless handler offers an app that bills, limits and restricts its users.

import { createChat, ToolError } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, signHistory } from "millrace/server";
import { turn } from "millrace/testing";
import { subagent } from "millrace/tools";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  callsOf,
  collect,
  deferred,
  delta,
  failure,
  finish,
  ofType,
  partsOf,
  roundTrip,
  sent,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";
import { post, secret, served, user } from "../support/handler.js";
import { clientOf } from "../support/surfaces.js";

const failing = (error) => simpleTool(() => Promise.reject(error));

test("the factory gets the body and the thread's id", async () => {
  const factory = vi.fn(() => setUp([turn.text("Hi")]).agent);
  const chat = createChat({
    agent: clientOf(createHandler(factory, { secret, authorize: () => "user" }), {
      body: { page: "/cart" },
    }),
  });
  await chat.sendMessage("Hi", { body: { order: 7 } });
  expect(factory.mock.calls[0][2]).toMatchObject({
    body: { page: "/cart", order: 7 },
    threadId: chat.getState().threadId,
  });
});

test.each([{}, { threads: "server" }])(
  "a Response from authorize reaches a chat with its status and wait: %j",
  async (options) => {
    const authorize = () =>
      new Response("Slow down", { status: 429, headers: { "retry-after": "30" } });
    const chat = createChat({ agent: clientOf(served([], {}, { authorize }).handler, options) });
    await chat.sendMessage("Hi");
    expect(chat.getState().error).toMatchObject({
      status: 429,
      code: "rate_limited",
      retryAfterMs: 30_000,
      message: expect.stringContaining("Slow down"),
    });
    chat.dispose();
  },
);

test("the page learns the models, modes and `always` from its first reply, and may choose no other model", async () => {
  const options = { allow: ["model", "mode", "always"], models: ["test", "big"] };
  const { client, handler, requests } = served(
    () => turn.text("Hi"),
    { modes: { ask: {}, act: {} } },
    options,
  );
  const chat = createChat({ agent: client });
  await chat.sendMessage("One");
  expect(handler).toHaveBeenCalledOnce();
  await chat.setModel("big");
  expect(chat.getState()).toMatchObject({
    models: ["test", "big"],
    mode: "ask",
    modes: [{ id: "ask" }, { id: "act" }],
    abilities: { always: true },
  });
  await chat.sendMessage("Two");
  await chat.setModel("dear");
  await chat.sendMessage("Three");
  expect(chat.getState().error).toMatchObject({
    status: 400,
    message: expect.stringContaining("one of test, big"),
  });
  expect(requests.map(({ body }) => body.model)).toEqual(["test", "big"]);

  const closed = createChat({
    agent: served([turn.text("Hi")], { modes: { ask: {} } }, { models: ["big"] }).client,
  });
  await closed.sendMessage("One");
  expect([
    closed.getState().models,
    closed.getState().modes,
    closed.getState().abilities.always,
  ]).toEqual([undefined, [], false]);
});

describe("onFinish", () => {
  test("is awaited before the page hears of the end", async () => {
    const [called, gate, order] = [deferred(), deferred(), []];
    const onFinish = (run) => (called.resolve(run), gate.promise.then(() => order.push("billed")));
    const { client } = served([turn.text("Hi")], {}, { onFinish, authorize: () => "u" });
    const sending = client.send("Hi").then(() => order.push("ended"));
    expect(await called.promise).toMatchObject({
      userId: "u",
      model: "test",
      usage: { outputTokens: 5 },
      result: { text: "Hi" },
    });
    await new Promise(setImmediate);
    gate.resolve();
    await sending;
    expect(order).toEqual(["billed", "ended"]);
  });

  test.each([
    ["aborted", turn.hold("So far"), { estimated: true }],
    ["error", turn.text("So far", { cut: true }), { estimated: true }],
    ["paused", turn.toolCall("pay"), { outputTokens: 5 }],
  ])("hears of a run that ends as %s, inside waitUntil", async (status, answer, usage) => {
    const [onFinish, waitUntil] = [vi.fn(), vi.fn()];
    const tools = { pay: simpleTool(() => 1, { needsApproval: true }) };
    const { client } = served([answer], { tools }, { onFinish, waitUntil });
    const run = client.stream("Hi", {
      onEvent: ({ type }) => type === "text.delta" && status === "aborted" && run.abort(),
    });
    await collect(run);
    await waitUntil.mock.calls[0][0];
    expect(onFinish.mock.calls).toMatchObject([[{ usage, result: { status } }]]);
  });
});

describe("a tool's real error", () => {
  const turns = [
    turn.toolCalls([{ name: "fail" }, { name: "safe" }]),
    turn.text("Sorry"),
    turn.text("Yes"),
  ];
  const tools = {
    fail: failing(new Error("INTERNAL é")),
    safe: failing(new ToolError("No such order")),
  };

  test("is read by the model in later turns, and crosses the page encrypted", async () => {
    const onError = vi.fn();
    const { messages } = await served(turns, { tools }, { onError }).client.send("Go");
    expect(callsOf({ messages }).map(({ errorText }) => errorText)).toEqual([
      "An error occurred.",
      "No such order",
    ]);
    const sealed = callsOf({ messages })[0].toolMetadata.millrace.signature.split(".")[2];
    expect(JSON.stringify(messages) + atob(sealed)).not.toContain("INTERNAL");
    expect(onError).toHaveBeenCalledOnce();

    const later = served([turn.text("Yes")], {}, { secret: [`newer ${secret}`, secret] });
    const { events } = await collect(
      later.client.stream("And?", { messages: roundTrip(messages) }),
    );
    expect(sent(later.requests[0])).toContain("INTERNAL é");
    expect(JSON.stringify(events)).not.toContain("INTERNAL");
  });

  test.each([
    [
      "altered",
      ({ millrace }) => (millrace.signature = millrace.signature.replace(/(.*\.)..../, "$1AAAA")),
    ],
    ["passed off as an answer, which is echoed", ({ millrace }) => (millrace.replied = true)],
  ])("stays hidden when its record is %s", async (_, alter) => {
    const { client, requests } = served(turns, { tools, maxSteps: 1 });
    const messages = roundTrip((await client.send("Go")).messages);
    alter(callsOf({ messages })[0].toolMetadata);
    const { events, result } = await collect(client.resume(messages));
    expect(JSON.stringify(events) + sent(requests[1])).not.toContain("INTERNAL");
    expect(result.text).toBe("Sorry");
  });

  test("is read by a sub-agent after its pause", async () => {
    const pay = simpleTool(() => "paid", { needsApproval: true });
    const child = setUp(
      [turn.toolCall("fail"), turn.toolCall("pay", {}, { id: "p" }), turn.text("Paid")],
      { tools: { ...tools, pay } },
    );
    const helper = subagent({ agent: child.agent, description: "Pays" });
    const { client } = served([turn.toolCall("helper", { task: "Pay" }), turn.text("Done")], {
      tools: { helper },
    });
    const { messages } = await client.send("Go");
    const { events } = await collect(
      client.resume(roundTrip(messages), { replies: [{ toolCallId: "p", approved: true }] }),
    );
    expect(sent(child.requests[2])).toContain("INTERNAL");
    expect(JSON.stringify(events)).not.toContain("INTERNAL");
  });
});

test("a history that the app has signed is trusted, and the app hears of one that is not", async () => {
  const call = {
    type: "tool-weather",
    toolCallId: "c",
    state: "output-available",
    input: {},
    output: { at: new Date(0) },
  };
  const history = [user("Weather?"), { id: "a", role: "assistant", parts: [call] }];
  const onUnverified = vi.fn();
  const { client, requests } = served(
    () => turn.text("Yes"),
    {},
    { authorize: () => "u", onUnverified },
  );
  await client.send("Sure?", { messages: await signHistory(history, { secret, userId: "u" }) });
  expect([sent(requests[0]).includes("1970"), onUnverified.mock.calls]).toEqual([true, []]);
  await client.send("Sure?", { messages: await signHistory(history, { secret, userId: "other" }) });
  expect(sent(requests[1])).not.toContain("1970");
  expect(onUnverified.mock.calls).toEqual([
    [{ userId: "u", messageId: "a", kind: "call", toolCallId: "c", reason: "invalid" }],
  ]);
});

describe("a history past the limit fails no turn", () => {
  const answer = ({ body }) =>
    body.messages.at(-1).role === "user" ? turn.toolCall("read") : turn.text("Ok");
  const tools = { read: simpleTool(() => "é".repeat(2_000)) };
  async function converse(agent) {
    const chat = createChat({ agent });
    for (let at = 0; at < 12; at++) {
      await chat.sendMessage(`Page ${at}`);
      expect(chat.getState().error).toBeUndefined();
    }
    expect(chat.getState()).toMatchObject({
      messages: Array(24).fill({}),
      notices: [{ text: expect.stringContaining("too large") }],
    });
  }

  test("of bytes: old results go before any words do", async () => {
    const { client, requests, handler } = served(answer, { tools }, { maxBodyBytes: 20_000 });
    await converse(client);
    expect(sent(requests.at(-2))).toMatch(/Page 0.*left out.*éé.*Page 11/);
    expect(handler).toHaveBeenCalledTimes(13);
  });

  test("of messages", async () => {
    const { client, requests } = served(answer, { tools }, { maxMessages: 5 });
    await converse(client);
    expect(sent(requests.at(-1)).match(/Page \d+/g)).toEqual(["Page 9", "Page 10", "Page 11"]);
  });

  test("of a proxy that does not name it", async () => {
    const { handler } = served(answer, { tools });
    const fetch = async (url, init) =>
      init.body.length > 20_000
        ? new Response("Too large", { status: 413 })
        : handler(new Request(url, init));
    await converse(connect({ protocol: "millrace", url: "http://app.test/", fetch }));
  });
});

test("20,000 messages are admitted, and what would stall the server is refused by name", async () => {
  const { handler } = served([turn.text("Hi")]);
  const many = (count) => Array.from({ length: count }, (_, at) => user("Hi", `${at}`));
  expect(await (await post(handler, { messages: many(20_000) })).text()).toContain(
    '"status":"complete"',
  );
  for (const [body, reason] of [
    [{ messages: many(25_001) }, "25000 messages"],
    [{ messages: many(1), more: Array(2_000_000).fill(0) }, "values"],
    [
      { messages: [{ ...user("Hi"), parts: Array(100_001).fill({ type: "step-start" }) }] },
      "parts",
    ],
  ]) {
    const response = await post(handler, body);
    expect([response.status, await response.text()]).toEqual([
      413,
      expect.stringContaining(reason),
    ]);
  }
});

test("a slow reader is not blamed on the provider", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  try {
    const fetch = streaming(() => [
      ...Array(300).fill(delta({ content: "x".repeat(10_000) })),
      finish(),
    ]);
    const response = await post(
      createHandler(agentOn(fetch, { timeouts: { idleMs: 1_000 } }), {
        secret,
        authorize: () => "user",
      }),
      { messages: [user("Hi")] },
    );
    while (fetch.seen.bytes < 1e6) await new Promise(setImmediate);
    await new Promise(setImmediate);
    vi.advanceTimersByTime(5_000);
    expect(fetch.seen.bytes).toBeLessThan(3e6);
    expect(await response.text()).toContain('"status":"complete"');
  } finally {
    vi.useRealTimers();
  }
});

test("a stateless handler names threads, and hears of ratings", async () => {
  const onFeedback = vi.fn();
  const chat = createChat({
    agent: served([turn.text("Hi"), turn.text("A greeting")], {}, { titles: true, onFeedback })
      .client,
  });
  await chat.sendMessage("Hello");
  await chat.settled();
  const { threads, threadId, messages } = chat.getState();
  expect(threads).toMatchObject([{ title: "A greeting" }]);
  await chat.rateMessage(messages[1].id, "up");
  expect(onFeedback.mock.calls).toMatchObject([
    [{ threadId, messageId: messages[1].id, rating: "up" }],
  ]);
  expect(partsOf({ messages: [onFeedback.mock.calls[0][0].message] })).toMatchObject([
    { text: "Hi" },
  ]);
});

test.each([
  [[], 1],
  [["requests"], 2],
])("with allow: %j, a page that asks sees %i requests", async (allow, count) => {
  const { client } = served([turn.text("Hi")], { token: "sk-secret-key" }, { allow });
  const { events } = await collect(client.stream("Hi", { includeRequests: true }));
  expect(ofType(events, "request")).toHaveLength(count);
  expect(JSON.stringify(events)).not.toContain("sk-secret-key");
});

test("a refusal from the factory may be shown", async () => {
  const handler = createHandler(() => Promise.reject(new ToolError("Upgrade your plan")), {
    authorize: () => "user",
    secret,
  });
  expect((await failure(clientOf(handler).send("Hi"))).message).toContain("Upgrade your plan");
});
