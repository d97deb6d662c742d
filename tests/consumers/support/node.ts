import { expect, test } from "vitest";
import { reply, startGateway } from "./gateway.js";

/** Adds the tests of both module systems, for a project made from the `node` app. */
export function testNode(project, findNode: () => string) {
  test.each(["import.mjs", "require.cjs"])("streams a reply in %s", async (script) => {
    const { baseURL, opening, finish } = await startGateway();
    finish();

    const printed = await project.run([findNode(), script], { GATEWAY_URL: baseURL });

    expect(printed).toBe(`${opening}\n${reply.slice(opening.length)}\n`);
  });
}
