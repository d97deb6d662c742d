import { createChat, tool } from "millrace";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { callsOf, DIALECTS, setUp, simpleTool } from "../support/agent.js";

function watched(log, options = {}) {
  return tool({
    inputSchema: z.object({ city: z.string(), unit: z.string().default("C") }),
    async onInputStart({ toolCallId }) {
      await new Promise(setImmediate);
      log.push(["start", toolCallId]);
    },
    onInputDelta: ({ inputTextDelta }) => log.push(["delta", inputTextDelta]),
    async onInputAvailable({ input }) {
      await new Promise(setImmediate);
      log.push(["available", input]);
    },
    execute: () => log.push(["execute"]),
    ...options,
  });
}
const call = turn.toolCall("weather", { city: "Rio de Janeiro" });
const kinds = (log) => log.map(([kind]) => kind).join(" ");

test.for(DIALECTS)("%s: the input callbacks run in order, with no listener", async (dialect) => {
  const log = [];
  const { agent } = setUp([call, turn.text("Hot")], { dialect, tools: { weather: watched(log) } });
  const result = await agent.send("Hi");

  expect(kinds(log)).toMatch(/^start( delta)+ available execute$/);
  const written = log.flatMap(([kind, text]) => (kind === "delta" ? text : [])).join("");
  expect(JSON.parse(written)).toEqual({ city: "Rio de Janeiro" });
  expect(log[0][1]).toBe(callsOf(result)[0].toolCallId);
  expect(log.at(-2)[1]).toEqual({ city: "Rio de Janeiro", unit: "C" });
});

test("an approval does not repeat them", async () => {
  const log = [];
  const tools = { weather: watched(log, { needsApproval: true }) };
  const chat = createChat({ agent: setUp([call, turn.text("Hot")], { tools }).agent });
  await chat.sendMessage("Hi");
  await chat.addToolApprovalResponse({ id: chat.getState().pending[0].id, approved: true });
  await chat.settled();
  expect(kinds(log)).toMatch(/^start( delta)+ available execute$/);
});

test("one that throws is reported, and invalid input is never available", async () => {
  const reported = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => reported.mockRestore());
  const log = [];
  const tools = { weather: watched(log, { onInputStart: () => Promise.reject(new Error("No")) }) };
  const turns = [turn.toolCall("weather", { city: 7 }), call, turn.text("Hot")];
  const result = await setUp(turns, { tools }).agent.send("Hi");
  expect(callsOf(result).map(({ state }) => state)).toEqual(["output-error", "output-available"]);
  expect(kinds(log)).toMatch(/^delta( delta)* available execute$/);
  expect(reported).toHaveBeenCalledTimes(2);
});

test("the context has the messages before the call's step, and abortSignal", async () => {
  const contexts = [];
  const needsApproval = (_, context) => void contexts.push(context);
  const look = simpleTool((_, context) => contexts.push(context), { needsApproval });
  const turns = [
    turn.toolCall("look", {}, { text: "Once" }),
    turn.toolCall("look"),
    turn.text("."),
  ];
  const { messages } = await setUp(turns, { tools: { look } }).agent.send("Hi");

  const [asked, first, , second] = contexts;
  expect(asked.messages).toEqual([messages[0]]);
  expect(first.messages).toEqual([messages[0]]);
  expect(first.messages[0].content).toEqual([{ type: "text", text: "Hi" }]);
  expect(first.abortSignal).toBe(first.signal);
  const types = second.messages[1].parts.map(({ type }) => type);
  expect(types).toEqual(["step-start", "text", "tool-look"]);
});

const shot = { type: "image-data", data: "AAAA", mediaType: "image/png" };
const taggedShot = {
  type: "file",
  data: { type: "data", data: new Uint8Array(3) },
  mediaType: "image/png",
};
const withShot = [{ text: "Shot" }, { source: { media_type: "image/png", data: "AAAA" } }];

test.each([
  [({ output }) => ({ type: "text", value: `Found ${output.found}` }), "Found 1"],
  [({ output }) => ({ type: "json", value: output }), '{"found":1,"output":"own"}'],
  [async ({ input, toolCallId }) => ({ type: "text", value: input.for + toolCallId }), "keyc1"],
  [({ output }) => ({ type: "error-text", value: output.found.toFixed(1) }), "Error: 1.0"],
  [() => ({ type: "content", value: [{ type: "text", text: "Shot" }, shot] }), withShot],
  [() => ({ type: "content", value: [{ type: "text", text: "Shot" }, taggedShot] }), withShot],
  // As AI SDK 5 has it, and as we do.
  [(output) => ({ type: "text", value: `Found ${output.found}` }), "Found 1"],
  [({ output }) => output, "own"],
])("toModelOutput is taken as it is: %s", async (toModelOutput, content) => {
  const tools = { look: simpleTool(() => ({ found: 1, output: "own" }), { toModelOutput }) };
  // The second run knows whose function it is.
  for (let run = 0; run < 2; run++) {
    const turns = [turn.toolCall("look", { for: "key" }, { id: "c1" }), turn.text(".")];
    const { agent, requests } = setUp(turns, { tools, dialect: "anthropic" });
    await agent.send("Hi");
    expect(requests[1].body.messages.at(-1).content).toMatchObject([{ content }]);
  }
});
