export { anonymous, type AnonymousOptions } from "./anonymous.js";
export { createHandler, type Handler } from "./handler.js";
export type { Author, Identity } from "./identity.js";
export type {
  AgentFactory,
  ErrorContext,
  Feedback,
  FinishedRun,
  HandlerOptions,
  Permission,
  UnverifiedRecord,
} from "./options.js";
export { signHistory } from "./sign-history.js";
export { checkStore } from "./store/conformance.js";
export { memoryStore } from "./store/memory.js";
export { postgresStore } from "./store/postgres.js";
export type { PostgresClient } from "./store/client.js";
export type {
  Job,
  JobChange,
  OutputChunk,
  OutputCursor,
  OutputEntry,
  OwnedRow,
  ThreadContents,
  ThreadNews,
  ThreadRow,
  ThreadStore,
  ThreadWrite,
} from "./store/types.js";
export { type ThreadWithMessages, threadsOf, type UserThreads } from "./threads/api.js";
export type { ListOptions } from "./threads/listing.js";
export type { PendingFilter, WaitingCall } from "./threads/pending.js";
export type {
  Answer,
  AppendOptions,
  SendOptions,
  ServerThread,
  StoredReminder,
} from "./threads/server-thread.js";
