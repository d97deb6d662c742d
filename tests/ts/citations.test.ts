import { createChat } from "millrace";
import { withCitations } from "millrace/markdown";
import { createHandler, memoryStore, signHistory } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { turn } from "millrace/testing";
import { describe, expect, test, vi } from "vitest";
import {
  agentOn,
  collect,
  delta,
  finish,
  ofType,
  record,
  setUp,
  streaming,
} from "../support/agent.js";
import { citedIn } from "../support/citations.js";
import { clientOf, SURFACES } from "../support/surfaces.js";

// Each of these takes another number of bytes, code points and UTF-16 units.
const [lead, claim, tail] = ["水車 😀 says: ", "𝒳 is café", ". The end."];
const text = lead + claim + tail;
const [a, b] = ["https://a.test/", "https://b.test/"];
const points = (words) => [...words].length;
const bytes = (words) => Buffer.byteLength(words);

const annotation = { url: a, start_index: points(lead), end_index: points(lead + claim) };
const segment = { startIndex: bytes(lead), endIndex: bytes(lead + claim) };
const candidate = (fields) => ({ candidates: [fields] });
const said = (words) => candidate({ content: { parts: [{ text: words }] } });
const grounded = (segment, groundingChunkIndices = [0], uris = [a]) => ({
  groundingMetadata: {
    groundingChunks: uris.map((uri) => ({ web: { uri } })),
    groundingSupports: [{ segment, groundingChunkIndices }],
  },
});
const stopped = (fields) => candidate({ ...fields, finishReason: "STOP" });
const block = (index, words, ...citations) => [
  { type: "content_block_start", index, content_block: { type: "text", text: "" } },
  ...citations.map((citation) => ({
    type: "content_block_delta",
    index,
    delta: { type: "citations_delta", citation },
  })),
  { type: "content_block_delta", index, delta: { type: "text_delta", text: words } },
  { type: "content_block_stop", index },
];
const message = (id, ...content) => ({ type: "message", id, content });
const second = { text: lead + claim, annotations: [annotation] };
const converse = (...content) => ({ output: { message: { content } }, stopReason: "end_turn" });
const citations = [{ location: { web: { url: a } } }];

const replies = {
  anthropic: [
    ...[block(0, lead), block(1, claim, { url: a }, { url: a }), block(2, tail)].flat(),
    { type: "message_delta", delta: { stop_reason: "end_turn" } },
    { type: "message_stop" },
  ],
  "anthropic, whole": {
    content: [{ text: lead }, { text: claim, citations: [{ url: a }] }].map((it) => ({
      type: "text",
      ...it,
    })),
    stop_reason: "end_turn",
  },
  "openai-chat": [
    { choices: [{ delta: { annotations: [{ url_citation: annotation }] } }] },
    { choices: [{ delta: { content: text }, finish_reason: "stop" }] },
  ],
  "openai-responses": [
    { type: "response.output_text.delta", item_id: "m", delta: text },
    { type: "response.output_text.annotation.added", item_id: "m", annotation },
    { type: "response.completed", response: {} },
  ],
  "openai-responses, in a later part of a later message": {
    output: [message("m", { text: "😀" }), message("n", { text: "" }, { text: "é" }, second)],
  },
  gemini: [said(lead), said(claim + tail), stopped(grounded({ ...segment, text: claim }))],
  "gemini, without the words": [said(text), stopped(grounded(segment))],
  "gemini, with offsets that miss": [
    said(text),
    stopped(grounded({ startIndex: 1, endIndex: 2, text: claim })),
  ],
  "gemini, with chunks in several frames": [
    said(text),
    candidate(grounded({}, [], [b])),
    stopped(grounded(segment, [1, 9], [a])),
  ],
  "gemini, with chunks repeated": [
    said(text),
    candidate(grounded({}, [], [b])),
    stopped(grounded(segment, [1], [b, a])),
  ],
  "gemini, in a later part": stopped({
    content: { parts: [{ text: "Hm", thought: true }, { text: "é" }, { text }] },
    ...grounded({ ...segment, partIndex: 2 }),
  }),
  "gemini, recited": [
    said(text),
    stopped({ citationMetadata: { citationSources: [{ ...segment, uri: a }] } }),
  ],
  bedrock: converse(
    { text: lead },
    { citationsContent: { content: [{ text: claim }], citations } },
  ),
  "bedrock, after the text": converse(
    { text: lead },
    { text: claim },
    { citationsContent: { citations } },
    { text: tail },
  ),
};

function agentFor(name, options?) {
  const reply = replies[name];
  const fetch = async () =>
    Array.isArray(reply) ? new Response(reply.map(record).join("")) : Response.json(reply);
  return agentOn(fetch, {
    dialect: name.split(",")[0],
    streaming: Array.isArray(reply),
    ...options,
  });
}

test.each(Object.keys(replies))("%s", async (name) => {
  const { messages } = await agentFor(name).send("Hi");
  expect(citedIn(messages[1])).toEqual([[a, claim]]);
});

