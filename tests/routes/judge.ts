// Encodes a response of our own route, and has each protocol's own client judge the result.

import { expect } from "vitest";
import { createEncoder } from "../../pkg/src/shim/local/encoder.js";
import { agUi, AI, comparable, rxjs } from "./clients.js";

export function responseRecorder() {
  const pieces = [];
  const keep = (piece, controller) => (pieces.push(piece), controller.enqueue(piece));
  return {
    watch: (response) =>
      new Response(response.body.pipeThrough(new TransformStream({ transform: keep })), response),
    bytes: () => Buffer.concat(pieces),
  };
}

/** `pieceLength` gives the size of each read. */
export async function encode(protocol, bytes, { posted = [], pieceLength = () => Infinity } = {}) {
  const options = { aiSdk: { version: 7 }, agUi: { threadId: "t", runId: "r", posted } };
  const encoder = await createEncoder({ protocol, ...options });
  const pieces = [];
  for (let at = 0, end; at < bytes.length; at = end) {
    end = at + pieceLength();
    pieces.push(encoder.encode(bytes.subarray(at, end)));
  }
  expect(encoder.isDone()).toBe(true);
  encoder.free();
  return Buffer.concat(pieces).toString();
}

export const recordsOf = (text) =>
  [...text.matchAll(/(?<=^|\n)data: (\{[^\n]*)/g)].map(([, json]) => JSON.parse(json));

/** A marker that the client has been sent cannot be taken back, even if all its step's parts are. */
export function withoutLastMarker(message) {
  const isSpare = message.parts.at(-1)?.type === "step-start";
  return isSpare ? { ...message, parts: message.parts.slice(0, -1) } : message;
}

export async function judge(bytes, messages) {
  const ours = messages.at(-1)?.role === "assistant" ? messages.at(-1) : { parts: [] };
  const { readUIMessageStream, uiMessageChunkSchema } = AI[7];
  const chunks = recordsOf(await encode("ai-sdk", bytes));
  for (const chunk of chunks)
    expect(await uiMessageChunkSchema().validate(chunk)).toMatchObject({ success: true });
  const errors = [];
  const stream = ReadableStream.from(chunks);
  let theirs;
  for await (theirs of readUIMessageStream({
    stream,
    onError: (error) => errors.push(error.message),
  }));
  expect(errors).toEqual(chunks.filter(({ type }) => type === "error").map((it) => it.errorText));
  expect(comparable(withoutLastMarker(theirs))).toEqual(
    comparable({ id: theirs.id, role: "assistant", ...ours }),
  );

  const text = await encode("ag-ui", bytes);
  const verified = rxjs.from(recordsOf(text)).pipe(agUi.verifyEvents(), rxjs.toArray());
  expect((await rxjs.lastValueFrom(verified)).at(-1).type).toMatch(/^RUN_(FINISHED|ERROR)$/);
  const headers = { "content-type": "text/event-stream" };
  const agent = new agUi.HttpAgent({
    url: "http://app.test",
    fetch: async () => new Response(text, { headers }),
  });
  await agent.runAgent();
  const own = agent.messages.filter(
    ({ role, subagentRunId }) => role === "assistant" && !subagentRunId,
  );
  expect(own.flatMap(({ content }) => content || [])).toEqual(
    ours.parts.flatMap((part) => (part.type === "text" && part.text) || []),
  );
  expect(own.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id))).toEqual(
    ours.parts.flatMap((part) => part.toolCallId ?? []),
  );
}
