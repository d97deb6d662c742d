// The replies: each is a start, a piece that is repeated, and an end.

const line = (n) =>
  `Step ${n} keeps the **wheel** turning, reads \`gauge${n}\` and links to [the notes](https://example.org/${n}).`;
const statement = (n) =>
  `const flow${n} = measure("gate-${n}", { depth: ${n} }); // litres a second\n`;
const row = (n) => `| Gate ${n} | **open** | ${n * 3} | \`g${n}\` |\n`;
const header = "| Name | State | Flow | Id |\n|---|---|--:|---|\n";
const times = (count, n, piece) =>
  Array.from({ length: count }, (_, i) => piece(n * count + i)).join("");
export const texts = {
  mixed: [
    "",
    (n) =>
      `## Part ${n}\n\n${times(3, n, line)}\n\n${times(4, n, (i) => `- ${line(i)}\n`)}\n\`\`\`js\n${times(6, n, statement)}\`\`\`\n\n${header}${times(4, n, row)}\n`,
    "",
  ],
  code: ["```js\n", statement, "```\n"],
  list: ["", (n) => `- ${line(n)}\n`, ""],
  table: [header, row, ""],
};

/** @type {(name: string, kb: number, first?: string) => string} */
export function textOf(name, kb, first = "") {
  const [start, piece, end] = texts[name];
  let text = first + start;
  for (let n = 0; text.length < kb * 1000; n++) text += piece(n);
  return `${text}${end}\nThe end.`;
}
