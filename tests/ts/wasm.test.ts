import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { configureWasm, createChat } from "millrace";
import { turn } from "millrace/testing";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import {
  collect,
  deferred,
  failure,
  partsOf,
  setUp,
  simpleTool,
  typesOf,
} from "../support/agent.js";
import { serve } from "../support/server.js";

const binary = readFileSync(createRequire(import.meta.url).resolve("millrace/agent.wasm"));
const hello = () => setUp([turn.text("Hello")]).agent.send("Hi");

afterEach(() => {
  configureWasm({ agent: undefined });
  vi.restoreAllMocks();
});

test("making an agent and a chat, and subscribing on a server, uses no wasm, clock or chance", async () => {
  configureWasm({ agent: new Uint8Array(binary) });
  const spies = [
    vi.spyOn(WebAssembly, "compile"),
    vi.spyOn(crypto, "getRandomValues"),
    vi.spyOn(Math, "random"),
  ];
  const now = vi.spyOn(Date, "now");
  const { agent, requests } = setUp([]);
  createChat({ agent }).subscribe(() => {});
  expect(now).not.toHaveBeenCalled();
  await new Promise(setImmediate);
  for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  expect(requests).toEqual([]);
});

test.each([
  ["bytes", () => binary],
  ["a module", () => new WebAssembly.Module(binary)],
])("a self-hosted binary can be %s", async (_, source) => {
  configureWasm({ agent: source() });
  expect((await hello()).text).toBe("Hello");
});

test("a URL loads whatever its type; a page or another version is named, and tried again", async () => {
  const { version } = createRequire(import.meta.url)("millrace/package.json");
  const other = version.replace(/\d/g, "9");
  const bodies = [
    "<!doctype html>",
    Buffer.from(binary.toString("latin1").replaceAll(version, other), "latin1"),
    binary,
  ];
  const server = await serve(
    () => new Response(bodies.shift(), { headers: { "content-type": "text/plain" } }),
  );
  onTestFinished(server.close);
  const url = `${server.url}/agent.wasm`;
  configureWasm({ agent: url });
  for (const cause of ["HTML", other]) {
    const { code, message } = await failure(hello());
    expect([code, message.includes(url), message.includes(cause)]).toEqual(["wasm", true, true]);
  }
  expect((await hello()).text).toBe("Hello");
});

test("a trap fails the runs on that instance, and the next run gets a new one", async () => {
  const Instance = WebAssembly.Instance;
  let wreckLatest;
  vi.spyOn(WebAssembly, "Instance").mockImplementation(function (module, imports) {
    const exports = { ...new Instance(module, imports).exports };
    const read = exports.agentrun_read;
    // Reading a run that lies outside the memory is a real trap.
    wreckLatest = () => (exports.agentrun_read = (_, ...rest) => read(2 ** 31, ...rest));
    return { exports };
  });
  configureWasm({ agent: new Uint8Array(binary) });

  const chat = createChat({ agent: setUp([turn.hold("Kept")]).agent });
  const shown = deferred();
  chat.subscribe(({ status }) => status === "streaming" && shown.resolve());
  const sending = chat.sendMessage("Hi");
  await shown.promise;
  const wreck = (event) => event.type === "text.delta" && wreckLatest();
  const { events, error } = await collect(
    setUp([turn.text("Hello there")]).agent.stream("Hi", { onEvent: wreck }),
  );
  await sending;

  expect(error.code).toBe("wasm");
  expect(typesOf(events).slice(-3)).toEqual(["step.done", "error", "run.done"]);
  expect(chat.getState().error.code).toBe("wasm");
  expect(chat.getState().messages[1].status).toBe("incomplete");
  expect(partsOf(chat.getState())).toMatchObject([{ text: "Kept", state: "done" }]);
  expect((await hello()).text).toBe("Hello");
});

test("progress that nobody reads does not pile up in wasm", async () => {
  const memory = deferred();
  const { Instance } = WebAssembly;
  vi.spyOn(WebAssembly, "Instance").mockImplementation(function (module, imports) {
    const instance = new Instance(module, imports);
    memory.resolve(instance.exports.memory);
    return instance;
  });
  configureWasm({ agent: new Uint8Array(binary) });
  const chatty = simpleTool(async function* () {
    for (let count = 0; count < 600; count++) yield "x".repeat(50_000);
  });
  await setUp([turn.toolCall("chatty"), turn.text("Done")], { tools: { chatty } }).agent.send("Go");
  expect((await memory.promise).buffer.byteLength).toBeLessThan(8 * 2 ** 20);
});
