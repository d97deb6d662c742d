// A client posts a new message while its core is still loading.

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
