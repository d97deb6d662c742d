// Each place where a thread can be kept, and each interface through which an app can drive it.

import { createChat } from "millrace";
import { useChat as useReactChat } from "millrace/react";
import { connect } from "millrace/remote";
import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { indexedDBStorage, memoryStorage } from "millrace/storage";
import { useChat as useSvelteChat } from "millrace/svelte";
import { useChat as useVueChat } from "millrace/vue";
import { createElement } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { onTestFinished } from "vitest";
import { effectScope, unref } from "vue";
import { fetchOf, secret } from "../support/handler.js";

function behindHandler(agent, store) {
  const handler = createHandler(agent, { secret, authorize: () => "user", store });
  onTestFinished(handler.close);
  const options = { protocol: "millrace", url: "http://app.test/chat", fetch: fetchOf(handler) };
  return connect({ ...options, threads: store && "server" });
}

function inPage(agent, storage) {
  async function kept() {
    const threads = await storage.list("default");
    return Promise.all(threads.map(({ id }) => storage.read("default", id, 0)));
  }
  return { agent, storage, kept };
}

function onServer(agent) {
  const store = memoryStore();
  async function kept() {
    const threads = await store.list("user", 1);
    return Promise.all(threads.map(({ id }) => threadsOf(store, "user").read(id)));
  }
  return { agent: behindHandler(agent, store), id: crypto.randomUUID(), kept };
}

/** Given an agent, each gives the options of a chat, and `kept`, which reads what is stored. */
export const HOMES = {
  memory: (agent) => inPage(agent, memoryStorage()),
  IndexedDB: (agent) => inPage(agent, indexedDBStorage({ name: crypto.randomUUID() })),
  "the stateless handler": (agent) => inPage(behindHandler(agent), memoryStorage()),
  "the server": onServer,
};

/** Given a chat, each gives a function that reads its state and actions as a component would. */
export const INTERFACES = {
  createChat: (chat) => () => ({ ...chat, ...chat.getState() }),
  React(chat) {
    let latest;
    const root = createRoot(document.createElement("div"));
    const Probe = () => void (latest = useReactChat(chat));
    flushSync(() => root.render(createElement(Probe)));
    onTestFinished(() => root.unmount());
    return () => latest;
  },
  Vue(chat) {
    const scope = effectScope();
    const refs = scope.run(() => useVueChat(chat));
    onTestFinished(() => scope.stop());
    return () => Object.fromEntries(Object.entries(refs).map(([name, ref]) => [name, unref(ref)]));
  },
  Svelte(chat) {
    const getters = useSvelteChat(chat);
    return () => getters;
  },
};

export async function opened(options) {
  const chat = createChat(options);
  onTestFinished(chat.dispose);
  await chat.settled();
  return chat;
}
