// The rows of the wide suite that need a page. Each chat is the client of an AI SDK route.
import { useChat as usePeerReactChat } from "@ai-sdk/react";
import { Chat as PeerSvelteChat } from "@ai-sdk/svelte";
import { useChat as usePeerVueChat } from "@ai-sdk/vue";
import { DefaultChatTransport } from "ai";
import { createChat } from "millrace";
import { useChat as useReactChat } from "millrace/react";
import { Markdown as ReactMarkdown } from "millrace/react/ui";
import { connect } from "millrace/remote";
import { indexedDBStorage } from "millrace/storage";
import { useChat as useSvelteChat } from "millrace/svelte";
import { Markdown as SvelteMarkdown } from "millrace/svelte/ui";
import { useChat as useVueChat } from "millrace/vue";
import { Markdown as VueMarkdown } from "millrace/vue/ui";
import { createElement, memo } from "react";
import { createRoot } from "react-dom/client";
import { Streamdown } from "streamdown";
import { mount } from "svelte";
import { createApp, h } from "vue";
import { conversation, deltasOf, ensure, eventsOf, prose } from "../wide/inputs.js";
import Messages from "./Messages.svelte";

const DELTAS_PER_FRAME = 60;
const MAX_WAIT_MS = 60_000;
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

/** It looks seldom, since looking is timed too. */
async function until(isMet, what) {
  const deadline = performance.now() + MAX_WAIT_MS;
  while (!isMet()) {
    ensure(performance.now() < deadline, what);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  await frame();
}

/** A route that sends some deltas in each frame. */
function routeFor(text) {
  const deltas = deltasOf(text).map((delta) => ({ type: "text-delta", id: "0", delta }));
  const first = [{ type: "start" }, { type: "text-start", id: "0" }];
  const events = eventsOf([...first, ...deltas, { type: "text-end", id: "0" }, { type: "finish" }]);
  async function pull(body) {
    await frame();
    for (const event of events.splice(0, DELTAS_PER_FRAME)) body.enqueue(event);
    if (events.length === 0) body.close();
  }
  const headers = { "content-type": "text/event-stream" };
  return async () => new Response(new ReadableStream({ pull }), { headers });
}

const agentOf = (fetch) => connect({ protocol: "ai-sdk", url: "/api/chat", fetch });
const ourOptions = (messages, fetch) => ({ messages, agent: agentOf(fetch) });
const peerOptions = (messages, fetch) => ({
  messages,
  transport: new DefaultChatTransport({ api: "/api/chat", fetch }),
});
const textsOf = ({ parts }) => parts.filter(({ type }) => type === "text");
const propsOf = ({ text, state }) => ({ text, streaming: state === "streaming" });

// A view shows a chat in `target`, and gives the chat's `sendMessage` and the node with its text.

const react = (useChat, Markdown) => async (options, target) => {
  const text = (part, key) =>
    Markdown
      ? createElement(Markdown, { ...propsOf(part), key })
      : createElement("p", { key }, part.text);
  const Row = memo(({ message }) => textsOf(message).map(text));
  let chat;
  function App() {
    chat = useChat(options);
    return chat.messages.map((message) => createElement(Row, { key: message.id, message }));
  }
  createRoot(target).render(createElement(App));
  return { send: (input) => chat.sendMessage(input), root: () => target };
};

const vue = (useChat, Markdown) => async (options, target) => {
  const text = (part) => (Markdown ? h(Markdown, propsOf(part)) : h("p", part.text));
  const Row = { props: ["message"], setup: (props) => () => textsOf(props.message).map(text) };
  let chat;
  function setup() {
    chat = useChat(options);
    return () => chat.messages.value.map((message) => h(Row, { key: message.id, message }));
  }
  createApp({ setup }).mount(target);
  return { send: (input) => chat.sendMessage(input), root: () => target };
};

const svelte = (useChat, Markdown) => async (options, target) => {
  let chat;
  const props = { open: () => useChat(options), onOpen: (opened) => (chat = opened), Markdown };
  mount(Messages, { target, props });
  return { send: (input) => chat.sendMessage(input), root: () => target };
};

async function element(options, target, properties) {
  await import("millrace/element");
  const chat = createChat(options);
  const made = Object.assign(document.createElement("millrace-chat"), { chat, ...properties });
  target.append(made);
  return { send: chat.sendMessage, root: () => made.shadowRoot };
}

async function widget(options, target) {
  const api = await (await import("millrace/standalone")).load();
  const agent = api.connect({ protocol: "ai-sdk", url: "/api/chat", fetch: options.fetch });
  const chat = api.createChat({ messages: options.messages, agent });
  const made = Object.assign(document.createElement("millrace-widget"), { chat, open: true });
  target.append(made);
  const root = () => made.shadowRoot.querySelector("millrace-chat")?.shadowRoot;
  return { send: chat.sendMessage, root };
}

const shows = (view, words) => until(() => view.root()?.textContent.includes(words), words);
const FIRST_WORDS = "What about mill 0?";

const replying = (view, optionsOf) => async (scale, target) => {
  const fetch = routeFor(`${prose(1.2 * scale)} Over.`);
  const shown = await view(optionsOf(conversation(10), fetch), target);
  await shows(shown, FIRST_WORDS);
  return async () => {
    await shown.send({ text: "And then?" });
    await shows(shown, "Over.");
  };
};

const opening = (view, optionsOf) => (scale, target) => {
  const options = optionsOf(conversation(20 * scale));
  return async () => shows(await view(options, target), FIRST_WORDS);
};

/** A chat in IndexedDB that no other sample has used. */
async function storedChat(threads) {
  const options = { id: crypto.randomUUID(), agent: agentOf(), storage: indexedDBStorage() };
  const chat = createChat(options);
  for (const messages of threads) await chat.importThread(JSON.stringify(messages));
  await chat.settled();
  chat.dispose();
  return options;
}

async function openingStored(scale) {
  const length = 200 * scale;
  const options = await storedChat([conversation(length)]);
  return async () => {
    const chat = createChat(options);
    await chat.settled();
    ensure(chat.getState().messages.length === length, "the whole thread");
    chat.dispose();
  };
}

/** Only the oldest thread has the word, and not in its title. All have the query's other word. */
async function searching(scale, target) {
  const threads = Array.from({ length: 20 * scale }, () => conversation(4));
  threads[0][2].parts = [{ type: "text", text: "And the millpond?" }];
  const { root } = await element(await storedChat(threads), target, { features: "search" });
  const listed = () => root().querySelectorAll(".thread").length;
  await until(() => listed() === threads.length, "every thread");
  const field = root().querySelector("[part=search]");
  async function search(value, count) {
    Object.assign(field, { value }).dispatchEvent(new Event("input"));
    await frame();
    await until(() => listed() === count, `${count} threads`);
  }
  return async () => {
    await search("wheel", threads.length);
    await search("wheel millpond", 1);
  };
}

const PeerMarkdown = ({ text, streaming }) =>
  createElement(Streamdown, { isAnimating: streaming }, text);

/** Our view, and the AI SDK's where it has one. */
const HOOKS = {
  "React useChat": [react(useReactChat), react(usePeerReactChat)],
  "Vue useChat": [vue(useVueChat), vue(usePeerVueChat)],
  "Svelte useChat": [svelte(useSvelteChat), svelte((options) => new PeerSvelteChat(options))],
};
const COMPONENTS = {
  "React Markdown": [react(useReactChat, ReactMarkdown), react(usePeerReactChat, PeerMarkdown)],
  "Vue Markdown": [vue(useVueChat, VueMarkdown)],
  "Svelte Markdown": [svelte(useSvelteChat, SvelteMarkdown)],
  Element: [element],
  Widget: [widget],
};

function rowsOf(views, doing, input, sideOf) {
  return Object.entries(views).map(([name, [ours, peer]]) => ({
    name: `${name}, ${doing}`,
    input,
    ours: sideOf(ours, ours === widget ? (messages, fetch) => ({ messages, fetch }) : ourOptions),
    peer: peer && sideOf(peer, peerOptions),
  }));
}

const rows = [
  ...rowsOf({ ...HOOKS, ...COMPONENTS }, "a reply", "1.2 KB", replying),
  ...rowsOf(COMPONENTS, "opening", "20 messages", opening),
  { name: "IndexedDB, opening", input: "200 messages", ours: openingStored },
  { name: "Search in the element", input: "20 threads", ours: searching },
];

let work;

export function list() {
  return rows.map(({ name, input, peer }) => ({ name, input, peer: !!peer }));
}

export async function prepare(name, side, scale) {
  const target = document.createElement("div");
  document.querySelector("main").replaceChildren(target);
  work = await rows.find((row) => row.name === name)[side](scale, target);
  await frame();
}

export function run() {
  return work();
}
