// Mastra's real controller on a scripted model, behind its own routes and per-turn ones.

import { EventEmitter, once } from "node:events";
import { serve } from "@hono/node-server";
import { Agent } from "@mastra/core/agent";
import { AgentController } from "@mastra/core/agent-controller";
import { Mastra } from "@mastra/core/mastra";
import { SimpleAuth } from "@mastra/core/server";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { LocalFilesystem, Workspace } from "@mastra/core/workspace";
import { MastraServer } from "@mastra/hono";
import { Memory } from "@mastra/memory";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { streamSSE } from "hono/streaming";
import { z } from "zod";

/** By the user's word, the call that the model makes before it says "Done.". */
const CALLS = {
  weather: ["weather", { city: "Oslo" }],
  pay: ["pay", {}],
  tenant: ["tenant", {}],
  ask: ["ask_user", { question: "Which?", options: [{ label: "A" }, { label: "B" }] }],
  delegate: ["subagent", { agentType: "scout", task: "weather" }],
};
const releases = new EventEmitter();
let callCount = 0;

async function* reply(prompt, signal) {
  const last = prompt.findLast(({ role }) => role === "user" || role === "tool");
  const said = last.role === "user" ? JSON.stringify(last.content) : "";
  const [toolName, input] = CALLS[/weather|pay|\bask|delegate|tenant/.exec(said)?.[0]] ?? [];
  if (toolName) {
    yield {
      type: "tool-call",
      toolCallId: `call-${++callCount}`,
      toolName,
      input: JSON.stringify(input),
    };
  } else {
    yield { type: "text-start", id: "t" };
    // The test decides when each further word comes.
    for (const delta of said.includes("count") ? ["One. ", "Two. "] : []) {
      const released = once(releases, "release", { signal });
      yield { type: "text-delta", id: "t", delta };
      await released;
    }
    if (said.includes("fail")) {
      yield { type: "text-delta", id: "t", delta: "Half" };
      yield { type: "text-end", id: "t" };
      return yield { type: "error", error: new Error("The model is down") };
    }
    yield { type: "text-delta", id: "t", delta: "Done." };
    yield { type: "text-end", id: "t" };
  }
  const usage = { inputTokens: 7, outputTokens: 3, totalTokens: 10 };
  yield { type: "finish", finishReason: toolName ? "tool-calls" : "stop", usage };
}

const model = {
  specificationVersion: "v2",
  provider: "test",
  modelId: "test",
  supportedUrls: {},
  doStream: async ({ prompt, abortSignal }) => ({
    stream: ReadableStream.from(reply(prompt, abortSignal)),
  }),
};
const gateway = {
  id: "test",
  name: "Test",
  fetchProviders: async () => ({
    any: { name: "Any", models: ["a", "b"], apiKeyEnvVar: "NONE", gateway: "test" },
  }),
  buildUrl() {},
  getApiKey: async () => "none",
  resolveAuth: () => ({ apiKey: "none" }),
  resolveLanguageModel: () => model,
};
const toolOf = (id, output) =>
  createTool({
    id,
    description: id,
    inputSchema: z.looseObject({}),
    execute: async (_, context) => output(context),
  });
const tools = {
  weather: toolOf("weather", () => ({ degrees: 4 })),
  pay: toolOf("pay", () => ({ paid: true })),
  tenant: toolOf("tenant", ({ requestContext }) => ({ tenant: requestContext.get("tenant") })),
};
const storage = new InMemoryStore();
const memory = new Memory({ storage });
const defaultModelId = "test/any/a";
const controller = new AgentController({
  id: "test",
  agent: new Agent({ id: "lead", name: "Lead", instructions: "Help.", model, tools, memory }),
  storage,
  memory,
  workspace: new Workspace({
    filesystem: new LocalFilesystem({ basePath: `${import.meta.dirname}/workspace` }),
  }),
  gateways: [gateway],
  defaultModeId: "build",
  modes: ["build", "review"].map((id) => ({ id, name: id.toUpperCase(), defaultModelId })),
  subagents: [
    {
      id: "scout",
      name: "Scout",
      description: "Looks.",
      instructions: "Look.",
      defaultModelId,
      tools,
    },
  ],
});
const settings = {
  logger: false,
  storage,
  gateways: { test: gateway },
  agentControllers: { test: controller },
};
const auth = new SimpleAuth({ tokens: { "good-token": { id: "ann" } }, protected: ["/secure/*"] });
const secured = new Mastra({ ...settings, server: { auth } });
const mastra = new Mastra(settings);
await controller.init();

/** Every tool but `pay` runs without a gate. */
async function sessionOf(context) {
  const id = context.req.param("user");
  const session = await controller.createSession({ id, resourceId: id });
  for (const name of ["weather", "tenant", "ask_user", "subagent"]) session.grantTool(name);
  return session;
}

const app = new Hono().use(cors());
app.get("/health", (context) => context.text("ok"));
app.post("/release", (context) => context.json(releases.emit("release")));
app.post("/prepare/:user", async (context) => context.json(!!(await sessionOf(context))));

app.post("/turn/:user/stream", async (context) => {
  const [session, { text, threadId }] = await Promise.all([sessionOf(context), context.req.json()]);
  await (threadId ? session.thread.switch({ threadId }) : session.thread.create());
  return streamSSE(context, async (stream) => {
    const send = (event) => stream.write(`data: ${JSON.stringify(event)}\n\n`);
    const unsubscribe = session.subscribe((event) => void send(event));
    stream.onAbort(() => stream.closed || session.abort());
    await send({ type: "__thread__", threadId: session.thread.getId() });
    await session.sendMessage({ content: text }).finally(unsubscribe);
    await send({ type: "__done__" });
  });
});

const commands = {
  "POST approve": (session, { decision }) => void session.respondToToolApproval({ decision }),
  "POST answer": async (session, { answer, toolCallId }) =>
    void (await session.respondToToolSuspension({ resumeData: answer, toolCallId })),
  "GET threads": async (session) => ({ threads: await session.thread.list() }),
  "PATCH threads/:id": async (_, { id, title }) =>
    void (await memory.saveThread({
      thread: { ...(await memory.getThreadById({ threadId: id })), title },
    })),
  "DELETE threads/:id": async (session, { id }) =>
    void (await session.thread.delete({ threadId: id })),
  "GET threads/:id/messages": async (session, { id: threadId }) => ({
    messages: (await session.thread.listMessages({ threadId })).map(({ id, role, content }) => ({
      id,
      role: role === "assistant" ? role : "user",
      parts: content.parts.filter(({ type }) => type === "text"),
    })),
  }),
};
for (const [route, run] of Object.entries(commands)) {
  const [method, path] = route.split(" ");
  app.on(method, `/turn/:user/${path}`, async (context) => {
    const fields = { ...context.req.param(), ...(await context.req.json().catch(() => ({}))) };
    return context.json((await run(await sessionOf(context), fields)) ?? { ok: true });
  });
}

// The same routes again, with Mastra's authentication on.
const secure = new Hono();
await new MastraServer({ app: secure, mastra: secured, prefix: "/secure" }).init();
app.all("/secure/*", (context) => secure.fetch(context.req.raw));

await new MastraServer({ app, mastra }).init();
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.argv[2]) });
