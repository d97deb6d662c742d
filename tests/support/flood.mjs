// Feeds an agent one kind of endless input, and prints how that ended. It runs as a process of its
// own so that its memory can be capped.
import { crc32 } from "node:zlib";
import { createAgent } from "millrace";

const bytesOf = (text) => new TextEncoder().encode(text);
const filled = (text) => bytesOf(text.repeat(Math.floor((64 * 1024) / text.length)));
const call = (fields) =>
  `data: ${JSON.stringify({ choices: [{ delta: { tool_calls: [{ index: 0, function: fields }] } }] })}\n\n`;

const prelude = Buffer.alloc(12);
prelude.writeUInt32BE(0xffffffff, 0);
prelude.writeUInt32BE(crc32(prelude.subarray(0, 8)), 8);

/** The first read, the one that repeats, and the dialect. */
const floods = {
  line: [bytesOf("data: "), filled("x")],
  brackets: [bytesOf(`data: ${"[".repeat(100_000)}\n\n`), filled("x")],
  arguments: [bytesOf(call({ name: "t" })), filled(call({ arguments: "[" }))],
  frame: [prelude, filled("x"), "bedrock"],
  response: [bytesOf(": hello\n"), filled(`: ${"x".repeat(1_021)}\n`)],
};

const [first, rest, dialect] = floods[process.argv[2]];
const seen = { bytes: 0, requests: 0, cancelled: false };
const source = {
  pull(controller) {
    const read = seen.bytes === 0 ? first : rest;
    seen.bytes += read.length;
    controller.enqueue(read);
  },
  cancel: () => void (seen.cancelled = true),
};
async function fetch() {
  seen.requests++;
  return new Response(new ReadableStream(source, { highWaterMark: 0 }));
}

const start = performance.now();
const agent = createAgent({ model: "m", baseURL: "/v1", dialect, fetch });
const { code, message } = await agent.send("Hi").catch((error) => error);
console.log(JSON.stringify({ code, message, ...seen, ms: Math.round(performance.now() - start) }));
