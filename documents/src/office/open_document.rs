//! OpenDocument's texts, spreadsheets and presentations. A cell holds its value as it is shown.

use std::collections::BTreeMap;
use std::mem;

use super::links;
use super::numbering::List;
use super::package::{Node, Package, Tag};
use super::writer::{LOWERED, MAX_LIST_LEVEL, Marks, RAISED, STRUCK, UNMARKED, Writer};
use crate::{Problem, Result, check_length};

pub const MANIFEST: &str = "META-INF/manifest.xml";
/// Deleted text, what is said about a comment or a picture, and the empty patterns for pages.
const SKIPPED: &[&str] = &[
    "tracked-changes",
    "note-citation",
    "creator",
    "creator-initials",
    "image",
    "desc",
    "content-validations",
    "dde-links",
    "master-styles",
    "page-number",
    "ruby-text",
];
/// The name under which the numbering of headings is kept among the lists.
const OUTLINE: &str = "";
/// Below the heading that each slide is given.
const SLIDE_TITLE_LEVEL: usize = 3;

pub async fn read(package: &mut Package<'_>, out: &mut Writer) -> Result {
    package
        .read(MANIFEST, &[], &mut |node| match node {
            Node::Open("encryption-data", _) => Err(Problem::Password),
            _ => Ok(()),
        })
        .await?;
    let mut reader = Reader::default();
    if package.has("styles.xml") {
        package.read("styles.xml", SKIPPED, &mut |node| reader.visit(node, out)).await?;
    }
    package.read("content.xml", SKIPPED, &mut |node| reader.visit(node, out)).await?;
    if package.has("styles.xml") && reader.is_text_document {
        read_margins(package, out).await?;
    }
    Ok(())
}

/// The headers and footers of pages, which are kept with the styles.
async fn read_margins(package: &mut Package<'_>, out: &mut Writer) -> Result {
    let mut reader = Reader::default();
    let mut title = None;
    let skipped = ["styles", "automatic-styles", "image", "page-number"];
    package
        .read("styles.xml", &skipped, &mut |node| {
            match node {
                Node::Open("header", _) => title = Some("Page header"),
                Node::Open("footer", _) => title = Some("Page footer"),
                Node::Text(_) if reader.paragraph_depth > 0 => {
                    title.take().map_or(Ok(()), |title| out.section(title))?;
                }
                _ => {}
            }
            reader.visit(node, out)
        })
        .await
}

/// A position is `super`, `sub` or a percentage, and then a size.
fn marks_of(properties: &Tag<'_>) -> Marks {
    if !matches!(&*properties.text("text-line-through-style"), "" | "none") {
        return STRUCK;
    }
    match properties.text("text-position").split(' ').next().unwrap_or_default() {
        "" | "0" | "0%" => UNMARKED,
        position if position == "sub" || position.starts_with('-') => LOWERED,
        _ => RAISED,
    }
}

#[derive(Default)]
struct Reader {
    lists: BTreeMap<String, List>,
    /// The style that is being defined, or that of the open list.
    list_name: String,
    list_depth: usize,
    /// The text style that is being defined, the marks of each, and what closes each open span.
    style_name: String,
    marks: BTreeMap<String, Marks>,
    closings: Vec<&'static str>,
    /// Of the open links. One around a frame may hold others.
    addresses: Vec<String>,
    /// An item has begun, and its first paragraph has not.
    is_item_new: bool,
    paragraph_depth: usize,
    /// Of footnotes and comments, which are written in brackets where they stand.
    aside_depth: usize,
    is_text_document: bool,
    is_slide_title: bool,
    /// What to write before the next text.
    opening: &'static str,
    slides: usize,
    /// How many times the open cell stands.
    cell_repeats: usize,
    /// Set in a spreadsheet.
    sheet: Option<Sheet>,
}

#[derive(Default)]
struct Sheet {
    /// The open row's values, each with its first column and how many times it stands.
    values: Vec<(usize, usize, String)>,
    row_bytes: usize,
    row_repeats: usize,
    column: usize,
    /// `None` outside a cell.
    cell: Option<String>,
    /// The open cell's bare value, for a program that writes no text for it.
    value: String,
    /// Where the open cell's formula leads, if it makes a link.
    address: String,
    /// The comment on the open cell. It comes before the value, and is written after it.
    comment: String,
}

