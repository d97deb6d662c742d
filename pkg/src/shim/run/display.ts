import type { Message } from "../message.js";
import { totalsOf } from "./derive.js";
import { pendingOf } from "./pending.js";
import type { ChatState } from "./state.js";

/** Makes a new state of the old one. The code that applies patches loads with the core. */
export type StateChange = (state: ChatState) => ChatState;

/** All that a driver or a thread store has of a chat: it reads the state, and reports changes. */
export type StateChannel = Pick<Display, "read" | "expect" | "update" | "onWithdraw">;

/** Holds the display state, and fetches the core's patches only when someone reads it. */
export class Display {
  /** Told of every change. An urgent one should not wait for a frame. */
  onChange: (isUrgent: boolean) => void = () => {};
  /** Given a reply as it stood just before parts were taken back. It must not read the state. */
  onWithdraw?: (reply: Message) => void;
  #state: ChatState;
  #change: StateChange | undefined;
  #derivedFrom: ChatState | undefined;
  /** As last derived. A field that a backend sets itself stands until the messages say otherwise. */
  #derived: Record<string, string> = { pending: "", usage: "{}", todos: "[]" };

  constructor(state: ChatState) {
    this.#state = state;
  }

  read(): ChatState {
    const change = this.#change;
    if (change) {
      this.#change = undefined;
      this.#state = change(this.#state);
    }
    this.#derive();
    return this.#state;
  }

  /** Notes that a change is waiting. */
  expect(change: StateChange, isUrgent = false): void {
    if (this.#change && this.#change !== change) this.read();
    this.#change = change;
    if (isUrgent) this.read();
    this.onChange(isUrgent);
  }

  /** Sets whole fields; `undefined` removes one. */
  update(fields: Partial<ChatState>): void {
    const before = this.read();
    this.#set(fields);
    if (this.#state !== before) this.onChange(true);
  }

  #set(fields: Partial<ChatState>): void {
    for (const [name, value] of Object.entries(fields) as [keyof ChatState, unknown][]) {
      if (this.#state[name] === value) continue;
      this.#state = { ...this.#state, [name]: value };
      if (value === undefined) delete this.#state[name];
    }
  }

  #derive(): void {
    const { messages, tasks } = this.#state;
    const before = tasks === this.#derivedFrom?.tasks ? this.#derivedFrom.messages : undefined;
    if (messages === before) return;
    this.#derivedFrom = this.#state;
    const last = messages.at(-1);
    const pending = [...pendingOf(last), ...tasks.flatMap((task) => task.pending)];
    this.#setIfNew("pending", pending, pending.map((call) => call.kind + call.id).join());

    // A delta changes neither, and comes too often to work them out again.
    const isSameTotal =
      last?.status === "running" &&
      messages.length === before?.length &&
      last.metadata === before.at(-1)?.metadata;
    if (isSameTotal) return;
    for (const [name, value] of Object.entries(totalsOf(this.#state))) {
      this.#setIfNew(name, value, JSON.stringify(value));
    }
  }

  #setIfNew(name: string, value: unknown, fingerprint: string): void {
    if (this.#derived[name] === fingerprint) return;
    this.#derived[name] = fingerprint;
    this.#set({ [name]: value });
  }
}
