// What a later turn does must not grow with its history. These tests count work, not time.

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createChat } from "millrace";
import { createHandler, memoryStore, signHistory, threadsOf } from "millrace/server";
import { turn } from "millrace/testing";
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { callsOf, DIALECTS, roundTrip, sent, setUp, simpleTool } from "../support/agent.js";
import { loadKeeping } from "../support/keeping.js";

const SECRET = "a secret that is long enough to sign with";
const USER = "miller";
const PNG = `data:image/png;base64,${btoa("\x89PNG\r\n\x1a\n\0\0\0\rIHDR".padEnd(300, "x"))}`;
const FILES = [
  { type: "file", mediaType: "image/png", url: PNG },
  { type: "file", mediaType: "text/csv", url: `data:text/csv;base64,${btoa("a,b\n".repeat(99))}` },
];
const GOAL_MARK = {
  type: "custom",
  kind: "millrace.goal",
  providerMetadata: { goal: { feedback: "Go on." } },
};

beforeAll(loadKeeping);
afterEach(() => void vi.restoreAllMocks());

const text = (words) => ({ type: "text", text: words });
const question = (id) => ({ id, role: "user", parts: [text("And then?")] });
let conversations = 0;

/** Text, reasoning and calls throughout. Files and a goal's mark come early, so all else follows them. */
function historyOf(length) {
  const name = `c${++conversations}-`;
  const reply = (at) => [
    { type: "step-start" },
    { type: "reasoning", text: "Look it up." },
    {
      type: "tool-look",
      toolCallId: `earlier${at}`,
      state: "output-available",
      input: { at },
      output: { found: `"Row" ${at} 😀\n`.repeat(30) },
    },
    ...(at === 3 ? [GOAL_MARK] : []),
    { type: "step-start" },
    text(`Answer ${at}.`),
  ];
  return Array.from({ length }, (_, at) => ({
    id: name + at,
    role: at % 2 ? "assistant" : "user",
    parts: at % 2 ? reply(at) : [...(at === 2 ? FILES : []), text(`Question ${at}?`)],
  }));
}

/** Each turn has a call, and then an answer. */
function answering(options = {}) {
  const next = (_, index) => (index % 2 ? turn.text("Yes") : turn.toolCall("look"));
  return setUp(next, { tools: { look: simpleTool(() => "A cat") }, ...options });
}

function post(body) {
  const headers = { "content-type": "application/json" };
  // A text would be encoded only once it is read, and count as the handler's work.
  const bytes = Buffer.from(JSON.stringify(body));
  return new Request("http://app.test/", { method: "POST", headers, body: bytes });
}

function handlerOf(agent, options = {}) {
  const handler = createHandler(agent, { secret: SECRET, authorize: () => USER, ...options });
  onTestFinished(() => handler.close());
  return handler;
}

/** Each sets a conversation up. What it gives sets a turn up, and gives the work to count. */
const SURFACES = {
  "a chat"(agent, messages) {
    const chat = createChat({ agent, messages });
    onTestFinished(chat.dispose);
    return () => () => chat.sendMessage("And then?");
  },
  "agent.stream"(agent, messages) {
    return () => async () => ({ messages } = await agent.stream("And then?", { messages }).result);
  },
  async "a handler with a store"(agent, messages) {
    const store = memoryStore();
    await threadsOf(store, USER).import(messages, { id: "thread" });
    const handler = handlerOf(agent, { store });
    let parentId = messages.at(-1).id;
    return async () => {
      const [{ revision: since }] = await store.list(USER, 1);
      const ids = { threadId: "thread", requestId: `request${since}`, replyId: `reply${since}` };
      const add = [question(`question${since}`)];
      const request = post({ millrace: { op: "send", ...ids, parentId, since, add } });
      parentId = ids.replyId;
      return async () => (await handler(request)).text();
    };
  },
  async "a stateless handler"(agent, history) {
    const onFinish = ({ result }) => void (history = result.messages);
    const handler = handlerOf(agent, { onFinish });
    return async () => {
      const messages = await signHistory(history, { secret: SECRET, userId: USER });
      const request = post({ messages: [...messages, question(`question${messages.length}`)] });
      return async () => (await handler(request)).text();
    };
  },
};

/** The characters that cross into wasm and out of it, and the signatures that are verified. */
async function workOfWarmTurn(surface, length, options) {
  const { agent, requests } = answering(options);
  const nextTurn = await SURFACES[surface](agent, historyOf(length));
  for (let turns = 0; turns < 3; turns++) await (await nextTurn())();
  const work = await nextTurn();
  const encode = vi.spyOn(TextEncoder.prototype, "encode");
  const decode = vi.spyOn(TextDecoder.prototype, "decode");
  const verify = vi.spyOn(crypto.subtle, "verify");
  await work();
  // Only a request's body is decoded as a stream.
  const taken = decode.mock.calls.filter(([, settings]) => !settings?.stream);
  const counts = {
    given: encode.mock.calls.reduce((sum, [given = ""]) => sum + given.length, 0),
    taken: taken.reduce((sum, [bytes]) => sum + (bytes?.byteLength ?? 0), 0),
    verified: verify.mock.calls.length,
  };
  vi.restoreAllMocks();
  expect(requests).toHaveLength(8);
  expect(sent(requests[7])).toMatch(new RegExp(`Question 0.*Go on.*Answer ${length - 1}.*A cat`));
  return counts;
}

async function expectNoGrowth(surface, options?) {
  const few = await workOfWarmTurn(surface, 100, options);
  const many = await workOfWarmTurn(surface, 1_000, options);
  expect(few.given).toBeGreaterThan(0);
  expect(few.taken).toBeGreaterThan(0);
  // Only some numbers have more digits.
  for (const name of Object.keys(few)) expect(many[name], name).toBeLessThan(few[name] * 1.02 + 1);
}

