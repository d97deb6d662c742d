// Holds a history against what the providers of all five dialects demand.

import { mockModel, turn } from "millrace/testing";
import { agentOn, DIALECTS } from "./agent.js";

/** Sends one more message after this history in each dialect. Throws if a strict mock refuses it. */
export async function expectValidRequests(messages) {
  for (const dialect of DIALECTS) {
    const model = mockModel(
      () => {
        run.abort();
        return turn.hold();
      },
      { strict: true },
    );
    const tools = { any: { inputSchema: { type: "object" } } };
    const run = agentOn(model, { dialect, tools }).stream("Go on", { messages });
    await run.result.catch((error) => {
      throw new Error(`${dialect}: ${error.message} ${JSON.stringify(model.requests[0]?.body)}`);
    });
  }
}
