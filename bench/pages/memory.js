// Repeats runs and chats, and tells how much wasm memory the page has made.
import { createChat } from "millrace";
import { agentFor } from "../lib/millrace.js";

const memories = [];
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...values) {
    super(...values);
    memories.push(this.exports.memory);
  }
};

export const wasmBytes = () => memories.reduce((sum, { buffer }) => sum + buffer.byteLength, 0);

let stream;
const agent = agentFor({
  model: "gpt-4o",
  baseURL: "/v1",
  fetch: async () => new Response(stream),
});

const subjects = {
  runs: async () => (await agent.stream("Go on.", { onEvent() {} }).result).text,
  async chats() {
    const chat = createChat({ agent });
    chat.subscribe(() => {});
    await chat.sendMessage({ text: "Go on." });
    chat.dispose();
    return chat.getState().messages.at(-1).parts.at(-1).text;
  },
};

export async function repeat(subject, count, { events, expected }) {
  stream = events.join("");
  for (let done = 0; done < count; done++) {
    if ((await subjects[subject]()) !== expected.text) throw new Error("The reply is wrong.");
  }
}
