export { default as pieces } from "../../../generated/office-pieces.js";
export { default as bindings } from "../../../generated/office-bindings.js";
