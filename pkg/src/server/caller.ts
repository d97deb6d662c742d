import type { Port } from "../shim/run/port.js";
import type { Body } from "./body.js";
import type { Identity } from "./identity.js";

/** A request that `authorize` has passed. */
export interface Caller extends Identity {
  /** Stands for the user in a page, which keeps each user's data apart by it. */
  userKey: string;
  request: Request;
  /** The agent for a run, from the app's factory if it has one. */
  portFor(body: Body, threadId: string | undefined): Promise<Port>;
}
