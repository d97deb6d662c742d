// One play of a scenario: a chat that may be killed at a save, and the chat that takes its place.

import { createChat } from "../../conversation/chat/create.js";
import type { Chat } from "../../conversation/chat/types.js";
import { memoryStorage } from "../../conversation/storage/memory.js";
import type { ChatStorage } from "../../conversation/storage/types.js";
import { check } from "../../shim/error.js";
import type { PendingCall } from "../../shim/message.js";
import { agentOver } from "../../shim/run/agent.js";
import { type Port, portOf } from "../../shim/run/port.js";
import type { ChatState } from "../../shim/run/state.js";
import type { Agent } from "../../shim/run/types.js";
import { hasEnded } from "../../shim/tasks/results.js";
import type { CrashScenario } from "./types.js";

const messageIdOf = (index: number): string => `crash-test-${index}`;

export class Play {
  saves = 0;
  /** By tool and input, how often a tool ran that is not safe to run again. */
  readonly executions = new Map<string, number>();
  /** What had been confirmed to the user, and was then gone. */
  readonly losses: string[] = [];
  readonly #storage = memoryStorage();
  readonly #confirmed = new Set<string>();
  #chat: Chat | undefined;

  constructor(
    private readonly scenario: CrashScenario,
    private readonly killedAt: number,
  ) {}

  /** Gives the state in which the scenario ends, or nothing if it has not ended in time. */
  async run(): Promise<ChatState | undefined> {
    const { agent: given, timeoutMs = 10_000 } = this.scenario;
    const agent = this.#watched(portOf(typeof given === "function" ? await given() : given));
    let timer: ReturnType<typeof setTimeout> | undefined;
    const late = new Promise<undefined>(
      (resolve) => (timer = setTimeout(() => resolve(undefined), timeoutMs)),
    );
    try {
      const first = await Promise.race([this.#live(agent), late]);
      return first === "killed"
        ? ((await Promise.race([this.#live(agent), late])) as ChatState | undefined)
        : first;
    } finally {
      clearTimeout(timer);
      const chat = this.#chat;
      this.#chat = undefined;
      chat?.dispose();
    }
  }

  #watched(port: Port): Agent {
    check(port.baseURL !== undefined, "agent", "the result of createAgent()");
    const onExecute = ({ toolName, input }: { toolName: string; input: unknown }): void => {
      const call = `${toolName}(${JSON.stringify(input)})`;
      this.executions.set(call, (this.executions.get(call) ?? 0) + 1);
    };
    return agentOver({
      ...port,
      drive(activeRun) {
        const { lineage = { depth: 0, callIds: new Set(), runs: new Set(), grants: [] } } =
          activeRun.request;
        activeRun.request.lineage = { ...lineage, onExecute };
        return port.drive(activeRun);
      },
    });
  }

  /** The life of one page. The save at which it is killed is lost, with all that was done for it. */
  #live(agent: Agent): Promise<ChatState | "killed"> {
    return new Promise((resolve, reject) => {
      const stored = this.#storage;
      const never = new Promise<never>(() => {});
      const storage: ChatStorage = {
        list: (...values) => stored.list(...values),
        read: (...values) => stored.read(...values),
        write: (...values) => {
          if (chat !== this.#chat) return never;
          if (++this.saves !== this.killedAt) return stored.write(...values);
          this.#chat = undefined;
          chat.dispose();
          resolve("killed");
          return never;
        },
      };
      const chat: Chat = (this.#chat = createChat({ agent, storage, resume: true }));
      this.#converse(chat).then(resolve, reject);
    });
  }

  async #converse(chat: Chat): Promise<ChatState | "killed"> {
    const { goal } = this.scenario;
    for (;;) {
      await chat.settled();
      if (chat !== this.#chat) return "killed";
      const state = chat.getState();
      // Doing it again might have no more effect than before.
      if (this.losses.length > 0) return state;
      const call = state.pending[0] ?? deferredIn(state);
      const known = [...state.messages, ...state.queue].map(({ id }) => id);
      const index = this.scenario.messages.findIndex((_, at) => !known.includes(messageIdOf(at)));
      if (goal !== undefined && !state.goal)
        await this.#confirm(chat, "The goal", chat.setGoal(goal));
      else if (call) await this.#answer(chat, call);
      else if (!state.tasks.every(hasEnded)) await nextChange(chat);
      else if (state.queue.length > 0) await chat.sendQueued();
      else if (index >= 0) await this.#say(chat, index);
      else return state;
    }
  }

  #say(chat: Chat, index: number): Promise<void> {
    const text = this.scenario.messages[index] as string;
    const sending = chat.sendMessage({ id: messageIdOf(index), parts: [{ type: "text", text }] });
    return this.#confirm(chat, `The message ${index + 1}, ${JSON.stringify(text)},`, sending);
  }

  async #answer(chat: Chat, call: PendingCall): Promise<void> {
    const { id, kind, toolCallId, toolName } = call;
    const answer = await this.scenario.answer?.(call);
    check(answer, "answer", `a function that answers the call of "${toolName}"`);
    const sending =
      "approved" in answer
        ? chat.addToolApprovalResponse({ id, ...answer })
        : chat.addToolOutput({ toolCallId, ...answer });
    await this.#confirm(chat, `The answer to the ${kind} of ${toolName} (${toolCallId})`, sending);
  }

  /** An action that has resolved is saved, so there is never a need to do it again. */
  async #confirm(chat: Chat, what: string, action: Promise<void>): Promise<void> {
    if (this.#confirmed.delete(what)) this.losses.push(`${what} was confirmed, and then lost.`);
    await action;
    if (chat === this.#chat) this.#confirmed.add(what);
  }
}

/** A deferred call is no person's to answer, so `state.pending` lacks it. */
function deferredIn({ tasks }: ChatState): PendingCall | undefined {
  const task = tasks.find(({ status }) => status === "waiting");
  if (!task) return undefined;
  const inner = task.subagent?.tools.find(({ state }) => state === "input-available");
  const { toolCallId, toolName, input } = inner ?? { ...task, toolCallId: task.id };
  return {
    kind: "question",
    id: toolCallId,
    toolCallId,
    toolName,
    input,
    deferred: {},
    taskId: task.id,
  };
}

function nextChange(chat: Chat): Promise<void> {
  const before = chat.getState();
  return new Promise((resolve) => {
    const unsubscribe = chat.subscribe((state) => {
      if (state === before) return;
      unsubscribe();
      resolve();
    });
  });
}
