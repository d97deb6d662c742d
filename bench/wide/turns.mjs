// The turn that the rows in Node share, and the means to play it again at no cost of its own.
import { Chat } from "@ai-sdk/react";
import { convertToModelMessages, isStepCount, jsonSchema, streamText } from "ai";
import { createAgent, createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { conversation, ensure, LAST_WORDS, prose, responseOf, SEARCH_SCHEMA } from "./inputs.js";

export const BASE_URL = "http://model.test/v1";
export const SECRET = "a secret that is long enough to sign with";
export const TURN = "40 messages, then 4 KB in two steps";
const MAX_STEPS = 1000;

export const historyFor = (scale) => conversation(40 * scale);

/** A model that reasons, calls a tool and then answers. */
export function modelFor(scale) {
  const reasoning = prose(scale);
  const call = turn.toolCall("search", { query: prose(scale) }, { reasoning });
  return mockModel([call, turn.text(prose(2 * scale))]);
}

/**
 * Gives a `fetch` for each sample. The first at a scale is answered by `liveAt(scale)`, and the
 * others by what that sent, so that only one pays for the other side.
 */
export function replaying(liveAt) {
  const recordings = new Map();
  return (scale) => {
    if (!recordings.has(scale)) recordings.set(scale, { live: liveAt(scale), responses: [] });
    const { live, responses } = recordings.get(scale);
    let next = 0;
    return async (url, init) => {
      const { chunks, headers } = (responses[next++] ??= await record(await live(url, init)));
      return responseOf(chunks, headers);
    };
  };
}

async function record(response) {
  ensure(response.ok, `a response, not a ${response.status}`);
  const chunks = [];
  for await (const chunk of response.body) chunks.push(chunk);
  return { chunks, headers: response.headers };
}

const search = ({ query }) => [{ rank: 1, excerpt: query }];

export function agentWith(options) {
  const tools = { search: { inputSchema: SEARCH_SCHEMA, execute: search } };
  const connection = typeof options.model === "object" ? {} : { model: "test", baseURL: BASE_URL };
  return createAgent({ tools, maxSteps: MAX_STEPS, ...connection, ...options });
}

/** The AI SDK's loop, with the same tool. */
export async function peerLoop(model, messages) {
  return streamText({
    model,
    tools: { search: { inputSchema: jsonSchema(SEARCH_SCHEMA), execute: search } },
    stopWhen: isStepCount(MAX_STEPS),
    messages: await convertToModelMessages(messages),
  });
}

/** One turn of a subscribed chat. */
export function turnOf(agent, messages, input = { text: "And then?" }) {
  const chat = createChat({ agent, messages });
  chat.subscribe(() => chat.getState());
  return async () => {
    await chat.sendMessage(input);
    ensureAnswered(chat.getState());
    chat.dispose();
  };
}

export function peerTurnOf(transport, messages) {
  const chat = new Chat({ transport, messages });
  return async () => {
    await chat.sendMessage({ text: "And then?" });
    ensureAnswered(chat);
  };
}

export function ensureAnswered({ error, messages }) {
  if (error) throw new Error(error.message);
  const last = messages.at(-1).parts.findLast(({ type }) => type === "text");
  ensure(last?.text.endsWith(LAST_WORDS), "the whole reply");
}
