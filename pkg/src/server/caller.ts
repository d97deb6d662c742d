import type { Port } from "../shim/run/port.js";
import type { Body } from "./body.js";

/** A request that `authorize` has passed. */
export interface Caller {
  request: Request;
  userId: string;
  /** The agent for a run, from the app's factory if it has one. */
  portFor(body: Body, threadId: string | undefined): Promise<Port>;
}
