// The React app that every contender fills in. The harness reads and drives it through `probe`.
import { memo, useEffect } from "react";
import { createRoot } from "react-dom/client";

const probe = (globalThis.probe ??= {});

export const SEARCH_SCHEMA = { type: "object", properties: { query: { type: "string" } } };

export function timedFetch(url, init) {
  probe.requestedAt = performance.now();
  probe.body = init.body;
  return fetch(url, init);
}

function PlainText({ text }) {
  return <p style={{ whiteSpace: "pre-wrap" }}>{text}</p>;
}

/** Shows the last two messages. A page opened with `?ask` sends a message at once. */
export function mount(useChat, options, Text = PlainText) {
  const Message = memo(({ parts }) =>
    parts.map(
      ({ type, text, state }, index) =>
        type === "text" && <Text key={index} text={text} streaming={state === "streaming"} />,
    ),
  );

  function App() {
    const { messages, sendMessage } = useChat({ ...options, messages: probe.history });
    probe.send = () => sendMessage({ text: "And then?" });
    const last = messages.at(-1);
    const hasWords = last?.role === "assistant" && last.parts.some(({ text }) => text);
    useEffect(() => {
      if (location.search === "?ask") probe.send();
    }, []);
    useEffect(() => {
      if (hasWords) probe.firstWordsAt ??= performance.now();
    }, [hasWords]);
    return messages.slice(-2).map(({ id, parts }) => <Message key={id} parts={parts} />);
  }

  createRoot(document.querySelector("main")).render(<App />);
}
