// The suite `server`: many replies at once, over two processes on one PostgreSQL. It needs Linux.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { ensureNewerNode } from "../../scripts/lib/toolchain.mjs";
import { folder } from "./harness.mjs";
import { printTable } from "./report.mjs";

const REPLIES = 300;
const DELTA_MS = 50;
const DELTAS = 400;
/** The replies begin evenly over this long, so that all of them are under way for most of the time. */
const RAMP_MS = 4_000;
/** As many deltas, from a model that does not pause. Reads and writes then cost next to nothing. */
const BURSTS = { replies: 30, deltas: 4_000 };
const STOPS = 20;
/** Threads that are in the tables before the first reply, a hundred for each user. */
const IDLE_THREADS = 200_000;
/** Ours, the AI SDK's, or the provider's own. */
const DELTA_RECORD = /^data: \{(?:"type":"text.delta"|"id":"c").*"(\d+)@(\d+) "/;

/** @returns {Promise<import("./endurance.mjs").Check[]>} */
export async function measureServer() {
  const [database, model] = await Promise.all([startPostgres(), startModel()]);
  const children = [];
  async function startTwo(kind, place) {
    const script = fileURLToPath(new URL("server-process.mjs", import.meta.url));
    const start = async () => {
      const child = fork(script, [kind, model.url, place], { execPath: ensureNewerNode() });
      children.push(child);
      return { pid: child.pid, url: (await once(child, "message"))[0] };
    };
    return Promise.all([start(), start()]);
  }
  const stopAll = () =>
    Promise.all(children.splice(0).map((child) => child.kill() && once(child, "exit")));
  const pidsOf = (servers, place) => [
    ...servers.map(({ pid }) => pid),
    ...(place === database.url ? familyOf(database.pid()) : []),
  ];
  try {
    await fillTables(database.url);
    const ours = await startTwo("millrace", database.url);
    const pids = () => pidsOf(ours, database.url);
    const alone = await crowd(pids, (index, deltas) => reply(ours, index, deltas, false));
    const stops = [];
    const watched = await crowd(pids, async (index, deltas) => {
      const isJoined = deltas === DELTAS && index % (REPLIES / STOPS) === 0;
      if (isJoined) stops.push(stoppedReply(ours, index));
      return reply(ours, index, deltas, true);
    });
    const slowestStop = Math.max(...(await Promise.all(stops)));
    const growth = await growthOfTurn(ours[0].url, database.url);

    await stopAll();

    /** Each route has new processes, so that none is warmer than another. */
    async function costOf(kind, place, load) {
      const servers = await startTwo(kind, place);
      const ask = async (index, deltas) => {
        const body = { id: "t", messages: [asking(deltas)] };
        return [await read(`${servers[index % 2].url}ai-sdk`, randomUUID(), body, deltas)];
      };
      const { cpu, wrong } = await crowd(() => pidsOf(servers, place), ask, load);
      if (wrong > 0) throw new Error(`The route "${kind}" did not give its replies.`);
      await stopAll();
      return cpu;
    }
    const stored = await costOf("millrace", database.url);
    const stateless = await costOf("millrace", "");
    const peer = await costOf("ai-sdk", folder);
    const piped = await costOf("pipe", "");
    const onlyRead = await costOf("read", "");
    model.isPaced = false;
    const burst = await costOf("millrace", "", BURSTS);
    const peerBurst = await costOf("ai-sdk", folder, BURSTS);
    const costs = [
      ["The AI SDK's stateless route", peer],
      ["Our own route, with PostgreSQL", alone.cpu],
      ["The same, with a second reader on the other process", watched.cpu],
      ["handler.aiSdk, with PostgreSQL", stored],
      ["handler.aiSdk, with no store", stateless],
      ["Floor: piping the provider's bytes", piped],
      ["Floor: only reading them", onlyRead],
      ["In bursts: the AI SDK's stateless route", peerBurst, peerBurst],
      ["In bursts: handler.aiSdk, with no store", burst, peerBurst],
    ];
    printTable(
      "Server CPU for each delta",
      ["Route", "Time", "Against the AI SDK"],
      costs.map(([name, cpu, base = peer]) => [
        name,
        `${cpu.toFixed(1)} µs`,
        `${(cpu / base).toFixed(2)}×`,
      ]),
    );
    return [
      {
        name: "Replies with a delta lost or doubled",
        unit: "replies",
        target: 0,
        figure: alone.wrong + watched.wrong,
      },
      {
        name: "A reader on the other process is behind, 95th percentile",
        unit: "ms",
        target: 250,
        figure: watched.lag,
      },
      {
        name: `A stop through the other process ends the reply, slowest of ${STOPS}`,
        unit: "ms",
        target: 1000,
        figure: slowestStop,
      },
      {
        name: "Server CPU for each delta, against the AI SDK's",
        unit: "%",
        target: 50,
        figure: (100 * alone.cpu) / peer,
      },
      {
        name: "The same through handler.aiSdk",
        unit: "%",
        target: 50,
        figure: (100 * stored) / peer,
      },
      {
        name: "The same through handler.aiSdk, with no store",
        unit: "%",
        target: 10,
        figure: (100 * stateless) / peer,
      },
      {
        name: "The same with no store, when deltas come in bursts",
        unit: "%",
        target: 10,
        figure: (100 * burst) / peerBurst,
      },
      // Counters in the records gain a digit.
      {
        name: "A turn posts, at ten times the length",
        unit: "%",
        target: 101,
        figure: growth.posted,
      },
      {
        name: "A turn writes, at ten times the length",
        unit: "%",
        target: 101,
        figure: growth.written,
      },
    ];
  } finally {
    await stopAll();
    model.close();
    await database.close();
  }
}

/** Stores one thread as Millrace does, and copies its rows. */
async function fillTables(connectionString) {
  const { postgresStore, threadsOf } = await import("../../pkg/dist/server/index.js");
  const pool = new pg.Pool({ connectionString });
  const parts = [{ type: "text", text: "Where is my parcel?" }];
  await threadsOf(postgresStore(pool), "idle").import([{ id: "m", role: "user", parts }]);
  const copies = `generate_series(1, ${IDLE_THREADS}) AS n`;
  const keys = `'idle-' || n / 100, 't' || n`;
  await pool.query(`
    INSERT INTO millrace_threads (user_id, id, revision, updated_at, deleted, data, indexed)
      SELECT ${keys}, revision, updated_at - n, deleted, data, indexed FROM millrace_threads, ${copies};
    INSERT INTO millrace_items SELECT ${keys}, id, revision, data FROM millrace_items, ${copies};
    INSERT INTO millrace_words SELECT ${keys}, id, words FROM millrace_words, ${copies}`);
  // Otherwise PostgreSQL would do this during the replies.
  await pool.query("VACUUM ANALYZE");
  await pool.query("CHECKPOINT");
  await pool.end();
}

/** Runs all the replies, after a short round that warms the compilers. */
async function crowd(pids, begin, load = { replies: REPLIES, deltas: DELTAS }) {
  const round = (count, deltas) =>
    Promise.all(
      Array.from({ length: count }, (_, at) =>
        sleep((at * RAMP_MS) / REPLIES).then(() => begin(at, deltas)),
      ),
    );
  await round(50, 40);
  const before = cpuMicroseconds(pids());
  const replies = await round(load.replies, load.deltas);
  const cpu = (cpuMicroseconds(pids()) - before) / (load.replies * load.deltas);
  const lags = replies.flatMap((readers) => readers.at(-1).lags).sort((a, b) => a - b);
  const wrong = replies.filter((readers) => readers.some(({ isWhole }) => !isWhole)).length;
  return { cpu, wrong, lag: lags[Math.floor(lags.length * 0.95)] };
}

async function reply(servers, index, deltas, isWatched) {
  const user = randomUUID();
  const watch = { millrace: { op: "watch", threadId: "t", wait: true } };
  let watching;
  const onOpen = () =>
    (watching = isWatched && read(servers[(index + 1) % 2].url, user, watch, deltas));
  const posted = await read(servers[index % 2].url, user, sending(deltas), deltas, onOpen);
  return watching ? [posted, await watching] : [posted];
}

/** One more reply in the crowd. Gives the time from another device's stop to the end of its stream. */
async function stoppedReply(servers, index) {
  const user = randomUUID();
  const reading = read(servers[index % 2].url, user, sending(DELTAS), DELTAS);
  await sleep(RAMP_MS);
  const start = performance.now();
  const stop = { millrace: { op: "stop", threadId: "t" } };
  const stopping = read(servers[(index + 1) % 2].url, user, stop, 0);
  const { lags, isWhole } = await reading;
  const elapsed = performance.now() - start;
  await stopping;
  // A reply that was not stopped while it streamed fails the check.
  return isWhole || lags.length === 0 ? Infinity : elapsed;
}

function asking(deltas) {
  return { id: randomUUID(), role: "user", parts: [{ type: "text", text: `${deltas}` }] };
}

function sending(deltas) {
  const ids = { threadId: "t", requestId: randomUUID(), replyId: randomUUID() };
  return { millrace: { op: "send", ...ids, parentId: "", add: [asking(deltas)] } };
}

/** Each delta holds its number, and when the model sent it. */
async function read(url, user, body, deltas, onOpen) {
  const headers = { "content-type": "application/json", "x-user": user };
  const [response] = await once(
    request(url, { method: "POST", headers, agent: false }).end(JSON.stringify(body)),
    "response",
  );
  onOpen?.();
  const lags = [];
  let [rest, isInOrder] = ["", true];
  response.setEncoding("utf8").on("data", (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const [, number, sentAt] = DELTA_RECORD.exec(line) ?? [];
      if (!number) continue;
      isInOrder &&= Number(number) === lags.length;
      lags.push(Date.now() - Number(sentAt));
    }
  });
  await once(response, "end");
  return { lags, isWhole: isInOrder && lags.length === deltas };
}

