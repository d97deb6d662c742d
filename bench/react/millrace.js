import { useChat } from "millrace/react";
import { paced } from "../lib/list.jsx";
import { agentFor, messagesOf } from "../lib/millrace.js";

function withDefaults(options) {
  const settings = { agent: agentFor(options), messages: messagesOf(options.history) };
  return () => {
    const { messages, sendMessage } = useChat(settings);
    return { messages, send: (text) => sendMessage({ text }) };
  };
}

export default paced({ default: withDefaults }, (message) => message.parts.at(-1)?.text);
