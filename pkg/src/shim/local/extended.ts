// What a plain reply never runs, as a chunk of its own. It goes with the wasm part of the same name.

export { checkInput, checkOutput, checkSteer } from "./guardrails.js";
export { askFinalize, validateOutput } from "./output.js";
export { ToolRunner } from "./tools.js";
