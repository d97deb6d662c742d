// What a chat offers to a driver whose backend also speaks between runs.

import type { StateChannel } from "./display.js";
import type { Drive, ActiveRun, RunRequest } from "./active-run.js";
import type { BareEvent, RequestListener } from "./types.js";

export interface DriverHost {
  display: StateChannel;
  /** An event outside any run. */
  emit(event: BareEvent): void;
  /** Whether any of the chat's listeners wants `raw` events. */
  wantsRaw(): boolean;
  /** Takes requests outside any run, if a listener wants them. */
  requestListener(): RequestListener | undefined;
  /** Shows a run that the backend has begun. `undefined` if the chat is showing another. */
  adopt(drive: Drive, trigger?: RunRequest["trigger"]): ActiveRun | undefined;
}
