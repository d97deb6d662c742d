import { pacedBody, unlessAborted } from "./body.js";
import type { MockRequest } from "./request.js";
import { bindingOf, refusalOf } from "./strict/index.js";
import type { ReplyTurn, Turn } from "./turn.js";
import { anthropic } from "./wire/anthropic.js";
import { bedrock } from "./wire/bedrock.js";
import { gemini } from "./wire/gemini.js";
import { openaiChat } from "./wire/openai-chat.js";
import { openaiResponses } from "./wire/openai-responses.js";
import type { MockReply, Wire } from "./wire/wire.js";

/** A `fetch` that plays a model. */
export interface MockModel {
  (input: RequestInfo | URL, init?: RequestInit): Promise<Response>;
  /** What it has been asked, oldest first. */
  readonly requests: MockRequest[];
}

export interface MockModelOptions {
  /** The wait before each frame of a stream, or before a whole reply. Default: none. */
  delayMs?: number;
  /** Characters in each delta of text, reasoning or tool input. Default: 4. */
  deltaLength?: number;
  /** Refuse what the model's provider would. A refused request is listed, but takes no turn. */
  strict?: boolean;
}

/** Chooses the answer to a request. `index` counts from 0 the requests that were not refused. */
type Responder = (request: MockRequest, index: number) => Turn | Promise<Turn>;

const wires: Record<MockRequest["dialect"], Wire> = {
  "openai-chat": openaiChat,
  "openai-responses": openaiResponses,
  anthropic,
  gemini,
  bedrock,
};

/**
 * A `fetch` that answers each request with the next turn, in the wire format that its URL names.
 * Given one function instead of a list, it never runs out.
 *
 * @example
 * const fetch = mockModel([turn.toolCall("weather", { city: "Oslo" }), turn.text("Sunny.")]);
 * const agent = createAgent({ model: "test", baseURL: "/v1", fetch, tools });
 */
export function mockModel(
  turns: readonly (Turn | Responder)[] | Responder,
  { delayMs = 0, deltaLength = 4, strict = false }: MockModelOptions = {},
): MockModel {
  if (!Number.isInteger(deltaLength) || deltaLength < 1) {
    throw new RangeError("mockModel: deltaLength must be a whole number, 1 or more");
  }
  const requests: MockRequest[] = [];
  let turnCount = 0;
  let callCount = 0;

  async function fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    const { url, headers, body, signal } = await readArguments(input, init);
    signal?.throwIfAborted();
    const path = url.replace(/[?#].*/, "");
    const dialect = dialectOf(path);
    if (!dialect) return errorResponse(openaiChat, 404, `mockModel knows no dialect at ${url}`);

    const wire = wires[dialect];
    const request: MockRequest = { url, dialect, headers, body: JSON.parse(body) };
    requests.push(request);
    const refusal = strict && refusalOf(request);
    if (refusal) return errorResponse(wire, refusal.status, refusal.message);

    const index = turnCount++;
    const next = typeof turns === "function" ? turns : turns[index];
    if (!next) {
      // Not thrown, since a client would retry that as a network fault.
      const message = `mockModel ran out of turns: it has ${turns.length}, and this is request ${index + 1}`;
      return errorResponse(wire, 400, message);
    }

    const turn = await unlessAborted(
      typeof next === "function" ? next(request, index) : next,
      signal,
    );
    if (turn.kind === "error") {
      const message = turn.message ?? `Mock error ${turn.status}`;
      return errorResponse(wire, turn.status, message, turn.headers);
    }

    const isStreamed = wire.isStreamed(path, request.body);
    const staysOpen = turn.kind === "hold";
    if (staysOpen && !(isStreamed && turn.text)) {
      return unlessAborted(new Promise<never>(() => {}), signal);
    }
    const reply = replyOf(turn, index, request);
    const chunks = isStreamed
      ? streamChunks(wire, reply, deltaLength, staysOpen || turn.cut)
      : [wholeChunk(wire, reply, turn.cut)];
    return new Response(pacedBody(chunks, { delayMs, staysOpen, signal }), {
      headers: { "content-type": isStreamed ? wire.framing.contentType : "application/json" },
    });
  }

  function replyOf(turn: ReplyTurn, index: number, request: MockRequest): MockReply {
    const toolCalls = (turn.toolCalls ?? []).map(({ id, name, input = {} }) => ({
      id: id ?? `call_mock_${++callCount}`,
      name,
      arguments: typeof input === "string" ? input : JSON.stringify(input),
    }));
    return {
      id: `mock_${index + 1}`,
      model: request.body.model ?? "mock",
      text: turn.text ?? "",
      reasoning: turn.reasoning ?? "",
      signature: btoa(`mock signature ${index + 1}${strict ? bindingOf(request) : ""}`),
      toolCalls,
      finishReason: turn.finishReason ?? (toolCalls.length > 0 ? "tool-calls" : "stop"),
      usage: turn.usage ?? { inputTokens: 10, outputTokens: 5 },
    };
  }

  return Object.assign(fetch, { requests });
}

/** Builds no `Request`, which Node would refuse for a relative URL. */
async function readArguments(input: RequestInfo | URL, init?: RequestInit) {
  const request = input instanceof Request ? input : undefined;
  const body = init?.body ?? request?.body;
  return {
    url: request?.url ?? String(input),
    headers: Object.fromEntries(new Headers(init?.headers ?? request?.headers)),
    body: typeof body === "string" ? body : await new Response(body).text(),
    signal: init?.signal ?? request?.signal,
  };
}

function dialectOf(path: string): MockRequest["dialect"] | undefined {
  const dialects = Object.keys(wires) as MockRequest["dialect"][];
  return dialects.find((dialect) => wires[dialect].path.test(path));
}

function streamChunks(
  wire: Wire,
  reply: MockReply,
  deltaLength: number,
  isCut = false,
): Uint8Array[] {
  // By code point, so that no emoji is halved.
  const delta = new RegExp(`.{1,${deltaLength}}`, "gsu");
  const frames = wire.frames(reply, (text) => text.match(delta) ?? []);
  const end = isCut ? frames.findLastIndex((frame) => frame.isDelta) + 1 : frames.length;
  return frames.slice(0, end).map(wire.framing.encode);
}

function wholeChunk(wire: Wire, reply: MockReply, isCut = false): Uint8Array {
  const bytes = new TextEncoder().encode(JSON.stringify(wire.whole(reply)));
  return isCut ? bytes.subarray(0, bytes.length >> 1) : bytes;
}

function errorResponse(wire: Wire, status: number, message: string, headers?: HeadersInit) {
  return Response.json(wire.error(status, message), { status, headers });
}
