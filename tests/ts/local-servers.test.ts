// What a first chat with a local server or a maker's own host meets, with default settings.

import { createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  agentOn,
  callsOf,
  collect,
  DIALECTS,
  failure,
  joined,
  ofType,
  partsOf,
  sent,
  setUp,
  weather,
} from "../support/agent.js";
import { served } from "../support/handler.js";
import { chatWith, spyTool, texts } from "./chat-support.js";

describe("a think tag", () => {
  const read = async (text, deltaLength, options) => {
    const agent = agentOn(mockModel([turn.text(text)], { deltaLength }), options);
    const { events, result } = await collect(agent.stream("Hi"));
    expect(joined(events)).toBe(result.text);
    return [joined(events, "reasoning.delta"), result.text];
  };

  test.each([
    ["<think>Greet.</think>Hello", "Greet.", "Hello"],
    ["\n <think>A < b</think>Use <think> and </think>", "A < b", "Use <think> and </think>"],
    ["Write <think>this</think>", "", "Write <think>this</think>"],
    ["`<think>`a</think>", "", "`<think>`a</think>"],
    ["Ends with </think> alone", "", "Ends with </think> alone"],
    ["\n<thinker>", "", "\n<thinker>"],
    [" <thin", "", " <thin"],
  ])("in %j is reasoning only if it opens the reply", async (text, ...expected) => {
    for (const dialect of DIALECTS) {
      for (const deltaLength of [1, 3, 100])
        expect(await read(text, deltaLength, { dialect })).toEqual(expected);
      expect(await read(text, 1, { dialect, streaming: false })).toEqual(expected);
    }
  });

  test("stays text if the app says so", async () => {
    const text = "<think>Greet.</think>Hello";
    expect(await read(text, 2, { compat: { thinkTags: false } })).toEqual(["", text]);
  });
});

