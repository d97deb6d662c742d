// What our contenders share.
import { createAgent, createChat } from "millrace";

export function agentFor({ model, baseURL, fetch, tool }) {
  const tools = tool && {
    [tool.name]: { description: tool.description, inputSchema: tool.schema },
  };
  return createAgent({ model, baseURL, fetch, tools });
}

export function messagesOf(history) {
  return history.map(({ id, role, text }) => ({ id, role, parts: [{ type: "text", text }] }));
}

/** A subscribed chat, in the form that the harness drives. */
export function chatOver(agent, { history, show }) {
  const chat = createChat({ agent, messages: messagesOf(history) });
  function result() {
    const { messages, error } = chat.getState();
    if (error) throw new Error(error.message);
    const part = messages.length > history.length + 1 ? messages.at(-1).parts.at(-1) : undefined;
    return { text: part?.text, input: part?.input };
  }
  function look() {
    const { text, input } = result();
    show(text, input);
  }
  chat.subscribe(look);
  return { send: (text) => chat.sendMessage({ text }), result, look, chat };
}
