import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { postgresStore, threadsOf } from "millrace/server";
import { mockModel } from "millrace/testing";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../../scripts/lib/postgres.mjs";
import { never } from "../support/agent.js";
import { serve } from "../support/server.js";
import { expectEachStepOnce, FINDINGS, findingsIn, playResearch } from "./research.js";
import { textOf } from "./support.js";

const poll = (read) => expect.poll(read, { timeout: 120_000 });

test(
  "three sub-agents finish on PostgreSQL through kills, with no page open",
  { timeout: 600_000 },
  async () => {
    const database = await startPostgres();
    const pool = new pg.Pool({ connectionString: database.url });
    onTestFinished(() => pool.end().then(() => database.close()));
    const model = mockModel(playResearch, { strict: true });
    const steps = [];
    let limit = 0;
    const world = await serve(async (request) => {
      if (!request.url.endsWith("/tool")) return model(request);
      return steps.push(await request.json()) > limit ? never : new Response("done");
    });
    onTestFinished(world.close);

    const said = ["Research", "Still there?", "And now?"];
    for (const [round, text] of said.entries()) {
      limit = [6, 18, Infinity][round];
      const child = fork(
        fileURLToPath(new URL("process.mjs", import.meta.url)),
        [database.url, world.url],
        { execArgv: [] },
      );
      onTestFinished(() => void child.kill("SIGKILL"));
      await once(child, "message");
      child.send(text);
      await once(child, "message");
      if (limit === Infinity) break;
      await poll(() => steps.length).toBeGreaterThan(limit);
      child.kill("SIGKILL");
      await once(child, "exit");
    }

    const threads = threadsOf(postgresStore(pool), "u");
    const read = () => threads.read("t");
    await poll(async () => findingsIn((await read()).messages)).toEqual(FINDINGS);
    await poll(async () => (await read()).messages.at(-1).status).toBe("complete");
    const { messages } = await read();
    expect(findingsIn(messages)).toEqual(FINDINGS);
    expect(messages.filter(({ role }) => role === "user").map(textOf)).toEqual(said);
    expectEachStepOnce(steps, 2);
  },
);
