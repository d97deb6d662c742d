// The four ways of consuming a run, behind one signature.

import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { collect } from "./agent.js";

/** A client of `handler`, with no socket between them. `tamper` may change each posted body. */
export function clientOf(handler, { tamper = () => {}, ...options } = {}) {
  function fetch(url, init) {
    const body = JSON.parse(init.body);
    tamper(body);
    return handler(new Request(url, { ...init, body: JSON.stringify(body) }));
  }
  return connect({ protocol: "millrace", url: "http://app.test/chat", fetch, ...options });
}

async function inChat(agent, text, onEvent) {
  const events = [];
  const states = [];
  const chat = createChat({ agent });
  chat.listen((event) => {
    events.push(event);
    states.push(chat.getState());
    onEvent?.(event, chat.stop);
  });
  await chat.sendMessage(text);
  const { error, messages } = chat.getState();
  return { events, states, error, result: { ...events.at(-1).result, messages } };
}

/** Each gives `{events, result, error}`, and a chat also the state at each event. */
export const SURFACES = {
  iterator(agent, text, onEvent) {
    const run = agent.stream(text, { onEvent: (event) => onEvent?.(event, run.abort) });
    return collect(run);
  },
  async listener(agent, text, onEvent) {
    const events = [];
    const controller = new AbortController();
    const options = {
      signal: controller.signal,
      onEvent: (event) => (events.push(event), onEvent?.(event, () => controller.abort())),
    };
    return agent.send(text, options).then(
      (result) => ({ events, result }),
      (error) => ({ events, error, result: error.result }),
    );
  },
  chat: inChat,
  handler(agent, text, onEvent, watch = (response) => response) {
    const handler = createHandler(agent, {
      secret: "a secret that is long enough to sign with",
      authorize: () => "user",
      onError: (error) => error.message,
    });
    return inChat(
      clientOf(async (request) => watch(await handler(request))),
      text,
      onEvent,
    );
  },
};
