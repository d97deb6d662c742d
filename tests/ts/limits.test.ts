import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { agentOn, callsOf, failure, setUp, simpleTool, streaming } from "../support/agent.js";

const MiB = 2 ** 20;
const READ = 64 * 1024;

describe("under a memory cap, endless input is refused and the request cancelled", () => {
  test.each([
    ["line", 32 * MiB + READ, "33554432 bytes"],
    ["brackets", 100_100, "128 levels"],
    ["arguments", 2 * READ, "128 levels"],
    ["frame", 12, "33554432 bytes"],
    ["response", 128 * MiB + READ, "134217728 bytes"],
  ])("%s", (name, mostBytes, limit) => {
    // 1,800 pages are 118 MB.
    const caps = ["--max-old-space-size=64", "--wasm-max-mem-pages=1800"];
    const script = fileURLToPath(new URL("../support/flood.mjs", import.meta.url));
    const outcome = JSON.parse(execFileSync(process.execPath, [...caps, script, name]));
    expect(outcome).toMatchObject({ code: "limit", requests: 1, cancelled: true });
    expect(outcome.message).toContain(limit);
    expect(outcome.bytes).toBeLessThanOrEqual(mostBytes);
  });
});

test.each(["text", "held", "parts", "backend"])(
  "an endless reply fits a heap of 512 MB: %s",
  (name) => {
    const script = fileURLToPath(new URL("../support/endless-reply.mjs", import.meta.url));
    const printed = execFileSync(process.execPath, ["--max-old-space-size=512", script, name]);
    expect(String(printed).trim()).toBe("limit");
  },
  60_000,
);

test.each([
  [128, "complete"],
  [129, "limit"],
])("input that nests %i deep gives %s", async (depth, outcome) => {
  const input = '{"a":'.repeat(depth) + "1" + "}".repeat(depth);
  const tools = { t: simpleTool(() => "ok") };
  const { agent } = setUp([turn.toolCall("t", input), turn.text("Done")], { tools });
  expect(
    await agent.send("Go").then(
      ({ status }) => status,
      ({ code }) => code,
    ),
  ).toBe(outcome);
});

test.each([
  [128, "complete", 128],
  [129, "limit", 0],
])("a step with %i calls gives %s", async (count, outcome, runs) => {
  let ran = 0;
  const tools = { t: simpleTool(() => ran++) };
  const turns = [turn.toolCalls(Array(count).fill({ name: "t" })), turn.text("Done")];
  const sending = setUp(turns, { tools }).agent.send("Go");
  expect(
    await sending.then(
      ({ status }) => status,
      ({ code }) => code,
    ),
  ).toBe(outcome);
  expect(ran).toBe(runs);
});

test("tool text is cut for the model, and marked, but kept whole for the reader", async () => {
  const output = "é".repeat(200_000);
  const tools = { t: simpleTool(() => output) };
  const { agent, requests } = setUp([turn.toolCall("t"), turn.text("Done")], { tools });
  expect(callsOf(await agent.send("Go"))[0].output).toBe(output);
  const { content } = requests[1].body.messages.at(-1);
  expect(Buffer.byteLength(content)).toBeLessThanOrEqual(256_000);
  expect(content).toMatch(/^é{127000,}… \[cut/);
});

test("an endless error body is cut, and marked", async () => {
  const fetch = streaming(
    function* () {
      for (;;) yield "x".repeat(READ);
    },
    { status: 500 },
  );
  const error = await failure(agentOn(fetch).send("Hi"));
  expect(error.message).toMatch(/^HTTP 500: x{1900,1990}… \[cut/);
  expect(fetch.seen).toMatchObject({ bytes: 2 * READ, cancelled: true });
});

test("a limit can be lowered", async () => {
  const { agent } = setUp([turn.text("Hello")], { limits: { maxFrameBytes: 10 } });
  expect((await failure(agent.send("Hi"))).code).toBe("limit");
});
