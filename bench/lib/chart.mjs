// Draws the stream suite as bars, in multiples of the floor's time.
import { median } from "./report.mjs";

const PANELS = {
  "openai text-20k 16KB": "20,000 text deltas, 16 KB reads",
  "openai text-20k event": "20,000 text deltas, one per read",
  "openai file-100KB event": "100 KB of tool input",
  "openai history-1000 event": "A reply under 1,000 messages",
};
const NAMES = {
  millrace: "Millrace",
  "floor-parse": "Bare parsing",
  pi: "Pi",
  vendor: "OpenAI SDK",
  tanstack: "TanStack AI",
  "ai-sdk": "AI SDK",
};
const [PANEL_WIDTH, PANEL_HEIGHT, LABEL_WIDTH, ROW_HEIGHT] = [380, 170, 90, 21];
/** A longer bar is cut off, and ends in a point. */
const LONGEST = 5;
const PIXELS_PER_FLOOR = 44;

/** @param {import("./report.mjs").Results} results */
export function drawChart(results) {
  const [width, height] = [2 * PANEL_WIDTH + 20, 2 * PANEL_HEIGHT + 50];
  const title =
    "Main-thread CPU time, as a multiple of bare parsing in JavaScript (lower is better)";
  const panels = Object.entries(PANELS).map(([label, heading], index) => {
    const [x, y] = [20 + (index % 2) * PANEL_WIDTH, 62 + (index >> 1) * PANEL_HEIGHT];
    const cells = results[label];
    const floor = median(cells["floor-parse"], "cpu");
    const bars = Object.keys(NAMES).map((name, row) =>
      bar(name, median(cells[name], "cpu") / floor, row),
    );
    return `<g transform="translate(${x} ${y})">
<text font-weight="600">${heading}</text>
${bars.join("\n")}
</g>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>${title}</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="20" y="28" font-size="15" font-weight="600">${title}</text>
${panels.join("\n")}
</svg>
`;
}

/** @type {(name: string, ratio: number, row: number) => string} */
function bar(name, ratio, row) {
  const y = 12 + row * ROW_HEIGHT;
  const isCut = !(ratio <= LONGEST);
  const length = Math.round((isCut ? LONGEST : ratio) * PIXELS_PER_FLOOR);
  const end = isCut ? "l6 7.5l-6 7.5" : "v15";
  const figure = Number.isNaN(ratio) ? "&gt;10 s" : `${ratio.toFixed(ratio < 10 ? 1 : 0)}×`;
  return `<text y="${y + 12}">${NAMES[name]}</text>
<path d="M${LABEL_WIDTH} ${y}h${length}${end}H${LABEL_WIDTH}z" fill="${name === "millrace" ? "#0969da" : "#afb8c1"}"/>
<text x="${LABEL_WIDTH + length + 10}" y="${y + 12}">${figure}</text>`;
}
