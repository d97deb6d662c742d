import { fileURLToPath } from "node:url";
import { connect } from "millrace/remote";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ensurePythonPackages } from "../support/python.js";
import { type Server, startProgram } from "../support/server.js";
import { useRemoteChat } from "./remote-chat.js";

const openChat = useRemoteChat();
const script = fileURLToPath(new URL("../remote/peers/selectools_server.py", import.meta.url));
const packages = ["selectools==1.3.0", "starlette==0.52.1", "uvicorn==0.58.0"];
const object = { type: "data-output", data: { state: "complete", value: { degrees: 4 } } };

function start(kind: string, healthPath: string): Promise<Server> {
  const bin = ensurePythonPackages("selectools-1.3.0", packages);
  return startProgram((port) => [`${bin}/python`, script, kind, port], { healthPath });
}

describe.for([
  { kind: "api", path: "/v1/chat/stream", healthPath: "/v1/health" },
  { kind: "simple", path: "/stream", healthPath: "/health" },
])("selectools' $kind server", ({ kind, path, healthPath }) => {
  let server: Server;
  beforeAll(async () => {
    server = await start(kind, healthPath);
  }, 600_000);
  afterAll(() => server?.close());

  // The simple server takes one connection at a time, so later turns show that each is let go.
  test("gives the object by synthesis, by reuse and in a single pass", async () => {
    const chat = await openChat({ protocol: "selectools", url: server.url + path });
    for (const said of ["synthesis", "reuse", "single pass"]) await chat.act("sendMessage", said);
    const replies = (await chat.state()).messages.filter(({ role }) => role === "assistant");
    expect(
      replies.map(({ parts }) => parts.filter(({ type }) => type !== "step-start")),
    ).toMatchObject([
      kind === "api" ? [{ text: "It is cold." }, object] : [object],
      [object],
      [object],
    ]);
    const sessions = replies.map(({ metadata }) => Object(metadata).millrace.sessionId);
    expect(sessions).toEqual(Array(3).fill(kind === "api" ? String(sessions[0]) : undefined));
  });

  test("shows only what a guardrail left of the answer", async () => {
    const chat = await openChat({ protocol: "selectools", url: server.url + path });
    await chat.act("sendMessage", "mask");
    await chat.shows("user: mask", "assistant: Write to [EMAIL:********].");
    expect(JSON.stringify(await chat.state())).not.toContain("ann@");
  });

  if (kind !== "api") return;

  test("finds the object in a fence, and starts anew when the session is lost", async () => {
    const chat = await openChat({ protocol: "selectools", url: server.url + path });
    await chat.act("sendMessage", "fence");
    const [, reply] = (await chat.state()).messages;
    expect(reply.parts.at(-1)).toMatchObject(object);
    const { sessionId } = Object(reply.metadata).millrace;
    await fetch(`${server.url}/v1/sessions/${sessionId}`, { method: "DELETE" });
    await chat.act("sendMessage", "reuse");
    await chat.act("sendMessage", "reuse");
    await chat.reaches({ status: "ready", notices: [{ level: "warning" }] });
    expect((await chat.state()).messages).toHaveLength(6);
  });
});

// From Node, as from a page on the server's own origin. Its redirect has no CORS headers.
test("create_app without its cookie is unauthorized", async () => {
  const server = await start("locked", "/health");
  onTestFinished(() => server.close());
  const agent = connect({ protocol: "selectools", url: `${server.url}/stream` });
  await expect(agent.send("reuse")).rejects.toMatchObject({ code: "unauthorized" });
});
