//! Excel's workbooks. A value is written as its number format shows it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ssfmt::{DateSystem, FormatOptions, NumberFormat, format_code_from_id};

use super::links;
use super::package::{Node, Package, Relationships};
use super::writer::Writer;
use crate::{Problem, Result, check_length};

/// Hints on how to pronounce a text, and what other programs add to a sheet.
const SKIPPED: &[&str] = &["rPh", "extLst"];
/// Excel's longest.
const MAX_FORMAT_BYTES: usize = 1_024;
const MAX_FORMATS: usize = 4_096;

#[derive(Default)]
struct Workbook {
    /// The texts that cells share, joined, and where each ends.
    strings: String,
    string_ends: Vec<usize>,
    /// The id of each style's number format.
    styles: Vec<u32>,
    formats: BTreeMap<u32, NumberFormat>,
    options: FormatOptions,
}

#[derive(Default)]
struct Cell {
    kind: String,
    style: usize,
    value: String,
    formula: String,
}

pub async fn read(package: &mut Package<'_>, path: &str, out: &mut Writer) -> Result {
    let mut workbook = Workbook::default();
    let mut sheets = Vec::new();
    package
        .read(path, SKIPPED, &mut |node| {
            match node {
                Node::Open("workbookPr", tag) if matches!(&*tag.text("date1904"), "1" | "true") => {
                    workbook.options.date_system = DateSystem::Date1904;
                }
                Node::Open("sheet", tag) => {
                    let is_hidden = matches!(&*tag.text("state"), "hidden" | "veryHidden");
                    let remark = if is_hidden { " (hidden)" } else { "" };
                    let title = format!("Sheet: {}{remark}", unescape(&tag.text("name")));
                    sheets.push((title, tag.text("id").into_owned()));
                }
                _ => {}
            }
            Ok(())
        })
        .await?;

    let parts = package.relationships(path).await?;
    if let Some(path) = parts.of_kind("sharedStrings").next() {
        workbook.read_strings(package, path).await?;
    }
    if let Some(path) = parts.of_kind("styles").next() {
        workbook.read_styles(package, path).await?;
    }
    for (title, id) in sheets {
        out.section(&title)?;
        let path = parts.path_of(&id)?;
        let parts = package.relationships(path).await?;
        workbook.read_sheet(package, path, &parts, out).await?;
        for path in parts.of_kind("comments").chain(parts.of_kind("drawing")) {
            read_remarks(package, path, out).await?;
        }
    }
    Ok(())
}

impl Workbook {
    async fn read_strings(&mut self, package: &mut Package<'_>, path: &str) -> Result {
        let mut is_text = false;
        package
            .read(path, SKIPPED, &mut |node| {
                match node {
                    Node::Open("t", _) => is_text = true,
                    Node::Close("t") => is_text = false,
                    Node::Text(text) if is_text => self.strings.push_str(text),
                    Node::Close("si") => self.string_ends.push(self.strings.len()),
                    _ => {}
                }
                check_length(self.strings.len().max(self.string_ends.len()))
            })
            .await
    }

    async fn read_styles(&mut self, package: &mut Package<'_>, path: &str) -> Result {
        let mut codes = BTreeMap::new();
        package
            .read(path, &["cellStyleXfs", "dxfs", "extLst"], &mut |node| {
                match node {
                    Node::Open("numFmt", tag) if codes.len() < MAX_FORMATS => {
                        let id = tag.number("numFmtId").unwrap_or(0);
                        codes.insert(id, tag.text("formatCode").into_owned());
                    }
                    Node::Open("xf", tag) => {
                        let id = tag.number("numFmtId").unwrap_or(0);
                        self.styles.push(id);
                        let code = codes.remove(&id);
                        if !self.formats.contains_key(&id)
                            && let Some(format) = parse_format(code.as_deref().or(built_in(id)))
                            && self.formats.len() < MAX_FORMATS
                        {
                            self.formats.insert(id, format);
                        }
                    }
                    _ => {}
                }
                Ok(())
            })
            .await
    }

    async fn read_sheet(
        &self,
        package: &mut Package<'_>,
        path: &str,
        parts: &Relationships,
        out: &mut Writer,
    ) -> Result {
        let mut cell = Cell::default();
        let mut row = 0_usize;
        let mut column = 0;
        let mut is_value = false;
        let mut is_formula = false;
        package
            .read(path, SKIPPED, &mut |node| {
                match node {
                    Node::Open("row", tag) => {
                        let next = row.saturating_add(1);
                        row = tag.number("r").unwrap_or(next);
                        if row > next {
                            out.end_sheet_row();
                        }
                        column = 0;
                    }
                    Node::Open("c", tag) => {
                        column = column_of(&tag.text("r")).unwrap_or(column);
                        cell.style = tag.number("s").unwrap_or(0);
                        cell.kind.replace_range(.., &tag.text("t"));
                        cell.value.clear();
                        cell.formula.clear();
                    }
                    Node::Open("v" | "t", _) => is_value = true,
                    Node::Close("v" | "t") => is_value = false,
                    Node::Open("f", _) => is_formula = true,
                    Node::Close("f") => is_formula = false,
                    Node::Text(text) if is_value => cell.value.push_str(text),
                    Node::Text(text) if is_formula => cell.formula.push_str(text),
                    Node::Close("c") => {
                        let mut shown = self.show(&cell)?;
                        if let Some(address) = links::in_formula(&cell.formula)
                            && !cell.value.is_empty()
                        {
                            shown = format!("{shown}{}", links::note_after(&shown, address)).into();
                        }
                        out.add_value(column, &shown)?;
                        column += 1;
                    }
                    Node::Close("row") => out.end_sheet_row(),
                    // These come after the last row.
                    Node::Open("hyperlink", tag) => {
                        let address = parts.address_of(&tag.text("id"));
                        if !address.is_empty() {
                            let address = links::with_anchor(address, &tag.text("location"));
                            out.add(&format!("Link in {}: {address}", tag.text("ref")))?;
                            out.end_paragraph()?;
                        }
                    }
                    _ => {}
                }
                check_length(cell.value.len() + cell.formula.len())
            })
            .await
    }

