// The stock clients of other projects, on a handler with no socket between.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { onTestFinished } from "vitest";
import { installPeer } from "../remote/peers/start.js";
import { setUp } from "../support/agent.js";
import { secret } from "../support/handler.js";

const folder = await installPeer("clients");

function importPeer(name: string) {
  const file = join(folder, `${name.replace(/\W/g, "")}.mjs`);
  if (!existsSync(file)) writeFileSync(file, `export * from "${name}";`);
  return import(file);
}

export const AI = {
  5: await importPeer("ai5"),
  6: await importPeer("ai6"),
  7: await importPeer("ai"),
};
export const agUi = await importPeer("@ag-ui/client");
export const rxjs = await importPeer("rxjs");

export const API = "http://app.test/api/chat";

export function site(turns, agentOptions = {}, { store = memoryStore(), ...options } = {}) {
  const { agent, requests } = setUp(turns, agentOptions);
  const handlerOf = () => {
    const authorize = (request) => request.headers.get("x-user");
    const made = createHandler(agent, {
      secret,
      authorize,
      onError() {},
      store: store || undefined,
      ...options,
    });
    onTestFinished(() => made.close());
    return made;
  };
  const stored = (user = "ann") => threadsOf(store, user).read("t");
  return { handler: handlerOf(), handlerOf, requests, stored };
}

/** `tamper` may change each posted body. */
export function fetchVia(route, { user = "ann", tamper = undefined } = {}) {
  return (url, init = {}) => {
    const headers = new Headers(init.headers);
    headers.set("x-user", user);
    const body = init.body && JSON.parse(init.body);
    if (body) tamper?.(body);
    return route(new Request(url, { ...init, headers, body: body && JSON.stringify(body) }));
  };
}

/** What `useChat` holds, without React. */
export function stockChat(version, route, { messages = [], user, tamper, fetch, ...options } = {}) {
  const { AbstractChat, DefaultChatTransport } = AI[version];
  const state = {
    status: "ready",
    error: undefined,
    messages,
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (at, message) =>
      (state.messages = state.messages.with(at, structuredClone(message))),
    snapshot: structuredClone,
  };
  const transport = new DefaultChatTransport({
    api: API,
    fetch: fetch ?? fetchVia(route, { user, tamper }),
  });
  return new (class extends AbstractChat {})({ id: "t", state, transport, ...options });
}

export function stockAgent(route, options = {}) {
  const agent = new agUi.HttpAgent({ url: API, threadId: "t", fetch: fetchVia(route, options) });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  function say(content, parameters?) {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return agent.runAgent(parameters);
  }
  return { agent, events, say };
}

/** Without what only one side adds: our status and notes, and the AI SDK's id of a reasoning. */
export function comparable(message) {
  const parts = message.parts.map((part) =>
    part.type === "reasoning" ? { ...part, id: undefined } : part,
  );
  return JSON.parse(JSON.stringify({ ...message, parts, status: undefined }), (key, value) => {
    const isEmpty = /[mM]etadata$/.test(key) && Object.keys(value ?? {}).length === 0;
    return key === "millrace" || isEmpty ? undefined : value;
  });
}

export const textsOf = (messages) =>
  messages.map(({ parts }) => parts.map((part) => part.text ?? "").join(""));
