// A client posts a new message as soon as it can, also while its core is still loading.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { configureWasm, createChat } from "millrace";
import { connect } from "millrace/remote";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred, partsOf } from "../support/agent.js";
import { sse } from "./support.js";

const binary = readFileSync(createRequire(import.meta.url).resolve("millrace/remote.wasm"));
const reply = sse(
  { type: "text-start", id: "0" },
  { type: "text-delta", id: "0", delta: "Hello" },
  { type: "text-end", id: "0" },
  { type: "finish" },
);

/** A chat whose core loads only when the test says so. */
function setUp(answer = () => new Response(reply), { protocol = "ai-sdk", ...options } = {}) {
  const compiling = deferred();
  const loaded = deferred();
  const posted = deferred();
  const { compile } = WebAssembly;
  vi.spyOn(WebAssembly, "compile").mockImplementationOnce(async (bytes) => {
    compiling.resolve();
    return compile((await loaded.promise) ?? bytes);
  });
  configureWasm({ remote: new Uint8Array(binary) });
  onTestFinished(() => {
    configureWasm({ remote: undefined });
    vi.restoreAllMocks();
  });
  const fetch = vi.fn(async (_, init) => {
    posted.resolve(init);
    return answer();
  });
  const agent = connect({ protocol, url: "/api/chat", token: "a-secret-token", fetch });
  const chat = createChat({ agent, ...options });
  return {
    chat,
    fetch,
    compiling: compiling.promise,
    posted: posted.promise,
    load: loaded.resolve,
  };
}

test("the reply waits for the core", async () => {
  const { chat, posted, load } = setUp();
  const sending = chat.sendMessage("Hi");
  await posted;
  load();
  await sending;
  expect(partsOf(chat.getState())).toMatchObject([{ text: "Hello" }]);
});

test.each([
  ["a refusal", () => new Response("Not a-secret-token", { status: 403 }), "forbidden"],
  ["a failed connection", () => Promise.reject(new Error("Not a-secret-token")), "network"],
])("%s that comes first is still worded without the credentials", async (_, answer, code) => {
  const { chat, posted, load } = setUp(answer);
  const sending = chat.sendMessage("Hi");
  await posted;
  await new Promise(setImmediate);
  load();
  await sending;
  const message = expect.stringContaining("Not [redacted]");
  expect(chat.getState().error).toMatchObject({ code, message });
});

test("Stop ends the request without waiting for the core", async () => {
  const { chat, posted, load } = setUp();
  const sending = chat.sendMessage("Hi");
  const { signal } = await posted;
  await chat.stop();
  await sending;
  expect([signal.aborted, chat.getState().status]).toEqual([true, "ready"]);
  load();
});

test("a core that cannot load ends the request, and fails the run", async () => {
  const { chat, posted, load } = setUp();
  const sending = chat.sendMessage("Hi");
  const { signal } = await posted;
  load(new Uint8Array(8));
  await sending;
  expect([signal.aborted, chat.getState().error.code]).toEqual([true, "wasm"]);
});

test("a listener can still stop the run at `run.start`, before anything is posted", async () => {
  const onEvent = ({ type }) => type === "run.start" && chat.stop();
  const { chat, fetch, compiling, load } = setUp(undefined, { protocol: "ag-ui", onEvent });
  const sending = chat.sendMessage("Hi");
  await compiling;
  await new Promise(setImmediate);
  load();
  await sending;
  expect(fetch).not.toHaveBeenCalled();
});

test("a turn is posted before the microtask in which a framework would render it", async () => {
  const order = [];
  const fetch = async () => (order.push("post"), new Response(reply));
  const agent = connect({ protocol: "ai-sdk", url: "/api/chat", token: "a-token", fetch });
  const chat = createChat({ agent });
  await chat.sendMessage("Hi");
  order.length = 0;
  chat.subscribe(({ status }) => {
    if (status === "submitted") queueMicrotask(() => order.push("render"));
  });
  await chat.sendMessage("Again");
  expect(order.slice(0, 2)).toEqual(["post", "render"]);
});

test("a `fetch` that stops the chat at once has its request aborted", async () => {
  const signals = [];
  async function fetch(_, { signal }) {
    if (signals.push(signal) === 2) void chat.stop();
    return new Response(reply);
  }
  const chat = createChat({ agent: connect({ protocol: "ai-sdk", url: "/api/chat", fetch }) });
  await chat.sendMessage("Hi");
  await chat.sendMessage("Again");
  expect([signals[1].reason.message, chat.getState().status]).toEqual(["stop", "ready"]);
  expect(chat.getState().messages.at(-1).role).toBe("user");
});

test("a page that readies itself for a first turn calls none of the app's code", async () => {
  vi.stubGlobal("document", new EventTarget());
  onTestFinished(() => vi.unstubAllGlobals());
  const called = vi.fn();
  const hooks = { fetch: called, token: called, headers: called, body: called, onEvent: called };
  const agent = connect({ protocol: "ai-sdk", url: "/api/chat", ...hooks });
  const chat = createChat({ agent, onFinish: called, onError: called });
  const read = vi.spyOn(Response.prototype, "body", "get");
  onTestFinished(() => read.mockRestore());
  chat.subscribe(() => {});
  const isRead = (response) => response.headers.has("content-type") && response.bodyUsed;
  await vi.waitFor(() => expect(read.mock.contexts.some(isRead)).toBe(true));
  expect(called).not.toHaveBeenCalled();
  expect(chat.getState()).toMatchObject({ status: "ready", messages: [] });
});
