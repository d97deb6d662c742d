import { createChat } from "millrace";
import { useComposer } from "millrace/react/ui";
import { turn } from "millrace/testing";
import { expect, test, vi } from "vitest";
import { setUp } from "../support/agent.js";
import { renderHook } from "../support/hooks.js";

test("a file that the chat could not prepare blocks sending, until a retry works", async () => {
  const prepareFile = vi
    .fn(async () => ({ mediaType: "image/png", url: "https://files.test/a.png" }))
    .mockRejectedValueOnce(new Error("Offline"));
  const chat = createChat({ agent: setUp([turn.text("Seen")]).agent, prepareFile });
  const hook = renderHook(() => useComposer(chat));
  const shows = (status, canSend) =>
    expect
      .poll(() => hook.current, { timeout: 30_000 })
      .toMatchObject({ attachments: [{ status }], canSend });
  const file = new File(["Notes"], "a.txt", { type: "text/plain" });

  hook.current.attach([file]);
  await shows("failed", false);
  hook.current.retry(file);
  await shows("ready", true);
  await hook.current.send();

  expect(chat.getState().messages[0].parts).toMatchObject([{ url: "https://files.test/a.png" }]);
});
