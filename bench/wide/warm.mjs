// A later turn of a long conversation, beside the least that any library must do for it.
import { setTimeout } from "node:timers/promises";
import { createOpenAI } from "@ai-sdk/openai";
import { Chat } from "@ai-sdk/react";
import { createChat } from "millrace";
import { createHandler, memoryStore, signHistory, threadsOf } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { conversation, ensure, LAST_WORDS, prose } from "./inputs.js";
import { agentWith, BASE_URL, ensureAnswered, peerLoop, replaying, SECRET } from "./turns.mjs";

/**
 * A side sets a conversation up. Each call of what it gives sets one turn up, and gives the work to time.
 * @typedef {(history: object[], fetch: Function) => Promise<() => Promise<() => Promise<void>>>} Side
 */

const API = "http://app.test/api/chat";
const USER = "miller";
const THREAD = "thread";
const TEXT = "And then?";
const LATENCY_MS = 20;
const MESSAGES_PER_FILE = 40;
const PNG_START = "\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

const question = (id) => ({ id, role: "user", parts: [{ type: "text", text: TEXT }] });
const answering = replaying(() => mockModel([turn.text(prose(0.1))]));

/** Text, reasoning and calls, and now and then an image or a table. */
export function historyWithFiles(length) {
  return conversation(length).map((message, index) => {
    if (index % MESSAGES_PER_FILE > 0) return message;
    const isImage = index % (2 * MESSAGES_PER_FILE) === 0;
    const mediaType = isImage ? "image/png" : "text/csv";
    const contents = (isImage ? PNG_START : "") + `mill ${index},open\n`.repeat(200);
    const file = { type: "file", mediaType, url: `data:${mediaType};base64,${btoa(contents)}` };
    return { ...message, parts: [file, ...message.parts] };
  });
}

/** It encodes the body, as the platform's `fetch` must. `bodies` gets the last one. */
export function modelFetch(bodies) {
  return async (url, init) => {
    new TextEncoder().encode(init.body);
    bodies.last = init.body;
    // What loads while a model answers must have its chance. Waiting takes no CPU time.
    await setTimeout(LATENCY_MS);
    return answering(1)(url, init);
  };
}

function post(body) {
  const headers = { "content-type": "application/json" };
  return new Request(API, { method: "POST", headers, body: Buffer.from(body) });
}

async function readReply(response) {
  const text = await response.text();
  const hasEnded = /"run\.done"|\[DONE\]/.test(text);
  ensure(response.ok && hasEnded, `a reply, not ${text.slice(-200)}`);
  ensure(!text.includes('"error"'), "no error");
}

/** @type {Side} */
async function chat(messages, fetch) {
  const own = createChat({ agent: agentWith({ fetch }), messages });
  own.subscribe(() => own.getState());
  return async () => async () => {
    await own.sendMessage(TEXT);
    ensureAnswered(own.getState());
  };
}

/** @type {Side} */
async function stream(messages, fetch) {
  const agent = agentWith({ fetch });
  return async () => async () => {
    const result = await agent.stream(TEXT, { messages }).result;
    ensure(result.text.endsWith(LAST_WORDS), "the whole reply");
    messages = result.messages;
  };
}

/** @type {Side} */
async function stored(messages, fetch) {
  const store = memoryStore();
  await threadsOf(store, USER).import(messages, { id: THREAD });
  const options = { secret: SECRET, store, authorize: () => USER };
  const handler = createHandler(agentWith({ fetch }), options);
  let parentId = messages.at(-1).id;
  return async () => {
    const [{ revision: since }] = await store.list(USER, 1);
    const ids = { threadId: THREAD, requestId: `request-${since}`, replyId: `reply-${since}` };
    const millrace = { op: "send", ...ids, parentId, since, add: [question(`question-${since}`)] };
    parentId = ids.replyId;
    const request = post(JSON.stringify({ millrace }));
    return async () => readReply(await handler(request));
  };
}

/** A route that is posted the whole conversation, which grows by an exchange with each turn. */
function posting(messages, route) {
  return async () => {
    const asked = [...messages, question(`question-${messages.length}`)];
    const parts = [{ type: "text", text: prose(0.1) }];
    messages = [...asked, { id: `reply-${messages.length}`, role: "assistant", parts }];
    const request = post(JSON.stringify({ messages: asked }));
    return async () => readReply(await route(request));
  };
}

/** @type {Side} */
async function stateless(messages, fetch) {
  const handler = createHandler(agentWith({ fetch }), { secret: SECRET, authorize: () => USER });
  return posting(await signHistory(messages, { secret: SECRET, userId: USER }), handler);
}

/** Hands a body that is ready to `fetch`, and reads the reply. */
const sendOnly = (body, fetch) => fetch(BASE_URL, { method: "POST", body });

/** @type {(body: string) => Side} */
const floor = (body) => async (_, fetch) => async () => async () =>
  readReply(await sendOnly(body, fetch));

/** @type {(body: string) => Side} */
const statelessFloor = (body) => async (messages, fetch) =>
  posting(messages, (request) => request.json().then(() => sendOnly(body, fetch)));

/** Chat Completions takes no table, so the AI SDK is given none. */
function forPeer(messages) {
  const isTaken = ({ mediaType }) => mediaType !== "text/csv";
  return messages.map((message) => ({ ...message, parts: message.parts.filter(isTaken) }));
}

const peerModel = (fetch) =>
  createOpenAI({ apiKey: "none", baseURL: BASE_URL, fetch }).chat("test");

/** @type {Side} */
async function peerChat(history, fetch) {
  const sendMessages = async ({ messages }) =>
    (await peerLoop(peerModel(fetch), messages)).toUIMessageStream();
  const own = new Chat({ transport: { sendMessages }, messages: forPeer(history) });
  return async () => async () => {
    await own.sendMessage({ text: TEXT });
    ensureAnswered(own);
  };
}

/** @type {Side} */
async function peerRoute(history, fetch) {
  return posting(forPeer(history), async (request) => {
    const { messages } = await request.json();
    return (await peerLoop(peerModel(fetch), messages)).toUIMessageStreamResponse();
  });
}

export const rows = [
  { name: "Warm turn of a chat", ours: chat, floor, peer: peerChat },
  { name: "Warm turn of agent.stream", ours: stream, floor, peer: peerChat },
  { name: "Warm turn of the handler, stored", ours: stored, floor, peer: peerRoute },
  {
    name: "Warm turn of the handler, stateless",
    ours: stateless,
    floor: statelessFloor,
    peer: peerRoute,
  },
];
