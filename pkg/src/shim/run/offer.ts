import type { ChatState } from "./state.js";

/** What a handler tells a page that it may choose and send. It comes with each `run.start`. */
export interface Offer {
  /** Stands for the user that `authorize` gave, so that a page can keep each user's data apart. */
  user?: string;
  /** That user may change nothing. */
  readOnly?: true;
  /** Of whoever is acting. */
  role?: string;
  /** The default. This and `models` are told only if the page may choose a model. */
  model?: string;
  models?: string[];
  /** The default. This and `modes` are told only if the page may choose a mode. */
  mode?: string;
  modes?: ChatState["modes"];
  /** Whether an approval may cover a tool's later calls. */
  always: boolean;
  /** Whether the handler names threads. */
  titles?: boolean;
  /** `null` for no limit, as JSON has no `Infinity`. */
  maxBodyBytes: number | null;
  maxMessages: number | null;
}

/** What a page may ask of any run. */
export interface Choices {
  surface?: string;
  canReset?: boolean;
  streamModelCalls?: boolean;
  includeRaw?: boolean;
  includeRequests?: boolean;
  model?: string;
  mode?: string;
  goal?: { id: string; objective: string };
}
