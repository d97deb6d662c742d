// Reads one kind of endless reply, and prints how that ended. It runs as a process of its own so
// that its heap can be capped.
import { createAgent, createChat } from "millrace";
import { connect } from "millrace/remote";

const record = (frame) => `data: ${JSON.stringify(frame)}\n\n`;
const delta = (fields) => record({ choices: [{ delta: fields }] });
// One wide character doubles the size of a JavaScript string.
const words = `€${"word ".repeat(13_000)}`;
const guardrails = { output: [{ name: "any", check: () => true }] };
const local = (options) => (fetch) =>
  createAgent({ model: "m", baseURL: "/v1", retry: false, fetch, ...options });

/** The read that repeats, and the agent. */
const replies = {
  text: [delta({ content: words }), local()],
  held: [delta({ content: "word ".repeat(4) }).repeat(1_000), local({ guardrails })],
  parts: [(delta({ content: "a" }) + delta({ reasoning: "b" })).repeat(500), local()],
  backend: [
    record({ type: "text-delta", id: "0", delta: words }),
    (fetch) => connect({ protocol: "ai-sdk", url: "/chat", fetch }),
  ],
};

const [text, agentOn] = replies[process.argv[2]];
const read = new TextEncoder().encode(text);
const fetch = async () => new Response(new ReadableStream({ pull: (out) => out.enqueue(read) }));
const chat = createChat({ agent: agentOn(fetch) });
chat.listen(() => {});
await chat.sendMessage("Hi");
console.log(chat.getState().error?.code);
