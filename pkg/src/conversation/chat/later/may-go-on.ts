import { report } from "../../../shim/error.js";
import type { Runtime } from "../runtime.js";

/** Asks `sendAutomaticallyWhen`. An error there is a no. */
export function mayGoOn(runtime: Runtime): boolean | Promise<boolean> {
  const refuse = (error: unknown): false => (report(error), false);
  try {
    const answer =
      runtime.options.sendAutomaticallyWhen?.({ messages: runtime.read().messages }) ?? true;
    return typeof answer === "boolean" ? answer : Promise.resolve(answer).catch(refuse);
  } catch (error) {
    return refuse(error);
  }
}