/** The last turn's bytes in a thread of 1,000 messages, as a percentage of those in one of 100. */
async function growthOfTurn(url, connectionString) {
  const [{ createChat }, { connect }, { postgresStore, threadsOf }] = await Promise.all(
    ["millrace", "millrace/remote", "millrace/server"].map((name) => import(name)),
  );
  const pool = new pg.Pool({ connectionString });
  async function turnAt(length) {
    const user = randomUUID();
    const messages = Array.from({ length }, (_, at) => ({
      ...asking("word ".repeat(100)),
      role: at % 2 ? "assistant" : "user",
    }));
    await threadsOf(postgresStore(pool), user).import(messages);
    let posted = 0;
    const counting = (target, init) => {
      if (init.body.includes('"op":"send"')) posted += init.body.length;
      return fetch(target, init);
    };
    const options = { protocol: "millrace", url, threads: "server", headers: { "x-user": user } };
    const chat = createChat({ agent: connect({ ...options, fetch: counting }) });
    await chat.sendMessage("1");
    chat.dispose();
    const { rows } = await pool.query(
      `SELECT sum(length(data))::int AS size FROM (
        SELECT data FROM millrace_items WHERE user_id = $1 AND revision > 1
        UNION ALL SELECT data FROM millrace_threads WHERE user_id = $1
        UNION ALL SELECT data FROM millrace_output WHERE user_id = $1) AS written`,
      [user],
    );
    return { posted, written: rows[0].size };
  }
  const [short, long] = [await turnAt(100), await turnAt(1_000)];
  await pool.end();
  return {
    posted: (100 * long.posted) / short.posted,
    written: (100 * long.written) / short.written,
  };
}

