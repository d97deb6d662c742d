import { assistant, user } from "./page.js";

const call = (state, fields = {}) => ({
  type: "tool-search",
  toolCallId: state,
  state,
  input: { query: "weirs" },
  ...fields,
});

const markdown = `## Three mills

A **millrace** carries water to the wheel. See [the survey](https://example.com/) or run \`flow()\`.

| Mill | Wheel | Power |
|---|---|--:|
| Alder | Overshot | 12 kW |
| Birch | Undershot | 4 kW |

- [x] Measure the head
- [ ] Clear the weir

\`\`\`ts
// Watts from flow and head
export const power = (flow: number, head = 3) => 9810 * flow * head + "W".length;
\`\`\`

> Water that has passed cannot turn the wheel.`;

/** A state in which everything has something to show. */
export const fullState = {
  messages: [
    user("Compare the mills"),
    assistant(
      [
        { type: "reasoning", text: "A table would help.", state: "done" },
        call("input-streaming"),
        call("input-available"),
        call("approval-requested", { approval: { id: "p" } }),
        call("approval-responded", { approval: { id: "r", approved: true } }),
        call("output-available", { output: { found: 3 } }),
        call("output-error", { errorText: "The index is offline" }),
        call("output-denied", { approval: { id: "d", approved: false, reason: "Not now" } }),
        { type: "steering-message", id: "s", parts: [{ type: "text", text: "Keep it short" }] },
        { type: "custom", kind: "test.block" },
        { type: "text", text: "" },
        { type: "text", text: markdown },
        { type: "data-output", data: { state: "pending" } },
        { type: "data-output", data: { state: "complete", value: { best: "Alder" } } },
        { type: "file", mediaType: "text/csv", url: "data:text/csv,a", filename: "mills.csv" },
        { type: "source-url", sourceId: "1", url: "https://example.com/mills" },
        { type: "source-document", sourceId: "2", mediaType: "text/plain", title: "Survey" },
      ],
      { status: "incomplete", metadata: { millrace: { reason: "length" } } },
    ),
  ],
  branches: { a: { index: 1, count: 2 } },
  pending: [
    {
      kind: "approval",
      id: "p",
      toolCallId: "approval-requested",
      toolName: "search",
      input: { query: "weirs" },
    },
    {
      kind: "question",
      id: "q",
      toolCallId: "q",
      toolName: "ask",
      input: {
        question: "Which mill?",
        options: ["Alder", { label: "Birch", description: "The smaller" }],
      },
    },
  ],
  queue: [user("And the costs?", "queued")],
  shell: {
    "output-available": {
      chunks: [
        { stream: "stdout", text: "3 found\n" },
        { stream: "stderr", text: "1 stale" },
      ],
      exitCode: 0,
    },
  },
  subagents: {
    "input-available": {
      toolName: "search",
      task: "Read the survey",
      status: "running",
      text: "Reading",
      tools: [],
    },
  },
  todos: [
    { id: "1", content: "Find the mills", status: "completed" },
    { id: "2", content: "Compare them", status: "in_progress" },
  ],
  goal: {
    objective: "Choose a mill",
    status: "active",
    iteration: 1,
    maxRuns: 5,
    judging: false,
    passed: false,
    verdicts: [{ iteration: 1, passed: false, reason: "No costs yet" }],
  },
  memory: { status: "observing", messages: { tokens: 900, threshold: 3000 }, text: "Likes tables" },
  workspace: { status: "ready", name: "survey", modifiedFiles: ["mills.csv"] },
  appState: { page: "map" },
  usage: { inputTokens: 1200, outputTokens: 300 },
  context: { tokens: 1500, window: 8000 },
  notices: [{ text: "Switched to a fallback model" }],
  connection: "reconnecting",
  status: "error",
  error: { code: "network", message: "The connection was lost", retryable: true },
  threadId: "t1",
  threads: [
    { id: "t1", title: "Mills" },
    { id: "t2", title: "Weirs" },
  ],
  mode: "plan",
  modes: [{ id: "plan" }, { id: "build" }],
};
