import { inputRequired } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { button, eventually, expectAccessible, part, say, shows } from "../element/page.js";
import { ownServer, useMcpPage } from "./site.js";

const open = useMcpPage();

const properties = {
  name: { type: "string", title: "<b>Name</b>", minLength: 2 },
  email: { type: "string", format: "email", description: "For the receipt" },
  seats: { type: "integer", minimum: 1, maximum: 8, default: 2 },
  when: { type: "string", format: "date-time", default: "2027-01-02T19:30:00Z" },
  outside: { type: "boolean", default: true },
  area: {
    type: "string",
    oneOf: [
      { const: "bar", title: "At the bar" },
      { const: "hall", title: "In the hall" },
    ],
  },
  extras: { type: "array", items: { type: "string", enum: ["Cake", "Flowers"] } },
};

async function asked(request) {
  const answers = [];
  const both = ({ inputResponses }) =>
    inputResponses
      ? void answers.push(inputResponses.it)
      : inputRequired({ inputRequests: { it: request } });
  const opened = await open({ own: ownServer({ tools: { both } }) });
  await opened.page.evaluate(() => chat.sendMessage("call both"));
  return { ...opened, answers };
}

const booking = inputRequired.elicit({
  message: "Which table?",
  requestedSchema: { type: "object", properties, required: ["name", "area"] },
});

test("a server's question is a form, which is still there after a reload", async () => {
  const { page, reload, answers } = await asked(booking);
  await reload();
  await shows(part(page, "question"), "Shop needs an answer Which table?");
  await expectAccessible(page);

  await button(page, "Accept").click();
  await page.getByLabel("<b>Name</b>").fill("Ann");
  await page.getByLabel("area").selectOption("In the hall");
  await page.getByLabel("outside").uncheck();
  await page.getByLabel("Flowers").check();
  await button(page, "Accept").click();

  const content = {
    name: "Ann",
    seats: 2,
    when: "2027-01-02T19:30:00.000Z",
    outside: false,
    area: "hall",
    extras: ["Flowers"],
  };
  await eventually(() => answers).toEqual([{ action: "accept", content }]);
});

test("it can be declined or cancelled with its fields empty", async () => {
  const { page, answers } = await asked(booking);
  await button(page, "Decline").click();
  await shows(part(page, "markdown"), "Done");
  await say(page, "call both");
  await button(page, "Cancel").click();
  await eventually(() => answers).toEqual([{ action: "decline" }, { action: "cancel" }]);
});

test("a question that is answered elsewhere shows its whole address", async () => {
  const url = "https://pay.example/session/7";
  const { page, answers } = await asked(inputRequired.elicitUrl({ message: "Pay there", url }));
  expect(await page.getByRole("link", { name: url }).getAttribute("href")).toBe(url);
  await button(page, "Accept").click();
  await eventually(() => answers).toEqual([{ action: "accept" }]);
});
