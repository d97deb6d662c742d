// Keeps the note of each open model request up to date in the store. A process looks at all of them
// in one go, so that a store can write those that are due with one statement.

import type { JobData, Jobs } from "./jobs.js";
import type { Settings } from "./options.js";
import type { Job } from "./store/types.js";
import { Roster } from "./threads/ticker.js";

/** How often the open requests are looked at. Each of them adds two milliseconds. */
const MIN_CHECK_MS = 150;
const MAX_CHECK_MS = 500;
/** After this many looks with no growth, the reply has paused. */
const QUIET_CHECKS = 2;

/** What a note is written from. */
export interface NoteSource {
  outputTokens(): number;
  data(): JobData;
}

/** The job of one request, which this process writes for as long as the request is open. */
export class OpenNote {
  /** Nothing until it is added, and once it is no longer this process's to write. */
  #job: Job | undefined;
  readonly #added: Promise<unknown>;
  readonly #notes: Roster<OpenNote>;
  #noted = { tokens: 0, at: Date.now() };
  #lastTokens = 0;
  #quietChecks = 0;

  /** Call it in the scope of the run's request. */
  constructor(
    private readonly jobs: Jobs,
    adding: Promise<Job>,
    private readonly source: NoteSource,
    settings: Settings,
  ) {
    this.#added = adding.then((job) => (this.#job = job)).catch(() => {});
    this.#notes = rosterFor(settings);
    this.#notes.add(this);
  }

  /** Writes the note if its reply has grown enough, or if a sweep would soon take it. */
  check(renewMs: number): Promise<void> | undefined {
    const tokens = this.source.outputTokens();
    this.#quietChecks = tokens === this.#lastTokens ? this.#quietChecks + 1 : 0;
    this.#lastTokens = tokens;
    const isDue =
      tokens > worthNoting(this.#noted.tokens, this.#quietChecks >= QUIET_CHECKS) ||
      Date.now() - this.#noted.at >= renewMs;
    if (!isDue || !this.#job) return undefined;
    this.#noted = { tokens, at: Date.now() };
    return this.jobs.rewriteOpen(this.#job, this.source.data()).then(
      (job) => void (this.#job = job),
      () => {},
    );
  }

  /**
   * Without `data`, it removes the job. Gives the job if it now holds that data. A note that is
   * still on its way does no harm, since only an open job is rewritten.
   */
  async close(data: JobData | undefined): Promise<Job | undefined> {
    await Promise.all([this.#notes.remove(this), this.#added]);
    return this.#job && this.jobs.rewriteOpen(this.#job, data);
  }
}

/** One for each handler, except that a visitor's stateless request has settings of its own. */
const rosters = new WeakMap<Settings, Roster<OpenNote>>();

function rosterFor(settings: Settings): Roster<OpenNote> {
  const known = rosters.get(settings);
  if (known) return known;
  const renewMs = settings.leaseMs / 3;
  const notes: Roster<OpenNote> = new Roster({
    watchMs: MAX_CHECK_MS,
    intervalMs: () => Math.min(MIN_CHECK_MS + 2 * notes.size, MAX_CHECK_MS, renewMs / 2),
    tick: async () => void (await Promise.all(notes.alive.map((note) => note.check(renewMs)))),
  });
  rosters.set(settings, notes);
  return notes;
}

/** The output past which a request is noted again. It grows by a share, so a long reply costs few writes. */
function worthNoting(notedTokens: number, hasPaused: boolean): number {
  if (notedTokens === 0) return 0;
  return hasPaused ? notedTokens * 1.1 : notedTokens * 1.5 + 50;
}
