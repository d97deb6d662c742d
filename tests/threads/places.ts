// Each place where the loop can run for a chat.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { onTestFinished } from "vitest";
import { fetchOf, secret } from "../support/handler.js";

function behindHandler(agent, options) {
  const handler = createHandler(agent, { secret, authorize: () => "user", ...options });
  onTestFinished(handler.close);
  const threads = options.store && "server";
  const url = "http://app.test/chat";
  return connect({ protocol: "millrace", url, fetch: fetchOf(handler), threads });
}

async function open(options) {
  const chat = createChat(options);
  onTestFinished(chat.dispose);
  await chat.settled();
  const reload = async () => {
    await chat.settled();
    chat.dispose();
    return open(options);
  };
  return { chat, reload };
}

/** Given an agent and a handler's options, each gives a chat, and `reload`, which gives the same. */
export const PLACES = {
  "a page": (agent) => open({ agent, storage: memoryStorage() }),
  "a stateless handler": (agent, options = {}) =>
    open({ agent: behindHandler(agent, options), storage: memoryStorage() }),
  "a server's thread": (agent, options) =>
    open({
      agent: behindHandler(agent, { ...options, store: memoryStore() }),
      id: crypto.randomUUID(),
    }),
};

export function heardIn(chat) {
  const events = [];
  chat.listen((event) => events.push(event));
  return events;
}