    fn show<'a>(&'a self, cell: &'a Cell) -> Result<Cow<'a, str>> {
        let value = cell.value.as_str();
        Ok(match cell.kind.as_str() {
            "str" | "inlineStr" => unescape(value),
            // A program that writes formulas may leave it to Excel to work them out.
            _ if value.is_empty() && !cell.formula.is_empty() => {
                format!("={}", cell.formula).into()
            }
            _ if value.is_empty() => value.into(),
            "s" => unescape(self.shared_string(value).ok_or(Problem::Damaged)?),
            "b" if matches!(value, "0" | "false") => "FALSE".into(),
            "b" => "TRUE".into(),
            _ => match value.trim().parse::<f64>() {
                Ok(number) if number.is_finite() => self.show_number(number, cell.style).into(),
                _ => value.into(),
            },
        })
    }

    fn shared_string(&self, index: &str) -> Option<&str> {
        let index: usize = index.trim().parse().ok()?;
        let end = *self.string_ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.string_ends[before]);
        Some(&self.strings[start..end])
    }

    fn show_number(&self, number: f64, style: usize) -> String {
        let format = self.styles.get(style).and_then(|id| self.formats.get(id));
        let shown = format.and_then(|format| format.try_format(number, &self.options).ok());
        match shown.as_deref().map(str::trim) {
            Some(shown) if !shown.is_empty() => shown.to_owned(),
            // Excel keeps 15 digits, so it shows 0.1 + 0.2 as 0.3.
            _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        }
    }
}

/// `None` for a number that is shown as it is.
fn parse_format(code: Option<&str>) -> Option<NumberFormat> {
    let code = code.filter(|code| code.len() <= MAX_FORMAT_BYTES)?;
    let is_plain = code.eq_ignore_ascii_case("general") || code == "@";
    if is_plain { None } else { NumberFormat::parse(code).ok() }
}

/// Some follow the reader's locale, which the file does not name. Those dates are written as ISO
/// 8601 has them, which cannot be misread, and those amounts without a currency sign.
fn built_in(id: u32) -> Option<&'static str> {
    match id {
        14 | 27..=31 | 36 | 50..=54 | 57 | 58 => Some("yyyy-mm-dd"),
        22 => Some("yyyy-mm-dd hh:mm"),
        32..=35 | 55 | 56 => Some("hh:mm:ss"),
        47 => Some("mm:ss.0"),
        5 | 6 | 41 | 42 => Some("#,##0"),
        7 | 8 | 43 | 44 => Some("#,##0.00"),
        _ => format_code_from_id(id),
    }
}

/// The comments on a sheet's cells, or the text boxes on it.
async fn read_remarks(package: &mut Package<'_>, path: &str, out: &mut Writer) -> Result {
    let mut is_text = false;
    package
        .read(path, &["rPh", "Fallback"], &mut |node| match node {
            Node::Open("comment", tag) => out.add(&format!("Comment on {}: ", tag.text("ref"))),
            Node::Open("t", _) | Node::Close("t") => {
                is_text = !is_text;
                Ok(())
            }
            Node::Text(text) if is_text => out.add(&unescape(text)),
            Node::Close("comment" | "p") => out.end_paragraph(),
            _ => Ok(()),
        })
        .await
}

/// Counts from 0, so it is 27 for `AB12`.
fn column_of(reference: &str) -> Option<usize> {
    let letters = reference.bytes().take_while(u8::is_ascii_uppercase).take(3);
    letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1).checked_sub(1)
}

/// Excel writes a control character as `_x000D_`, and the start of such a text as `_x005F_`.
fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains("_x") {
        return text.into();
    }
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("_x") {
        plain.push_str(before);
        let digits = after.get(..5).and_then(|code| code.strip_suffix('_'));
        let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.and_then(char::from_u32) {
            Some(letter) => {
                plain.extend(Some(letter).filter(|it| !matches!(it, '\r' | '\0')));
                rest = &after[5..];
            }
            None => {
                plain.push_str("_x");
                rest = after;
            }
        }
    }
    (plain + rest).into()
}
