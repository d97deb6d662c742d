// A page's side of each backend protocol, and each route of the handler.
import { createOpenAI } from "@ai-sdk/openai";
import { DefaultChatTransport } from "ai";
import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore, signHistory, threadsOf } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import { conversation, deltasOf, ensure, eventsOf, prose, responseOf } from "./inputs.js";
import * as turns from "./turns.mjs";

const { agentWith, BASE_URL, historyFor, modelFor, replaying, SECRET, TURN, turnOf } = turns;
const API = "http://app.test/api/chat";
const USER = "miller";
const THREAD = "thread";
const QUESTION = { id: "question", role: "user", parts: [{ type: "text", text: "And then?" }] };

/** By the protocol that it speaks, a handler's route. */
const ROUTES = {
  millrace: (handler) => handler,
  "ai-sdk": (handler) => handler.aiSdk,
  "ag-ui": (handler) => handler.agUi,
};

const handlerOf = (agent, store) =>
  createHandler(agent, { secret: SECRET, store, authorize: () => USER });
const fetchOf = (route) => (url, init) => route(new Request(url, init));
const signedHistory = (scale) => signHistory(historyFor(scale), { secret: SECRET, userId: USER });

function clientRow(protocol) {
  const fetchAt = replaying((scale) =>
    fetchOf(ROUTES[protocol](handlerOf(agentWith({ fetch: modelFor(scale) })))),
  );
  const peer = (scale) =>
    turns.peerTurnOf(
      new DefaultChatTransport({ api: API, fetch: fetchAt(scale) }),
      historyFor(scale),
    );
  return {
    name: `Client of ${protocol}`,
    input: TURN,
    ours: (scale) =>
      turnOf(connect({ protocol, url: API, fetch: fetchAt(scale) }), historyFor(scale)),
    peer: protocol === "ai-sdk" ? peer : undefined,
  };
}

function mastraRecords(text) {
  const id = "reply";
  const content = { format: 2, parts: [{ type: "text", text: "" }] };
  const update = (delta) => ({ type: "message_update", id, event: { type: "text-delta", delta } });
  return [
    { type: "agent_start" },
    { type: "message_start", message: { id, role: "assistant", content } },
    ...deltasOf(text).map(update),
    { type: "message_end", id },
    { type: "agent_end", reason: "complete" },
  ];
}

/** Backends that keep the history themselves. Each gives a `fetch` that answers with a text. */
const KEEPERS = {
  mastra(text) {
    const events = eventsOf(mastraRecords(text));
    let session;
    return async (url, { method }) => {
      if (url.endsWith("/stream")) {
        const body = new ReadableStream({ start: (opened) => (session = opened) });
        return new Response(body, { headers: { "content-type": "text/event-stream" } });
      }
      if (method === "POST" && url.endsWith("/messages"))
        for (const event of events) session.enqueue(event);
      return Response.json({});
    };
  },
  "mastra-turn"(text) {
    const events = eventsOf([...mastraRecords(text), { type: "__done__" }]);
    return async (url) => (url.endsWith("/stream") ? responseOf(events) : Response.json({}));
  },
  selectools(text) {
    const chunks = deltasOf(text).map((content) => ({ type: "chunk", content }));
    const events = eventsOf([...chunks, { type: "result", content: text }]);
    return async () => responseOf(events);
  },
};

function keeperRow([protocol, answering]) {
  const url = protocol === "mastra-turn" ? `${API}/stream` : API;
  const ours = (scale) =>
    turnOf(connect({ protocol, url, resourceId: USER, fetch: answering(prose(4 * scale)) }));
  return { name: `Client of ${protocol}`, input: "4 KB of text", ours };
}

/** What a client of the protocol posts. */
async function bodyOf(protocol, messages) {
  let posted;
  async function fetch(_, { body }) {
    posted = body;
    return new Response(null, { status: 400 });
  }
  const chat = createChat({ id: THREAD, agent: connect({ protocol, url: API, fetch }), messages });
  await chat.sendMessage(QUESTION);
  chat.dispose();
  return posted;
}

