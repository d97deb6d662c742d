// Packages in Office's formats, for what no program would save.

import { crc32, deflateRawSync } from "node:zlib";

/** `statedSize` makes the archive lie about the size of its last part. */
export function zip(parts, statedSize?) {
  const entries = [];
  const directory = [];
  let offset = 0;
  Object.entries(parts).forEach(([path, contents], at, all) => {
    const name = Buffer.from(path);
    const data = Buffer.from(contents as string);
    const packed = deflateRawSync(data, { level: 1 });
    const fields = Buffer.alloc(26);
    fields.writeUInt16LE(20, 0);
    fields.writeUInt16LE(8, 4);
    fields.writeUInt32LE(crc32(data), 10);
    fields.writeUInt32LE(packed.length, 14);
    fields.writeUInt32LE((at === all.length - 1 && statedSize) || data.length, 18);
    fields.writeUInt16LE(name.length, 22);
    const place = Buffer.alloc(14);
    place.writeUInt32LE(offset, 10);
    entries.push(Buffer.from("PK\x03\x04"), fields, name, packed);
    directory.push(Buffer.from("PK\x01\x02\x14\0"), fields, place, name);
    offset += 30 + name.length + packed.length;
  });
  const end = Buffer.alloc(22);
  end.write("PK\x05\x06");
  end.writeUInt16LE(directory.length / 4, 8);
  end.writeUInt16LE(directory.length / 4, 10);
  end.writeUInt32LE(Buffer.concat(directory).length, 12);
  end.writeUInt32LE(offset, 16);
  return Buffer.concat([...entries, ...directory, end]);
}

/** In each kind of package, the relationship with the id `hyperlink` leads here. */
export const SHOP = "https://shop.test/a//b?x=1";

const related = (targets) =>
  `<Relationships>${Object.entries(targets)
    .map(([kind, target]) => `<Relationship Id="${kind}" Type="a/${kind}" Target="${target}"/>`)
    .join("")}</Relationships>`;

/** A workbook of one sheet. A cell's `s` is an index into `formats`, which are ids or codes. */
export function workbook(
  rows,
  { formats = [0], properties = "", after = "", statedSize = 0 } = {},
) {
  const idOf = (format, at) => (typeof format === "number" ? format : 200 + at);
  const codes = formats.map((code, at) => `<numFmt numFmtId="${200 + at}" formatCode='${code}'/>`);
  const styles = formats.map((format, at) => `<xf numFmtId="${idOf(format, at)}"/>`);
  const parts = {
    "_rels/.rels": related({ officeDocument: "xl/workbook.xml" }),
    "xl/_rels/workbook.xml.rels": related({ worksheet: "/xl/one.xml", styles: "styles.xml" }),
    "xl/workbook.xml": `<workbook>${properties}<sheet name="One" r:id="worksheet"/></workbook>`,
    "xl/styles.xml": `<styles>${codes.join("")}<cellXfs>${styles.join("")}</cellXfs></styles>`,
    "xl/_rels/one.xml.rels": related({ hyperlink: SHOP }),
    "xl/one.xml": `<worksheet><sheetData>${rows}</sheetData>${after}</worksheet>`,
  };
  return zip(parts, statedSize);
}

export const wordDocument = (body, numbering = "") =>
  zip({
    "_rels/.rels": related({ officeDocument: "word/document.xml" }),
    "word/_rels/document.xml.rels": related({ numbering: "numbering.xml", hyperlink: SHOP }),
    "word/numbering.xml": `<w:numbering>${numbering}</w:numbering>`,
    "word/document.xml": `<w:document><w:body>${body}</w:body></w:document>`,
  });

export const openSheet = (rows, manifest = "") =>
  zip({
    "META-INF/manifest.xml": `<manifest>${manifest}</manifest>`,
    "content.xml": `<o:spreadsheet><t:table t:name="One">${rows}</t:table></o:spreadsheet>`,
  });

export const presentation = (shapes) =>
  zip({
    "_rels/.rels": related({ officeDocument: "ppt/presentation.xml" }),
    "ppt/_rels/presentation.xml.rels": related({ slide: "one.xml" }),
    "ppt/presentation.xml": `<p:presentation><p:sldId r:id="slide"/></p:presentation>`,
    "ppt/_rels/one.xml.rels": related({ hyperlink: SHOP, slide: "one.xml" }),
    "ppt/one.xml": `<p:sld>${shapes}</p:sld>`,
  });

export const openText = (body) =>
  zip({ "META-INF/manifest.xml": "<manifest/>", "content.xml": `<o:text>${body}</o:text>` });
