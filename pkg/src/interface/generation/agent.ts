// Asks any agent for one reply, with no history.

import { fatal, type MillraceError } from "../../shim/error.js";
import { gatherCredentials } from "../../shim/http/credentials.js";
import { cutReasonOf, type Result } from "../../shim/result.js";
import type { OutputOptions } from "../../shim/run/options.js";
import { portOf } from "../../shim/run/port.js";
import type { Agent, AgentEvent, RunOptions, UserInput } from "../../shim/run/types.js";
import { JsonReply } from "./json-reply.js";
import { cutShort, type Sent } from "./route.js";
import type { TextSink } from "./types.js";

export function isLocal(agent: Agent): boolean {
  return portOf(agent).baseURL !== undefined;
}

/** Rejects unless the run is complete, and its reply whole. */
export async function askAgent(
  agent: Agent,
  input: UserInput,
  sent: Sent & { body?: object; output?: OutputOptions },
  sink: TextSink,
): Promise<Result> {
  portOf(agent);
  const { connection, signal, body, output } = sent;
  const { headers } = await gatherCredentials(connection, "", false, sent.headers);
  const run = agent.stream(input, { messages: [], signal, output, headers, body } as RunOptions);
  const hear = textReader(sink);
  for await (const event of run) hear(event);
  const result = await run.result;
  if (result.status !== "complete") throw unfinished(result);
  const cut = cutReasonOf(result);
  if (cut) throw cutShort(cut);
  return result;
}

/** Passes on the text that stands: of every step for a completion, and of the last for an object. */
function textReader(sink: TextSink): (event: AgentEvent) => void {
  const isObject = sink instanceof JsonReply;
  const parts = new Map<string, string>();
  const restate = (): void => sink.replace([...parts.values()].join(""));
  const withdraw = (ids: Iterable<string>): void => {
    if ([...ids].filter((id) => parts.delete(id)).length > 0) restate();
  };
  let stepParts = new Set<string>();
  return (event) => {
    switch (event.type) {
      case "step.start":
        if (isObject) withdraw(stepParts);
        stepParts = new Set();
        return;
      case "text.delta":
        stepParts.add(event.partId);
        parts.set(event.partId, (parts.get(event.partId) ?? "") + event.text);
        return sink.append(event.text);
      case "text.done":
        if (parts.get(event.partId) === event.text) return;
        stepParts.add(event.partId);
        parts.set(event.partId, event.text);
        return restate();
      case "step.reset":
        return withdraw(event.partIds);
      case "guardrail.tripped":
        return event.kind === "output" ? withdraw(stepParts) : undefined;
      case "structured.done":
        if (isObject || parts.size === 0) sink.replace(JSON.stringify(event.output));
    }
  };
}

function unfinished({ status, pending }: Result): MillraceError {
  if (status === "blocked")
    return fatal("forbidden", "A guardrail blocked the prompt or the reply.");
  if (status === "repeating")
    return fatal("limit", "The agent kept repeating a call, with no answer.");
  if (status === "max-steps") return fatal("limit", "The agent reached `maxSteps` with no answer.");
  if (status === "max-cost") return fatal("limit", "The agent reached `maxCost` with no answer.");
  if (status !== "paused") return fatal("truncated", "The reply was stopped before its end.");
  const name = pending[0]?.toolName;
  return fatal("unsupported", `The tool "${name}" waits for an answer, which needs useChat.`);
}
