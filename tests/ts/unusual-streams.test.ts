// Faults that the recordings do not have: none may pass for an answer, or run a tool wrongly.

import { describe, expect, test, vi } from "vitest";
import { agentOn, collect, delta, finish, record, simpleTool } from "../support/agent.js";

const DONE = record("[DONE]");
const records = (...frames) => frames.map(record).join("");
const call = (fields) =>
  delta({ tool_calls: [{ index: 0, id: "c", function: { name: "t", ...fields } }] });
const reason = (finish_reason) => record({ choices: [{ delta: {}, finish_reason }] });
const toolUse = {
  type: "content_block_start",
  index: 0,
  content_block: { type: "tool_use", id: "c", name: "t", input: {} },
};
const item = { type: "function_call", id: "f", call_id: "c", name: "t", arguments: "" };
const added = { type: "response.output_item.added", output_index: 0, item };

async function play(dialect, body, options) {
  const execute = vi.fn();
  const tools = { t: simpleTool(execute) };
  const agent = agentOn(async () => new Response(body), {
    dialect,
    tools,
    maxSteps: 1,
    ...options,
  });
  const outcome = await collect(agent.stream("Go"));
  return { ...outcome, inputs: execute.mock.calls.map(([input]) => input) };
}

test.each([
  [
    'error: {"code":400,"message":"boom exceeds the available context size"}\n\n',
    "context_overflow",
  ],
  ['{"error":{"message":"boom"}}\n', "provider_error"],
  [`${JSON.stringify({ error: { message: "boom" } }, null, 2)}\n\n`, "provider_error"],
  [record({ code: "InternalError", message: "boom" }), "provider_error"],
  [record({ detail: "boom" }), "provider_error"],
  [record({ choices: [{ delta: {}, error: "boom" }] }), "provider_error"],
  ["event: error\ndata: boom\n\n", "provider_error"],
])("the error %j is not hidden by a [DONE] after it", async (error, code) => {
  const outcome = await play("openai-chat", delta({ content: "So far" }) + error + DONE);
  expect(outcome.error).toMatchObject({ code, message: expect.stringContaining("boom") });
  expect(outcome.result.text).toBe("So far");
});

describe("a call with no arguments yet does not run", () => {
  test.each([
    ["anthropic", records(toolUse) + DONE, "error"],
    ["openai-responses", records(added) + DONE, "error"],
    ["openai-responses", records(added, { type: "response.incomplete", response: {} }), "length"],
    ["openai-responses", JSON.stringify({ status: "in_progress", output: [item] }), "error"],
    ["openai-chat", call({}) + finish("abort"), "other"],
    ["openai-chat", call({}) + reason("length") + finish("tool_calls"), "length"],
    ["openai-chat", call({}) + "event: error\n\n" + DONE, "error"],
  ])("when a reply in %s is unfinished (%#)", async (dialect, body, finishReason) => {
    const { inputs, result } = await play(dialect, body);
    expect([inputs, result.finishReason]).toEqual([[], finishReason]);
  });
});

test.each([
  ["openai-chat", call({ arguments: '{"a": 1}' }) + call({ arguments: '{"a":1}' }) + finish()],
  ["openai-chat", call({ arguments: '{"a": 1}' }) + call({ arguments: "{}" }) + finish()],
  [
    "openai-chat",
    call({}) + call({ name: "", arguments: '{"a": 1}' }) + call({ arguments: "{}" }) + finish(),
  ],
  [
    "anthropic",
    records(
      toolUse,
      toolUse,
      {
        type: "content_block_delta",
        index: 0,
        delta: { type: "input_json_delta", partial_json: '{"a":1}' },
      },
      { type: "message_stop" },
    ),
  ],
  [
    "openai-responses",
    records(added, added, {
      type: "response.completed",
      response: { output: [{ ...item, arguments: '{"a":1}' }] },
    }),
  ],
])("a call that %s announces again runs once (%#)", async (dialect, body) => {
  expect((await play(dialect, body)).inputs).toEqual([{ a: 1 }]);
});

test.each([{ authorization: "ApiKey SECRET123456" }, { cookie: "sid=SECRET123456; a=b" }])(
  "part of the header %j is redacted, also where a provider's own tool quotes it",
  async (headers) => {
    const block = (index, content_block) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_stop", index },
    ];
    const body = records(
      ...block(0, { type: "mcp_tool_use", id: "m", name: "t", input: {} }),
      ...block(1, {
        type: "mcp_tool_result",
        tool_use_id: "m",
        is_error: true,
        content: "Bad SECRET123456",
      }),
      { type: "error", error: { message: "Bad SECRET123456" } },
    );
    const seen = JSON.stringify((await play("anthropic", body, { headers })).events);
    expect(seen).toContain("Bad [redacted]");
    expect(seen).not.toContain("SECRET");
  },
);
