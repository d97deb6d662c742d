export { checkStorage } from "./conformance.js";
export { indexedDBStorage } from "./indexed-db.js";
export { memoryStorage } from "./memory.js";
export { shareTabs } from "./tabs.js";

export type { ChatStorage, ItemRecord, ThreadRecord } from "./types.js";
