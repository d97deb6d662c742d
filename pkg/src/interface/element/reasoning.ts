import { html, type TemplateResult } from "lit";
import { Directive, directive } from "lit/directive.js";
import { createRef, ref } from "lit/directives/ref.js";
import { icon } from "./controls.js";
import { markdown } from "./markdown.js";
import type { View } from "./view.js";

/** Open while it streams. It then folds away, unless someone is reading it. */
class Reasoning extends Directive {
  readonly #details = createRef<HTMLDetailsElement>();
  #wasStreaming = false;
  #wasTouched = false;
  #isOpen = false;

  render(text: string, isStreaming: boolean, view: View): TemplateResult {
    if (isStreaming !== this.#wasStreaming) this.#isOpen = isStreaming || this.#isRead(view);
    this.#wasStreaming = isStreaming;
    return html`<details
      class="reasoning"
      part="reasoning"
      ?open=${this.#isOpen}
      @pointerdown=${this.#onTouch}
      ${ref(this.#details)}
    >
      <summary>
        ${icon("next")}<bdi>${view.labels[isStreaming ? "thinking" : "reasoning"]}</bdi>
      </summary>
      ${markdown(text, isStreaming, view)}
    </details>`;
  }

  readonly #onTouch = (): void => void (this.#wasTouched = true);

  #isRead({ follower }: View): boolean {
    const isPointedAt = !!this.#details.value?.matches(":hover, :focus-within");
    return this.#wasTouched || isPointedAt || !follower.getState().isFollowing;
  }
}

export const reasoning: (text: string, isStreaming: boolean, view: View) => unknown =
  directive(Reasoning);
