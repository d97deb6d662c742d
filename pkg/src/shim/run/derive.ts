import type { Usage } from "../../../generated/types.js";
import {
  fieldsOf,
  isToolPart,
  type Message,
  notesOf,
  type ToolNotes,
  toolNotesOf,
} from "../message.js";
import { historyFold } from "./fold.js";
import type { ChatState } from "./state.js";

export type Totals = Pick<ChatState, "usage" | "todos" | "context">;

const sumNotes = historyFold<{ usage?: Usage; todos?: Totals["todos"]; tokens?: number }>(
  {},
  (before, message) => {
    const notes = notesOf(message);
    return {
      usage: notes.usage ? addUsage({ ...before.usage }, notes.usage) : before.usage,
      todos: notes.todos ?? before.todos,
      tokens: notes.contextTokens ?? before.tokens,
    };
  },
);

/** What the messages' notes and the tasks add up to, so that it follows a reload or a change of branch. */
export function totalsOf({ messages, tasks, context: { window } }: ChatState): Totals {
  const { usage, todos = [], tokens } = sumNotes(messages);
  const totals: Totals = { usage: { ...usage }, todos, context: window ? { window } : {} };
  if (tokens !== undefined) totals.context.tokens = tokens;
  for (const task of tasks) addUsage(totals.usage, task.usage);
  return totals;
}

/** Adds to `total` in place. A sum is an estimate if any of its terms is, and has a cost if all do. */
export function addUsage(total: Usage, more: Usage | undefined): Usage {
  const { estimated, ...amounts } = fieldsOf(more);
  const lacksCost = (usage: Usage): boolean =>
    usage.cost === undefined && Object.keys(usage).length > 0;
  const isUnknown = lacksCost(total) || lacksCost(amounts);
  for (const [name, amount] of Object.entries(amounts) as [keyof typeof amounts, number][]) {
    total[name] = (total[name] ?? 0) + amount;
  }
  if (isUnknown) delete total.cost;
  if (estimated) total.estimated = true;
  return total;
}

export function subagentsOf(messages: readonly Message[]): ChatState["subagents"] {
  return byCall(messages, ({ subagent }) => subagent);
}

export function shellsOf(messages: readonly Message[]): ChatState["shell"] {
  // An import may hold anything.
  const isText = (chunk: { text?: unknown } | null): boolean => typeof chunk?.text === "string";
  return byCall(messages, ({ shell }) =>
    Array.isArray(shell?.chunks) && shell.chunks.every(isText) ? shell : undefined,
  );
}

function byCall<Value>(
  messages: readonly Message[],
  pick: (notes: ToolNotes) => Value | undefined,
): Record<string, Value> {
  const calls = messages.flatMap((message) => message.parts.filter(isToolPart));
  return Object.fromEntries(
    calls.flatMap((part) => {
      const value = pick(toolNotesOf(part));
      return value ? [[part.toolCallId, value]] : [];
    }),
  );
}
