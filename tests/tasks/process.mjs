// A server process on PostgreSQL that serves no page. Its parent says what the user does.
import { createHandler, postgresStore } from "millrace/server";
import pg from "pg";
import { researchAgent } from "./research-agent.mjs";

const [connectionString, origin] = process.argv.slice(2);
const handler = createHandler(researchAgent(origin), {
  secret: "a secret that is long enough to sign with",
  store: postgresStore(new pg.Pool({ connectionString })),
  leaseMs: 2_000,
  authorize: () => false,
});
process.on("message", async (text) => process.send(await handler.thread("u", "t").send(text)));
process.on("disconnect", () => process.exit());
process.send("ready");
