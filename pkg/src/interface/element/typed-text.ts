import { html } from "lit";
import { splitAtNumbers } from "../markdown/direction.js";

/** What a person wrote, as it is, with the groups of each number in their order. */
export function typedText(text: string): unknown {
  return splitAtNumbers(text).map((piece, index) =>
    index % 2 ? html`<bdo dir="ltr">${piece}</bdo>` : piece,
  );
}
