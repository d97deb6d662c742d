export { mockModel } from "./mock-model.js";
export type { MockModel, MockModelOptions } from "./mock-model.js";
export type { MockRequest } from "./request.js";
export { turn } from "./turn.js";
export type { Turn } from "./turn.js";
export { record } from "./record.js";
export type { Recorder } from "./record.js";
export type { Recording } from "./recording.js";
export { replay } from "./replay.js";
