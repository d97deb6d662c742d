import { html, render } from "lit";
import { createElement, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { mount } from "svelte";
import { createApp } from "vue";
import { code } from "../code.js";
import { Chat as ReactChat } from "./Chat.js";
import SvelteChat from "./Chat.svelte";
import svelteSource from "./Chat.svelte?raw";
import reactSource from "./Chat.tsx?raw";
import VueChat from "./Chat.vue";
import vueSource from "./Chat.vue?raw";

const examples = [
  {
    name: "React",
    source: code(reactSource, "javascript"),
    start: (target: Element) =>
      createRoot(target).render(createElement(StrictMode, null, createElement(ReactChat))),
  },
  {
    name: "Vue",
    source: code(vueSource, "xml"),
    start: (target: Element) => createApp(VueChat).mount(target),
  },
  {
    name: "Svelte",
    source: code(svelteSource, "xml"),
    start: (target: Element) => mount(SvelteChat, { target }),
  },
];

export function open(root: HTMLElement): void {
  const sections = examples.map(({ name, source, start }) => {
    const target = Object.assign(document.createElement("div"), { className: "small-chat" });
    start(target);
    return html`<section aria-label=${name}>
      <h2>${name}</h2>
      ${target}${source}
    </section>`;
  });
  render(sections, root);
}
