import { createChat } from "millrace";
import { connect } from "millrace/remote";
import { linesOf } from "./agent.js";

const chat = createChat({ agent: connect({ protocol: "millrace", url: "/chat" }) });
chat.subscribe(({ messages }) => {
  document.querySelector("main").textContent = linesOf(messages[1]).join(" | ");
});
Object.assign(window, { chat });
