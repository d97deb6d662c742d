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
import type { UsageRecord } from "../../shim/run/usage.js";
import { readRecords, totalOf } from "../ledger.js";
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

export async function recoverRun(
  database: Database,
  thread: LoadedThread,
  showsCost: boolean,
): Promise<Recovered> {
  const { id, messageId, ended } = thread.data.run as RunRecord;
  const { earlier, open, hasProgressed } = await readOutput(database, thread);
  let reply = thread.node(messageId) && thread.message(messageId);
  const records = await database.call((store) => readRecords(store, id));
  earlier.model ??= records.find(({ purpose }) => purpose === "step")?.model;
  if (ended) return { reply, earlier, hasProgressed };

  const usage =
    records.length > 0 ? untold(records, earlier.usage, showsCost) : estimateOf(open, thread);
  addUsage(earlier.usage, usage);
  if (open?.written) {
    earlier.steps.push(stepOf(open, "other", usage ?? {}));
    reply = withCutStep(reply ?? { id: messageId, role: "assistant", parts: [] }, open);
  }
  if (usage) {
    reply ??= { id: messageId, role: "assistant", parts: [] };
    reply = withNotes(reply, { usage: addUsage({ ...notesOf(reply).usage }, usage) });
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

/** What the records add to the usage that the run's events had told of. */
function untold(records: UsageRecord[], told: Usage, showsCost: boolean): Usage | undefined {
  const { cost, estimated, ...counts } = totalOf(records);
  const rest = Object.entries(counts).map(
    ([name, count]) => [name, count - (told[name as keyof typeof counts] ?? 0)] as const,
  );
  if (rest.every(([, count]) => count <= 0)) return undefined;
  return {
    ...Object.fromEntries(rest),
    ...(showsCost && cost !== undefined && { cost: Math.max(cost - (told.cost ?? 0), 0) }),
    ...(estimated && { estimated }),
  };
}

/** For a run whose requests were not noted. */
function estimateOf(open: OpenStep | undefined, thread: LoadedThread): Usage | undefined {
  if (!open?.written) return undefined;
  const history = thread.state.tree.path.map(({ parts }) => parts);
  const inputTokens = estimateTokens(JSON.stringify(history));
  return { inputTokens, outputTokens: Math.ceil(open.written / 4), estimated: true };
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
  if (event.type === "subagent.event") return isProgress(event.event);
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
  const { type } = event;
  return type === "step.done" || type === "compaction.done" || type === "usage"
    ? event.usage
    : undefined;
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
function withCutStep(reply: Message, { texts, isGuarded }: OpenStep): Message {
  const notes = notesOf(reply);
  // A guardrail may not have seen the text yet.
  const shown = isGuarded ? [] : [...texts.values()];
  if (shown.length === 0) return reply;
  const start = notes.midStep ? reply.parts.findLastIndex(({ type }) => type === "step-start") : -1;
  const isKept = ({ type }: MessagePart, index: number): boolean =>
    start < 0 || index < start || type === "steering-message" || /^data-(?!output$)/.test(type);
  const parts: MessagePart[] = [
    ...reply.parts.filter(isKept),
    { type: "step-start" },
    ...shown.map((part) => ({ ...part, state: "done" as const })),
  ];
  return withNotes({ ...reply, parts }, { midStep: true });
}
