import type { Mark } from "../marks.js";
import type { MarkdownElement } from "../nodes.js";
import type { MarkdownLabels, RenderOptions } from "../options.js";
import type { Definition } from "../syntax/state.js";

/** What drawing needs besides the blocks. */
export interface DrawContext {
  labels: MarkdownLabels;
  imageOrigins: readonly string[];
  isStreaming: boolean;
  /** By their citations, as JSON. */
  marks: Map<string, Mark>;
  onCitationClick?: RenderOptions["onCitationClick"];
  /** On a server, or hydrating: nothing is loaded, and the page's address is not known. */
  isStatic: boolean;
  /** Nothing shows the text any more, so work that waits can be dropped. */
  isStopped: boolean;
  definition(label: string): Definition | undefined;
  /** Notes that the block being drawn must be drawn again when `topic` changes. */
  depend(topic: string): void;
  change(topic: string): void;
  /** The images that the reader has asked for. */
  accepted: Set<string>;
  /** By a code block's key, how its latest copy went. */
  copies: Map<string, { outcome: "copied" | "copyFailed" }>;
  /** By source. `undefined` for one that is wrong, or waits for the engine. */
  formulas: Map<string, MarkdownElement | undefined>;
}

/** Topics. Others are a label, a URL, a formula or a block's key, after a word for the kind. */
export const SETTINGS = "settings";
export const STREAMING = "streaming";
