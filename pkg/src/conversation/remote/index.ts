export { connect } from "./connect.js";
export type { ConnectOptions, Protocol, RemoteAgent } from "../../shim/remote/options.js";
