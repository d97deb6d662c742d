import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { chatWith } from "./agent.js";
import { Conversation } from "./conversation.js";
import { ServerForm, type Server } from "./server-form.js";

function App() {
  const [{ chat, server }, setConnection] = useState(() => ({
    chat: chatWith(),
    server: undefined as Server | undefined,
  }));

  function connect(next?: Server): void {
    chat.dispose();
    setConnection({ chat: chatWith(next), server: next });
  }

  return (
    <>
      <aside>
        <h1>Millrace</h1>
        <p>A streaming, tool-using agent that runs in this page, in WebAssembly.</p>
        <p className="connection">
          {server ? `${server.model} at ${server.baseURL}` : "Scripted mock, no network"}
        </p>
        <ServerForm isConnected={server !== undefined} onChange={connect} />
      </aside>
      <Conversation chat={chat} />
    </>
  );
}

createRoot(document.getElementById("app")!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
