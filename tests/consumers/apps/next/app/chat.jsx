"use client";

import { createAgent } from "millrace";
import { useChat } from "millrace/react";
import { useEffect, useState } from "react";

const greeting = { id: "0", role: "assistant", parts: [{ type: "text", text: "Ask away." }] };

export function Chat({ baseURL }) {
  const [agent] = useState(() => createAgent({ model: "test", baseURL }));
  const { status, error, messages, sendMessage } = useChat({ agent, messages: [greeting] });
  const [isHydrated, setHydrated] = useState(false);
  useEffect(() => setHydrated(true), []);

  return (
    <main>
      <button disabled={!isHydrated} onClick={() => sendMessage("Coat?")}>
        Send
      </button>
      <output>{status}</output>
      <p>{error?.message}</p>
      <ul>
        {messages.map(({ id, parts }) => (
          <li key={id}>{parts.map((part) => part.text).join("")}</li>
        ))}
      </ul>
    </main>
  );
}
