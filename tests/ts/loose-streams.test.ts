// Streams that bend their dialect.

import { turn } from "millrace/testing";
import { describe, expect, test } from "vitest";
import {
  agentOn,
  collect,
  deferred,
  delta,
  finish,
  joined,
  ofType,
  partsOf,
  record,
  setUp,
  simpleTool,
  streaming,
} from "../support/agent.js";

const play = (reads, options) =>
  collect(
    agentOn(
      streaming(() => reads),
      { maxSteps: 1, ...options },
    ).stream("Hi"),
  );
const callsIn = ({ steps }) => steps[0].toolCalls.map(({ toolName, input }) => [toolName, input]);

describe("a Chat tool name in pieces", () => {
  const names = ["get", "get_weather", "get_time", "stop"];
  const tools = Object.fromEntries(names.map((name) => [name, simpleTool(() => "")]));
  const fragment = ([name, text, index = 0]) =>
    delta({ tool_calls: [{ index, function: { name, arguments: text } }] });

  test.each([
    [[["get_"], ["weather"], [null, "{}"]], ["get_weather"]],
    [[["get"], ["_wea"], ["ther", "{}"]], ["get_weather"]],
    [
      [
        ["get_", "{"],
        ["time", "}"],
      ],
      ["get_time"],
    ],
    [[["get_"], ["get_time"], ["get_time", "{}"]], ["get_time"]],
    [[["un"], ["known", "{}"]], ["unknown"]],
    [[["get"], [null, "{}"]], ["get"]],
    [
      [["get"], ["stop"]],
      ["get", "stop"],
    ],
    [
      [
        ["get_", "", 0],
        ["get_", "", 1],
        ["time", "{}", 0],
        ["weather", "{}", 1],
      ],
      ["get_time", "get_weather"],
    ],
  ])("%j calls %j", async (fragments, called) => {
    const { events, result } = await play([...fragments.map(fragment), finish("tool_calls")], {
      tools,
    });
    expect(callsIn(result)).toEqual(called.map((name) => [name, {}]));
    expect(ofType(events, "tool.input.start").map(({ toolName }) => toolName)).toEqual(called);
  });
});

describe("a Responses item that comes twice", () => {
  const call = (text) => ({
    type: "function_call",
    id: "fc",
    call_id: "c",
    name: "t",
    arguments: text,
  });
  const message = { type: "message", id: "m", content: [{ type: "output_text", text: "Hello" }] };
  function streamed(item, output_index) {
    const [type, text] = item.content
      ? ["output_text", "Hello"]
      : ["function_call_arguments", item.arguments];
    return [
      {
        type: "response.output_item.added",
        output_index,
        item: { ...item, content: [], arguments: "" },
      },
      { type: `response.${type}.delta`, output_index, item_id: item.id, delta: text },
      { type: "response.output_item.done", output_index, item },
    ];
  }
  async function resultOf(frames, output) {
    const reads = [...frames, { type: "response.completed", response: { output } }].map(record);
    return (await play(reads, { dialect: "openai-responses" })).result;
  }

  test.each([0, 1])("is taken once, with its index moved by %i", async (shift) => {
    const items = [message, call('{"a":1}')];
    const frames = items.flatMap((item, at) => [
      ...streamed(item, at * 2),
      ...streamed(item, at * 2 + shift),
    ]);
    for (const output of [items, items.flatMap((item) => [item, item])]) {
      const result = await resultOf(frames, output);
      expect([result.text, callsIn(result)]).toEqual(["Hello", [["t", { a: 1 }]]]);
    }
  });

  test("is two calls if only its ids are the same", async () => {
    const items = [call('{"a":1}'), call('{"a":2}')];
    const result = await resultOf(items.flatMap(streamed), items);
    expect(callsIn(result)).toEqual([
      ["t", { a: 1 }],
      ["t", { a: 2 }],
    ]);
  });
});

describe("data lines with no blank line between them", () => {
  const unspaced = (text) => text.replaceAll("\n\n", "\n");

  test("are read however they are cut", async () => {
    const body = unspaced(delta({ content: "A}" }) + delta({ content: "B" }) + finish());
    for (const reads of [[body], [...body], [body.replaceAll("\n", "\r\n")]]) {
      expect((await play(reads)).result).toMatchObject({ status: "complete", text: "A}B" });
    }
  });

  test("are not held for the next line", async () => {
    const shown = deferred();
    const start = unspaced(delta({ content: "A" }) + delta({ content: "B" }));
    const onEvent = ({ text }) => text === "B" && shown.resolve(finish());
    expect((await play([start, shown.promise], { onEvent })).result.text).toBe("AB");
  });

  test("keep their own event names", async () => {
    const { result, error } = await play([
      `${unspaced(delta({ content: "A" }))}event: error\ndata: {"message":"No"}\n`,
    ]);
    expect([result.text, error.message]).toEqual(["A", "No"]);
  });

  test("are still one record if one JSON value spans them", async () => {
    const body = 'data: {"choices":[\ndata: {"delta":{"content":"A"}}\ndata: ]}\n\n';
    expect((await play([body, finish()])).result.text).toBe("A");
  });
});

describe("a </think> that nothing opened", () => {
  const compat = { thinkTags: true };
  const text = "Two and two.</think>It is 4. </think> stays.";
  const parts = [
    { type: "reasoning", text: "Two and two." },
    { type: "text", text: "It is 4. </think> stays." },
  ];

  test.each([true, false])(
    "makes reasoning of the text before it (streaming: %s)",
    async (streaming) => {
      const { events, result } = await collect(
        setUp([turn.text(text)], { compat, streaming }).agent.stream("Hi"),
      );
      expect(result.steps).toMatchObject([{ reasoning: parts[0].text, text: parts[1].text }]);
      expect(partsOf(result)).toMatchObject(parts);
      expect(ofType(events, "step.reset")).toHaveLength(streaming ? 1 : 0);
      expect(joined(events).startsWith("Two and two.")).toBe(streaming);
    },
  );

  test.each([true, false])("reaches an output guardrail as reasoning (hold: %s)", async (hold) => {
    const seen = [];
    const guardrails = { hold, output: [{ name: "spy", check: (text) => void seen.push(text) }] };
    const { result } = await collect(
      setUp([turn.text(text)], { compat, guardrails }).agent.stream("Hi"),
    );
    expect(seen).toEqual([parts[1].text, parts[0].text]);
    expect(partsOf(result)).toMatchObject(parts);
  });

  test("does not spoil structured output", async () => {
    const output = { schema: { type: "object" }, mode: "every-turn" };
    const { agent } = setUp([turn.text('Let me see.</think>{"a":4}')], { compat, output });
    expect((await agent.send("Hi")).output).toEqual({ a: 4 });
  });

  test("is only text when the server has sent the reasoning apart", async () => {
    const { agent } = setUp([turn.text(text, { reasoning: "Hm." })], { compat });
    expect((await agent.send("Hi")).text).toBe(text);
  });
});
