// The inputs of the wide suite, for Node and the page. Each has several kinds of content.
import { historyOf } from "../everyday/texts.mjs";
import { textOf } from "../markdown/texts.mjs";

export const LAST_WORDS = "The end.";
export const SEARCH_SCHEMA = { type: "object", properties: { query: { type: "string" } } };
const OPENING = 'Grüße, 水車 🙂 and a "quoted" C:\\path.\n\n';

/** Markdown of this many thousand characters, with escapes and characters of every width. */
export function prose(kb) {
  const start = textOf("mixed", kb, OPENING).slice(0, kb * 1000);
  return `${start}\n\n${LAST_WORDS}`;
}

/** Questions, and answers with reasoning, a call and Markdown. Ids begin with `name`. */
export function conversation(length, name = "message") {
  const last = { type: "text", text: prose(0.6) };
  return historyOf(length).map(({ role, parts }, index) => ({
    id: `${name}-${index}`,
    role,
    parts: role === "user" ? parts : parts.with(-1, { ...last }),
  }));
}

/** The deltas of a text, four characters each. */
export function deltasOf(text) {
  return text.match(/.{1,4}/gsu);
}

/** Server-sent events, one for each record. */
export function eventsOf(records) {
  const encoder = new TextEncoder();
  return records.map((record) => encoder.encode(`data: ${JSON.stringify(record)}\n\n`));
}

/** A response that gives one chunk for each read. */
export function responseOf(chunks, headers = { "content-type": "text/event-stream" }) {
  let next = 0;
  const pull = (body) => (next < chunks.length ? body.enqueue(chunks[next++]) : body.close());
  return new Response(new ReadableStream({ pull }), { headers });
}

/** A figure counts only if its work was done. */
export function ensure(isTrue, what) {
  if (!isTrue) throw new Error(`Expected ${what}.`);
}
