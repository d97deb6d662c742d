import { createChat, tool } from "millrace";
import { turn } from "millrace/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  callsOf,
  DIALECTS,
  failure,
  ofType,
  collect,
  setUp,
  simpleTool,
} from "../support/agent.js";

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

test("the AI SDK's toModelOutput gets a notice, and a provider's tool is refused", async () => {
  const toModelOutput = ({ output }) => ({ type: "text", value: output });
  const tools = { look: simpleTool(() => ({ found: 1 }), { toModelOutput }) };
  const { agent } = setUp([turn.toolCall("look"), turn.text(".")], { tools });
  const { events } = await collect(agent.stream("Hi"));
  expect(ofType(events, "notice")[0].text).toContain("tools.look.toModelOutput");

  const search = { type: "provider", id: "openai.web_search", inputSchema: { type: "object" } };
  const error = await failure(setUp([], { tools: { search } }).agent.send("Hi"));
  expect(error.message).toContain("one that a provider runs");
});
