import { mockModel, turn } from "millrace/testing";
import { expect, test } from "vitest";

const user = { role: "user", content: "Hi" };
const chat = (model, more) => ["/v1/chat/completions", { model, messages: [user], ...more }];
const claude = (model, more) => [
  "/v1/messages",
  { model, max_tokens: 2_000, messages: [user], ...more },
];
const gemini = (model, generationConfig) => [
  `/v1/models/${model}:generateContent`,
  { contents: [{ role: "user", parts: [{ text: "Hi" }] }], generationConfig },
];
const bedrock = (model, more) => [
  `/model/${encodeURIComponent(model)}/converse`,
  { messages: [{ role: "user", content: [{ text: "Hi" }] }], ...more },
];
const taking = (parameters) => ({
  tools: [{ type: "function", function: { name: "t", parameters } }],
});
const json = (schema) => ({ output_config: { format: { type: "json_schema", schema } } });
const closed = (v) => ({ type: "object", properties: { v }, additionalProperties: false });
const post = (fetch, [url, body]) => fetch(url, { method: "POST", body: JSON.stringify(body) });

test.each([
  [chat("gpt-5.6", taking({ type: "object" })), "use /v1/responses"],
  [chat("gpt-5-pro"), "only supported in v1/responses", 404],
  [chat("o3", { temperature: 0 }), "'temperature'"],
  [chat("o3", { max_tokens: 9 }), "'max_tokens'"],
  [chat("gpt-4o", { reasoning_effort: "low" }), "no reasoning effort"],
  [chat("gpt-5", { reasoning_effort: "none" }), "Supported values are: 'minimal'"],
  [chat("any", taking({ type: "object", anyOf: [{}] })), "at the top level"],
  [chat("any", taking(closed({ type: "array" }))), "missing items"],
  [chat("any", taking(closed({ items: [{}] }))), "2020-12"],
  [chat("any", taking(closed({ $ref: "#/$defs/a" }))), "not found"],
  [
    chat("any", { messages: [user, { role: "assistant", tool_calls: [{ id: "a" }] }, user] }),
    "no result",
  ],
  [claude("claude-sonnet-5", { temperature: 0 }), "'temperature'"],
  [claude("claude-opus-5-5", { thinking: { type: "disabled" } }), "'none'"],
  [claude("claude-opus-5-5", { tool_choice: { type: "any" } }), "tool_choice"],
  [
    claude("claude-opus-4-7", { thinking: { type: "enabled", budget_tokens: 1_024 } }),
    "thinking.type",
  ],
  [claude("claude-opus-4-5", { max_tokens: 100_000 }), "at most 64000"],
  [claude("claude-opus-5", json(closed({ $ref: "#" }))), "recursive"],
  [claude("claude-opus-5", json(closed({ type: "string", format: "nanoid" }))), "nanoid"],
  [claude("any", { messages: [user, user] }), "alternate"],
  [claude("any", { messages: [{ role: "user", content: " " }] }), "blank"],
  [gemini("gemini-2.5-pro", { thinkingConfig: { thinkingBudget: 0 } }), "between 128"],
  [gemini("gemini-3.8-flash", { thinkingConfig: { thinkingLevel: "MINIMAL" } }), "'minimal'"],
  [gemini("gemini-3.8-flash", { responseJsonSchema: { const: "a" } }), "const"],
  [
    bedrock("us.anthropic.claude-opus-5-v1:0", { inferenceConfig: { temperature: 0 } }),
    "'temperature'",
  ],
  [
    bedrock("us.anthropic.claude-opus-4-8", {
      outputConfig: { textFormat: { type: "json_schema" } },
    }),
    "Structured",
  ],
  [
    chat("mistral-large-latest", {
      messages: [user, { role: "assistant", tool_calls: [{ id: "call_1" }] }],
    }),
    "not valid",
  ],
  [
    bedrock("us.openai.gpt-5.6-sol", { additionalModelRequestFields: { reasoning_effort: "low" } }),
    "Unknown parameter",
  ],
  [
    [
      "/v1/models/gemini-3.8-flash:generateContent",
      {
        contents: [
          { role: "user", parts: [{ text: "Hi" }] },
          { role: "model", parts: [{ functionCall: { name: "t" } }] },
          { role: "user", parts: [{ functionResponse: { name: "t" } }] },
        ],
      },
    ],
    "thought_signature",
  ],
])("%j is refused with %s", async (request, words, status = 400) => {
  const response = await post(mockModel([turn.text("Hi")], { strict: true }), request);
  const body = await response.json();
  expect([response.status, (body.error ?? body).message]).toEqual([
    status,
    expect.stringContaining(words),
  ]);
  expect((await post(mockModel([turn.text("Hi")]), request)).status).toBe(200);
});

test("a refusal has its dialect's shape, is listed, and takes no turn", async () => {
  const fetch = mockModel([turn.text("First")], { strict: true });
  const refused = await post(fetch, claude("claude-sonnet-5", { temperature: 0 }));
  expect(await refused.json()).toMatchObject({
    type: "error",
    error: { type: "invalid_request_error" },
  });
  const answered = await post(fetch, claude("claude-sonnet-5"));
  expect(await answered.json()).toMatchObject({ content: [{ text: "First" }] });
  expect(fetch.requests).toHaveLength(2);
});

test("thinking is bound to what came before it", async () => {
  const fetch = mockModel(() => turn.text("Hi", { reasoning: "Hm." }), { strict: true });
  const { content } = await (await post(fetch, claude("claude-opus-5-5", { system: "A" }))).json();
  const messages = [user, { role: "assistant", content }, user];
  const statusWith = async (system) =>
    (await post(fetch, claude("claude-opus-5-5", { system, messages }))).status;
  expect([await statusWith("A"), await statusWith("B")]).toEqual([200, 400]);
});