describe("a turn after 1,000 messages costs what one after 100 does", () => {
  test.each(Object.keys(SURFACES))("through %s", (surface) => expectNoGrowth(surface));

  test.each(DIALECTS)("to %s", (dialect) => expectNoGrowth("a chat", { dialect }));

  test("with a hook, which gives copies", () =>
    expectNoGrowth("a chat", { hooks: { transformMessages: (messages) => messages } }));

  test("with compaction", () =>
    expectNoGrowth("a chat", { compaction: { contextWindow: 1_000_000 } }));

  test("in what a chat's loop reads of old messages", async () => {
    async function readsIn(length) {
      let reads = 0;
      const counted = (value) => new Proxy(value, { get: (own, name) => (reads++, own[name]) });
      const messages = historyOf(length).map((message) =>
        counted({ ...message, parts: message.parts.map(counted) }),
      );
      const { agent } = setUp(() => turn.text("Yes"));
      const send = SURFACES["a chat"](agent, messages)();
      await send();
      await send();
      reads = 0;
      await send();
      return reads;
    }
    expect(await readsIn(1_000)).toBe(await readsIn(100));
  });
});

describe("what is kept changes nothing", () => {
  test("when an app changes its messages in place between turns", async () => {
    const { agent, requests } = setUp(() => turn.text("Yes"));
    const messages = historyOf(100);
    const output = (at) => messages[at].parts[2].output;
    const day = new Date(0);
    const changes = [
      () => {},
      () => {},
      () => (output(11).found = "Nothing"),
      () => (output(13).more = [1, 2]),
      () => output(13).more.pop(),
      () => (messages[13].parts[2].output = { more: [1], found: output(13).found }),
      () => delete output(13).found,
      () => (output(15).day = day),
      () => day.setFullYear(2000),
      () => (output(17).toJSON = () => day.getFullYear()),
      () => day.setFullYear(2001),
      () => (output(21).list = Object.assign([], { toJSON: () => day.getFullYear() })),
      () => day.setFullYear(2002),
      () => Object.defineProperty(output(23), "toJSON", { value: () => day.getFullYear() }),
      () => day.setFullYear(2003),
      () => messages[19].parts.pop(),
      () => (messages[20].role = "system"),
      () => messages.splice(30, 2),
    ];
    for (const [at, change] of changes.entries()) {
      change();
      await agent.send("And then?", { messages });
      // Under another first id, nothing has been kept.
      const [first, ...rest] = roundTrip(messages);
      await agent.send("And then?", { messages: [{ ...first, id: `fresh${at}` }, ...rest] });
      expect(sent(requests.at(-2)), String(change)).toBe(sent(requests.at(-1)));
    }
  });

  test("in the error for a result that holds itself", async () => {
    const { agent } = setUp(() => turn.text("Yes"));
    const messages = historyOf(100);
    for (let turns = 0; turns < 3; turns++) await agent.send("And then?", { messages });
    const { output } = messages[11].parts[2];
    output.self = output;
    await expect(agent.send("And then?", { messages })).rejects.toThrow(/circular/);
  });

  test("in how long an app's own messages live", async () => {
    setFlagsFromString("--expose-gc");
    const collectGarbage = runInNewContext("gc");
    const { agent } = setUp(() => turn.text("Yes"));
    async function converse() {
      const messages = historyOf(100);
      messages[0].metadata = { drawing: "large" };
      for (let turns = 0; turns < 3; turns++) await agent.send("And then?", { messages });
      return new WeakRef(messages[0].metadata);
    }
    const metadata = await converse();
    await expect.poll(() => (collectGarbage(), !metadata.deref())).toBe(true);
  });

  test("in which ids a model's calls may have", async () => {
    const calling = (id) => [turn.toolCalls([{ name: "look", input: {}, id }]), turn.text("Yes")];
    const turns = ["new", "earlier5", "new", "last", "last"].flatMap(calling);
    const { agent } = setUp(turns, { tools: { look: simpleTool(() => "A cat") } });
    const chat = createChat({ agent, messages: historyOf(100) });
    const idAfter = async (action) => (await action, callsOf(chat.getState())[0].toolCallId);
    expect(await idAfter(chat.sendMessage("One"))).toBe("new");
    expect(await idAfter(chat.sendMessage("Two"))).toMatch(/^call_/);
    expect(await idAfter(chat.sendMessage("Three"))).toMatch(/^call_/);
    expect(await idAfter(chat.sendMessage("Four"))).toBe("last");
    expect(await idAfter(chat.regenerate())).toBe("last");
  });

  test("in what a stateless handler believes", async () => {
    const { agent, requests } = setUp(() => turn.text("Yes"));
    const onUnverified = vi.fn();
    let user = USER;
    const handler = handlerOf(agent, { authorize: () => user, onUnverified });
    const messages = await signHistory(historyOf(100), { secret: SECRET, userId: USER });
    const send = async () =>
      (await handler(post({ messages: [...messages, question("q")] }))).text();
    for (let turns = 0; turns < 3; turns++) await send();
    expect(onUnverified).not.toHaveBeenCalled();

    messages[11].parts[2].output.found = "Altered";
    await send();
    expect(onUnverified).toHaveBeenCalledOnce();
    expect(sent(requests.at(-1))).not.toContain("Altered");

    user = "baker";
    onUnverified.mockClear();
    await send();
    expect(onUnverified.mock.calls.filter(([{ kind }]) => kind === "call")).toHaveLength(50);
    expect(sent(requests.at(-1))).not.toContain("Row");
  });
});
