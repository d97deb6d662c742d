// A page at the level of HTTP, and handlers that share a store.

import { randomUUID } from "node:crypto";
import { createHandler, memoryStore, threadsOf } from "millrace/server";
import { mockModel } from "millrace/testing";
import { onTestFinished } from "vitest";
import { agentOn } from "../support/agent.js";

export const said = (text, id = randomUUID()) => ({
  id,
  role: "user",
  parts: [{ type: "text", text }],
});
export const textOf = ({ parts }) =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("");
export const textsOf = ({ messages }) => messages.map(textOf);

/** Reads a response of the thread protocol in the background. */
export function reading(response) {
  const seen = { status: response.status, events: [], headers: [], threads: [], cursor: undefined };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  async function read() {
    let rest = "";
    for (let step; !(step = await reader.read()).done;) {
      const records = (rest + step.value).split("\n\n");
      rest = records.pop();
      for (const record of records) {
        const data = [...record.matchAll(/^data: ([^\n]*)/gm)].map(([, line]) => JSON.parse(line));
        const [, lease, position] = /^id: (\w+) (\d+)/m.exec(record) ?? [];
        if (lease) seen.cursor = { lease, position: Number(position) + 1 };
        seen[!lease ? "threads" : position === "0" ? "headers" : "events"].push(...data);
      }
    }
    return seen;
  }
  const done = read();
  done.catch(() => {});
  const text = () =>
    seen.events.map((event) => (event.type === "text.delta" ? event.text : "")).join("");
  const result = () => seen.events.findLast(({ type }) => type === "run.done")?.result;
  return Object.assign(seen, { done, text, result, cancel: () => reader.cancel() });
}

/** `target` is a handler, or the URL of one. */
export function pageOf(target, userId, threadId = "t") {
  function post(command, body = {}) {
    const request = new Request(typeof target === "string" ? target : "http://app.test/chat", {
      method: "POST",
      headers: { "content-type": "application/json", "x-user": userId },
      body: JSON.stringify({ ...body, millrace: { threadId, ...command } }),
    });
    return typeof target === "string" ? fetch(request) : target(request);
  }
  const stream = async (command, body) => reading(await post(command, body));
  return {
    post,
    stream,
    ask: async (command, body) => (await post(command, body)).json(),
    send: (text, fields, body) => stream({ ...sending(text), ...fields }, body),
    say: async (text, fields, body) => (await stream({ ...sending(text), ...fields }, body)).done,
    watch: (fields) => stream({ op: "watch", ...fields }),
  };
}

export function sending(text) {
  return {
    op: "send",
    requestId: randomUUID(),
    replyId: randomUUID(),
    parentId: "",
    add: [said(text)],
  };
}

export function approving(messageId, toolCallId, fields = {}) {
  const replies = [{ toolCallId, approved: true, ...fields }];
  return { op: "resume", requestId: randomUUID(), messageId, replies };
}

/** A store that a test can cut off. With `losesAnswers`, calls take effect and then fail. */
export function unreliable(store) {
  const state = { isDown: false, losesAnswers: () => false };
  const methods = Object.entries(store).map(([name, method]) => [
    name,
    async (...values) => {
      if (state.isDown) throw new Error("connect ECONNREFUSED");
      const answer = await method(...values);
      if (state.losesAnswers(name, ...values)) throw new Error("Connection terminated");
      return answer;
    },
  ]);
  return Object.assign(state, Object.fromEntries(methods));
}

/** One model and one store. Each call of `process` gives a handler with a link of its own to it. */
export function cluster(turns, agentOptions = {}, { store = memoryStore(), ...options } = {}) {
  const model =
    typeof turns === "object" && "fetch" in turns
      ? turns.fetch
      : mockModel(turns, { strict: true });
  const userId = randomUUID();
  const finished = [];
  const factoryCalls = [];
  const factoryRequests = [];
  function process(more = {}) {
    const link = unreliable(store);
    const factory = (request, user, context) => (
      factoryCalls.push({ user, ...context }),
      factoryRequests.push(request),
      agentOn(model, agentOptions)
    );
    const handler = createHandler(factory, {
      secret: "a secret that is long enough to sign with",
      store: link,
      authorize: (request) => request.headers.get("x-user"),
      onFinish: (run) => void finished.push(run),
      ...options,
      ...more,
    });
    onTestFinished(() => ((link.isDown = false), handler.close()));
    return { handler, link, ...pageOf(handler, userId) };
  }
  const threads = threadsOf(store, userId);
  return {
    process,
    userId,
    finished,
    factoryCalls,
    factoryRequests,
    threads,
    store,
    requests: model.requests,
    stored: () => threads.read("t"),
  };
}
