// A result that is rounded, cut or too large never looks right.

import { connect } from "millrace/remote";
import { turn } from "millrace/testing";
import { mcpTools, subagent } from "millrace/tools";
import { useCompletion, useObject } from "millrace/vue";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  callsOf,
  delta,
  failure,
  finish,
  record,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";

const api = "http://app.test/route";
const schema = { type: "object" };
const answering = (...chunks) => streaming(() => chunks.map(record));
const text = (words) => ({ type: "text-delta", id: "0", delta: words });

describe.each([
  ["1234567890123456789", false],
  ["-9007199254740993", false],
  ["1e999", false],
  ["1.8E+308", false],
  ["1e-999", false],
  ["1" + "0".repeat(400), false],
  ["9007199254740992", true],
  ["1000000000000000000000", true],
  ["1.7976931348623157e308", true],
  ["5e-324", true],
  ["0e999", true],
  ["0.12345678901234567890", true],
  ['"1234567890123456789e999"', true],
])("the number %s", (number, isKept) => {
  const json = `{"n": ${number}}`;

  test.each(["final-turn", "single-pass", "every-turn"])(
    "in structured output, %s",
    async (mode) => {
      const { agent } = setUp(() => turn.text(json));
      const ending = await agent.send("Go", { output: { schema, mode } }).catch((error) => error);
      if (isKept) expect(ending).toMatchObject({ output: JSON.parse(json), text: json });
      else expect(ending).toMatchObject({ code: "invalid_output", result: { text: json } });
    },
  );

  test("in a tool's input", async () => {
    const tools = { t: simpleTool(() => "Ran") };
    const { agent } = setUp([turn.toolCall("t", json), turn.text("Done")], { tools });
    expect(callsOf(await agent.send("Go"))[0].output).toBe(isKept ? "Ran" : undefined);
  });

  test("in useObject", async () => {
    const hook = useObject({ api, schema, fetch: streaming(() => [...json]) });
    await hook.submit("Go");
    expect(hook.error.value?.code).toBe(isKept ? undefined : "invalid_output");
    expect(hook.object.value).toEqual(isKept ? JSON.parse(json) : {});
  });
});

describe("a reply that ends for an unknown reason is cut", () => {
  const cutOff = () =>
    agentOn(streaming(() => [delta({ content: "The dose is 1" }), finish("brand_new")]));
  const route = () => answering(text("The dose is 1"), { type: "finish", finishReason: "other" });

  test.each([
    ["a model", cutOff],
    ["a backend", () => connect({ protocol: "ai-sdk", url: api, fetch: route() })],
  ])("from %s", async (_, agentOf) => {
    const { messages, text } = await agentOf().send("Go");
    expect([messages[1].status, text]).toEqual(["incomplete", "The dose is 1"]);
  });

  test("from a sub-agent", async () => {
    const tools = { ask: subagent({ agent: cutOff(), description: "Knows doses" }) };
    const { agent } = setUp([turn.toolCall("ask", { task: "Dose?" }), turn.text("Done")], {
      tools,
    });
    expect(callsOf(await agent.send("Go"))[0].errorText).toMatch(/did not finish \(other\)/);
  });
});

describe.each(["length", "content-filter", "other"])(
  "after the finish reason %s",
  (finishReason) => {
    const agent = () => setUp(() => turn.text("[1", { finishReason })).agent;

    test.each([
      ["an agent", () => ({ agent: agent() })],
      ["a route", () => ({ api, fetch: answering(text("[1"), { type: "finish", finishReason }) })],
    ])("useCompletion with %s fails, and keeps the text", async (_, source) => {
      const onFinish = vi.fn();
      const hook = useCompletion({ ...source(), onFinish });
      expect(await hook.complete("Go")).toBeUndefined();
      expect([hook.completion.value, hook.error.value.code]).toEqual(["[1", "truncated"]);
      expect(onFinish).not.toHaveBeenCalled();
    });

    test("useObject has an error", async () => {
      const hook = useObject({ agent: agent(), schema });
      await hook.submit("Go");
      expect(hook.error.value.code).toMatch(/truncated|invalid_output/);
    });
  },
);

describe("`reset-step` withdraws the step's text", () => {
  const fetchOf = (...words) =>
    answering(
      { type: "start-step" },
      text(words[0]),
      { type: "text-end", id: "0" },
      { type: "finish-step" },
      { type: "start-step" },
      { ...text("Half"), id: "1" },
      { type: "reset-step" },
      { ...text(words[1]), id: "2" },
      { type: "finish" },
    );

  test("in useCompletion", async () => {
    const hook = useCompletion({ api, fetch: fetchOf("One. ", "Two.") });
    expect(await hook.complete("Go")).toBe("One. Two.");
  });

  test("in useObject", async () => {
    const agent = connect({ protocol: "ai-sdk", url: api, fetch: fetchOf("Wait.", '{"a":1}') });
    const hook = useObject({ agent, schema });
    await hook.submit("Go");
    expect([hook.object.value, hook.error.value]).toEqual([{ a: 1 }, undefined]);
  });
});

test("an endless route is refused at the stated limit", async () => {
  const fetch = streaming(function* () {
    yield '["';
    for (;;) yield "x".repeat(2 ** 20);
  });
  const hook = useObject({ api, schema, fetch });
  await hook.submit("Go");
  expect(hook.error.value).toMatchObject({
    code: "limit",
    message: expect.stringContaining("16 MiB"),
  });
  expect(fetch.seen).toMatchObject({ bytes: 16 * 2 ** 20 + 2, cancelled: true });
});

test("`maxReplyBytes` bounds a step's text, and what came before is kept", async () => {
  const { agent } = setUp([turn.text("word ".repeat(100))], { limits: { maxReplyBytes: 100 } });
  const { code, result } = await failure(agent.send("Go"));
  expect(code).toBe("limit");
  expect(result.text).toMatch(/^(word ){10}.{0,50}$/);
});

test("a huge MCP result is an error that names the limit", async () => {
  const client = {
    listTools: async () => ({ tools: [{ name: "dump", inputSchema: schema }] }),
    callTool: async () => ({
      content: Array(33).fill({ type: "text", text: "x".repeat(2 ** 20) }),
    }),
  };
  const tools = await mcpTools(client, { needsApproval: false });
  const { agent } = setUp([turn.toolCall("dump"), turn.text("Done")], { tools });
  expect(callsOf(await agent.send("Go"))[0].errorText).toContain("32 MiB");
});
