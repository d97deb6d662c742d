export { default as pieces } from "../../../generated/pdf-pieces.js";
export { default as bindings } from "../../../generated/pdf-bindings.js";
