import { useChat } from "millrace/react";
import { agent } from "./agent.js";

export function Chat() {
  const { messages, sendMessage } = useChat({ agent });

  function send(form: FormData) {
    void sendMessage(String(form.get("text")));
  }

  return (
    <>
      <ol>
        {messages.map(({ id, role, parts }) => (
          <li key={id} className={role}>
            {parts.map((part) => part.type === "text" && part.text)}
          </li>
        ))}
      </ol>
      <form action={send}>
        <input name="text" aria-label="Message" required pattern=".*\S.*" />
        <button>Send</button>
      </form>
    </>
  );
}
