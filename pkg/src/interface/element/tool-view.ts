import { nothing } from "lit";
import { AsyncDirective, directive, type ElementPart } from "lit/async-directive.js";
import type { View } from "./view.js";

type Inputs = [toolCallId: string, view: View];

/** Has `apps` draw a call's view in the element that this is placed on. */
class ToolView extends AsyncDirective {
  #container!: Element;
  #inputs: Inputs | undefined;
  #unmount: (() => void) | undefined;

  render(...inputs: Inputs): unknown {
    const [oldId, old] = this.#inputs ?? [];
    const [id, view] = (this.#inputs = inputs);
    if (id !== oldId || view.apps !== old?.apps || view.chat !== old?.chat) {
      this.disconnected();
      if (this.isConnected) this.reconnected();
    }
    return nothing;
  }

  override update({ element }: ElementPart, inputs: Inputs): unknown {
    this.#container = element;
    return this.render(...inputs);
  }

  protected override disconnected(): void {
    this.#unmount?.();
    this.#unmount = undefined;
  }

  protected override reconnected(): void {
    const [toolCallId, { apps, chat, labels }] = this.#inputs as Inputs;
    this.#unmount = apps?.mount(this.#container, { chat, toolCallId, labels });
  }
}

export const toolView: (...inputs: Inputs) => unknown = directive(ToolView);
