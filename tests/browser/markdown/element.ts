import { html } from "lit";
import { createAgent, createChat } from "millrace";
import "millrace/element";

const codeRenderers = {
  mermaid: ({ code, streaming }) => html`<figure data-open=${streaming}>${code}</figure>`,
};

export function start(parent) {
  const real = createChat({ agent: createAgent({ model: "test", baseURL: "/v1" }) });
  const element = document.createElement("millrace-chat");
  let [state, notify] = [real.getState(), undefined];
  const subscribe = (listener) => ((notify = listener)(state), () => {});
  element.chat = { ...real, getState: () => state, subscribe };
  element.style.height = "95vh";
  parent.append(element);
  return async ({ text, streaming, imageOrigins, isCustom, citations = [] }) => {
    Object.assign(element, { imageOrigins, codeRenderers: isCustom ? codeRenderers : undefined });
    await element.updateComplete;
    const parts = [{ type: "text", text, state: streaming ? "streaming" : "done" }];
    for (const { url, title, start, end } of citations) {
      const providerMetadata = { millrace: { spans: [{ start, end }] } };
      parts.push({ type: url ? "source-url" : "source-document", url, title, providerMetadata });
    }
    notify((state = { ...state, messages: [{ id: "a", role: "assistant", parts }] }));
  };
}
