// Works out where a dead process left its run, from its last checkpoint and its output.

import type { Step, Usage } from "../../../generated/types.js";
import {
  mapToolParts,
  type Message,
  type MessagePart,
  notesOf,
  withNotes,
} from "../../shim/message.js";
import { callStateOf, closeCall } from "../../shim/run/call-state.js";
import { addUsage } from "../../shim/run/derive.js";
import { estimateTokens } from "../../shim/run/estimate.js";
import { pacer } from "../../shim/run/pace.js";
import { pendingOf } from "../../shim/run/pending.js";
import type { OutputHeader } from "../../conversation/thread/protocol.js";
import type { AgentEvent } from "../../shim/run/types.js";
import type { Database } from "./database.js";
import type { RunRecord } from "./format.js";
import type { LoadedThread } from "./thread.js";

type Earlier = NonNullable<OutputHeader["earlier"]>;

interface OpenStep {
  isGuarded: boolean;
  /** By part id. */
  texts: Map<string, { type: "text" | "reasoning"; text: string }>;
  toolCalls: Step["toolCalls"];
  /** The length of all that the model wrote. */
  written: number;
}

interface Recovered {
  /** The reply to go on with, if it has begun. */
  reply: Message | undefined;
  /** What the run has cost so far. */
  earlier: Earlier;
  /** Under the last lease, the run finished something that it will not do again. */
  hasProgressed: boolean;
}

export async function recoverRun(database: Database, thread: LoadedThread): Promise<Recovered> {
  const { messageId, ended } = thread.data.run as RunRecord;
  const { earlier, open, hasProgressed } = await readOutput(database, thread);
  let reply = thread.node(messageId) && thread.message(messageId);
  if (ended) return { reply, earlier, hasProgressed };

  if (open?.written) {
    const history = thread.state.tree.path.map(({ parts }) => parts);
    const inputTokens = estimateTokens(JSON.stringify(history));
    const usage = { inputTokens, outputTokens: Math.ceil(open.written / 4), estimated: true };
    earlier.steps.push(stepOf(open, "other", usage));
    addUsage(earlier.usage, usage);
    reply = withCutStep(reply ?? { id: messageId, role: "assistant", parts: [] }, open, usage);
  }
  if (!reply) return { reply, earlier, hasProgressed };
  // A run that finds a call waiting for the user pauses at once, and would leave the others open.
  if (pendingOf(reply).length > 0) {
    reply = mapToolParts(reply, (part) =>
      callStateOf(part) === "running" ? closeCall(part) : part,
    );
  }
  return { reply: { ...reply, status: "running" }, earlier, hasProgressed };
}

async function readOutput(
  database: Database,
  { userId, id: threadId, lease }: LoadedThread,
): Promise<Omit<Recovered, "reply"> & { open: OpenStep | undefined }> {
  const pace = pacer();
  let earlier: Earlier = { steps: [], usage: {} };
  let open: OpenStep | undefined;
  let hasProgressed = false;
  for (let position = 0; ;) {
    const cursor = { userId, threadId, lease, position };
    const [news] = await database.call((store) => store.poll([cursor], 256));
    if (!news?.output.length) return { earlier, open, hasProgressed };
    for (const data of news.output) {
      if (position++ === 0) {
        earlier = (JSON.parse(data) as OutputHeader).earlier ?? earlier;
        earlier.finishedSteps ??= earlier.steps.length;
        continue;
      }
      for (const line of data.split("\n")) {
        const event = JSON.parse(line) as AgentEvent;
        open = fold(event, open, earlier);
        hasProgressed ||= isProgress(event);
      }
      await pace();
    }
  }
}

function isProgress(event: AgentEvent): boolean {
  if (event.type === "step.done") return !event.cut;
  if (event.type === "tool.error") return !event.interrupted;
  return event.type === "tool.done" || event.type === "compaction.done";
}

/** Returns the step that is open after this event. */
function fold(
  event: AgentEvent,
  open: OpenStep | undefined,
  earlier: Earlier,
): OpenStep | undefined {
  addUsage(earlier.usage, usageIn(event));
  if (event.type === "step.start") {
    return { isGuarded: !!event.guarded, texts: new Map(), toolCalls: [], written: 0 };
  }
  if (!open) return undefined;
  switch (event.type) {
    case "text.delta":
    case "reasoning.delta": {
      const text = (open.texts.get(event.partId)?.text ?? "") + event.text;
      open.texts.set(event.partId, {
        type: event.type === "text.delta" ? "text" : "reasoning",
        text,
      });
      open.written += event.text.length;
      break;
    }
    case "text.done":
      open.texts.set(event.partId, { type: "text", text: event.text });
      break;
    case "tool.input.delta":
      open.written += event.text.length;
      break;
    case "tool.input.done":
      open.toolCalls.push({
        toolCallId: event.toolCallId,
        toolName: event.toolName,
        input: event.input,
      });
      break;
    case "step.reset":
      for (const id of event.partIds) open.texts.delete(id);
      break;
    case "step.done":
      earlier.steps.push(stepOf(open, event.finishReason, event.usage));
      if (!event.cut) earlier.finishedSteps = (earlier.finishedSteps ?? 0) + 1;
      earlier.model = event.model ?? earlier.model;
      return undefined;
  }
  return open;
}

function usageIn(event: AgentEvent): Usage | undefined {
  if (event.type === "subagent.event") return usageIn(event.event);
  return event.type === "step.done" || event.type === "compaction.done" ? event.usage : undefined;
}

function stepOf(
  { texts, toolCalls }: OpenStep,
  finishReason: Step["finishReason"],
  usage: Usage,
): Step {
  const joined = (kind: string): string =>
    [...texts.values()].map(({ type, text }) => (type === kind ? text : "")).join("");
  return { text: joined("text"), reasoning: joined("reasoning"), finishReason, usage, toolCalls };
}

/** Keeps what readers were shown of the cut step. The run takes it back once it has a new answer. */
function withCutStep(reply: Message, { texts, isGuarded }: OpenStep, usage: Usage): Message {
  const notes = notesOf(reply);
  const counted = withNotes(reply, { usage: addUsage({ ...notes.usage }, usage) });
  // A guardrail may not have seen the text yet.
  const shown = [...texts.values()].filter(({ type }) => !isGuarded || type !== "text");
  if (shown.length === 0) return counted;
  const start = notes.midStep ? reply.parts.findLastIndex(({ type }) => type === "step-start") : -1;
  const isKept = ({ type }: MessagePart, index: number): boolean =>
    start < 0 || index < start || type === "steering-message" || /^data-(?!output$)/.test(type);
  const parts: MessagePart[] = [
    ...reply.parts.filter(isKept),
    { type: "step-start" },
    ...shown.map((part) => ({ ...part, state: "done" as const })),
  ];
  return withNotes({ ...counted, parts }, { midStep: true });
}
