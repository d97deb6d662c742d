import { html, nothing } from "lit";
import { AsyncDirective, directive } from "lit/async-directive.js";
import { guard } from "lit/directives/guard.js";
import type { Message } from "../../shim/message.js";
import type { ChatState } from "../../shim/run/state.js";
import { fixedCount } from "./authors.js";
import { messageView } from "./message.js";
import type { View } from "./view.js";

/** Lit and the browser pass over a group that has not changed as they would over one message. */
const GROUP = 30;
/** How much is drawn in one frame, in characters. A message counts for some, however short it is. */
const BATCH = 12_000;
/** The first is smaller, since the browser is also compiling the code that draws it. */
const FIRST_BATCH = 4000;
const MESSAGE = 200;

type Inputs = [state: ChatState, view: View];

/** The messages. A long history is drawn from its end, a batch a frame, so that opening it blocks nothing. */
class History extends AsyncDirective {
  #inputs!: Inputs;
  #firstId: string | undefined;
  /** How many of the earliest messages wait for a later frame. */
  #undrawn = 0;
  #isDue = false;

  render(...inputs: Inputs): unknown[] {
    const [state, view] = (this.#inputs = inputs);
    const { messages } = state;
    if (messages[0]?.id !== this.#firstId || this.#undrawn >= messages.length)
      this.#undrawn = startOfBatch(messages, messages.length, FIRST_BATCH);
    this.#firstId = messages[0]?.id;
    this.#schedule();

    const groups = [];
    for (let start = 0; start < messages.length; start += GROUP) {
      const group = messages.slice(start, start + GROUP);
      const undrawn = Math.max(0, this.#undrawn - start);
      const after = messages.length - start - GROUP;
      const place = after <= 0 ? "last" : after >= GROUP ? "early" : "";
      // Only the last message depends on the rest of the state.
      const shown =
        place === "last" ? [state] : [state.branches, state.shell, state.subagents, state.tasks];
      const draw = (): unknown =>
        html`<div class="group ${place}">
          ${group.map((message, at) => (at < undrawn ? nothing : messageView(message, state, view)))}
        </div>`;
      groups.push(
        undrawn < GROUP
          ? guard(
              [view, view.edits.version, place, undrawn, fixedCount(state), ...shown, ...group],
              draw,
            )
          : nothing,
      );
    }
    return groups;
  }

  protected override reconnected(): void {
    this.#schedule();
  }

  #schedule(): void {
    if (this.#undrawn === 0 || this.#isDue) return;
    this.#isDue = true;
    // After the frame, so that drawing and layout are two tasks.
    requestAnimationFrame(() =>
      setTimeout(() => {
        this.#isDue = false;
        if (!this.isConnected) return;
        this.#undrawn = startOfBatch(this.#inputs[0].messages, this.#undrawn);
        this.setValue(this.render(...this.#inputs));
      }),
    );
  }
}

export const history: (...inputs: Inputs) => unknown = directive(History);

/** Where the batch that ends before `end` starts. */
function startOfBatch(messages: readonly Message[], end: number, most = BATCH): number {
  let start = end;
  for (let size = 0; start > 0 && size < most; size += MESSAGE) {
    for (const part of messages[--start]!.parts)
      size += part.type === "text" || part.type === "reasoning" ? part.text.length : MESSAGE;
  }
  return start;
}