/** Streams as many deltas as the last message says. */
async function startModel() {
  const frame = (delta, finish_reason = null) =>
    `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", created: 1, model: "test", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  const server = createServer(async (incoming, outgoing) => {
    const deltas = Number(JSON.parse(await readAll(incoming)).messages.at(-1).content);
    outgoing.writeHead(200, { "content-type": "text/event-stream" });
    let sent = 0;
    const sendDelta = () => outgoing.write(frame({ content: `${sent++}@${Date.now()} ` }));
    while (!model.isPaced && sent < deltas) sendDelta();
    const timer = setInterval(() => {
      if (sent < deltas) return sendDelta();
      clearInterval(timer);
      outgoing.end(`${frame({}, "stop")}data: [DONE]\n\n`);
    }, DELTA_MS);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    url: `http://127.0.0.1:${server.address().port}`,
    isPaced: true,
    close: () => server.close().closeAllConnections(),
  };
  return model;
}

/** The fields of `/proc/PID/stat` after the name: the parent is at 1, and CPU times at 11 to 14. */
function statOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").map(Number);
  } catch {
    return [];
  }
}

function familyOf(parent) {
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return [parent, ...pids.filter((pid) => statOf(pid)[1] === parent)];
}

/** With that of children that have exited. A tick is a hundredth of a second. */
function cpuMicroseconds(pids) {
  return (
    pids.flatMap((pid) => statOf(pid).slice(11, 15)).reduce((sum, ticks) => sum + ticks, 0) * 10_000
  );
}
