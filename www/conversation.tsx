import type { Chat } from "millrace";
import { useChat } from "millrace/react";
import { useState } from "react";
import { MessageView } from "./message-view.js";

const suggestions = ["What is the weather in Oslo?", "And in Lima and Hanoi?", "Show me an error"];

export function Conversation({ chat }: { chat: Chat }) {
  const { messages, status, error, sendMessage, stop, regenerate } = useChat(chat);
  const [draft, setDraft] = useState("");
  const isBusy = status === "submitted" || status === "streaming";

  return (
    <main>
      <div className="scroller">
        <div className="messages" role="log" aria-busy={isBusy}>
          {messages.length === 0 && (
            <p className="empty">Ask something, or pick a question below.</p>
          )}
          {messages.map((message) => (
            <MessageView key={message.id} message={message} />
          ))}
          {error && (
            <div className="error" role="alert">
              <span>
                <code>{error.code}</code> {error.message}
              </span>
              <button className="quiet" onClick={() => regenerate()}>
                Try again
              </button>
            </div>
          )}
        </div>
      </div>
      <div className="suggestions">
        {suggestions.map((text) => (
          <button
            key={text}
            className="quiet"
            disabled={isBusy}
            onClick={() => sendMessage({ text })}
          >
            {text}
          </button>
        ))}
      </div>
      <form
        className="composer"
        onSubmit={(event) => {
          event.preventDefault();
          if (isBusy || !draft.trim()) return;
          void sendMessage({ text: draft });
          setDraft("");
        }}
      >
        <input
          aria-label="Message"
          placeholder="Write a message"
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        {isBusy ? (
          <button key="stop" type="button" onClick={() => stop()}>
            Stop
          </button>
        ) : (
          <button key="send">Send</button>
        )}
      </form>
    </main>
  );
}
