import type { AgentEvent } from "millrace";
import type { Moment, Row } from "./moments.js";

type Facts = [meaning: string, state?: string, element?: string];

/** A family such as `memory.*` has no fixed members. Any other type that is missing here does not compile. */
type Table = { [Type in AgentEvent["type"]]: Facts };

// prettier-ignore
const table: Table = {
  "run.start": ["A run begins", "status", "status"],
  "run.done": ["The run is over, whatever its outcome", "status", "status"],
  "step.start": ["The model is asked"],
  "step.done": ["The model has answered, at this cost", "usage", "usage"],
  "usage": ["A request that no step counts, such as a failed attempt, cost this much"],
  "model.loading": ["A model in the page is being loaded", "modelLoading", "status"],
  "step.reset": ["What a failed attempt wrote is taken back", "messages", "message"],
  "text.delta": ["More text", "messages", "markdown"],
  "text.done": ["A text is whole", "messages", "markdown"],
  "reasoning.delta": ["More reasoning", "messages", "reasoning"],
  "reasoning.done": ["The reasoning is whole", "messages", "reasoning"],
  "tool.input.start": ["The model begins a call", "messages", "tool"],
  "tool.input.delta": ["More of a call's input", "messages", "tool"],
  "tool.input.done": ["A call's input is whole", "messages", "tool"],
  "tool.input.corrected": ["The person changed a call's input as they approved it", "messages", "tool"],
  "tool.start": ["A tool begins to run", "messages", "tool"],
  "tool.update": ["A tool reports progress", "messages", "tool"],
  "tool.done": ["A tool returned", "messages", "tool"],
  "tool.error": ["A tool failed", "messages", "tool"],
  "tool.denied": ["A call was denied", "messages", "tool"],
  "shell.output": ["A tool wrote to its terminal", "shell", "terminal"],
  "approval.requested": ["A call waits for approval", "pending", "approval"],
  "question.asked": ["A call waits for an answer", "pending", "question"],
  "subagent.start": ["A sub-agent takes a task", "subagents", "subagent"],
  "subagent.event": ["One of a sub-agent's own events", "subagents", "subagent"],
  "subagent.done": ["A sub-agent's run is over", "subagents", "subagent"],
  "structured.synthesis_start": ["The model is asked for its answer as JSON", "messages", "output"],
  "structured.reuse": ["The answer already fits the schema", "messages", "output"],
  "structured.done": ["The output is valid", "messages", "output"],
  "provider.retry": ["A request will be tried again"],
  "provider.fallback": ["The next model takes over"],
  "guardrail.tripped": ["A guardrail blocked something", "messages", "message"],
  "guardrail.rewrote": ["A guardrail changed something", "messages", "bubble"],
  "compaction.start": ["The history no longer fits the context window"],
  "compaction.done": ["The model will be sent less of the history", "usage", "usage"],
  "input.steered": ["A message joined the run", "messages", "steering"],
  "source": ["The reply cites a source", "messages", "sources"],
  "citation": ["A source supports a span of the text", "messages", "citation"],
  "file": ["The reply has a file", "messages", "file"],
  "custom": ["A block that must go back to its provider, with nothing to show", "messages", "message"],
  "data": ["A tool or a hook emitted data", "messages", "data"],
  "metadata": ["The app sets fields of the reply's metadata", "messages", "message"],
  "todo.updated": ["The whole to-do list", "todos", "todos"],
  "error": ["Why the run fails", "error", "error"],
  "raw": ["One frame, as it came", undefined, "frame"],
  "request": ["What was sent, for a listener that asked"],
  "response": ["The status that a request got"],
  "queue.updated": ["A message joined or left the queue", "queue", "queue"],
  "mode.changed": ["The chat has another mode", "mode", "mode"],
  "model.changed": ["The chat has another model", "model", "model"],
  "thread.created": ["A thread was saved for the first time", "threads", "threads"],
  "thread.changed": ["Another thread is current", "threadId", "threads"],
  "thread.renamed": ["A thread has another title", "threads", "threads"],
  "thread.deleted": ["A thread is gone", "threads", "threads"],
  "notice": ["A backend's notice for the user", "notices", "notices"],
  "goal.updated": ["The goal is being judged, or has a verdict", "goal", "goal"],
  "state.changed": ["The app's own state changed on a backend", "appState", "app-state"],
  "workspace.*": ["A backend's workspace changed", "workspace", "workspace"],
  "memory.*": ["A backend's memory changed", "memory", "memory"],
};

/** A family has a row for each of its members that was heard. */
export function ownRows(moments: Moment[]): Row[] {
  const heard = [...new Set(moments.map(({ payload }) => payload.type))];
  return Object.entries(table).flatMap(([name, [meaning, state, element = "event"]]) => {
    const types = name.endsWith("*")
      ? heard.filter((type) => type.startsWith(name.slice(0, -1)))
      : [name];
    return types.map((type) => ({ type, meaning, state, element }));
  });
}
