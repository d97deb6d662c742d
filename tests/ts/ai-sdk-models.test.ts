import { anthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createAgent, createChat } from "millrace";
import { memoryStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import {
  agentOn,
  callsOf,
  collect,
  failure,
  joined,
  never,
  ofType,
  sent,
  simpleTool,
  weather,
} from "../support/agent.js";
import { apiKey, providers } from "../support/providers.js";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const picture = { mediaType: "image/png", url: `data:image/png;base64,${PNG}` };
const quickRetry = { maxRetries: 1, initialDelayMs: 0 };

function on(name, turns, options = {}, id = undefined) {
  const fetch = mockModel(turns, { strict: true });
  const agent = createAgent({ model: providers[name](fetch, id), retry: false, ...options });
  return { agent, requests: fetch.requests };
}

describe.each(Object.keys(providers))("%s", (name) => {
  test.each([true, false])("makes a tool's round trip, streaming: %s", async (streaming) => {
    const call = turn.toolCall("weather", { city: "Oslo" }, { reasoning: "Look it up." });
    const options = { streaming, system: "Be brief.", tools: { weather }, reasoning: "low" };
    const { agent, requests } = on(name, [call, turn.text("It is 4 °C. 🌧")], options);
    const { events, result, error } = await collect(agent.stream("Weather in Oslo?"));

    expect(error).toBeUndefined();
    expect(joined(events)).toBe("It is 4 °C. 🌧");
    expect(callsOf(result)).toMatchObject([{ input: { city: "Oslo" }, output: { celsius: 4 } }]);
    expect(result.usage).toMatchObject({ inputTokens: 20, outputTokens: 10 });
    expect(requests).toHaveLength(2);
    expect(sent(requests[1])).toMatch(/Be brief.*celsius|celsius.*Be brief/);
    expect(sent(requests[1]).includes(btoa("mock signature 1").slice(0, 20))).toBe(
      name !== "openai chat",
    );
  });

  test("is sent a valid history after a stop, another model, and tools that are gone", async () => {
    const turns = [turn.toolCall("weather", { city: "Oslo" }, { id: "a.b:0", reasoning: "Hm." })];
    const first = agentOn(mockModel([...turns, turn.hold("It is")]), { tools: { weather } });
    const run = first.stream("Weather?");
    for await (const { type } of run) if (type === "text.delta") run.abort();
    const { messages } = await run.result;

    for (const tools of [{ weather }, undefined]) {
      const { agent, requests } = on(name, [turn.text("Fine.")], { tools, reasoning: "low" });
      expect((await agent.send("And now?", { messages })).text).toBe("Fine.");
      expect(requests).toHaveLength(1);
      expect(sent(requests[0])).toContain("celsius");
    }
  });

  test("is shown a person's picture and a tool's, and a note for a file that it cannot read", async () => {
    const look = simpleTool(() => 1, { toModelOutput: () => ({ text: "Shot", files: [picture] }) });
    const { agent, requests } = on(name, [turn.toolCall("look"), turn.text("Seen.")], {
      tools: { look },
    });
    const archive = { mediaType: "application/zip", url: "data:application/zip;base64,UEsDBAAA" };
    await agent.send({ text: "Look", files: [picture, archive] });

    expect(sent(requests[1]).split(PNG)).toHaveLength(3);
    expect(sent(requests[1])).not.toContain(`${PNG}\\"`);
    expect(sent(requests[1])).not.toContain("UEsDBAAA");
  });

  test("gives structured output", async () => {
    const output = { schema: z.object({ celsius: z.number() }), mode: "every-turn" };
    const { agent, requests } = on(name, [turn.text('{"celsius":4}')], { output });

    expect((await agent.send("Oslo?")).output).toEqual({ celsius: 4 });
    expect(sent(requests[0])).toContain("celsius");
  });

  test.each([
    [401, "Bad key", "unauthorized"],
    [429, "Slow down", "rate_limited"],
    [400, "The prompt is too long", "context_overflow"],
    [503, "Busy", "server_error"],
  ])("a %i is a failure with our code", async (status, message, code) => {
    const error = await failure(on(name, [turn.error(status, { message })]).agent.send("Hi"));

    expect(error).toMatchObject({ code, status, message: expect.stringContaining(message) });
    expect(error.result.usage).toEqual({});
  });

  test("is asked again after the wait that it names, and a cut reply is no success", async () => {
    const busy = turn.error(429, { headers: { "retry-after-ms": "3" } });
    const { agent } = on(name, [busy, turn.text("Hello", { cut: true })], { retry: quickRetry });
    const { events, error } = await collect(agent.stream("Hi"));

    expect(ofType(events, "provider.retry")).toMatchObject([{ delayMs: 3 }]);
    expect([error.code, error.result.text]).toEqual(["truncated", "Hello"]);
  });
});

test("each package signs in its own way", async () => {
  const requestOf = async (name) => {
    const { agent, requests } = on(name, [turn.text("Hello")]);
    await agent.send("Hi");
    return requests[0];
  };
  expect((await requestOf("bedrock")).headers.authorization).toMatch(/^AWS4-HMAC-SHA256 /);
  expect((await requestOf("azure")).headers["api-key"]).toBe(apiKey);
  expect(await requestOf("claude on vertex")).toMatchObject({
    url: expect.stringMatching(/anthropic\/models\/claude-sonnet-5:streamRawPredict$/),
    headers: { authorization: `Bearer ${apiKey}` },
    body: { anthropic_version: "vertex-2023-10-16" },
  });
});

test("a key that the server quotes reaches no event", async () => {
  const { agent } = on("anthropic", [turn.error(401, { message: `No such key: ${apiKey}` })]);
  const { events, error } = await collect(agent.stream("Hi", { includeRequests: true }));

  expect(error.message).toBe("HTTP 401: No such key: [redacted]");
  expect(JSON.stringify(events)).not.toContain(apiKey);
});

test("a missing key is unauthorized at once, and costs nothing", async () => {
  vi.stubEnv("OPENAI_API_KEY", undefined);
  onTestFinished(vi.unstubAllEnvs);
  const model = createOpenAI({ fetch: mockModel([]) })("gpt-5.5");
  const error = await failure(createAgent({ model }).send("Hi"));

  expect(error).toMatchObject({ code: "unauthorized", retryable: false });
  expect(error.result.usage).toEqual({});
});

test("settings reach the provider, and a warning becomes one notice", async () => {
  const { agent, requests } = on("anthropic", [turn.toolCall("t"), turn.text("Hello")], {
    system: "Be brief.",
    tools: { t: simpleTool(() => 1, { inputExamples: [{ input: { n: 1 } }] }) },
    promptCache: true,
    headers: { "x-team": "blue" },
    extraBody: { seed: 7 },
    providerOptions: { anthropic: { metadata: { userId: "42" } } },
  });
  const { events } = await collect(agent.stream("Hi"));

  expect(requests[0]).toMatchObject({
    headers: { "x-team": "blue" },
    body: {
      metadata: { user_id: "42" },
      system: [{ cache_control: { type: "ephemeral" } }],
      tools: [{ input_examples: [{ n: 1 }] }],
    },
  });
  expect(ofType(events, "notice")).toMatchObject([{ text: expect.stringContaining("`seed`") }]);
});

test("Responses is sent the history itself, unless the app has it stored", async () => {
  for (const [providerOptions, isStored] of [
    [undefined, false],
    [{ azure: { user: "a" } }, false],
    [{ openai: { store: true } }, true],
  ]) {
    const { agent, requests } = on("azure", () => turn.text("Hello"), { providerOptions });
    await agent.send("Again", { messages: (await agent.send("Hi")).messages });
    expect([requests[1].body.store, sent(requests[1]).includes("Hello")]).toEqual([
      isStored,
      !isStored,
    ]);
  }
});

test("a signature goes back only to the provider that made it", async () => {
  const thinking = turn.text("Hello", { reasoning: "Greet." });
  const { messages } = await on("anthropic", [thinking]).agent.send("Hi");
  for (const name of ["anthropic", "claude on vertex"]) {
    const { agent, requests } = on(name, [turn.text("Yes")]);
    await agent.send("Again", { messages });
    expect(sent(requests[0]).includes("Greet.")).toBe(name === "anthropic");
  }
});

test("a refused setting is repaired", async () => {
  const refusal = turn.error(400, { message: "Unsupported parameter: temperature" });
  const { agent, requests } = on(
    "openai chat",
    [refusal, turn.text("Hi")],
    { temperature: 1 },
    "x",
  );

  expect((await agent.send("Hi")).text).toBe("Hi");
  expect(requests.map(({ body }) => body.temperature)).toEqual([1, undefined]);
});

describe("a provider's own tool", () => {
  const tools = { search: anthropic.tools.webSearch_20250305({ maxUses: 2 }) };
  const page = {
    type: "web_search_result",
    url: "https://example.com/",
    title: "Tides",
    encrypted_content: "SEAL",
  };
  const blocks = [
    { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tides" } },
    { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [page] },
  ];
  const usage = { input_tokens: 3, output_tokens: 2 };

  test("is run by the provider, and goes back to it after a pause", async () => {
    const mock = mockModel([turn.text("High at six.")], { strict: true });
    const paused = { type: "message", content: blocks, stop_reason: "pause_turn", usage };
    const fetch = vi.fn(mock).mockResolvedValueOnce(Response.json(paused));
    const agent = createAgent({ model: providers.anthropic(fetch), tools, streaming: false });
    const result = await agent.send("Tides?");

    expect(result.text).toBe("High at six.");
    expect(callsOf(result)).toMatchObject([
      { providerExecuted: true, output: [{ title: "Tides" }] },
    ]);
    expect(mock.requests[0].body).toMatchObject({
      tools: [{ type: "web_search_20250305", max_uses: 2 }],
      messages: [{ role: "user" }, { role: "assistant", content: blocks }],
    });
  });

  test("is left out for a model that is not the AI SDK's, with a notice", async () => {
    const fetch = mockModel([turn.text("Hello")], { strict: true });
    const { events } = await collect(agentOn(fetch, { tools }).stream("Hi"));

    expect(fetch.requests[0].body.tools).toBeUndefined();
    expect(ofType(events, "notice")[0].text).toContain("a tool that a provider runs");
  });

  test("is run here if the provider only defines it", async () => {
    const bash = anthropic.tools.bash_20250124({ execute: ({ command }) => `ran ${command}` });
    const turns = [turn.toolCall("bash", { command: "ls" }), turn.text("Done")];
    const { agent, requests } = on("anthropic", turns, { tools: { bash } });
    await agent.send("List");

    expect(requests[0].body.tools).toMatchObject([{ type: "bash_20250124", name: "bash" }]);
    expect(sent(requests[1])).toContain("ran ls");
  });
});

describe("beside other models", () => {
  const sdkModel = (turns) => {
    const fetch = mockModel(turns, { strict: true });
    return { model: providers.anthropic(fetch), requests: fetch.requests };
  };

  test("it is a fallback, and gets none of the gateway's credentials", async () => {
    const { model, requests } = sdkModel([turn.text("Hello")]);
    const secrets = { token: "gateway-token", headers: { "x-key": "gateway-key" } };
    const agent = agentOn(mockModel([turn.error(500)]), { ...secrets, fallbackModels: [model] });
    const { events, result } = await collect(agent.stream("Hi"));

    expect(result.text).toBe("Hello");
    expect(ofType(events, "provider.fallback")).toMatchObject([{ to: "claude-sonnet-5" }]);
    expect(JSON.stringify(requests)).not.toContain("gateway");
  });

  test("it falls back to a server, which gets none of its headers or options", async () => {
    const fetch = mockModel([turn.text("Hello")]);
    const agent = createAgent({
      model: sdkModel([turn.error(529)]).model,
      headers: { "x-key": "for-anthropic" },
      extraBody: { topK: 3 },
      retry: false,
      fallbackModels: [{ model: "test", baseURL: "/v1", fetch }],
    });

    expect((await agent.send("Hi")).text).toBe("Hello");
    expect(JSON.stringify(fetch.requests)).not.toMatch(/for-anthropic|topK/);
  });

  test("it serves a mode, a chat's choice, titles and summaries", async () => {
    const [deep, chosen, namer, summarizer] = ["Deep", "Chosen", "A title", "A summary"].map(
      (text) => sdkModel(() => turn.text(text, { usage: { inputTokens: 900, outputTokens: 5 } })),
    );
    const agent = agentOn(mockModel([]), {
      modes: { deep: { model: { model: deep.model, maxOutputTokens: 99 } } },
      compaction: { contextWindow: 1000, keepRecent: 1, model: summarizer.model },
    });
    const chat = createChat({ agent, storage: memoryStorage(), titles: { model: namer.model } });
    onTestFinished(chat.dispose);
    await chat.sendMessage("Hi. ".repeat(800));
    await expect.poll(() => chat.getState().threads[0]?.title).toBe("A title");
    await chat.setModel(chosen.model);
    await chat.sendMessage("Again");

    expect(deep.requests[0].body.max_tokens).toBe(99);
    expect(summarizer.requests).toHaveLength(1);
    expect(sent(chosen.requests[0])).toContain("A summary");
    expect(chat.getState().model).toBe("claude-sonnet-5");
    expect(JSON.stringify(chat.getState())).not.toContain("specificationVersion");
  });

  test("an id needs a server, unless it is that of one of the agent's own", async () => {
    const { model } = sdkModel([turn.text("Hello")]);
    expect(() => createAgent({ model, fallbackModels: ["gpt-5.5"] })).toThrow("[0].baseURL");
    expect(() =>
      createAgent({ model: { ...model, modelId: "old", specificationVersion: "v2" } }),
    ).toThrow("v3 or v4");

    const agent = createAgent({ model });
    expect((await failure(agent.send("Hi", { model: "gpt-5.5" }))).message).toContain("baseURL");
    expect((await agent.send("Hi", { model: "claude-sonnet-5" })).text).toBe("Hello");
  });
});

describe("any model of the specification", () => {
  const usage = { inputTokens: { total: 3 }, outputTokens: { total: 2 } };
  const end = { type: "finish", finishReason: { unified: "stop" }, usage };
  const text = (delta) => ({ type: "text-delta", id: "t", delta });

  function modelOf(parts, fields = {}) {
    async function* play() {
      for (const part of parts) yield await part;
    }
    const doStream = vi.fn(async () => ({ stream: ReadableStream.from(play()) }));
    return { specificationVersion: "v4", provider: "own", modelId: "m", doStream, ...fields };
  }

  test("has its parts as raw frames", async () => {
    const parts = [{ type: "raw", rawValue: { n: 1 } }, text("Hi"), text("!"), end];
    const model = modelOf(parts);
    const { events } = await collect(createAgent({ model }).stream("Hi", { includeRaw: true }));

    expect(ofType(events, "raw").map(({ data }) => data)).toEqual(parts);
    expect(model.doStream.mock.calls[0][0].includeRawChunks).toBe(true);
  });

  test.each([
    ["firstByteMs", [{ type: "stream-start", warnings: [] }, never]],
    ["idleMs", [text("Hi"), never]],
  ])("is aborted after timeouts.%s", async (limit, parts) => {
    const model = modelOf(parts);
    const agent = createAgent({ model, retry: false, timeouts: { [limit]: 1 } });

    expect(await failure(agent.stream("Hi").result)).toMatchObject({ code: "timeout" });
    expect(model.doStream.mock.calls[0][0].abortSignal.aborted).toBe(true);
  });

  test("fails with an error part, and keeps the text before it", async () => {
    const error = Object.assign(new Error("Overloaded"), { statusCode: 429 });
    const model = modelOf([text("Hi"), { type: "error", error }, end]);
    const failed = await failure(createAgent({ model }).stream("Hi").result);

    expect(failed).toMatchObject({ code: "rate_limited", message: "Overloaded" });
    expect(failed.result.text).toBe("Hi");
  });

  test.each(["v3", "v4"])(
    "in %s takes a link that it supports, and gives a file",
    async (version) => {
      const bytes = new Uint8Array([1, 2, 3]);
      const data = version === "v3" ? bytes : { type: "data", data: bytes };
      const model = modelOf([{ type: "file", mediaType: "image/png", data }, end], {
        specificationVersion: version,
        supportedUrls: Promise.resolve({ "image/*": [/^https:\/\/good\./] }),
      });
      const files = ["good", "other"].map((host) => ({
        ...picture,
        url: `https://${host}.test/a.png`,
      }));
      const { messages } = await createAgent({ model }).stream({ text: "Look", files }).result;

      const url = new URL(files[0].url);
      expect(
        model.doStream.mock.calls[0][0].prompt[0].content.filter(({ type }) => type === "file"),
      ).toEqual([
        {
          type: "file",
          mediaType: "image/png",
          data: version === "v3" ? url : { type: "url", url },
        },
      ]);
      expect(messages.at(-1).parts.at(-1).url).toBe("data:image/png;base64,AQID");
    },
  );
});