function postTo(route, body) {
  return async () => {
    const headers = { "content-type": "application/json" };
    const response = await route(new Request(API, { method: "POST", headers, body }));
    const text = await response.text();
    ensure(response.ok && text.includes("excerpt"), `a reply, not ${text.slice(-200)}`);
    ensure(!/"(error|RUN_ERROR)"/.test(text), "no error");
  };
}

async function storeWith(messages) {
  const store = memoryStore();
  await threadsOf(store, USER).import(messages, { id: THREAD });
  return store;
}

function routeRow(protocol, isStored) {
  const fetchAt = replaying(modelFor);
  async function ours(scale) {
    const history = isStored ? historyFor(scale) : await signedHistory(scale);
    const store = isStored ? await storeWith(history) : undefined;
    const handler = handlerOf(agentWith({ fetch: fetchAt(scale) }), store);
    return postTo(ROUTES[protocol](handler), await bodyOf(protocol, history));
  }
  function peer(scale) {
    const provider = createOpenAI({ apiKey: "none", baseURL: BASE_URL, fetch: fetchAt(scale) });
    async function route(request) {
      const { messages } = await request.json();
      return (await turns.peerLoop(provider.chat("test"), messages)).toUIMessageStreamResponse();
    }
    return postTo(route, JSON.stringify({ messages: [...historyFor(scale), QUESTION] }));
  }
  return {
    name: `Route ${protocol}, ${isStored ? "stored" : "stateless"}`,
    input: TURN,
    ours,
    peer,
  };
}

function pageOf(handler) {
  const fetch = fetchOf(handler);
  return createChat({
    agent: connect({ protocol: "millrace", url: API, threads: "server", fetch }),
  });
}

/** Our own route to a store has a conversation with its page, so the two are timed together. */
function storedTurnRow() {
  const fetchAt = replaying(modelFor);
  async function ours(scale) {
    const store = await storeWith(historyFor(scale));
    const chat = pageOf(handlerOf(agentWith({ fetch: fetchAt(scale) }), store));
    await chat.settled();
    return async () => {
      await chat.sendMessage("And then?");
      turns.ensureAnswered(chat.getState());
      chat.dispose();
    };
  }
  return { name: "Route millrace, stored, with its page", input: TURN, ours };
}

async function opening(scale) {
  const length = 200 * scale;
  const handler = handlerOf(agentWith({}), await storeWith(conversation(length)));
  return async () => {
    const chat = pageOf(handler);
    await chat.settled();
    ensure(chat.getState().messages.length === length, "the whole thread");
    chat.dispose();
  };
}

async function searching(scale) {
  const threads = threadsOf(memoryStore(), USER);
  for (let index = 0; index < 30 * scale; index++)
    await threads.import(conversation(4), { title: `Number${index}x` });
  return async () => {
    const found = await threads.list({ search: "whe number7x" });
    ensure(found.threads.length === 1, "one thread");
  };
}

async function tasks(scale) {
  const count = 10 * scale;
  const calls = Array.from({ length: count }, (_, id) => ({ name: "job", input: { id } }));
  const tools = { job: { inputSchema: { type: "object" }, background: true, execute: () => 1 } };
  let onDelivered;
  const allDelivered = new Promise((resolve) => (onDelivered = resolve));
  const fetch = mockModel(({ body }, index) => {
    if (JSON.stringify(body).match(/is done\./g)?.length === count) onDelivered();
    return index ? turn.text("Noted.") : turn.toolCalls(calls);
  });
  const handler = handlerOf(agentWith({ fetch, tools, maxTaskTurns: count }), memoryStore());
  return async () => {
    await handler.thread(USER, THREAD).send("Run them all.");
    await allDelivered;
    await handler.close();
  };
}

export const rows = [
  ...Object.keys(ROUTES).map(clientRow),
  ...Object.entries(KEEPERS).map(keeperRow),
  ...Object.keys(ROUTES).map((protocol) => routeRow(protocol, false)),
  storedTurnRow(),
  routeRow("ai-sdk", true),
  routeRow("ag-ui", true),
  { name: "Tasks on the server", input: "10 tasks", ours: tasks },
  { name: "Opening a server's thread", input: "200 messages", ours: opening },
  { name: "Search on the server", input: "30 threads", ours: searching },
];