impl Reader {
    fn visit(&mut self, node: Node<'_>, out: &mut Writer) -> Result {
        match node {
            Node::Open(name, tag) => self.open(name, &tag, out),
            Node::Close(name) => self.close(name, out),
            Node::Text(text) if self.paragraph_depth > 0 => self.add(text, out),
            Node::Text(_) => Ok(()),
        }
    }

    fn open(&mut self, name: &str, tag: &Tag<'_>, out: &mut Writer) -> Result {
        match name {
            "spreadsheet" => self.sheet = Some(Sheet::default()),
            "text" => self.is_text_document = true,
            "style" => self.style_name = tag.text("name").into(),
            "text-properties" => {
                self.marks.insert(self.style_name.clone(), marks_of(tag));
            }
            "span" if self.paragraph_depth > 0 => {
                let marks = self.marks.get(&*tag.text("style-name")).copied().unwrap_or(UNMARKED);
                self.closings.push(marks.1);
                if marks != UNMARKED {
                    self.add(marks.0, out)?;
                }
            }
            "a" => self.addresses.push(tag.text("href").into()),
            "list-style" => self.list_name = tag.text("name").into(),
            "outline-style" => OUTLINE.clone_into(&mut self.list_name),
            "list-level-style-number" | "outline-level-style" => self.define_level(tag),
            "page" => {
                self.slides += 1;
                out.section(&format!("Slide {}", self.slides))?;
            }
            "frame" => self.is_slide_title = tag.text("class") == "title",
            "notes" => self.opening = "Speaker's notes: ",
            "note" | "annotation" => {
                self.add(if name == "note" { " [Note:" } else { " [Comment:" }, out)?;
                self.aside_depth += 1;
                // Only its own paragraphs count, and not its date.
                self.paragraph_depth = 0;
            }
            "p" | "h" => self.begin_paragraph(name == "h", tag, out)?,
            "s" => {
                let count = tag.number("c").unwrap_or(1);
                check_length(count)?;
                self.add(&" ".repeat(count), out)?;
            }
            "tab" => self.add("\t", out)?,
            "line-break" => self.add("\n", out)?,
            "list" => self.begin_list(tag),
            "list-item" => {
                self.is_item_new = true;
                if let Some(number) = tag.number("start-value") {
                    let level = self.list_depth.saturating_sub(1);
                    self.list().restart(level, Some(number));
                }
            }
            "table" if self.sheet.is_some() => {
                out.section(&format!("Sheet: {}", tag.text("name")))?;
            }
            "table" => out.begin_table()?,
            "table-row" => {
                if let Some(sheet) = &mut self.sheet {
                    sheet.row_repeats = tag.number("number-rows-repeated").unwrap_or(1);
                }
            }
            "table-cell" | "covered-table-cell" => {
                self.cell_repeats = tag.number("number-columns-repeated").unwrap_or(1);
                if let Some(sheet) = &mut self.sheet {
                    sheet.begin_cell(tag);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str, out: &mut Writer) -> Result {
        match (name, &mut self.sheet) {
            ("span", _) => {
                if let Some(closing) = self.closings.pop().filter(|it| !it.is_empty()) {
                    self.add(closing, out)?;
                }
            }
            ("a", _) => {
                let address = self.addresses.pop().unwrap_or_default();
                match self.open_cell() {
                    Some(cell) => cell.push_str(&links::note_after(cell, &address)),
                    None => out.add_address(&address)?,
                }
            }
            ("frame", _) => self.is_slide_title = false,
            ("notes", _) => self.opening = "",
            ("note" | "annotation", sheet) => {
                self.aside_depth -= 1;
                // In a text it stands inside a paragraph, and in a cell before them.
                self.paragraph_depth = usize::from(sheet.is_none() && self.is_text_document);
                self.add("]", out)?;
                if let Some(Sheet { cell: Some(cell), comment, .. }) = &mut self.sheet {
                    comment.push_str(&mem::take(cell));
                }
            }
            ("p" | "h", _) => {
                self.paragraph_depth = self.paragraph_depth.saturating_sub(1);
                if self.aside_depth == 0 {
                    out.end_paragraph()?;
                }
            }
            ("list", _) => self.list_depth -= 1,
            ("table-cell" | "covered-table-cell", Some(sheet)) => {
                sheet.end_cell(self.cell_repeats)?
            }
            ("table-cell" | "covered-table-cell", None) => out.end_cell(self.cell_repeats)?,
            ("table-row", Some(sheet)) => sheet.end_row(out)?,
            ("table-row", None) => out.end_row()?,
            ("table", None) => out.end_table(),
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, text: &str, out: &mut Writer) -> Result {
        if let Some(cell) = self.open_cell() {
            cell.push_str(text);
            return check_length(cell.len());
        }
        out.add(mem::take(&mut self.opening))?;
        out.add(text)
    }

    fn open_cell(&mut self) -> Option<&mut String> {
        self.sheet.as_mut()?.cell.as_mut()
    }

    fn begin_paragraph(&mut self, is_heading: bool, tag: &Tag<'_>, out: &mut Writer) -> Result {
        self.paragraph_depth += 1;
        if self.aside_depth > 0 {
            return self.add(" ", out);
        }
        if let Some(cell) = self.open_cell() {
            cell.extend((!cell.is_empty()).then_some('\n'));
            return Ok(());
        }
        out.end_paragraph()?;
        let level = self.list_depth.saturating_sub(1);
        let label = mem::take(&mut self.is_item_new).then(|| self.list().next(level));
        if is_heading {
            let level = tag.number("outline-level").unwrap_or(1_usize).max(1);
            let label = label.or_else(|| Some(self.lists.get_mut(OUTLINE)?.next(level - 1)));
            out.mark_heading(level, &label.filter(|label| label != "-").unwrap_or_default());
        } else if self.is_slide_title {
            out.mark_heading(SLIDE_TITLE_LEVEL, "");
        } else if let Some(label) = label {
            out.mark_item(level, &label);
        }
        Ok(())
    }

    fn begin_list(&mut self, tag: &Tag<'_>) {
        let level = self.list_depth;
        self.list_depth += 1;
        if level > 0 {
            return;
        }
        self.list_name = tag.get("style-name").unwrap_or("bullets".into()).into();
        if tag.text("continue-numbering") != "true" && tag.get("continue-list").is_none() {
            self.list().restart(0, None);
        }
    }

    fn define_level(&mut self, tag: &Tag<'_>) {
        let number = tag.number("level").unwrap_or(1_usize).clamp(1, MAX_LIST_LEVEL + 1);
        let shown = tag.number("display-levels").unwrap_or(1_usize).clamp(1, number);
        let places: Vec<_> = (number + 1 - shown..=number).map(|at| format!("%{at}")).collect();
        let level = self.list().level(number - 1);
        level.format = tag.text("num-format").into();
        level.pattern =
            format!("{}{}{}", tag.text("num-prefix"), places.join("."), tag.text("num-suffix"));
        level.start = tag.number("start-value");
    }

    fn list(&mut self) -> &mut List {
        self.lists.entry(self.list_name.clone()).or_default()
    }
}

impl Sheet {
    fn begin_cell(&mut self, tag: &Tag<'_>) {
        self.cell = Some(String::new());
        let names = ["value", "date-value", "time-value", "boolean-value", "string-value"];
        self.value = names.iter().find_map(|name| tag.get(name)).unwrap_or_default().into();
        self.address = links::in_formula(&tag.text("formula")).unwrap_or_default().into();
    }

    fn end_cell(&mut self, repeats: usize) -> Result {
        let shown = self.cell.take().filter(|text| !text.is_empty());
        let mut text = shown.unwrap_or_else(|| mem::take(&mut self.value));
        text.push_str(&links::note_after(&text, &self.address));
        text.push_str(&mem::take(&mut self.comment));
        if !text.is_empty() {
            self.row_bytes =
                self.row_bytes.saturating_add((text.len() + 1).saturating_mul(repeats));
            self.values.push((self.column, repeats, text.trim().to_owned()));
        }
        self.column = self.column.saturating_add(repeats);
        check_length(self.row_bytes)
    }

    /// A sheet may end in a million empty rows, which stand here as one.
    fn end_row(&mut self, out: &mut Writer) -> Result {
        let Self { values, row_bytes, row_repeats, .. } = mem::take(self);
        check_length(row_bytes.saturating_mul(row_repeats))?;
        for _ in 0..if values.is_empty() { 1 } else { row_repeats } {
            for (column, repeats, text) in &values {
                for offset in 0..*repeats {
                    out.add_value(column.saturating_add(offset), text)?;
                }
            }
            out.end_sheet_row();
        }
        Ok(())
    }
}
