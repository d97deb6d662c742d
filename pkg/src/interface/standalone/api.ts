export { createAgent, createChat } from "../../index.js";
export { connect } from "../../conversation/remote/connect.js";
export { indexedDBStorage } from "../../conversation/storage/indexed-db.js";
