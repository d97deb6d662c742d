// Shows a paced reply under a long history, in each framework.
import { createChat } from "millrace";
import { useChat as useReactChat } from "millrace/react";
import { useChat as useVueChat } from "millrace/vue";
import { createElement, memo } from "react";
import { createRoot } from "react-dom/client";
import { mount } from "svelte";
import { createApp, h } from "vue";
import { agentFor, messagesOf } from "../lib/millrace.js";
import List from "./List.svelte";

const textOf = (message) => message.parts.at(-1)?.text;
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

const renderers = {
  React(chat, target) {
    const Row = memo(({ message }) => createElement("p", null, textOf(message)));
    const row = (message) => createElement(Row, { key: message.id, message });
    createRoot(target).render(createElement(() => useReactChat(chat).messages.map(row)));
  },
  Vue(chat, target) {
    const Row = { props: ["message"], setup: (props) => () => h("p", textOf(props.message)) };
    function setup() {
      const { messages } = useVueChat(chat);
      return () => messages.value.map((message) => h(Row, { key: message.id, message }));
    }
    createApp({ setup }).mount(target);
  },
  Svelte: (chat, target) => mount(List, { target, props: { chat, textOf } }),
};

let chat;

export async function render(framework, history) {
  const agent = agentFor({ model: "gpt-4o", baseURL: "/paced" });
  chat = createChat({ agent, messages: messagesOf(history) });
  renderers[framework](chat, document.querySelector("main"));
  while (document.querySelectorAll("p").length < history.length) await frame();
  scrollTo(0, document.body.scrollHeight);
  await frame();
}

/** Resolves to the reply as it is shown. */
export async function send() {
  await chat.sendMessage({ text: "Go on." });
  await frame();
  return document.querySelector("p:last-of-type").textContent;
}
