import { mockModel, turn } from "millrace/testing";

const FAULTS = ["refused", "status", "cut", "broken", "stall", "silence"];

/**
 * A `fetch` that puts each request to a strict mock, plays `nextTurn(request)` cut at random, and sometimes fails.
 * `onServed` hears of each reply that went out whole.
 */
export function faultyFetch({ dice, faultPercent, nextTurn, onServed, onViolation }) {
  return async (url, init) => {
    const fault = dice.chance(faultPercent) && dice.pick(FAULTS);
    if (fault === "refused") throw new TypeError("Failed to fetch");
    if (fault === "silence") return new Promise(() => {});
    let played;
    let isAccepted = false;
    function answer(request) {
      isAccepted = true;
      if (fault === "status") return turn.error(dice.pick([400, 429, 500, 503]));
      played = nextTurn(request);
      return fault ? { ...played, cut: true } : played;
    }
    const model = mockModel(answer, { strict: true });
    const response = await model(url, { ...init, signal: undefined });
    if (!isAccepted) {
      // Away from OpenAI's own host, it takes this refusal to move a request to Responses.
      const refusal = await response.clone().text();
      if (!refusal.includes("v1/responses")) onViolation(`${refusal} for ${url} ${init.body}`);
      return response;
    }
    let bytes = new Uint8Array(await response.arrayBuffer());
    if (fault && played) bytes = bytes.subarray(0, dice.below(bytes.length + 1));

    const longest = dice.pick([8, 200, 5_000]);
    async function read() {
      const value = bytes.subarray(0, 1 + dice.below(longest));
      bytes = bytes.subarray(value.length);
      if (value.length > 0) return { done: false, value };
      if (fault === "broken") throw new TypeError("Network error");
      if (fault === "stall") return new Promise(() => {});
      if (!fault) onServed(played);
      return { done: true };
    }
    // A bare reader is many times faster than a ReadableStream, and all that the client uses.
    const body = { getReader: () => ({ read, cancel: async () => {} }) };
    return { status: response.status, headers: response.headers, body };
  };
}
