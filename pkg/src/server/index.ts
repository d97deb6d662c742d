export { anonymous, type AnonymousOptions } from "./anonymous.js";
export { createHandler } from "./handler.js";
export type { FinishedRun, HandlerOptions } from "./options.js";
export { signHistory } from "./sign-history.js";
export { checkStore } from "./store/conformance.js";
export { memoryStore } from "./store/memory.js";
export { postgresStore } from "./store/postgres.js";
export type { ThreadStore } from "./store/types.js";
export { threadsOf } from "./threads/api.js";
