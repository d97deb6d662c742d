import { mcpApps } from "millrace/mcp-apps";
import { expect, test } from "vitest";
import { parseDeclared, policyOf } from "../../pkg/src/interface/mcp-apps/policy.js";

test.each([
  ["https://api.example.com", "https://api.example.com"],
  ["wss://API.example.com:8443/feed?x", "wss://api.example.com:8443"],
  ["https://*.example.com", "https://*.example.com"],
  ["https://bücher.example", "https://xn--bcher-kva.example"],
  ["https://example.com/; script-src *", "https://example.com"],
])("the domain %s is %s", (domain, origin) => {
  expect(parseDeclared({ connectDomains: [domain] }).connectDomains).toEqual([origin]);
});

test.each([
  "*",
  "https:",
  "https://*",
  "https://*.com",
  "https://a.*.com",
  "https://a.com;x",
  "https://a.com,b",
  "'unsafe-eval'",
  "data:",
  "example.com",
  null,
])("the domain %s widens nothing", (domain) => {
  const csp = { connectDomains: [domain], resourceDomains: [domain], frameDomains: domain };
  expect(policyOf(parseDeclared(csp))).toBe(policyOf(parseDeclared(undefined)));
});

test("mcpApps can be made where there is no page", () => {
  expect(mcpApps({ tools: {}, proxy: "https://views.example/" }).mount).toBeTypeOf("function");
});