test.each([
  [{ start_index: 0, end_index: 0 }, []],
  [{}, []],
  [{ start_index: 5, end_index: 2 }, []],
  [{ start_index: 900, end_index: 2 ** 60 }, []],
  [{ start_index: -1, end_index: "x" }, []],
  [{ start_index: points(lead + claim), end_index: 900 }, [[a, tail]]],
])("a source with %j is kept", async (offsets, expected) => {
  const fetch = streaming(() => [
    delta({ content: text, annotations: [{ url: a, ...offsets }] }),
    finish(),
  ]);
  const { messages } = await agentOn(fetch).send("Hi");
  expect(messages[1].parts.at(-1)).toMatchObject({ type: "source-url", url: a });
  expect(citedIn(messages[1])).toEqual(expected);
});

test.each(Object.entries(SURFACES))("spans reach the %s", async (_, consume) => {
  const { events, result } = await consume(agentFor("anthropic"), "Hi");
  const [source, ...others] = ofType(events, "source");
  expect(others).toEqual([]);
  const span = { start: lead.length, end: lead.length + claim.length };
  expect(ofType(events, "citation")).toMatchObject([{ partId: source.partId, ...span }]);
  expect(withCitations(result.messages[1].parts).parts).toContainEqual(
    expect.objectContaining({ text, citations: [{ number: 1, url: a, ...span }] }),
  );
});

test("a stateless handler takes spans back, and still refuses a provider's data on a source", async () => {
  const onUnverified = vi.fn();
  const seen = [];
  const agent = agentFor("openai-chat", {
    hooks: { beforeStep: ({ messages }) => seen.push(messages) },
  });
  const client = clientOf(
    createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
      onUnverified,
    }),
  );
  const { messages } = await client.send("Hi");
  await client.send("More", {
    messages: await signHistory(messages, {
      secret: "a secret that is long enough to sign with",
      userId: "user",
    }),
  });
  expect(citedIn(seen[1][1])).toEqual([[a, claim]]);
  expect(onUnverified).not.toHaveBeenCalled();

  messages[1].parts.find(({ url }) => url).providerMetadata.openai = { item: {} };
  await client.send("More", { messages });
  expect(onUnverified).toHaveBeenCalledOnce();
});

test.each(["page", "server"])("spans kept on the %s outlive a reload", async (place) => {
  const agent = agentFor("gemini");
  const handler = createHandler(agent, {
    secret: "a secret that is long enough to sign with",
    store: memoryStore(),
    authorize: () => "ann",
  });
  const storage = memoryStorage();
  const open = () =>
    createChat(
      place === "page"
        ? { agent, storage, id: "t" }
        : { agent: clientOf(handler, { threads: "server" }), id: "t" },
    );
  const first = open();
  await first.sendMessage("Hi");
  await first.settled();
  first.dispose();

  const second = open();
  await second.settled();
  await second.switchThread(first.getState().threadId);
  expect(citedIn(second.getState().messages[1])).toEqual([[a, claim]]);
  second.dispose();
  await handler.close();
});

describe.each([true, false])("with an output guardrail, and hold: %s", (hold) => {
  const citedAfter = async (verdict) => {
    const guardrails = { hold, output: [{ name: "check", check: () => verdict }] };
    const { events } = await collect(agentFor("anthropic", { guardrails }).stream("Hi"));
    return ofType(events, "citation");
  };

  test("only text that passes keeps its spans", async () => {
    expect(await citedAfter(true)).toHaveLength(1);
    expect(await citedAfter({ rewrite: "Other words, and more of them than before." })).toEqual([]);
    expect(await citedAfter(false)).toEqual([]);
  });
});

test("a retry's spans count from its own text", async () => {
  const annotations = [{ url_citation: annotation }];
  const fetch = streaming((attempt) =>
    attempt === 0
      ? [delta({ content: "A false start", annotations }), new Error("cut")]
      : [delta({ content: text, annotations }), finish()],
  );
  const { messages } = await agentOn(fetch, { retry: { initialDelayMs: 0, midStream: true } }).send(
    "Hi",
  );
  expect(citedIn(messages[1])).toEqual([[a, claim]]);
});

test("a hook's spans are in its own step's text", async () => {
  function afterStep({ result, addSource }) {
    const start = result.text.indexOf(claim);
    if (start >= 0) addSource({ title: "Notes", span: { start, end: start + claim.length } });
  }
  const tools = { look: { inputSchema: { type: "object" }, execute: () => 1 } };
  const turns = [turn.toolCall("look", {}, { text: `${claim}?` }), turn.text(text)];
  const { messages } = await setUp(turns, { tools, hooks: { afterStep } }).agent.send("Hi");
  expect(citedIn(messages[1])).toEqual(Array(2).fill(["Notes", claim]));
  expect(withCitations(messages[1].parts).sources).toEqual([{ number: 1, title: "Notes" }]);
});
