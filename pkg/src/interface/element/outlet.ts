// The lazily loaded half of the frameworks' `Chat`: the element, and the slots for their renderers.

import { html } from "lit";
import {
  type Drawing,
  type Outlet,
  type Outlets,
  RENDERER_GROUPS,
  SETTINGS,
} from "../bindings/outlets.js";
import type { Chat } from "../../conversation/chat/types.js";
import { defineElements } from "./define.js";

/** The name under which a component is given what it draws. */
const SUBJECTS = {
  toolRenderers: "part",
  dataRenderers: "part",
  approvalRenderers: "call",
  codeRenderers: "block",
  messageActions: "message",
};

type Subject = { toolCallId?: string; id?: string };
type Renderer = (subject: Subject, chat: Chat) => unknown;

/** Holds one slot, and keeps its outlet open for as long as it is in the page. */
class OutletElement extends HTMLElement {
  #held: { outlets: Outlets; outlet: Outlet } | undefined;

  set drawing([outlets, drawing]: [Outlets, Drawing]) {
    const shown = this.#held?.outlet.getState();
    const isSame = (["group", "name", "key"] as const).every((it) => shown?.[it] === drawing[it]);
    if (isSame) {
      this.#held?.outlet.show(drawing);
      return;
    }
    this.disconnectedCallback();
    this.#held = { outlets, outlet: outlets.create(drawing) };
    this.style.display = "contents";
    const name = this.#held.outlet.slot;
    this.replaceChildren(Object.assign(document.createElement("slot"), { name }));
    if (this.isConnected) this.connectedCallback();
  }

  connectedCallback(): void {
    this.#held?.outlets.toggle(this.#held.outlet, true);
  }

  disconnectedCallback(): void {
    this.#held?.outlets.toggle(this.#held.outlet, false);
  }
}

/** Gives the function that sets an element's properties from a component's props. */
export function configurer(outlets: Outlets): (element: Element, props: object) => void {
  defineElements();
  if (!customElements.get("millrace-outlet")) {
    customElements.define("millrace-outlet", OutletElement);
  }
  // The element draws every message again if a renderer is another function, so each is made once.
  const renderers = new Map<string, Renderer>();
  function rendererOf(group: Drawing["group"], name: string): Renderer {
    const id = `${group} ${name}`;
    if (!renderers.has(id)) renderers.set(id, outletRenderer(outlets, group, name));
    return renderers.get(id) as Renderer;
  }
  return (element, given) => {
    const props = given as Record<string, unknown>;
    const target = element as unknown as Record<string, unknown>;
    for (const name of SETTINGS) target[name] = props[name];
    for (const group of RENDERER_GROUPS) {
      const named = Object.entries(props[group] ?? {}).filter(([, component]) => component);
      target[group] = Object.fromEntries(named.map(([name]) => [name, rendererOf(group, name)]));
    }
    target.messageActions = props.messageActions ? rendererOf("messageActions", "") : undefined;
  };
}

function outletRenderer(outlets: Outlets, group: Drawing["group"], name: string): Renderer {
  // The same subject gives the same props, so its component is not drawn again.
  const drawings = new WeakMap<Subject, { chat: Chat; drawing: Drawing }>();
  return (subject, chat) => {
    if (drawings.get(subject)?.chat !== chat) {
      const props = { [SUBJECTS[group]]: subject, chat };
      const key = subject.toolCallId ?? subject.id;
      drawings.set(subject, { chat, drawing: { group, name, key, props } });
    }
    const drawing = [outlets, drawings.get(subject)?.drawing];
    return html`<millrace-outlet .drawing=${drawing}></millrace-outlet>`;
  };
}
