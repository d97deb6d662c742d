import { createAgent, tool } from "millrace";
import { mockModel } from "millrace/testing";
import { z } from "zod";

export const DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"];

export const weather = tool({
  description: "Weather in a city",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => ({ city, celsius: 4 }),
});

/** A tool that takes any object. */
export const simpleTool = (execute, options = {}) =>
  tool({ inputSchema: { type: "object" }, execute, ...options });

/** An agent with no retries, on a strict mock that plays `turns`. */
export function setUp(turns, options = {}) {
  const model = mockModel(turns, { strict: true });
  const agent = agentOn(model, options);
  return { agent, model, requests: model.requests };
}

export const agentOn = (fetch, options = {}) =>
  createAgent({
    model: "test",
    baseURL: "http://gateway.test/v1",
    retry: false,
    fetch,
    ...options,
  });

/** Every event of a run, and its result or error. */
export async function collect(run) {
  const events = [];
  let error;
  try {
    for await (const event of run) events.push(event);
  } catch (thrown) {
    error = thrown;
  }
  return { events, error, result: events.at(-1).result };
}

/** The error that a promise must reject with. */
export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error("Expected a failure")),
    (error) => error,
  );

export const ofType = (events, type) => events.filter((event) => event.type === type);
export const typesOf = (events) => events.map((event) => event.type);
export const joined = (events, type = "text.delta") =>
  ofType(events, type)
    .map((event) => event.text)
    .join("");

export const partsOf = ({ messages }) =>
  messages.at(-1).parts.filter((part) => part.type !== "step-start");
export const callsOf = (holder) => partsOf(holder).filter((part) => part.toolCallId);
export const roundTrip = (value) => JSON.parse(JSON.stringify(value));
export const sent = (request) => JSON.stringify(request.body);

export function deferred() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

/** Chat Completions records. */
export const record = (frame) =>
  `data: ${typeof frame === "string" ? frame : JSON.stringify(frame)}\n\n`;
export const delta = (fields) => record({ choices: [{ index: 0, delta: fields }] });
export const finish = (reason = "stop") =>
  record({ choices: [{ index: 0, delta: {}, finish_reason: reason }] }) + record("[DONE]");

/** A `fetch` whose body is these reads. An Error breaks the stream, and a promise holds it up. */
export function streaming(makeReads, init = {}) {
  const seen = { bytes: 0, cancelled: false, requests: 0 };
  const fetch = async () => {
    const reads = makeReads(seen.requests++)[Symbol.iterator]();
    async function pull(controller) {
      const { done, value } = reads.next();
      const read = await value;
      if (done) return controller.close();
      if (read instanceof Error) return controller.error(read);
      const bytes = typeof read === "string" ? new TextEncoder().encode(read) : read;
      seen.bytes += bytes.length;
      controller.enqueue(bytes);
    }
    const cancel = () => void (seen.cancelled = true);
    return new Response(new ReadableStream({ pull, cancel }, { highWaterMark: 0 }), init);
  };
  return Object.assign(fetch, { seen });
}

export const never = new Promise(() => {});
