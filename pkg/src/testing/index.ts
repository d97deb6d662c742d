export { mockModel } from "./mock-model.js";
export type { MockModel, MockModelOptions, MockRequest } from "./mock-model.js";
export { turn } from "./turn.js";
export type { Turn } from "./turn.js";
