// The suite `stalls`: how long one request can keep a handler from its other streams. It needs Linux.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { postgresStore, threadsOf } from "millrace/server";
import { mockModel, turn } from "millrace/testing";
import pg from "pg";
import { serve } from "srvx";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { shapes, USER } from "./stalls-shapes.mjs";

/** @typedef {import("./stalls-shapes.mjs").Shape} Shape */

/**
 * @param {RegExp} only the names of the shapes to try
 * @returns {Promise<import("./endurance.mjs").Check[]>}
 */
export async function measureStalls(only) {
  const [database, model] = await Promise.all([startPostgres(), startModel()]);
  const pool = new pg.Pool({ connectionString: database.url });
  const threads = threadsOf(postgresStore(pool), USER);
  const checks = [];
  try {
    for (const [name, shape] of Object.entries(shapes).filter(([name]) => only.test(name))) {
      const { stored, command, posted, fields, options } = shape;
      const messages = stored?.() ?? (await posted());
      const body = stored
        ? { millrace: { threadId: await threads.import(messages), ...command(messages.at(-1).id) } }
        : { messages, ...fields };
      const settings = { baseURL: model.url, databaseURL: stored && database.url, options };
      const figure = await longestTurn(settings, body, shape);
      console.log(`${name}: ${figure.toFixed(0)} ms`);
      checks.push({ name, unit: "ms", target: 250, figure });
    }
    return checks;
  } finally {
    await Promise.all([pool.end(), model.close(true)]);
    await database.close();
  }
}

/**
 * In a new process that has answered one short message, so little of its code is optimised.
 * @type {(settings: object, body: object, shape: Shape) => Promise<number>}
 */
async function longestTurn(settings, body, { stored, isRefused }) {
  const script = fileURLToPath(new URL("stalls-process.mjs", import.meta.url));
  const child = fork(script, [JSON.stringify(settings)]);
  const hear = async () => (await once(child, "message"))[0];
  try {
    const url = await hear();
    const add = [{ id: "first", role: "user", parts: [{ type: "text", text: "Hello" }] }];
    const ids = { threadId: randomUUID(), requestId: "request", replyId: "reply", parentId: "" };
    await post(url, stored ? { millrace: { op: "send", ...ids, add } } : { messages: add });
    child.send("start");
    await hear();
    await post(url, body, isRefused);
    child.send("end");
    return await hear();
  } finally {
    child.disconnect();
    await once(child, "exit");
  }
}

/** A request that fails early would prove nothing. @type {(url: string, body: object, isRefused?: boolean) => Promise<void>} */
async function post(url, body, isRefused = false) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  const isStream = response.headers.get("content-type").startsWith("text/event-stream");
  const hasEnded = !isStream || /"type":"run\.done".*"status":"complete"/.test(text);
  if (response.status === (isRefused ? 413 : 200) && hasEnded) return;
  throw new Error(`The handler answered ${response.status}: ${text.slice(-600)}`);
}

/** It reads only the end of a request. @returns {Promise<import("srvx").Server>} */
function startModel() {
  async function fetch(request) {
    const [, count] = /"rows (\d+)"}\]/.exec(await request.text()) ?? [];
    const reply = count ? turn.toolCall("lookUp", { count: Number(count) }) : turn.text("Done.");
    return mockModel([reply])(request.url, { method: "POST", body: '{"stream":true}' });
  }
  const quiet = { silent: true, gracefulShutdown: false };
  return serve({ fetch, port: 0, hostname: "127.0.0.1", ...quiet }).ready();
}
