export { connect } from "./connect.js";
export type { ConnectOptions, Protocol, RemoteAgent } from "./options.js";
