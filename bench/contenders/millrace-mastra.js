// A text workload, retold before the clock starts as the deltas of Mastra 1.85.
import { connect } from "millrace/remote";
import { chatOver } from "../lib/millrace.js";

const id = "12204505-3547-47c0-9005-326bd98c738e";

export async function create(options) {
  const stream = await (await options.fetch(options.baseURL, {})).text();
  const deltas = [...stream.matchAll(/"(?:content|text)":("(?:\\.|[^"\\])+")/g)];
  const content = { format: 2, parts: [{ type: "text", text: "" }] };
  const encoder = new TextEncoder();
  const chunks = [
    { type: "__thread__", threadId: "thread" },
    { type: "agent_start" },
    { type: "message_start", message: { id, role: "assistant", content } },
    ...deltas.map(([, quoted]) => {
      return {
        type: "message_update",
        id,
        event: { type: "text-delta", delta: JSON.parse(quoted) },
      };
    }),
    { type: "message_end", id },
    { type: "agent_end", reason: "complete" },
    { type: "__done__" },
  ].map((record) => encoder.encode(`data: ${JSON.stringify(record)}\n\n`));

  async function fetch(url) {
    if (!url.endsWith("/stream")) return Response.json({});
    let next = 0;
    const pull = (body) => (next < chunks.length ? body.enqueue(chunks[next++]) : body.close());
    const headers = { "content-type": "text/event-stream" };
    return new Response(new ReadableStream({ pull }), { headers });
  }
  const url = `${options.baseURL}/stream`;
  return chatOver(connect({ protocol: "mastra-turn", url, fetch }), options);
}
