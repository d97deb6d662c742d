import { internalsOf, RESUMABLE, type Tool } from "../shim/agent/tool.js";
import { check } from "../shim/error.js";
import { isToolPart, type Message, toolNotesOf } from "../shim/message.js";
import { cutReasonOf, type Result } from "../shim/result.js";
import { startRun } from "../shim/run/agent.js";
import { noteCall } from "../shim/run/call-notes.js";
import { grantsIn } from "../shim/run/grants.js";
import { draftMessage } from "../shim/run/input.js";
import { portOf } from "../shim/run/port.js";
import type { ActiveRun } from "../shim/run/active-run.js";
import type { Agent, AgentEvent, RequestEvent } from "../shim/run/types.js";
import { RemoteGuard } from "./remote-guard.js";
import { RemoteIds } from "./remote-ids.js";
import { RemoteUsage } from "./remote-usage.js";

export interface SubagentOptions {
  agent: Agent;
  /** Tells the lead what to hand over. */
  description: string;
  /** How many sub-agents may be above this one, itself included. Default 3. */
  maxDepth?: number;
  /** Runs as a task, while the conversation goes on. */
  background?: boolean;
  /** Starts from a copy of the lead's conversation, and not from its task alone. */
  fork?: boolean;
}

/**
 * A tool that hands a task to another agent, which has a context of its own.
 *
 * @example
 * const researcher = createAgent({ model, baseURL, tools });
 * const research = subagent({ agent: researcher, description: "Looks things up" });
 * const lead = createAgent({ model, baseURL, tools: { research } });
 */
