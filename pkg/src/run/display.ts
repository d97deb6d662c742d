import type { Patch } from "../../generated/types.js";
import type { Message } from "../message.js";
import { totalsOf } from "./derive.js";
import { applyPatches } from "./patches.js";
import { pendingOf } from "./pending.js";
import type { ChatState } from "./state.js";

/** Holds the display state, and fetches the core's patches only when someone reads it. */
export class Display {
  /** Told of every change. An urgent one should not wait for a frame. */
  onChange: (isUrgent: boolean) => void = () => {};
  #state: ChatState;
  #takePatches: (() => readonly Patch[]) | undefined;
  #derivedFrom: readonly Message[] | undefined;
  /** As last derived. A field that a backend sets itself stands until the messages say otherwise. */
  #derived: Record<string, string> = { pending: "", usage: "{}", todos: "[]" };

  constructor(state: ChatState) {
    this.#state = state;
  }

  read(): ChatState {
    const take = this.#takePatches;
    if (take) {
      this.#takePatches = undefined;
      const patches = take();
      this.#state = applyPatches(this.#state, patches);
    }
    if (this.#state.messages !== this.#derivedFrom) this.#derive();
    return this.#state;
  }

  /** Notes that patches are waiting. */
  expect(takePatches: () => readonly Patch[], isUrgent = false): void {
    if (this.#takePatches && this.#takePatches !== takePatches) this.read();
    this.#takePatches = takePatches;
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
    const patches = Object.entries(fields)
      .filter(([name, value]) => this.#state[name as keyof ChatState] !== value)
      .map(([name, value]): Patch => {
        return { op: value === undefined ? "remove" : "set", path: [name], value };
      });
    this.#state = applyPatches(this.#state, patches);
  }

  #derive(): void {
    const { messages, context } = this.#state;
    const before = this.#derivedFrom;
    this.#derivedFrom = messages;
    const last = messages.at(-1);
    const pending = pendingOf(last);
    this.#setIfNew("pending", pending, pending.map((call) => call.kind + call.id).join());

    // A delta changes neither, and must not cost a walk through the history.
    const isSameTotal =
      last?.status === "running" &&
      messages.length === before?.length &&
      last.metadata === before.at(-1)?.metadata;
    if (isSameTotal) return;
    for (const [name, value] of Object.entries(totalsOf(messages, context.window))) {
      this.#setIfNew(name, value, JSON.stringify(value));
    }
  }

  #setIfNew(name: string, value: unknown, fingerprint: string): void {
    if (this.#derived[name] === fingerprint) return;
    this.#derived[name] = fingerprint;
    this.#set({ [name]: value });
  }
}
