// Loaded with the first code block that names a language.

import { html } from "lit";
import { common, createLowlight } from "lowlight";
import { growing } from "../text.js";

type Nodes = ReturnType<typeof lowlight.highlight>["children"];

const lowlight = createLowlight(common);
lowlight.registerAlias({ xml: ["vue", "svelte"] });

/** `undefined` for a language that is not known. */
export function highlight(code: string, language: string): unknown[] | undefined {
  if (!lowlight.registered(language)) return undefined;
  try {
    return draw(lowlight.highlight(language, code).children);
  } catch {
    // Nested more deeply than the stack allows.
    return undefined;
  }
}

function draw(nodes: Nodes): unknown[] {
  return nodes.map((node) => {
    if (node.type !== "element") return growing(node.type === "text" ? node.value : "");
    const classes = (node.properties.className as string[] | undefined)?.join(" ");
    return html`<span class=${classes ?? ""}>${draw(node.children)}</span>`;
  });
}
