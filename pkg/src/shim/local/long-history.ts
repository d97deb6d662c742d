import type { Message } from "../message.js";
import type { Pace } from "../run/pace.js";
import { jsonPieces, PIECE, weightOf } from "../run/paced-json.js";
import type { RunContext } from "./context.js";
import { PacedPayloads } from "./paced-payloads.js";
import type { MessageChange } from "./payloads.js";

export { PacedPayloads };

/**
 * Gives the core a history piece by piece, since a call into wasm cannot be interrupted. Returns the
 * last messages, which are yet to be given: all of them, for a short history.
 */
export async function sendAhead(
  messages: readonly MessageChange[],
  payloads: PacedPayloads,
  run: RunContext,
  pace: Pace,
): Promise<Message[]> {
  let kind: "messages" | "parts" = "messages";
  let waiting: unknown[] = [];
  let weight: number = 0;

  async function flush(): Promise<void> {
    const input = { [kind]: waiting };
    waiting = [];
    weight = 0;
    const json = (await jsonPieces(input, pace)).join("");
    run.history.count(json);
    run.inputJson(json);
    await pace();
  }

  for (const whole of messages) {
    const message = await payloads.withholdPaced(whole, pace);
    const own = weightOf(message);
    waiting.push(own > PIECE ? { ...message, parts: [] } : message);
    if ((weight += own) > PIECE) await flush();
    if (own <= PIECE) continue;
    kind = "parts";
    for (const part of message.parts) {
      waiting.push(part);
      if ((weight += weightOf(part)) > PIECE) await flush();
    }
    await flush();
    kind = "messages";
  }
  return waiting as Message[];
}

/** A request's body, from the core. `undefined` if the run ends meanwhile. */
export async function takeInPieces(
  takeBody: (isPiece: true) => string | undefined,
  pace: Pace,
): Promise<string | undefined> {
  for (let body = ""; ;) {
    await pace();
    const piece = takeBody(true);
    if (!piece) return piece === undefined ? undefined : body;
    body += piece;
  }
}
