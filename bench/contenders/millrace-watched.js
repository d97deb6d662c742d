// The stub stream never yields to a frame, so this one reads the state after every 16 reads.
import { agentFor, chatOver } from "../lib/millrace.js";

export function create(options) {
  async function fetch(url, init) {
    const response = await options.fetch(url, init);
    const reader = response.body.getReader();
    let reads = 0;
    // Piping through a second stream would cost more than what is being measured.
    response.body.getReader = () => ({
      cancel: () => reader.cancel(),
      read() {
        if (++reads % 16 === 0) chat.look();
        return reader.read();
      },
    });
    return response;
  }
  const chat = chatOver(agentFor({ ...options, fetch }), options);
  return chat;
}
