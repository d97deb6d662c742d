import { TestEnvironment } from "jest-environment-jsdom";

const missing = [
  "fetch",
  "Headers",
  "Request",
  "Response",
  "ReadableStream",
  "DecompressionStream",
  "TextDecoder",
  "TextEncoder",
];

export default class extends TestEnvironment {
  constructor(...args) {
    super(...args);
    for (const name of missing) this.global[name] = globalThis[name];
  }
}
