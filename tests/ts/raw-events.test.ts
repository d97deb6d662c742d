// What docs/contracts.md says of `raw` events.

import { createAgent } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { expect, test } from "vitest";

async function eventsOf(options) {
  const events = [];
  await createAgent({ model: "test", baseURL: "/v1", retry: false, ...options })
    .send("Hi", { includeRaw: true, onEvent: (event) => events.push(event) })
    .catch(() => {});
  return events;
}
const framesIn = (events) => events.filter(({ type }) => type === "raw").map(({ data }) => data);
const answering = (body, type) => async () =>
  new Response(body, { headers: { "content-type": type } });

test("ignored and closing frames are shown, and comments are not", async () => {
  const delta = { choices: [{ delta: { content: "Hi" }, finish_reason: "stop" }] };
  const records = [
    ": comment",
    "data: ping",
    'event: news\nid: 1\ndata: {"unknown":"the-secret-token"}',
    `data: ${JSON.stringify(delta)}`,
    "data: [DONE]",
  ];
  const fetch = answering(`${records.join("\n\n")}\n\n`, "text/event-stream");

  const events = await eventsOf({ fetch, token: "the-secret-token" });

  expect(framesIn(events)).toEqual(["ping", { unknown: "[redacted]" }, delta, "[DONE]"]);
  expect(events.slice(2, 6).map(({ type }) => type)).toEqual(["raw", "raw", "raw", "text.delta"]);
});

test("Anthropic's closing frame is shown", async () => {
  const events = await eventsOf({
    dialect: "anthropic",
    fetch: mockModel([turn.text("Hi")], { strict: true }),
  });

  expect(framesIn(events).at(-1)).toEqual({ type: "message_stop" });
});

test("a Bedrock frame is its payload under its event type", async () => {
  const events = await eventsOf({
    dialect: "bedrock",
    fetch: mockModel([turn.text("Hi")], { strict: true }),
  });

  expect(framesIn(events)).toContainEqual({
    contentBlockDelta: { contentBlockIndex: 0, delta: { text: "Hi" } },
  });
});

test("a reply that is not streamed is one frame, or one for each item of a list", async () => {
  const item = { candidates: [{ content: { parts: [{ text: "Hi" }] }, finishReason: "STOP" }] };
  const framesOf = async (body) => {
    const fetch = answering(JSON.stringify(body), "application/json");
    return framesIn(await eventsOf({ dialect: "gemini", fetch }));
  };

  expect(await framesOf(item)).toEqual([item]);
  expect(await framesOf([{}, item])).toEqual([{}, item]);
});

test("an HTTP error has no frames", async () => {
  const events = await eventsOf({ fetch: mockModel([turn.error(500)], { strict: true }) });

  expect(events.map(({ type }) => type)).toContain("error");
  expect(framesIn(events)).toEqual([]);
});
