// What is being typed, the focus and the pointer stay where they are while the chat changes.

import { expect, test } from "vitest";
import { assistant, button, eventually, part, shows, useElementPage, user } from "./page.js";
import { fullState } from "./states.js";

const open = useElementPage();
const focused = (page) =>
  eventually(() =>
    page.evaluate(() => {
      const active = element.shadowRoot.activeElement;
      return active && (active.ariaLabel ?? active.textContent.trim());
    }),
  );

test("a title that arrives, and a new order, leave a name that is being typed", async () => {
  const page = await open();
  await page.evaluate(() => mountState({ threads: [{ id: "1", title: "One" }, { id: "2" }] }));
  await button(page, "Rename Untitled").press("Enter");
  await page.getByLabel("Title", { exact: true }).fill("Mi");

  await page.evaluate(() => show({ threads: [{ id: "2", title: "Automatic" }, { id: "1" }] }));
  await page.keyboard.type("ne");
  await page.keyboard.press("Enter");

  expect(await page.evaluate(() => calls)).toEqual([["renameThread", "2", "Mine"]]);
});

test("an open edit survives another version of its message, and is saved", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mount(() => turn.text("Ok"));
    await chat.sendMessage("First");
  });
  await part(page, "edit").click();
  await page.getByLabel("Edit message").fill("My ed");

  await page.evaluate(() => chat.editMessage(chat.getState().messages[0].id, "Elsewhere"));
  await shows(part(page, "bubble"), "Elsewhere");
  await focused(page).toBe("Edit message");
  await page.keyboard.type("it");
  for (const index of [0, 1]) {
    await page.evaluate((index) => chat.switchBranch(chat.getState().messages[0].id, index), index);
    await shows(part(page, "bubble"), ...(index ? ["Elsewhere"] : []));
    expect(await page.getByLabel("Edit message").inputValue()).toBe("My edit");
  }
  await button(page, "Save").click();

  await shows(part(page, "bubble"), "My edit");
  await shows(part(page, "editor"));
});

test("a typed answer survives a reload, and goes once it is given", async () => {
  const page = await open();
  const mountAsking = (turns) =>
    page.evaluate(async (isFirst) => {
      const next = isFirst ? turn.toolCall("ask", { question: "Which?" }) : turn.text("Ok");
      await mount([next], {
        agent: { tools: { ask: askUser() } },
        chat: { storage: indexedDBStorage() },
      });
      if (isFirst) await chat.sendMessage("Go");
      await chat.settled();
    }, turns);
  await mountAsking(true);
  await page.getByLabel("Your answer").fill("The old mill");

  await page.reload();
  await mountAsking(false);

  expect(await page.getByLabel("Your answer").inputValue()).toBe("The old mill");
  await button(page, "Answer").click();
  await shows(part(page, "markdown"), "Ok");
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("old mill");
});

test("the version arrows stay under the pointer, whatever the versions' lengths", async () => {
  const page = await open();
  await page.evaluate(async () => {
    await mount([1, 60, 8, 3].map((lines) => turn.text("Line\n\n".repeat(lines))));
    await chat.sendMessage("Go");
    for (let count = 0; count < 3; count++) await chat.regenerate();
    await nextFrames();
  });
  const arrow = button(page, "Previous version");
  const { x, y } = await arrow.boundingBox();

  for (const version of [3, 2, 1]) {
    await page.mouse.click(x + 16, y + 16);
    await shows(part(page, "branches"), `${version} / 4`);
    await page.evaluate(() => nextFrames());
    const now = await arrow.boundingBox();
    expect(Math.abs(now.x - x) + Math.abs(now.y - y)).toBeLessThan(2);
  }
});

test("a prompt is one Tab and one Enter away, and the focus stays in the chat when it goes", async () => {
  const page = await open();
  await page.evaluate((state) => mountState(state), fullState);

  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await focused(page).toBe("Approve");
  await page.evaluate(() => show({ pending: [] }));

  await focused(page).toBe("Message");
});

test("on a phone, the focus goes to the conversation, and a citation's mark can be touched", async ({
  task,
  skip,
}) => {
  skip(task.file.projectName === "firefox", "Its driver cannot play a touch screen");
  const page = await open({ isPhone: true });
  const providerMetadata = { millrace: { spans: [{ start: 0, end: 4 }] } };
  const source = {
    type: "source-url",
    sourceId: "1",
    url: "https://example.com/",
    providerMetadata,
  };
  const messages = [user("Hi"), assistant([{ type: "text", text: "Fact ![a](/a.png)" }, source])];
  await page.evaluate((messages) => mountState({ messages }), messages);

  const { width, height } = await part(page, "citation").getByRole("link").boundingBox();
  expect(Math.min(width, height)).toBeGreaterThanOrEqual(24);
  await page.getByRole("button", { name: "Load image" }).press("Enter");

  await focused(page).toBe("Conversation");
});
