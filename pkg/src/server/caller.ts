import type { Port } from "../shim/run/port.js";
import type { Body } from "./body.js";
import type { Identity } from "./identity.js";
import { Refusal } from "./refusal.js";

/** For whom an agent is made. */
export interface Principal extends Identity {
  request: Request;
  /** A visitor's limit on each reply. */
  maxOutputTokens?: number;
  /** The agent goes on with work that the factory has let in before. */
  isFollowUp?: boolean;
}

/** The agent for a run, from the app's factory if it has one. */
export type PortFactory = (
  principal: Principal,
  body: Body,
  threadId: string | undefined,
) => Promise<Port>;

/** A request that `authorize` has passed. */
export interface Caller extends Principal {
  /** Stands for the user in a page, which keeps each user's data apart by it. */
  userKey: string;
  /** The agent for a run of this caller's. */
  portFor(body: Body, threadId: string | undefined): Promise<Port>;
}

/** `userKey` is that of the user for whom a page has made the request, if it names one. */
export function checkSameUser(caller: Caller, userKey: string | null | undefined): void {
  if ((userKey ?? caller.userKey) !== caller.userKey) {
    throw new Refusal(409, "unauthorized", "Another user is signed in now.");
  }
}
