import { configureWasm, createAgent, createChat } from "millrace";

const query = new URLSearchParams(location.search);
if (query.has("wasm")) configureWasm({ agent: query.get("wasm") });

const agent = createAgent({ model: "test", baseURL: query.get("baseURL") });
const chat = createChat({ agent });

const element = (name, textContent) => Object.assign(document.createElement(name), { textContent });
const button = element("button", "Send");
const view = element("main");
button.onclick = () => chat.sendMessage("Coat?");
document.body.append(button, view);

chat.subscribe(({ status, error, messages }) =>
  view.replaceChildren(
    element("output", status),
    element("p", error?.message),
    ...messages.map(({ parts }) => element("li", parts.map((part) => part.text).join(""))),
  ),
);
