import { createMarkdown } from "millrace/markdown";

const codeRenderers = {
  mermaid({ code, streaming }) {
    const figure = document.createElement("figure");
    figure.dataset.open = streaming;
    figure.append(code);
    return figure;
  },
};

export function start(parent) {
  const view = createMarkdown(parent);
  return ({ text, isCustom, ...options }) =>
    view.update(text, { ...options, ...(isCustom && { codeRenderers }) });
}
