import type { Effect } from "../../../generated/types.js";
import type { Pace } from "../run/pace.js";

/** Part of a request's body, or all of it, with its `weightOfJson`. */
export interface WeighedJson {
  text: string;
  weight: number;
}

/**
 * The JSON that earlier requests had for the start of their history. The core says how much of it
 * still holds, and writes only the rest (`src/dialect/written.rs`).
 */
export class Passages {
  /** Each with all those before it. Adding strings copies nothing until the sum is read. */
  readonly #sums: WeighedJson[] = [{ text: "", weight: 0 }];

  /** A request's whole body. `undefined` if the run ends meanwhile. */
  async assemble(
    { reused, sections }: Extract<Effect, { effect: "send" }>,
    takeBody: (isPiece: true) => string | undefined,
    finish: (section: string) => WeighedJson,
    pace: Pace | undefined,
  ): Promise<WeighedJson | undefined> {
    const taken: WeighedJson[] = [];
    for (let section = ""; taken.length <= sections;) {
      const piece = takeBody(true);
      if (piece === undefined) return undefined;
      if (!piece) taken.push(finish(section));
      section = piece && section + piece;
      const pause = pace?.();
      if (pause) await pause;
    }
    const sums = this.#sums;
    sums.length = reused + 1;
    for (const passage of taken.slice(1, -1)) sums.push(sum(sums.at(-1) as WeighedJson, passage));
    return ([taken[0], sums.at(-1), taken.at(-1)] as WeighedJson[]).reduce(sum);
  }
}

function sum(one: WeighedJson, other: WeighedJson): WeighedJson {
  return { text: one.text + other.text, weight: one.weight + other.weight };
}
