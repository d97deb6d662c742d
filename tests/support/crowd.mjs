// Plays rounds of 200 streams at once through a handler on loopback, and prints the memory in use
// after each. It runs as a process of its own, so that nothing else is on its heap.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createAgent } from "millrace";
import { connect } from "millrace/remote";
import { createHandler } from "millrace/server";
import { mockModel, turn } from "millrace/testing";

const STREAMS = 200;
const ROUNDS = 6;
let gate;

function agentFor(_, userId) {
  // No call returns until all have begun, so the streams really are open together.
  function execute() {
    if (++gate.count === STREAMS) gate.open();
    return gate.opened.then(() => userId);
  }
  const echo = ({ body }) =>
    turn.text(`${body.messages[0].content} ${body.messages.at(-1).content}`.repeat(5));
  const fetch = mockModel([turn.toolCall("who"), echo], { strict: true, deltaLength: 20 });
  const tools = { who: { inputSchema: { type: "object" }, execute } };
  return createAgent({ model: "m", baseURL: "/v1", fetch, tools });
}

const handler = createHandler(agentFor, {
  secret: "a secret that is long enough to sign with",
  authorize: ({ headers }) => headers.get("x-user"),
});
const server = createServer(async (incoming, outgoing) => {
  const init = { method: incoming.method, headers: incoming.headers, body: await buffer(incoming) };
  const response = await handler(new Request(url, init));
  outgoing.writeHead(response.status, Object.fromEntries(response.headers));
  Readable.fromWeb(response.body).pipe(outgoing);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const memory = [];
for (let round = 0; round < ROUNDS; round++) {
  gate = { count: 0 };
  gate.opened = new Promise((resolve) => (gate.open = resolve));
  const ask = async (_, index) => {
    const client = connect({ protocol: "millrace", url, headers: { "x-user": `user-${index}` } });
    const { text } = await client.send(`question-${round}-${index}`);
    assert.equal(text, `question-${round}-${index} user-${index}`.repeat(5));
  };
  await Promise.all(Array.from({ length: STREAMS }, ask));
  // Finalisers free more between collections.
  for (let pass = 0; pass < 3; pass++) {
    await new Promise(setImmediate);
    globalThis.gc();
  }
  const { heapUsed, external } = process.memoryUsage();
  memory.push(heapUsed + external);
}
server.close().closeAllConnections();
console.log(JSON.stringify(memory));
