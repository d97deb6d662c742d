import type { FinishReason, Usage } from "../../generated/types.js";

/** One scripted answer of a `mockModel`. Make it with `turn`. */
export type Turn = ReplyTurn | ErrorTurn;

export interface ReplyTurn extends ReplyOptions {
  kind: "reply" | "hold";
  text?: string;
  toolCalls?: ToolCall[];
}

interface ErrorTurn extends ErrorOptions {
  kind: "error";
  status: number;
}

interface ReplyOptions {
  /** Sent before the text, and signed where the dialect signs it. */
  reasoning?: string;
  /** Default: `tool-calls` if there are calls, otherwise `stop`. */
  finishReason?: FinishReason;
  /** Default: 10 tokens in, 5 out. A count that the dialect has no field for is left out. */
  usage?: Usage;
  /** Ends the body early: after the last delta, or halfway through a whole reply. */
  cut?: boolean;
}

interface ToolCallOptions extends ReplyOptions {
  /** Sent before the calls. */
  text?: string;
}

interface ToolCall {
  name: string;
  /** A string is sent as the argument text itself, so it can be broken JSON. Default: `{}`. */
  input?: unknown;
  /** Default: unique within the mock. */
  id?: string;
}

interface ErrorOptions {
  message?: string;
  headers?: Record<string, string>;
}

/**
 * The answers that a `mockModel` can give.
 *
 * @example
 * const fetch = mockModel([turn.error(429), turn.text("Hello!")]);
 */
export const turn = {
  /**
   * A reply in words.
   *
   * @example
   * turn.text("It is 4 °C.", { usage: { inputTokens: 120, outputTokens: 8 } });
   */
  text(text: string, options?: ReplyOptions): Turn {
    return { ...options, kind: "reply", text };
  },

  /**
   * A call of one tool.
   *
   * @example
   * turn.toolCall("weather", { city: "Oslo" });
   */
  toolCall(name: string, input?: unknown, options: ToolCallOptions & { id?: string } = {}): Turn {
    const { id, ...rest } = options;
    return turn.toolCalls([{ name, input, id }], rest);
  },

  /**
   * Several calls in one step.
   *
   * @example
   * turn.toolCalls([{ name: "weather", input: { city: "Oslo" } }, { name: "time" }]);
   */
  toolCalls(toolCalls: ToolCall[], options?: ToolCallOptions): Turn {
    return { ...options, kind: "reply", toolCalls };
  },

  /**
   * An HTTP error, with a body in the dialect's shape.
   *
   * @example
   * turn.error(429, { headers: { "retry-after": "1" } });
   */
  error(status: number, options?: ErrorOptions): Turn {
    return { ...options, kind: "error", status };
  },

  /**
   * Keeps the request open until it is aborted. A streamed request gets `text` first.
   *
   * @example
   * turn.hold("Let me think");
   */
  hold(text?: string): Turn {
    return { kind: "hold", text };
  },
};
