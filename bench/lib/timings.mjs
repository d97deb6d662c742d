// The suites that `compare` times, and the target of each row.
import { compare } from "./compare.mjs";
import { median } from "./report.mjs";
import { FLOOR } from "./scenarios.mjs";

/** @typedef {import("./report.mjs").Results} Results */
/** @typedef {{ name: string, against: string, target: number, figures: number[] }} Row */
/** @typedef {{ runs: string, peers: string[], results: Results }} Session */

export const PROVIDERS = ["openai", "anthropic"];
const TENFOLD = {
  "text-20k": "text-200k",
  "file-100KB": "file-1MB",
  "rows-100KB": "rows-1MB",
  "history-1000": "history-10000",
};

/** @type {Record<string, (session: Session) => Promise<Row[]>>} */
export const timings = {
  async stream(session) {
    const contenders = [FLOOR, "millrace", ...session.peers];
    const [text, ...others] = Object.keys(TENFOLD);
    const stream = { suites: "stream", contenders, deliveries: "event" };
    const results = {
      ...(await measure(session, { ...stream, workloads: text, deliveries: "16KB" })),
      ...(await measure(session, {
        ...stream,
        workloads: text,
        contenders: [...contenders, "millrace-stream", "millrace-element"],
      })),
      ...(await measure(session, { ...stream, workloads: others })),
    };
    Object.assign(session.results, results);
    /** @type {(name: string, label: string, target: number, contender?: string) => Row} */
    const against = (name, label, target, contender = "millrace") =>
      row(name, FLOOR, target, (provider) => {
        const cells = results[`${provider} ${label}`];
        return median(cells[contender], "cpu") / median(cells[FLOOR], "cpu");
      });
    return [
      against("text-20k, 16 KB reads", "text-20k 16KB", 0.7),
      against("text-20k, one event per read", "text-20k event", 1),
      against("text-20k, iterating stream()", "text-20k event", 1.5, "millrace-stream"),
      against("text-20k, followed by the element", "text-20k event", 1, "millrace-element"),
      against("file-100KB", "file-100KB event", 1.2),
      against("rows-100KB", "rows-100KB event", 1.2),
      against("history-1000", "history-1000 event", 1.5),
    ];
  },

  async react(session) {
    const rendered = session.peers.filter((name) => name === "ai-sdk" || name === "tanstack");
    const contenders = [FLOOR, "millrace", ...rendered];
    const floor = `${FLOOR}, every frame`;
    const results = await measure(session, { suites: "react", contenders });
    return [
      row("React, 1,000 deltas a second", floor, 1.1, (provider) => {
        const cells = results[`react ${provider}`];
        return median(cells["millrace, default"], "task") / median(cells[floor], "task");
      }),
    ];
  },

  async scale(session) {
    const sizes = Object.entries(TENFOLD);
    const contenders = ["millrace", "millrace-watched"];
    const results = await measure(session, {
      suites: "stream",
      deliveries: "event",
      contenders,
      workloads: sizes.flat(),
    });
    for (const [label, cells] of Object.entries(results)) {
      if (/file|rows/.test(label) && !(median(cells["millrace-watched"], "parsedViews") > 100)) {
        throw new Error(`${label}: the partial tool input did not grow as it was read.`);
      }
    }
    return sizes.flatMap((pair) => [
      tenfold(pair[1], results, "millrace", pair),
      tenfold(`${pair[1]}, state read every 16 events`, results, "millrace-watched", pair),
    ]);
  },

  async mastra(session) {
    const [contenders, workloads] = ["millrace-mastra", ["text-20k", "text-200k"]];
    const results = await measure(session, {
      suites: "stream",
      deliveries: "event",
      contenders,
      workloads,
    });
    return [tenfold("200,000 Mastra 1.85 deltas", results, contenders, workloads)];
  },
};

/** @type {(session: Session, options: Record<string, string | string[]>) => Promise<Results>} */
function measure({ runs }, options) {
  return compare({ runs, cap: "10", ...options });
}

/** @type {(name: string, against: string, target: number, figure: (provider: string) => number) => Row} */
function row(name, against, target, figure) {
  return { name, against, target, figures: PROVIDERS.map(figure) };
}

/** @type {(name: string, results: Results, contender: string, workloads: string[]) => Row} */
function tenfold(name, results, contender, workloads) {
  return row(name, "a tenth of it", 12, (provider) => {
    const [usual, large] = workloads.map((workload) =>
      median(results[`${provider} ${workload} event`][contender], "cpu"),
    );
    return large / usual;
  });
}