describe("a model that takes no tools", () => {
  const refusing = (status, message) => (request) =>
    request.body.tools ? turn.error(status, { message }) : turn.text("Hello");
  const ollama = refusing(400, "registry.ollama.ai/library/gemma3:latest does not support tools");
  const notice = { code: "tools_unsupported", level: "warning" };

  test.each([
    [400, "library/phi4-reasoning:latest does not support tools"],
    [500, "tools param requires --jinja flag"],
    [400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
    [404, "No endpoints found that support tool use."],
  ])("answers without them after %i %s, and the person is told once", async (...refusal) => {
    const { chat, state, requests } = chatWith(refusing(...refusal), {
      agent: { tools: { weather } },
    });
    await chat.sendMessage("Hi");
    await chat.sendMessage("Again");

    expect(texts(chat)).toEqual(["Hi", "Hello", "Again", "Hello"]);
    expect(state().notices).toMatchObject([notice]);
    expect(requests).toHaveLength(3);
  });

  test("is told of through a handler", async () => {
    const chat = createChat({ agent: served(ollama, { tools: { weather } }).client });
    onTestFinished(chat.dispose);
    await chat.sendMessage("Hi");

    expect(chat.getState().notices).toMatchObject([notice]);
  });

  test("reads earlier results as text", async () => {
    const turns = [turn.toolCall("weather", { city: "Oslo" }), turn.text("Cold")];
    const { messages } = await setUp(turns, { tools: { weather } }).agent.send("Oslo?");
    const { agent, requests } = setUp(ollama, { tools: { weather } });
    await agent.send("Again", { messages });

    expect(sent(requests[1])).toMatch(/Result of weather.*celsius/);
    expect(sent(requests[1])).not.toContain("tool_call");
  });

  test.each(["required", { toolName: "weather" }])(
    "fails if toolChoice is %j",
    async (toolChoice) => {
      const { agent } = setUp(ollama, { tools: { weather }, toolChoice });
      expect((await failure(agent.send("Hi"))).message).toContain("does not support tools");
    },
  );

  test("keeps its tools if they are refused only with something else", async () => {
    const refusal = refusing(400, "This model doesn't support tool use in streaming mode.");
    const { agent, requests } = setUp(refusal, { tools: { weather } });

    expect([(await failure(agent.send("Hi"))).code, requests.length]).toEqual(["bad_request", 1]);
  });
});

describe("a call that comes as text", () => {
  const json = '{"name": "tide", "arguments": {"port": "12", "days": 2}}';
  const xml =
    "<function=tide>\n<parameter=port>\n12\n</parameter>\n<parameter=days>\n2\n</parameter>\n</function>";
  const forms = [
    `<tool_call>\n${json}\n</tool_call>`,
    `<think>Ask.</think>\n<tool_call>${json}`,
    ` ${json}\n`,
    json.replace("arguments", "parameters"),
    `[TOOL_CALLS][${json}]`,
    `<tool_call>\n${xml}\n</tool_call>`,
    `${xml}\n</tool_call>`,
    xml,
  ];
  const inputSchema = { type: "object", properties: { port: { type: "string" } } };

  test.each([...forms, '<tool_call>{"name": "tide", "argu</tool_call>'])(
    "is not run, and the model is asked again: %j",
    async (text) => {
      const tide = spyTool();
      const turns = [turn.text(text), turn.text("At six.")];
      const { chat, state, requests } = chatWith(turns, { agent: { tools: { tide } } });
      await chat.sendMessage("Tide?");

      expect(texts(chat)).toEqual(["Tide?", "At six."]);
      expect(state().notices).toMatchObject([{ code: "tool_call_as_text" }]);
      expect(requests[1].body.messages.at(-1).content).toContain("was not run");
      expect(tide.execute).not.toHaveBeenCalled();
    },
  );

  test("fails the run the second time in a row, and keeps the text", async () => {
    const { agent, requests } = setUp(() => turn.text(json), { tools: { tide: spyTool() } });
    const error = await failure(agent.send("Tide?"));

    expect([error.code, requests.length]).toEqual(["invalid_response", 2]);
    expect(partsOf(error.result)).toMatchObject([{ text: json }]);
  });

  test("leaves no trace once the model has made a real call", async () => {
    const turns = [turn.text(json), turn.toolCall("tide"), turn.text("At six.")];
    const { agent, requests } = setUp(turns, { tools: { tide: spyTool() } });

    expect((await agent.send("Tide?")).text).toBe("At six.");
    expect(sent(requests[2])).not.toContain("was not run");
  });

  test.each(forms)("is run if the app asks for that: %j", async (text) => {
    const options = { tools: { tide: spyTool({ inputSchema }) }, compat: { textToolCalls: true } };
    const result = await setUp([turn.text(text), turn.text("At six.")], options).agent.send(
      "Tide?",
    );

    expect(callsOf(result)).toMatchObject([{ input: { port: "12", days: 2 }, output: "done" }]);
    expect(partsOf(result).filter(({ type }) => type === "text")).toMatchObject([
      { text: "At six." },
    ]);
  });

  test.each([
    [`A call looks like <tool_call>${json}</tool_call>`, {}],
    [`<tool_call>${json}</tool_call> is how a call looks.`, {}],
    ["<tool_call> is a tag.", {}],
    ["```json\n" + json + "\n```", {}],
    ['{"name": "Ada", "arguments": {}}', {}],
    ['{"name": "tide"}', {}],
    [json, { tools: undefined }],
    [json, { toolChoice: "none" }],
    [json, { output: { schema: { type: "object" }, mode: "every-turn" } }],
  ])("is not what %j is, with %j", async (text, options) => {
    const { agent } = setUp([turn.text(text)], { tools: { tide: spyTool() }, ...options });
    const { events, result } = await collect(agent.stream("Show me"));

    expect([result.status, result.steps.length]).toEqual(["complete", 1]);
    expect(ofType(events, "notice")).toEqual([]);
  });
});

describe("a token", () => {
  const google = "https://generativelanguage.googleapis.com/v1beta";
  const vertex = "https://aiplatform.googleapis.com/v1/publishers/google";
  const azure = "https://test.openai.azure.com/openai/v1";

  test.each([
    ["gemini", google, "AIzaKey", "x-goog-api-key"],
    ["gemini", google, "ya29.token", "authorization"],
    ["openai-chat", `${google}/openai`, "AIzaKey", "authorization"],
    ["gemini", vertex, "AQ.key", "x-goog-api-key"],
    ["gemini", vertex, "ya29.token", "authorization"],
    ["gemini", "https://gateway.test/v1", "AIzaKey", "authorization"],
    ["anthropic", "https://api.anthropic.com/v1", "sk-ant-api03-key", "x-api-key"],
    ["openai-responses", azure, "0123abcd", "api-key"],
    ["openai-responses", azure, "eyJhbGci", "authorization"],
  ])("for %s at %s, such as %s, goes in %s", async (dialect, baseURL, token, header) => {
    const { agent, requests } = setUp([turn.text("Hello")], { dialect, baseURL, token });
    await agent.send("Hi");

    const carrying = Object.entries(requests[0].headers).filter(([, value]) =>
      value.endsWith(token),
    );
    expect(carrying).toEqual([[header, header === "authorization" ? `Bearer ${token}` : token]]);
  });

  test("that Google refuses with a 400 is unauthorized, and is asked for afresh", async () => {
    const error = { code: 400, message: "No.", details: [{ reason: "API_KEY_INVALID" }] };
    const asked = [];
    const token = ({ refresh }) => (asked.push(refresh), "AIzaKey");
    const fetch = async () => Response.json([{ error }], { status: 400 });
    const agent = agentOn(fetch, { dialect: "gemini", baseURL: google, token });

    expect(await failure(agent.send("Hi"))).toMatchObject({ code: "unauthorized", status: 400 });
    expect(asked).toEqual([false, true]);
  });
});
