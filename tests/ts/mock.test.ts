import { crc32 } from "node:zlib";
import { createAgent, tool } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";

const dialects = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];
const ways = dialects.flatMap((dialect) =>
  [true, false].map((streaming) => ({ dialect, streaming })),
);
const echo = tool({ inputSchema: { type: "object" }, execute: (input) => input });

function post(model, init = {}, url = "/v1/chat/completions") {
  return model(url, { method: "POST", body: '{"stream":true}', ...init });
}

describe.each(ways)("$dialect, streaming: $streaming", (way) => {
  const agentOn = (fetch) =>
    createAgent({ ...way, model: "test", baseURL: "/v1", fetch, retry: false, tools: { echo } });
  const send = (...turns) => agentOn(mockModel(turns)).send("Hi");

  test("text, reasoning and usage arrive unchanged", async () => {
    const text = " Two  spaces,\na 👋🏽 and a last one. ";
    const usage = { inputTokens: 30, outputTokens: 12, cacheReadTokens: 20 };

    const { steps } = await send(turn.text(text, { reasoning: "Say hello.", usage }));

    expect(steps).toEqual([
      { text, reasoning: "Say hello.", usage, finishReason: "stop", toolCalls: [] },
    ]);
  });

  test("text comes in several deltas only when streamed", async () => {
    const deltas = [];
    const agent = agentOn(mockModel([turn.text("Hello there")]));

    for await (const event of agent.stream("Hi")) {
      if (event.type === "text.delta") deltas.push(event.text);
    }

    expect(deltas).toEqual(way.streaming ? ["Hell", "o th", "ere"] : ["Hello there"]);
  });

  test("calls keep their order and input, and no two share an id", async () => {
    const { steps } = await send(
      turn.toolCalls([{ name: "echo", input: { n: 1 } }, { name: "echo" }], { text: "Both." }),
      turn.toolCall("echo", { n: 3 }),
      turn.toolCall("echo", { n: 4 }, { id: "mine" }),
      turn.text("Done."),
    );

    expect(steps[0]).toMatchObject({ text: "Both.", finishReason: "tool-calls" });
    expect(steps.flatMap((step) => step.toolCalls)).toEqual([
      { toolCallId: "call_mock_1", toolName: "echo", input: { n: 1 } },
      { toolCallId: "call_mock_2", toolName: "echo", input: {} },
      { toolCallId: "call_mock_3", toolName: "echo", input: { n: 3 } },
      { toolCallId: "mine", toolName: "echo", input: { n: 4 } },
    ]);
  });

  test.each(["length", "content-filter", "other"])(
    "it can finish with %s",
    async (finishReason) => {
      // In Responses, any other ending is an incomplete reply.
      const isCut = way.dialect === "openai-responses" && finishReason === "other";
      expect(await send(turn.text("So", { finishReason }))).toMatchObject({
        finishReason: isCut ? "length" : finishReason,
      });
    },
  );

  test("a cut reply fails the run", async () => {
    const text = way.streaming ? "Half a thou" : "";

    await expect(send(turn.text("Half a thou", { cut: true }))).rejects.toMatchObject({
      code: expect.stringMatching(way.streaming ? /^truncated$/ : /^(truncated|invalid_response)$/),
      result: { steps: [{ text }] },
    });
  });

  test("an error has its status and message", async () => {
    await expect(send(turn.error(403, { message: "Not yours" }))).rejects.toMatchObject({
      status: 403,
      message: expect.stringContaining("Not yours"),
    });
  });

  test("it lists its requests", async () => {
    const model = mockModel([turn.text("Hello")]);

    await agentOn(model).send("A question");

    expect(model.requests).toEqual([
      {
        url: expect.stringMatching(/^\/v1\//),
        dialect: way.dialect,
        headers: expect.objectContaining({ "content-type": "application/json" }),
        body: expect.any(Object),
      },
    ]);
    expect(JSON.stringify(model.requests[0].body)).toContain("A question");
  });
});

test("Bedrock frames carry both checksums", async () => {
  const response = await post(mockModel([turn.text("Hello")]), {}, "/model/m/converse-stream");
  let rest = Buffer.from(await response.arrayBuffer());
  let count = 0;

  for (; rest.length > 0; rest = rest.subarray(rest.readUInt32BE(0)), count++) {
    const end = rest.readUInt32BE(0) - 4;
    expect(rest.readUInt32BE(8)).toBe(crc32(rest.subarray(0, 8)));
    expect(rest.readUInt32BE(end)).toBe(crc32(rest.subarray(0, end)));
  }

  expect(count).toBe(6);
});

test("running out of turns fails at once, with no retry", async () => {
  const fetch = mockModel([]);

  await expect(createAgent({ model: "test", baseURL: "/v1", fetch }).send("Hi")).rejects.toThrow(
    "mockModel ran out of turns: it has 0, and this is request 1",
  );
  expect(fetch.requests).toHaveLength(1);
});

test("an unknown path is a 404 that names it", async () => {
  const response = await post(mockModel([]), {}, "/v1/embeddings");

  expect(response.status).toBe(404);
  expect(await response.text()).toContain("/v1/embeddings");
});

test("a turn, or all of them, can be a function of the request", async () => {
  const respond = async ({ body }, index) => turn.text(`${index}: ${body.messages[0].content}`);
  const agentOn = (turns) =>
    createAgent({ model: "test", baseURL: "/v1", fetch: mockModel(turns) });
  const endless = agentOn(respond);

  expect((await agentOn([respond]).send("a")).text).toBe("0: a");
  expect((await endless.send("b")).text).toBe("0: b");
  expect((await endless.send("c")).text).toBe("1: c");
});

test("a string input is sent as the argument text", async () => {
  const model = mockModel([turn.toolCall("echo", '{"n":')]);

  const { choices } = await (await post(model, { body: "{}" })).json();

  expect(choices[0].message.tool_calls[0].function.arguments).toBe('{"n":');
});

test("an error carries its headers", async () => {
  const response = await post(mockModel([turn.error(429, { headers: { "retry-after": "3" } })]));

  expect(response.headers.get("retry-after")).toBe("3");
});

test("delayMs comes before each frame", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const response = await post(mockModel([turn.text("Hello")], { delayMs: 50 }));
  const write = vi.fn();
  void response.body.pipeTo(new WritableStream({ write }));

  await vi.advanceTimersByTimeAsync(49);
  expect(write).toHaveBeenCalledTimes(0);
  await vi.advanceTimersByTimeAsync(51);
  expect(write).toHaveBeenCalledTimes(2);
});

test("a deltaLength below 1 is refused", () => {
  expect(() => mockModel([], { deltaLength: 0 })).toThrow("deltaLength");
});

describe("aborting", () => {
  const reason = new Error("Stopped");

  test("before the request uses up no turn", async () => {
    const model = mockModel([turn.text("Hello")]);

    await expect(post(model, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    expect((await post(model)).status).toBe(200);
  });

  test("ends a held request", async () => {
    const controller = new AbortController();
    const model = mockModel([turn.hold()]);
    const response = post(model, { signal: controller.signal });
    await vi.waitUntil(() => model.requests.length > 0, 30_000);

    controller.abort(reason);

    await expect(response).rejects.toBe(reason);
  });

  test("fails a held body, after its text", async () => {
    const controller = new AbortController();
    const response = await post(mockModel([turn.hold("Well")]), { signal: controller.signal });

    const reading = (async () => {
      for await (const chunk of response.body) {
        if (Buffer.from(chunk).includes("Well")) controller.abort(reason);
      }
    })();

    await expect(reading).rejects.toBe(reason);
  });
});
