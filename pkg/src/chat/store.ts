import type { Listening } from "../../generated/types.js";
import { callSafely } from "../error.js";
import type { Message } from "../message.js";
import { subagentsOf } from "../run/derive.js";
import { Display } from "../run/display.js";
import type { ChatState } from "../run/state.js";
import type { AgentEvent, Listener } from "../run/types.js";
import { Subscribers } from "./subscribers.js";
import { type Leaving, Tree } from "./tree.js";

/** A chat's state and its audience. It starts no runs. */
export class Store {
  readonly display: Display;
  readonly subscribers = new Subscribers(() => this.getState());
  readonly listeners = new Set<{ listener: Listener; includeRaw: boolean }>();
  tree = new Tree();
  /** Told of every change before the subscribers are. */
  onChange?: (isUrgent: boolean) => void;
  /** The messages from which `branches` was last worked out. */
  #placed: readonly Message[] = [];
  #isPlacing = false;

  constructor(state: ChatState) {
    this.display = new Display({ ...state, subagents: subagentsOf(state.messages) });
    this.display.onChange = (isUrgent) => {
      if (this.#isPlacing) return;
      this.onChange?.(isUrgent);
      this.subscribers.notify(isUrgent);
    };
  }

  getState(): ChatState {
    const state = this.display.read();
    const { messages } = state;
    const isPlaced =
      messages.length === this.#placed.length && messages.at(-1)?.id === this.#placed.at(-1)?.id;
    if (isPlaced) return state;
    this.tree.record(messages, "delete");
    this.#place(messages);
    return this.display.read();
  }

  /** Shows other messages. By default, those that leave stay in the tree as a branch. */
  show(messages: Message[], leaving: Leaving = "keep"): void {
    const { messages: before, subagents } = this.getState();
    this.tree.record(before, "keep");
    this.tree.record(messages, leaving);
    this.subscribers.batch(() => {
      // A child that is still running is in no message yet.
      const running = Object.entries(subagents).filter(([, { status }]) => status === "running");
      const restored = { ...subagentsOf(messages), ...Object.fromEntries(running) };
      const isSame = JSON.stringify(restored) === JSON.stringify(subagents);
      this.display.update({ messages, subagents: isSame ? subagents : restored });
      this.#place(messages);
      this.subscribers.notify(true);
    });
  }

  get listening(): Listening {
    if ([...this.listeners].some((entry) => entry.includeRaw)) return "raw";
    return this.listeners.size > 0 ? "events" : "none";
  }

  announce(event: AgentEvent): void {
    for (const { listener, includeRaw } of this.listeners) {
      if (includeRaw || event.type !== "raw") callSafely(listener, event);
    }
  }

  #place(messages: readonly Message[]): void {
    this.#placed = messages;
    const branches = this.tree.branches(this.display.read().branches);
    // This runs inside `getState`, which must not notify.
    this.#isPlacing = true;
    this.display.update({ branches });
    this.#isPlacing = false;
  }
}
