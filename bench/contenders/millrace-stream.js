// Iterates every event of `stream()`.
import { agentFor, messagesOf } from "../lib/millrace.js";

export function create(options) {
  const agent = agentFor(options);
  const messages = messagesOf(options.history);
  let text = "";
  let input;
  return {
    async send(prompt) {
      for await (const event of agent.stream(prompt, { messages })) {
        if (event.type === "text.delta") text += event.text;
        if (event.type === "tool.input.done") input = event.input;
        options.show(text, input);
      }
    },
    result: () => ({ text, input }),
  };
}