export function subagent({
  agent,
  description,
  maxDepth = 3,
  background,
  fork,
}: SubagentOptions): Tool<{ task: string }> {
  const port = portOf(agent);
  check(maxDepth >= 1, "maxDepth", "at least 1");
  const isRemote = port.baseURL === undefined;
  const sees = fork
    ? "The agent has read the conversation so far."
    : "The agent sees nothing else.";
  return {
    description,
    background,
    // A backend's work is not ours to save, so one that was cut off has an unknown outcome.
    ...(!isRemote && { [RESUMABLE]: true }),
    inputSchema: {
      type: "object",
      properties: {
        task: { type: "string", description: `The whole task. ${sees}` },
      },
      required: ["task"],
    },
    async execute({ task }, context) {
      const { activeRun: lead, lineage, guard, meter, report, pause } = internalsOf(context);
      if (lineage.depth >= maxDepth) {
        throw new Error(`Sub-agents may nest only ${maxDepth} deep. Do this task yourself.`);
      }
      const calls = lead.display.read().messages.flatMap(({ parts }) => parts.filter(isToolPart));
      const call = calls.findLast((part) => part.toolCallId === context.toolCallId);
      const transcriptOf = (part: typeof call): Message[] =>
        (part && toolNotesOf(part).messages) ?? [];
      // "Always" covers the thread, so it outlives the child that was told.
      const grants = grantsIn(
        calls.filter((part) => part.type === call?.type).flatMap(transcriptOf),
      );
      const remoteIds = isRemote ? new RemoteIds(lineage, transcriptOf(call)) : undefined;
      const transcript = remoteIds?.transcript ?? transcriptOf(call);
      const copied = fork ? context.messages : [];
      const messages = [
        ...copied,
        ...(transcript.length > 0 ? transcript : [draftMessage(task).message]),
      ];
      // The copy is not stored again, and may hold what only a model is to read.
      const copiedIds = new Set(copied.map(({ id }) => id));
      const own = (all: Message[]): Message[] => all.filter(({ id }) => !copiedIds.has(id));
      const { checkpoint } = lead.request;
      const noteTranscript = (): void => {
        if (!checkpoint || isRemote || context.signal.aborted) return;
        noteCall(lead, context.toolCallId, { messages: own(child.display.read().messages) });
      };
      const save = async (): Promise<boolean> => {
        noteTranscript();
        return !!(await checkpoint?.());
      };

      const remoteGuard = guard && isRemote ? new RemoteGuard(guard) : undefined;
      /** Set if the task that it works in may wait for its provider. */
      let waiting: Promise<void> | undefined;
      let ending: (AgentEvent & { type: "run.done" }) | undefined;
      /** The result as the lead's conversation holds it. */
      const shown = (result: Result): Result => {
        const alone = { ...result, messages: own(result.messages) };
        return remoteIds?.result(alone) ?? alone;
      };
      const reportEnd = (result: Result): void => {
        // The transcript comes with `subagent.done`, and need not cross twice.
        report({ childEvent: { ...ending, result: { ...result, messages: [] } } });
        const { status, messages, pending } = result;
        report({ childDone: { status, messages, pending } });
      };

      // Whoever is told of the child's requests, and wants frames, gets those that answer them.
      const { requestListener } = lead;
      const showsFrames = requestListener && lead.listening === "raw" && !guard;
      let requestId: string | undefined;
      const onRequest = (event: RequestEvent): void => {
        requestId = event.requestId;
        requestListener?.(event);
      };

      report({ childStart: task });
      // A backend cannot be stopped between its requests, so a spent budget keeps it from starting.
      if (isRemote && meter.isOverBudget)
        throw new Error("The sub-agent did not start (max-cost).");
      const remoteUsage = isRemote ? await RemoteUsage.open(meter, messages) : undefined;
      const child: ActiveRun = startRun(
        port,
        messages,
        {
          trigger: transcript.length > 0 ? "resume" : "send",
          surface: lead.request.surface === "handler" ? "handler" : "stream",
          signal: context.signal,
          canReset: lead.request.canReset,
          checkpoint: checkpoint && save,
          backPressure: lead.request.backPressure,
          parent: lead,
          ...(showsFrames && { includeRaw: true, onRequest }),
          purpose: "subagent",
          countsResumed: true,
          unwatched: lineage.outages?.unwatched,
          outputRules: guard?.rules,
          lineage: { ...lineage, depth: lineage.depth + 1, grants },
        },
        // Reported as they happen, so that even a stopped lead has them before it ends.
        (heard) => {
          const event = remoteUsage?.hear(heard) ?? heard;
          if (event.type === "raw") return lead.emit({ requestId, ...event } as AgentEvent);
          if (event.type !== "run.done") {
            // The next checkpoint waits for the step's other calls, and a crash may not.
            if (endsCall(event)) noteTranscript();
            if (!remoteGuard || remoteGuard.passes(event))
              report({ childEvent: remoteIds?.event(event) ?? event });
            return;
          }
          for (const childEvent of remoteUsage?.end(event.result) ?? []) report({ childEvent });
          ending = event;
          // A backend may have done more than it has told of, so it is not asked again.
          if (child.failure && !isRemote) waiting = lineage.outages?.waitOut(child.failure);
          if (waiting) return;
          if (!remoteGuard) reportEnd(shown(event.result));
          else if (context.signal.aborted) reportEnd(remoteGuard.withoutText(shown(event.result)));
        },
      );
      meter.addHelper(child);
      let result = shown(await child.done);
      if (waiting) {
        await waiting;
        context.signal.throwIfAborted();
        reportEnd(result);
      }
      if (remoteGuard) {
        context.signal.throwIfAborted();
        result = await remoteGuard.check(result);
        for (const childEvent of remoteGuard.eventsOf(result)) report({ childEvent });
        reportEnd(result);
      }
      const { status, pending, output, text } = result;
      if (status === "paused") return pause(pending);
      const cut = cutReasonOf(result);
      if (status === "complete" && !cut) return output === undefined ? text : output;
      const why = child.failure?.message ?? (status === "complete" ? cut : status);
      throw new Error(
        `The sub-agent did not finish (${why}).${text && ` It had written: ${text}`}`,
      );
    },
  };
}

function endsCall(event: AgentEvent): boolean {
  if (event.type === "subagent.event") return endsCall(event.event);
  return event.type === "tool.done" || event.type === "tool.error";
}
