// One timer for work that many requests share. On Cloudflare Workers a timer, and a call that it
// began, die with the request that set it. So each member keeps watch with a slow timer of its own.
// No timer is ever cleared, since its id means another timer in another request.

import { Scope } from "./scope.js";

/** A member that has missed this many of its watches may have been ended by its host. */
const MISSED_WATCHES = 4;
/** A timer can fire this much before its time, and must not then aim at that time again. */
const EARLY_MS = 2;

/** One request's share in a ticker. */
export class Member {
  readonly scope: Scope = new Scope();
  watchedAt: number = Date.now();
  hasLeft = false;

  constructor(readonly watchMs: number) {}

  get isSilent(): boolean {
    return Date.now() - this.watchedAt > MISSED_WATCHES * this.watchMs;
  }
}

export interface Ticked {
  /** How soon a member notices that the shared timer has died. */
  watchMs: number;
  intervalMs(): number;
  /** Never rejects, and is not called again before it has resolved or been abandoned. */
  tick(): Promise<void>;
  /** The tick under way may never end. */
  abandon?(): void;
}

/** The time from `now` to the next multiple of `periodMs`. Timers that aim at one fire together. */
export function untilNext(periodMs: number, now: number): number {
  return periodMs - ((now + EARLY_MS) % periodMs) + EARLY_MS;
}

/** Shares one timer among items, each of which belongs to a request. */
export class Roster<Item> {
  readonly #members = new Map<Item, Member>();
  readonly #ticker: Ticker;

  constructor(work: Ticked) {
    this.#ticker = new Ticker(work);
  }

  get size(): number {
    return this.#members.size;
  }

  /** Without those whose request a host has cancelled, since what they hold must lapse. */
  get alive(): Item[] {
    return [...this.#members].filter(([, member]) => !member.isSilent).map(([item]) => item);
  }

  /** Call it in the scope of the item's request. */
  add(item: Item): Member {
    const member = this.#ticker.join();
    this.#members.set(item, member);
    return member;
  }

  /** Resolves when no other item depends on this one's request. */
  async remove(item: Item): Promise<void> {
    const member = this.#members.get(item);
    this.#members.delete(item);
    if (member) await this.#ticker.leave(member);
  }
}

export class Ticker {
  readonly #members = new Set<Member>();
  /** In whose request the timer was set, and when it is expected. */
  #timer: { owner: Member; dueAt: number } | undefined;
  #running: { owner: Member; since: number; done: Promise<void> } | undefined;

  constructor(private readonly work: Ticked) {}

  /** Call it in the scope of the request that joins. */
  join(): Member {
    const member = new Member(this.work.watchMs);
    this.#watch(member);
    return member;
  }

  /** Resolves when the others no longer depend on the member's request. */
  async leave(member: Member): Promise<void> {
    member.hasLeft = true;
    this.#members.delete(member);
    if (this.#timer?.owner === member) {
      const { dueAt } = this.#timer;
      this.#timer = undefined;
      for (const other of this.#members) if (other.isSilent) this.#members.delete(other);
      const heir = [...this.#members].at(-1);
      void heir?.scope.run(() => this.#ensureTimer(heir, dueAt - Date.now()));
    }
    if (this.#running?.owner === member) await this.#running.done;
  }

  /** Ticks now, unless a tick is under way. Call it in the scope of `owner`. */
  tick(owner: Member): void {
    const running = this.#running;
    if (running) {
      const isLate = Date.now() - running.since > MISSED_WATCHES * this.work.watchMs;
      if (!isLate || !running.owner.isSilent) return;
      this.work.abandon?.();
    }
    const done: Promise<void> = this.work.tick().then(() => {
      if (this.#running?.done === done) this.#running = undefined;
    });
    this.#running = { owner, since: Date.now(), done };
  }

  #watch(member: Member): void {
    if (member.hasLeft) return;
    member.watchedAt = Date.now();
    this.#members.add(member);
    this.#ensureTimer(member);
    setTimeout(() => this.#watch(member), untilNext(this.work.watchMs, member.watchedAt));
  }

  #ensureTimer(member: Member, delayMs?: number): void {
    const isSound = this.#timer && Date.now() < this.#timer.dueAt + this.work.watchMs;
    if (!isSound && !member.hasLeft) this.#setTimer(member, delayMs);
  }

  #setTimer(owner: Member, delayMs = this.work.intervalMs()): void {
    const timer = (this.#timer = { owner, dueAt: Date.now() + delayMs });
    const fire = (): void => {
      if (this.#timer !== timer) return;
      this.#setTimer(owner);
      this.tick(owner);
    };
    setTimeout(fire, Math.max(0, delayMs));
  }
}
