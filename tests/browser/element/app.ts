// The page of the element's tests, which drive it through these globals.

import { createAgent, createChat } from "millrace";
import "millrace/element";
import { connect } from "millrace/remote";
import { indexedDBStorage } from "millrace/storage";
import { mockModel, turn } from "millrace/testing";
import { askUser, plan, subagent, todos } from "millrace/tools";

const main = document.querySelector("main");
document.documentElement.lang = "en";
document.body.style.margin = "0";

function place(chat, properties = {}) {
  const element = Object.assign(document.createElement("millrace-chat"), { chat }, properties);
  element.style.height = "100vh";
  main.replaceChildren(element);
  return Object.assign(window, { chat, element }).element.updateComplete;
}

const agentOn = (fetch, options?) =>
  createAgent({ model: "test", baseURL: "/v1", fetch, retry: false, ...options });

/** Shows a chat whose model plays `turns`. */
function mount(turns, { agent, chat, ...properties } = {}) {
  window.model = mockModel(turns, { strict: true });
  return place(createChat({ agent: agentOn(window.model, agent), ...chat }), properties);
}

/** Shows a chat whose reply the test writes, with `write` and `finish`. */
async function mountLive({ agent, chat: options } = {}) {
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  const send = (choice) => writer.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
  const chat = createChat({
    agent: agentOn(async () => new Response(readable), agent),
    ...options,
  });
  await place(chat);
  void chat.sendMessage("Go");
  window.write = async (delta) => {
    await send({ index: 0, delta: typeof delta === "string" ? { content: delta } : delta });
    await frames();
  };
  window.finish = async (reason = "stop") => {
    await send({ index: 0, delta: {}, finish_reason: reason });
    await writer.close();
    await chat.settled();
    await frames();
  };
}

/** Shows any state, with no agent. `calls` lists the actions taken, and `show` changes fields. */
function mountState(fields, properties?) {
  const real = createChat({ agent: agentOn(mockModel([], { strict: true })) });
  const calls = [];
  let state = { ...real.getState(), ...fields };
  let notify;
  const spies = Object.keys(real).map((name) => [
    name,
    (...values) => calls.push([name, ...values]),
  ]);
  window.calls = calls;
  window.show = (changes) => {
    notify((state = { ...state, ...changes }));
    return window.element.updateComplete;
  };
  const subscribe = (listener) => {
    (notify = listener)(state);
    return () => calls.push(["unsubscribe"]);
  };
  const reading = { getState: () => state, subscribe, listen: real.listen };
  return place({ ...Object.fromEntries(spies), ...reading }, properties);
}

/** One for the store to tell the element, and one for the element's layout. */
async function frames() {
  for (let count = 0; count < 2; count++) await new Promise(requestAnimationFrame);
}

const all = (selector) => [...window.element.shadowRoot.querySelectorAll(selector)];

Object.assign(window, { mount, mountLive, mountState, nextFrames: frames, all });
Object.assign(window, { agentOn, connect, mockModel, turn, askUser, plan, subagent, todos });
Object.assign(window, { indexedDBStorage });
