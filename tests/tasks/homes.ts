// The two places that keep tasks: a page with a storage, and a handler with a store.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler, memoryStore } from "millrace/server";
import { memoryStorage } from "millrace/storage";
import { onTestFinished } from "vitest";
import { agentOn } from "../support/agent.js";
import { fetchOf, secret } from "../support/handler.js";
import { leadModel, resultsIn } from "./support.js";

export async function opened(options) {
  const chat = createChat(options);
  onTestFinished(chat.dispose);
  await chat.settled();
  return chat;
}

export function inPage(agent) {
  const storage = memoryStorage();
  return {
    open: () => opened({ agent, storage }),
    give: (chat, toolCallId, answer) => chat.addToolOutput({ toolCallId, ...answer }),
    storage,
  };
}

export function onServer(agent, options = { store: memoryStore() }) {
  const authorize = (request) => ({
    userId: "u",
    author: JSON.parse(request.headers.get("x-author")),
  });
  const handler = createHandler(agent, { secret, authorize, onError() {}, ...options });
  onTestFinished(handler.close);
  const threads = options.store && "server";
  const remote = (author = { id: "u" }) =>
    connect({
      protocol: "millrace",
      url: "http://app.test/chat",
      fetch: fetchOf(handler),
      threads,
      headers: { "x-author": JSON.stringify(author) },
    });
  const threadOf = (chat) => handler.thread("u", chat.getState().threadId);
  return {
    open: (author, more) => opened({ agent: remote(author), ...more }),
    give: (chat, toolCallId, answer) => threadOf(chat).answer(toolCallId, answer),
    handler,
    store: options.store,
    remote,
    threadOf,
  };
}

export async function setUp(home, tools, options = {}, before = undefined) {
  const model = leadModel(before);
  const place = home(agentOn(model, { tools, ...options }));
  const chat = await place.open();
  const task = (index = 0) => chat.getState().tasks[index];
  return {
    ...place,
    chat,
    task,
    requests: model.requests,
    results: () => resultsIn(model.requests.at(-1)),
  };
}
