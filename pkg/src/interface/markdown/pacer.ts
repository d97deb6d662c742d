/** A frame costs far more than its text, so a growing text is drawn only this often. */
const STEP_MS = 50;
/** What arrives at once is shown bit by bit over this time, which is also the longest that it waits. */
const SPREAD_MS = 200;

/** Lets a text that comes in bursts flow evenly, in few drawings. */
export class Pacer {
  #text = "";
  #shown = "";
  #arrivals: { size: number; time: number }[] = [];
  #isStepDue = false;

  /** `onStep` is told when there is more to show. */
  constructor(private readonly onStep: () => void) {}

  /** How much of `text` to show now. A text that is new, or has not only grown, is shown whole. */
  show(text: string, isPaced: boolean): string {
    const before = this.#text;
    this.#text = text;
    if (!isPaced || !before || text.slice(0, before.length) !== before || !allowsMotion()) {
      this.#arrivals = [];
      this.#shown = text;
    } else if (text !== before) {
      this.#arrivals.push({ size: text.length - before.length, time: performance.now() });
      if (!this.#isStepDue) this.#step();
    }
    return this.#shown;
  }

  #step(): void {
    // What would be late by the next step is shown in this one.
    const cutoff = performance.now() + STEP_MS - SPREAD_MS;
    this.#arrivals = this.#arrivals.filter(({ time }) => time > cutoff);
    let end = this.#text.length;
    for (const { size, time } of this.#arrivals) end -= (size * (time - cutoff)) / SPREAD_MS;
    end = Math.ceil(end);
    // Half of a surrogate pair would be drawn as a box.
    if (this.#text.codePointAt(end - 1)! > 0xffff) end++;
    this.#shown = this.#text.slice(0, end);
    this.#isStepDue = true;
    setTimeout(() => {
      this.#isStepDue = false;
      if (this.#shown === this.#text) return;
      this.#step();
      this.onStep();
    }, STEP_MS);
  }
}

/** A hidden tab's timers are slow, and a test's simulated page may have no media queries. */
function allowsMotion(): boolean {
  return !document.hidden && globalThis.matchMedia?.("(prefers-reduced-motion)").matches === false;
}
