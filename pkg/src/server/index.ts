export { createHandler } from "./handler.js";
export type { FinishedRun, HandlerOptions } from "./options.js";
export { signHistory } from "./sign-history.js";
