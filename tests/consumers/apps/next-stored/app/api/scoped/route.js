// A factory that needs its request's scope.

import { createAgent } from "millrace";
import { createHandler, postgresStore } from "millrace/server";
import { headers } from "next/headers";
import { after } from "next/server";
import pg from "pg";

const seen = {};

async function agentFor() {
  seen.cookie = (await headers()).get("cookie");
  return createAgent({ model: "test", baseURL: process.env.MODEL_URL });
}

export const POST = createHandler(agentFor, {
  secret: process.env.MILLRACE_SECRET,
  store: postgresStore(new pg.Pool({ connectionString: process.env.SCOPED_DATABASE_URL })),
  authorize: (request) => request.headers.get("cookie").split("=")[1],
  waitUntil(run) {
    after(run);
    seen.isKeptAlive = true;
  },
});

export const GET = () => Response.json(seen);
