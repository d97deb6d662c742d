// Loads the highlighter and the typesetter, and spreads their work over short tasks.

import { addRule } from "../styles.js";

/** How many characters are coloured or typeset in one task: some milliseconds' worth. */
const ALLOWANCE = 4000;

let allowance = ALLOWANCE;
let isDue = false;
const jobs: (() => void)[] = [];

/** Whether work of this size may be done at once. */
export function spend(size: number): boolean {
  if (allowance <= 0) return false;
  allowance -= size;
  return true;
}

function schedule(): void {
  if (isDue || jobs.length === 0) return;
  isDue = true;
  setTimeout(() => {
    allowance = ALLOWANCE;
    while (allowance > 0 && jobs.length > 0) jobs.pop()!();
    isDue = false;
    schedule();
  });
}

class Engine<Module extends { styles: string }> {
  module: Module | undefined;
  #loading: Promise<unknown> | undefined;

  constructor(private readonly load: () => Promise<Module>) {}

  /** Runs `job` in a later task, once the engine has loaded. `isNext` puts it before the others. */
  later(job: () => void, isNext = false): void {
    this.#loading ??= this.load().then((module) => addRule((this.module = module).styles));
    this.#loading.then(
      () => (isNext ? jobs.push(job) : jobs.unshift(job), schedule()),
      // Code stays plain and a formula stays as written, until the next one tries again.
      () => (this.#loading = undefined),
    );
  }
}

export const highlighter = /* @__PURE__ */ new Engine(() => import("./highlighter.js"));

export const typesetter = /* @__PURE__ */ new Engine(() => import("./typesetter.js"));
