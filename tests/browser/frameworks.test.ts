import { mockModel, turn } from "millrace/testing";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bundleSite, useBrowser } from "../support/browser.js";
import { serve, vacantUrl } from "../support/server.js";

const strictPolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self'";
const weatherTurns = [turn.toolCall("weather", { city: "Oslo" }), turn.text("Leave the coat. ☀️")];
const weatherLines = ["Weather in Oslo?", "tool-weather: Sunny in Oslo", "Leave the coat. ☀️"];

const open = useBrowser();

describe.each(["react.tsx", "vue.ts", "svelte.ts"])("%s", (app) => {
  let site;
  beforeAll(async () => {
    site = await bundleSite(new URL(`apps/${app}`, import.meta.url));
  });

  /** Opens the app beside a gateway that plays `turns`, and sends the question. */
  async function ask(turns, { policy = "", query = {} } = {}) {
    const model = mockModel(turns, { strict: true });
    const hangUps: Promise<unknown>[] = [];
    const server = await serve(async (request) => {
      if (request.method === "POST") {
        hangUps.push(new Promise((resolve) => request.signal.addEventListener("abort", resolve)));
        return model(request);
      }
      const response = await site(request);
      if (policy) response.headers.set("content-security-policy", policy);
      return response;
    });
    onTestFinished(server.close);

    const page = await open(`${server.url}/?${new URLSearchParams(query)}`);
    const click = (name) => page.getByRole("button", { name }).click();
    await click("Send");
    return {
      model,
      hangUps,
      click,
      /** Waits for a status, a list of lines or an error to be on the screen. */
      shows: (screen) =>
        expect
          .poll(
            () =>
              page.evaluate(() => ({
                status: document.querySelector("output").textContent,
                error: document.querySelector("p").textContent,
                lines: [...document.querySelectorAll("li")].map((line) => line.textContent),
              })),
            { timeout: 30_000 },
          )
          .toMatchObject(screen),
    };
  }

  test.each([
    ["gpt-4o", "openai-chat"],
    ["claude-test", "anthropic"],
  ])("a tool round trip with %s reaches the screen", async (id, dialect) => {
    const { model, shows } = await ask(weatherTurns, { query: { model: id } });

    await shows({ status: "ready", error: "", lines: weatherLines });
    expect(model.requests.map((request) => request.dialect)).toEqual([dialect, dialect]);
    expect(model.requests[0].headers.authorization).toBe("Bearer page-token");
    expect(JSON.stringify(model.requests[1].body)).toContain("Sunny in Oslo");
  });

  test("a 403 becomes an error with the server's message", async () => {
    const { shows } = await ask([turn.error(403, { message: "Not on this plan" })]);

    const error = expect.stringMatching(/^MillraceError forbidden 403: .*Not on this plan/);
    await shows({ status: "error", error });
  });

  test("a refused connection mentions CORS", async () => {
    const { shows } = await ask([], { query: { baseURL: await vacantUrl() } });

    await shows({ status: "error", error: expect.stringMatching(/^MillraceError network .*CORS/) });
  });

  test("it works under a strict content security policy", async () => {
    const { shows } = await ask(weatherTurns, { policy: strictPolicy });

    await shows({ status: "ready", error: "", lines: weatherLines });
  });

  test("a policy that blocks wasm gives an error that names the remedy", async () => {
    const { shows } = await ask(weatherTurns, { policy: "default-src 'self'" });

    await shows({ status: "error", error: expect.stringContaining("wasm-unsafe-eval") });
  });

  test("text shows while the response is open, and stop closes the socket", async () => {
    const { click, hangUps, shows } = await ask([turn.hold("Let me see")]);
    const lines = ["Weather in Oslo?", "Let me see"];
    await shows({ status: "streaming", lines });

    await click("Stop");

    expect(hangUps).toHaveLength(1);
    await hangUps[0];
    await shows({ status: "ready", error: "", lines });
  });
});
