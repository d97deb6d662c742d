import { createChat } from "millrace";
import { connect } from "millrace/remote";

const chat = createChat({
  agent: connect({ protocol: "millrace", url: "/chat", threads: "server" }),
});
chat.subscribe(({ messages }) => {
  const texts = messages.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
  document.querySelector("main").textContent = texts.join(" | ");
});
Object.assign(window, { chat });
