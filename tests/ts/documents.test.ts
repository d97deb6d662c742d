// The fixtures were saved by LibreOffice 7.4, and the locked ones then given their passwords.

import { createChat } from "millrace";
import { mockModel, turn } from "millrace/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentOn, sent, setUp, simpleTool } from "../support/agent.js";
import { file, fixture, inline, leftOut, SURFACES, through } from "../support/files.js";
import { openSheet, openText, presentation, SHOP, wordDocument, workbook } from "../support/zip.js";

const fine = () => turn.text("Fine.");
/** It reads no files at all. */
const textOnly = { compat: { files: false } };

/** What the model reads of a file, after the line that names it. */
async function read(attached) {
  const model = mockModel(fine);
  const result = await agentOn(model, textOnly).send({ files: [attached] });
  const { content } = model.requests[0].body.messages[0];
  const text = typeof content === "string" ? content : content[0].text;
  return { text: text.replace(/^Attached file .*\n/, "").trim(), marks: leftOut(result) };
}

const row = (...cells) => `<row>${cells.join("")}</row>`;
const number = (value, style = 0) => `<c s="${style}"><v>${value}</v></c>`;

describe("the text", () => {
  test.each(["xlsx", "ods"])("of stock.%s has each sheet, as it is shown", async (extension) => {
    const { text } = await read(fixture(`stock.${extension}`));
    expect(text).toMatch(/^## Sheet: Stock & sales\nItem,Sold on,Price,Share,Code,Total,Paid\n/);
    expect(text).toMatch(/"Kettle, ""steel"".*",1 Mar 2026,"€ 1,284.50",25.6%,00042,.*569.*,TRUE/);
    expect(text).toContain(
      '"Tromsø 茶\nsecond line",2026-12-31 14:05,-€ 3.00,100.0%,00007,0.3,FALSE\n\n,,far,4111111111111\n',
    );
    expect(text).toContain("Ask for more");
    expect(text).toMatch(/\n## Sheet: Hours\n36:00,#DIV\/0!$/);
  });

  test.each(["docx", "odt"])("of lease.%s has its headings, lists and table", async (extension) => {
    expect((await read(fixture(`lease.${extension}`))).text).toBe(`# Lease
The rent is 900 a month in Tromsø & <Oslo>.

## Terms
1. Pay on time
2. Keep quiet
- No pets

| Room | Size | Note |
| --- | --- | --- |
| Hall |  | a\\|b |

## Page footer
Draft only

[Not included: its pictures.]`);
  });

  test.each(["pptx", "odp"])("of plan.%s has each slide and its notes", async (extension) => {
    expect((await read(fixture(`plan.${extension}`))).text).toBe(`## Slide 1

### Plan
- Grow
  - In March
Speaker's notes: Speak slowly

## Slide 2

### Figures

| Year | Sales |
| --- | --- |
| 2026 | 17 |`);
  });

  test.each(["lease.pdf", "readonly.pdf"])("of %s has its pages", async (name) => {
    const { text } = await read(fixture(name));
    expect(text).toMatch(/^## Page 1\nLease\nThe rent is 900 a month in Tromsø[^]*• No pets/);
  });

  test.each([
    ["a wrong index", (pdf) => pdf.replace(/startxref\n\d+/, "startxref\n7")],
    ["padding at its end", (pdf) => pdf + "\0".repeat(3_000)],
  ])("of a PDF with %s is read, as a viewer would", async (_, spoil) => {
    const pdf = Buffer.from(await fixture("lease.pdf").arrayBuffer()).toString("latin1");
    const { text } = await read(file(Buffer.from(spoil(pdf), "latin1"), "a.pdf"));
    expect(text).toContain("The rent is 900");
  });

  test.each([
    [46082, 14, "2026-03-01"],
    [46082.75, 22, "2026-03-01 18:00"],
    [46082, "dd/mm/yyyy", "01/03/2026"],
    [46082, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", '"Sunday, March 01, 2026"'],
    [46082, 'yyyy"年"m"月"d"日"', "2026年3月1日"],
    [0.5, "h:mm AM/PM", "12:00 PM"],
    [-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', '"$(1,234.50)"'],
    [2.675, "0.00", "2.68"],
    [12345678, "0.00E+00", "1.23E+07"],
    [0.30000000000000004, 0, "0.3"],
  ])("of %d in the format %s is %s", async (value, format, shown) => {
    const { text } = await read(
      file(workbook(row(number(value)), { formats: [format] }), "a.xlsx"),
    );
    expect(text).toBe(`## Sheet: One\n${shown}`);
  });

  test("of a workbook follows its date system, its escapes and its formulas", async () => {
    const cells = [
      number(44620),
      '<c t="inlineStr"><is><t>a_x000A_b_x005F_x0041_</t><rPh><t>hint</t></rPh></is></c>',
      '<c r="E1"><f>SUM(A1:B1)</f></c>',
    ];
    const options = { formats: [14], properties: '<workbookPr date1904="1"/>' };
    const { text } = await read(file(workbook(row(...cells), options), "a.xlsx"));
    expect(text).toBe('## Sheet: One\n2026-03-01,"a\nb_x0041_",,,=SUM(A1:B1)');
  });

  test("of a document has its clauses' numbers, and its changes as accepted", async () => {
    const level = (at, format, pattern) =>
      `<w:lvl w:ilvl="${at}"><w:numFmt w:val="${format}"/><w:lvlText w:val="${pattern}"/></w:lvl>`;
    const numbering = `<w:abstractNum w:abstractNumId="7">
      ${level(0, "upperRoman", "%1.")}${level(1, "lowerLetter", "%1(%2)")}
      </w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>`;
    const changed = "<w:del><w:delText>old</w:delText></w:del><w:ins><w:t>new</w:t></w:ins>";
    const clause = (at) =>
      `<w:p><w:pPr><w:ilvl w:val="${at}"/><w:numId w:val="1"/></w:pPr>${changed}</w:p>`;
    const document = wordDocument([0, 1, 1, 0, 1].map(clause).join(""), numbering);
    expect((await read(file(document, "a.docx"))).text).toBe(
      "I. new\n  I(a) new\n  I(b) new\nII. new\n  II(a) new",
    );
  });

  test("keeps what is raised, lowered or struck out apart from what is not", async () => {
    const run = (text, format = "") => `<w:r><w:rPr>${format}</w:rPr><w:t>${text}</w:t></w:r>`;
    const runs = [
      run("$20", "<w:strike/>"),
      run("10", '<w:strike w:val="0"/>'),
      run("2", '<w:vertAlign w:val="superscript"/>'),
      run("H"),
      run("2", '<w:vertAlign w:val="subscript"/>'),
    ];
    const document = wordDocument(`<w:p>${runs.join("")}</w:p>`);
    expect((await read(file(document, "a.docx"))).text).toBe(
      "<del>$20</del>10<sup>2</sup>H<sub>2</sub>",
    );
  });

  test("does so in OpenDocument too", async () => {
    const style = (name, format) =>
      `<style:style style:name="${name}"><style:text-properties ${format}/></style:style>`;
    const styles =
      style("A", 'style:text-position="super 58%"') +
      style("B", 'style:text-line-through-style="solid"');
    const span = (name, text) => `<text:span text:style-name="${name}">${text}</text:span>`;
    const cell = `<table:table-cell><text:p>${span("B", "9")}10${span("A", "2")}</text:p></table:table-cell>`;
    const sheet = openSheet(`${styles}<table:table-row>${cell}</table:table-row>`);
    expect((await read(file(sheet, "a.ods"))).text).toContain("<del>9</del>10<sup>2</sup>");
  });
});

describe("a link keeps its address, unless it stays in the file or shows it already", () => {
  const textOf = async (bytes, name) => (await read(file(bytes, name))).text;

  test("in Word, as an element or a field", async () => {
    const run = (text) => `<w:r><w:t>${text}</w:t></w:r>`;
    const mark = (type) => `<w:r><w:fldChar w:fldCharType="${type}"/></w:r>`;
    const field = (pieces, shown) =>
      mark("begin") +
      pieces.map((piece) => `<w:r><w:instrText>${piece}</w:instrText></w:r>`).join("") +
      `${mark("separate")}${shown}${mark("end")}`;
    const paragraphs = [
      `<w:hyperlink r:id="hyperlink" w:anchor="top">${run("Our ")}${run("shop")}</w:hyperlink>${run(".")}`,
      `<w:hyperlink r:id="hyperlink">${run(SHOP)}</w:hyperlink>`,
      `<w:hyperlink w:anchor="_Toc1">${run("Terms")}</w:hyperlink>`,
      `<w:fldSimple w:instr="HYPERLINK mailto:help@shop.test">${run("Write")}</w:fldSimple>`,
      field(
        [' HYPERLINK "https://a.test', '/b c" \\o "A tip" \\l "end" \\h'],
        run("Page ") + field(["PAGEREF end"], run("3")),
      ),
      field(['HYPERLINK \\l "_Toc2"'], run("Rent")),
    ];
    const document = wordDocument(paragraphs.map((runs) => `<w:p>${runs}</w:p>`).join(""));

    expect((await textOf(document, "a.docx")).split("\n")).toEqual([
      `Our shop (${SHOP}#top).`,
      SHOP,
      "Terms",
      "Write (mailto:help@shop.test)",
      "Page 3 (https://a.test/b c#end)",
      "Rent",
    ]);
  });

  test("in PowerPoint, once for all of its runs, and for a whole shape", async () => {
    const link = (id) => (id ? `<a:hlinkClick r:id="${id}"/>` : "");
    const run = (text, id?) => `<a:r><a:rPr>${link(id)}</a:rPr><a:t>${text}</a:t></a:r>`;
    const shape = (runs, id?) => `<p:sp><p:cNvPr>${link(id)}</p:cNvPr><a:p>${runs}</a:p></p:sp>`;
    const shapes = [
      shape(run("Our ", "hyperlink") + run("shop", "hyperlink") + run(" is open")),
      shape(run("Back", "slide") + run(" or buy", "hyperlink")),
      shape(run("Order"), "hyperlink"),
    ];

    expect(await textOf(presentation(shapes.join("")), "a.pptx")).toBe(
      `## Slide 1\nOur shop (${SHOP}) is open\nBack or buy (${SHOP})\nOrder\n(${SHOP})`,
    );
  });

  test("in Excel, on a cell or in a formula", async () => {
    const formula = '<c t="str"><f>HYPERLINK("https://a.test","Go")</f><v>Go</v></c>';
    const after = '<hyperlink ref="A1" r:id="hyperlink"/><hyperlink ref="B1" location="One!A1"/>';

    expect(await textOf(workbook(row(number(1), formula), { after }), "a.xlsx")).toBe(
      `## Sheet: One\n1,Go (https://a.test)\nLink in A1: ${SHOP}`,
    );
  });

  test("in OpenDocument's texts and cells", async () => {
    const link = (address, text) => `<text:a xlink:href="${address}">${text}</text:a>`;
    const words = `<text:p>${link(SHOP, "Shop")} ${link("#top", "Up")} ${link("mailto:a@b.test", "a@b.test")}</text:p>`;
    const formula = `table:formula='of:=HYPERLINK("https://a.test";"Go")'`;
    const cells = `<t:table-cell>${words}</t:table-cell><t:table-cell ${formula}><text:p>Go</text:p></t:table-cell>`;

    expect(await textOf(openText(words), "a.odt")).toBe(`Shop (${SHOP}) Up a@b.test`);
    expect(await textOf(openSheet(`<t:table-row>${cells}</t:table-row>`), "a.ods")).toBe(
      `## Sheet: One\nShop (${SHOP}) Up a@b.test,Go (https://a.test)`,
    );
  });
});

describe("a document without text names the cause", () => {
  const cut = async (name) => file((await fixture(name).arrayBuffer()).slice(0, 3_000), name);
  const repeated = (cell) =>
    `<t:table-row t:number-rows-repeated="1000000"><t:table-cell t:number-columns-repeated="16384">${cell}</t:table-cell></t:table-row>`;
  /** A PDF of one page, which draws the first of these forms. Each may draw the next as `/X`. */
  const pdfOf = (forms, pagesField = "") => {
    const resources = (at) => `/Resources<</XObject<</X ${at + 5} 0 R>>>>`;
    const stream = (text, at) =>
      `<<${resources(at)}/Length ${text.length}>>stream\n${text}\nendstream`;
    const objects = [
      "<</Type/Catalog/Pages 2 0 R>>",
      `<</Type/Pages/Kids[3 0 R]/Count 1${pagesField}>>`,
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R${resources(0)}>>`,
      ...["/X Do", ...forms].map(stream),
    ].map((object, at) => `${at + 1} 0 obj\n${object}\nendobj\n`);
    return file(`%PDF-1.4\n${objects.join("")}trailer<</Root 1 0 R>>\n%%EOF`, "a.pdf");
  };
  const small = row(number(1)).repeat(1_000);

  test.each([
    ["no-text", "a scan", () => fixture("scan.pdf")],
    ["no-text", "a million empty rows", () => file(openSheet(repeated("")), "a.ods")],
    ["no-text", "an empty form", () => pdfOf(["q Q"])],
    ["damaged", "a page that is its own ancestor", () => pdfOf(["q Q"], "/Parent 3 0 R")],
    ["too-long", "a billion forms", () => pdfOf([...Array(9).fill("/X Do ".repeat(10)), "q Q"])],
    ["password", "a workbook", () => fixture("locked.xlsx")],
    ["password", "a PDF", () => fixture("locked.pdf")],
    ["password", "an OpenDocument", () => file(openSheet("", "<m:encryption-data/>"), "a.ods")],
    ["damaged", "half a workbook", () => cut("stock.xlsx")],
    ["damaged", "half a PDF", () => cut("lease.pdf")],
    ["damaged", "noise", () => file(Buffer.alloc(900, 0xfe), "a.docx")],
    ["damaged", "broken XML", () => file(workbook("<row><c>"), "a.xlsx")],
    ["damaged", "an understated size", () => file(workbook(small, { statedSize: 99 }), "a.xlsx")],
    ["too-long", "a huge size", () => file(workbook(small, { statedSize: 2 ** 31 }), "a.xlsx")],
    ["too-long", "a huge text", () => file(workbook(" ".repeat(5e6)), "a.xlsx")],
    ["too-long", "a million full rows", () => file(openSheet(repeated("<p>x</p>")), "a.ods")],
  ])("%s: %s", async (cause, _, make) => {
    const attached = await make();
    const { text, marks } = await read(attached);
    expect(marks).toEqual({ [attached.name]: cause });
    expect(text).toContain(`[File not shown. ${attached.name}`);
  });
});

describe.each(SURFACES)("through %s", (surface) => {
  function open(script, options = {}) {
    const model = mockModel(script, { strict: true });
    const chat = createChat({ agent: through(surface, agentOn(model, options)) });
    onTestFinished(chat.dispose);
    return { chat, state: chat.getState, requests: model.requests };
  }

  test("the model reads the text, and the person hears once what it lacks", async () => {
    const { chat, state, requests } = open(fine);
    await chat.sendMessage({ files: [fixture("stock.xlsx"), fixture("lease.docx")] });
    await chat.sendMessage("And now?");

    expect(sent(requests[1])).toMatch(/Sheet: Hours.*# Lease.*And now/);
    expect(leftOut(state())).toEqual({});
    expect(state().notices).toMatchObject([
      { text: expect.stringMatching(/lease\.docx.*Not sent: pictures/) },
    ]);
  });

  test("a PDF that the model refuses goes as text, in later turns at once", async () => {
    const { chat, state, requests } = open((request) =>
      sent(request).includes("application/pdf") ? turn.error(400, { message: "No" }) : fine(),
    );
    await chat.sendMessage({ files: [fixture("lease.pdf")] });
    await chat.sendMessage("And now?");

    expect(requests.map((one) => /The rent is 900/.test(sent(one)))).toEqual([false, true, true]);
    expect(leftOut(state())).toEqual({ "lease.pdf": "as-text" });
  });

  test.each([
    ["scan.pdf", "no-text"],
    ["lease.pdf", "too-long"],
  ])("%s, refused as a file and no use as text, is %s", async (name, cause) => {
    const { chat, state } = open((request) => {
      if (sent(request).includes("application/pdf")) return turn.error(400, { message: "No" });
      const isLong = sent(request).includes("The rent");
      return isLong ? turn.error(400, { message: "prompt is too long" }) : fine();
    });
    await chat.sendMessage({ files: [fixture(name)] });
    expect(state().status).toBe("ready");
    expect(leftOut(state())).toEqual({ [name]: cause });
  });
});

test("a model that reads the file is sent the file", async () => {
  const model = mockModel(fine);
  const bedrock = { model: "us.anthropic.claude-sonnet-4-6", dialect: "bedrock" };
  await agentOn(model, bedrock).send({ files: ["stock.xlsx", "plan.pptx"].map(fixture) });
  expect(model.requests[0].body.messages[0].content).toMatchObject([
    { document: { format: "xlsx" } },
    { text: expect.stringContaining("## Slide 1") },
  ]);
});

test.each([
  ["claude-sonnet-5", {}, "document"],
  ["qwen3", {}, "text"],
  ["an-alias", { files: true }, "document"],
])("in Anthropic's dialect, %s with %j gets a PDF as a %s", async (model, compat, type) => {
  const { agent, requests } = setUp(fine, { model, compat, dialect: "anthropic" });
  await agent.send({ files: [fixture("lease.pdf")] });
  expect(requests[0].body.messages[0].content).toMatchObject([{ type }]);
});

test("a guardrail checks a document's text", async () => {
  const check = vi.fn((text) => !/\d{13}/.test(text));
  const model = mockModel(fine);
  const agent = agentOn(model, { guardrails: { input: [{ name: "cards", check }] } });
  expect((await agent.send({ files: [fixture("stock.xlsx")] })).status).toBe("blocked");
  expect(model.requests).toEqual([]);
});

test("a tool's workbook is read too", async () => {
  const files = [inline(await fixture("stock.xlsx").arrayBuffer(), "", "application/octet-stream")];
  const tools = { get: simpleTool(() => 1, { toModelOutput: () => ({ text: "Here", files }) }) };
  const { agent, requests } = setUp([turn.toolCall("get"), fine()], { tools });
  await agent.send("Go");
  expect(sent(requests[1])).toMatch(/Here.*Sheet: Hours/);
});
