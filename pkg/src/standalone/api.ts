export { createAgent, createChat } from "../index.js";
export { connect } from "../remote/connect.js";
export { indexedDBStorage } from "../storage/indexed-db.js";
