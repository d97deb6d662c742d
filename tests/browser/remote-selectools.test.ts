import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ensurePythonPackages } from "../support/python.js";
import { type Server, startProgram } from "../support/server.js";
import { useRemoteChat } from "./remote-chat.js";

const openChat = useRemoteChat();
const script = fileURLToPath(new URL("../remote/peers/selectools_server.py", import.meta.url));
const packages = ["selectools==1.3.0", "starlette==0.52.1", "uvicorn==0.58.0"];
const object = { type: "data-output", data: { state: "complete", value: { degrees: 4 } } };

describe.for([
  { kind: "api", path: "/v1/chat/stream", healthPath: "/v1/health" },
  { kind: "simple", path: "/stream", healthPath: "/health" },
])("selectools' $kind server", ({ kind, path, healthPath }) => {
  let server: Server;
  beforeAll(async () => {
    const bin = ensurePythonPackages("selectools-1.3.0", packages);
    server = await startProgram((port) => [`${bin}/python`, script, kind, port], { healthPath });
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
});
