import { createChat } from "millrace";
import { useChat, useChatSelector, useMessage } from "millrace/react";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { agent, describeError, linesOf, question } from "./agent.js";

const chat = createChat({ agent });

function Message({ id }) {
  return linesOf(useMessage(chat, id)).map((line, index) => <li key={index}>{line}</li>);
}

function App() {
  const { messages, error, sendMessage, stop } = useChat(chat);
  const status = useChatSelector(chat, (state) => state.status);
  return (
    <>
      <button onClick={() => sendMessage(question)}>Send</button>
      <button onClick={() => stop()}>Stop</button>
      <output>{status}</output>
      <p>{describeError(error)}</p>
      <ul>
        {messages.map(({ id }) => (
          <Message key={id} id={id} />
        ))}
      </ul>
    </>
  );
}

createRoot(document.querySelector("main")).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
