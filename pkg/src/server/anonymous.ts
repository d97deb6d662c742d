// Lets in the visitors of a public page, within bounds.

import { check } from "../shim/error.js";
import { randomId } from "../shim/random.js";
import { Counters } from "./counters.js";
import { Refusal } from "./refusal.js";
import type { Signer } from "./signer.js";
import type { ThreadStore } from "./store/types.js";

export interface AnonymousOptions {
  /** Of one visitor, in each window. Default 30. */
  maxTurns?: number;
  /** Of all visitors together, in each window. Default 200. */
  maxTotalTurns?: number;
  /** Default 3,600,000, which is an hour. */
  windowMs?: number;
  /** The whole request. By default 256 KiB, and inline files may add 10 MiB to that. */
  maxBodyBytes?: number;
  /** Of each request to a model. Default 4,096. */
  maxOutputTokens?: number;
}

const DEFAULTS: Required<AnonymousOptions> = {
  maxTurns: 30,
  maxTotalTurns: 200,
  windowMs: 3_600_000,
  maxBodyBytes: 256 * 2 ** 10,
  maxOutputTokens: 4_096,
};
/** A page fits a photo to 1.5 MB, which is 2 MB as it is posted. This has room for five. */
const FILE_ALLOWANCE = 10 * 2 ** 20;
const WEEK_MS = 7 * 24 * 3_600_000;

const COOKIE = "millrace-visitor";
const COOKIE_VALUE = new RegExp(`(?:^|; *)${COOKIE}=([^;]*)`);
/** The longest that browsers keep a cookie. */
const COOKIE_SECONDS = 400 * 24 * 3_600;
const SIGNED_ID = /^([0-9a-f]{24})\.(0\.[0-9a-f]{64})$/;

/**
 * The `authorize` of a public page. It gives each browser a signed id of its own, and bounds what
 * visitors can spend. Turns are counted in the handler's `store`, or else in the value returned here.
 *
 * @example
 * export const POST = createHandler(agent, { secret, authorize: anonymous({ maxTurns: 10 }) });
 */
export function anonymous(options: AnonymousOptions = {}): (request?: Request) => Visitors {
  const visitors = new Visitors(options);
  return () => visitors;
}

export interface Visitor {
  userId: string;
  signedId: string;
  /** The `set-cookie` header to send, unless the browser has that cookie. */
  cookie?: string;
}

/** What `anonymous()` answers for any request. The handler, which has the secret, does the rest. */
export class Visitors {
  readonly #limits: Required<AnonymousOptions>;
  readonly #fileAllowance: number;
  readonly #turns = new Counters();

  constructor(options: AnonymousOptions) {
    const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
    for (const [name, value] of given) {
      check(name in DEFAULTS, name, `one of ${Object.keys(DEFAULTS).join(", ")}`);
      const isCount = Number.isInteger(value) || value === Infinity;
      check(isCount && value > 0, name, "a whole number above 0, or Infinity");
    }
    this.#limits = { ...DEFAULTS, ...Object.fromEntries(given) };
    check(this.#limits.windowMs <= WEEK_MS, "windowMs", "at most a week");
    this.#fileAllowance = options?.maxBodyBytes === undefined ? FILE_ALLOWANCE : 0;
  }

  get maxOutputTokens(): number {
    return this.#limits.maxOutputTokens;
  }

  /** The handler's settings, with the lower of its limits on size and the visitors'. */
  narrow<Settings extends { maxBodyBytes: number; fileAllowance: number }>(
    settings: Settings,
  ): Settings {
    const maxBodyBytes = Math.min(settings.maxBodyBytes, this.#limits.maxBodyBytes);
    const whole = Math.min(
      settings.maxBodyBytes + settings.fileAllowance,
      this.#limits.maxBodyBytes + this.#fileAllowance,
    );
    return { ...settings, maxBodyBytes, fileAllowance: whole - maxBodyBytes };
  }

  /** The visitor whose id the page posted, or else whose cookie came, or else a new one. */
  async identify(request: Request, posted: unknown, signer: Signer): Promise<Visitor> {
    const inCookie = COOKIE_VALUE.exec(request.headers.get("cookie") ?? "")?.[1];
    const signedId =
      (await verified(posted, signer)) ??
      (await verified(inCookie, signer)) ??
      (await newSignedId(signer));
    const secure = request.url.startsWith("https:") ? "; Secure" : "";
    const cookie = `${COOKIE}=${signedId}; Path=/; Max-Age=${COOKIE_SECONDS}; HttpOnly; SameSite=Lax${secure}`;
    const userId = `anonymous:${signedId.split(".")[0]}`;
    return { userId, signedId, ...(signedId !== inCookie && { cookie }) };
  }

  /** Refuses a turn that is over a limit. One that is over its visitor's costs the others nothing. */
  async countTurn(userId: string, store: ThreadStore | undefined): Promise<void> {
    const { maxTurns, maxTotalTurns, windowMs } = this.#limits;
    const now = Date.now();
    const start = now - (now % windowMs);
    const isOver = async (whose: string, limit: number): Promise<boolean> =>
      limit < Infinity &&
      (await this.#turns.increment(["turns", whose, start, windowMs], windowMs, store)) > limit;

    let problem: string;
    if (await isOver(userId, maxTurns))
      problem = `You have reached the limit of ${maxTurns} turns.`;
    else if (await isOver("all", maxTotalTurns))
      problem = "This chat has reached its limit of turns.";
    else return;
    const seconds = Math.ceil((start + windowMs - now) / 1000);
    const message = `${problem} Try again in ${Math.ceil(seconds / 60)} min.`;
    throw new Refusal(429, "rate_limited", message, { "retry-after": `${seconds}` });
  }
}

async function newSignedId(signer: Signer): Promise<string> {
  const id = randomId();
  return `${id}.${await signer.sign(["visitor", id])}`;
}

async function verified(signedId: unknown, signer: Signer): Promise<string | undefined> {
  const [whole, id, signature] = (typeof signedId === "string" && SIGNED_ID.exec(signedId)) || [];
  return whole && (await signer.verify(["visitor", id], signature)) === "valid" ? whole : undefined;
}
