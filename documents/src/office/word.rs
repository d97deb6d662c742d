//! Word's documents, as they read with every tracked change accepted.

use std::collections::BTreeMap;

use super::links;
use super::numbering::List;
use super::package::{Node, Package, Relationships, Tag};
use super::writer::{LOWERED, RAISED, STRUCK, UNMARKED, Writer};
use crate::{Result, check_length};

/// Second copies for older programs, what tracked changes replaced, and the places of tab stops.
const SKIPPED: &[&str] =
    &["Fallback", "del", "moveFrom", "pPrChange", "rPrChange", "tcPrChange", "tabs", "rt"];
/// The kinds of the parts that follow the body, with their titles.
const APPENDED: &[(&str, &str)] = &[
    ("footnotes", "Footnotes"),
    ("endnotes", "Endnotes"),
    ("comments", "Comments"),
    ("header", "Page header"),
    ("footer", "Page footer"),
];
/// A style may be based on itself, by way of others.
const MAX_BASES: usize = 16;
/// The outline level of text that is no heading.
const BODY_TEXT: usize = 9;

/// What a paragraph, or its style, says of its place in the outline and in a list.
#[derive(Default, Clone)]
struct Format {
    /// The style that fills in the rest.
    base: String,
    outline_level: Option<usize>,
    list_id: Option<u32>,
    list_level: Option<usize>,
}

#[derive(Default)]
struct Styles {
    formats: BTreeMap<String, Format>,
    /// By the id of a definition. The lists that share one count on from each other.
    definitions: BTreeMap<u32, List>,
    /// By the id of a list: its definition.
    lists: BTreeMap<u32, u32>,
    /// By the id of a list and a level: the number that it starts again from.
    restarts: BTreeMap<(u32, usize), u32>,
}

/// A link is an element around its text, or a field whose instruction comes before its text.
#[derive(Default)]
struct OpenLinks {
    addresses: Vec<String>,
    /// Of the open fields, joined, and where each begins.
    instructions: String,
    starts: Vec<usize>,
    is_instruction: bool,
}

pub async fn read(package: &mut Package<'_>, path: &str, out: &mut Writer) -> Result {
    let parts = package.relationships(path).await?;
    let mut styles = Styles::default();
    if let Some(path) = parts.of_kind("styles").next() {
        styles.read_formats(package, path).await?;
    }
    if let Some(path) = parts.of_kind("numbering").next() {
        styles.read_lists(package, path).await?;
    }
    styles.read_text(package, path, None, out).await?;
    for (kind, title) in APPENDED {
        for path in parts.of_kind(kind) {
            styles.read_text(package, path, Some(title), out).await?;
        }
    }
    Ok(())
}

/// A switch with no value is on.
fn is_on(switch: &Tag<'_>) -> bool {
    !matches!(&*switch.text("val"), "0" | "false" | "off")
}

impl OpenLinks {
    fn visit(&mut self, node: &Node<'_>, parts: &Relationships, out: &mut Writer) -> Result {
        match node {
            Node::Open("hyperlink", tag) => {
                let address = parts.address_of(&tag.text("id"));
                self.addresses.push(links::with_anchor(address, &tag.text("anchor")));
            }
            Node::Open("fldSimple", tag) => {
                self.addresses.push(links::in_field(&tag.text("instr")).unwrap_or_default());
            }
            Node::Close("hyperlink" | "fldSimple") => {
                out.add_address(&self.addresses.pop().unwrap_or_default())?;
            }
            Node::Open("fldChar", tag) => match &*tag.text("fldCharType") {
                "begin" => self.starts.push(self.instructions.len()),
                "end" => {
                    let instruction = self.instructions.split_off(self.starts.pop().unwrap_or(0));
                    out.add_address(&links::in_field(&instruction).unwrap_or_default())?;
                }
                _ => {}
            },
            Node::Open("instrText", _) => self.is_instruction = true,
            Node::Close("instrText") => self.is_instruction = false,
            Node::Text(text) if self.is_instruction => self.instructions.push_str(text),
            _ => {}
        }
        check_length(self.instructions.len())
    }
}

impl Format {
    fn take_in(&mut self, name: &str, tag: &Tag<'_>) {
        match name {
            "pStyle" | "basedOn" => self.base = tag.text("val").into(),
            "outlineLvl" => self.outline_level = tag.number("val"),
            "numId" => self.list_id = tag.number("val"),
            "ilvl" => self.list_level = tag.number("val"),
            // A built-in style's id is translated, while its name is not.
            "name" => {
                let name = tag.text("val").to_ascii_lowercase();
                let level = name.strip_prefix("heading ").and_then(|it| it.parse::<usize>().ok());
                let level = level.or((name == "title").then_some(1));
                self.outline_level = level.and_then(|level| level.checked_sub(1));
            }
            _ => {}
        }
    }
}

impl Styles {
    async fn read_formats(&mut self, package: &mut Package<'_>, path: &str) -> Result {
        let mut id = String::new();
        package
            .read(path, &["docDefaults", "latentStyles", "rPr"], &mut |node| {
                match node {
                    Node::Open("style", tag) => id = tag.text("styleId").into(),
                    Node::Open(name, tag) => {
                        self.formats.entry(id.clone()).or_default().take_in(name, &tag);
                    }
                    _ => {}
                }
                Ok(())
            })
            .await
    }

    async fn read_lists(&mut self, package: &mut Package<'_>, path: &str) -> Result {
        let mut id = 0;
        let mut level = 0;
        let mut is_definition = false;
        package
            .read(path, &["pPr", "rPr", "Choice"], &mut |node| {
                let Node::Open(name, tag) = node else { return Ok(()) };
                match name {
                    "abstractNum" | "num" => {
                        is_definition = name == "abstractNum";
                        id = tag.number(&format!("{name}Id")).unwrap_or(0);
                    }
                    "lvl" | "lvlOverride" => level = tag.number("ilvl").unwrap_or(0),
                    "abstractNumId" => drop(self.lists.insert(id, tag.number("val").unwrap_or(0))),
                    "startOverride" => {
                        self.restarts.insert((id, level), tag.number("val").unwrap_or(1));
                    }
                    "start" | "numFmt" | "lvlText" if is_definition => {
                        let level = self.definitions.entry(id).or_default().level(level);
                        match name {
                            "start" => level.start = tag.number("val"),
                            "numFmt" => level.format = tag.text("val").into(),
                            _ => level.pattern = tag.text("val").into(),
                        }
                    }
                    _ => {}
                }
                Ok(())
            })
            .await
    }

    /// `title` is written before the first text, if there is any.
    async fn read_text(
        &mut self,
        package: &mut Package<'_>,
        path: &str,
        mut title: Option<&str>,
        out: &mut Writer,
    ) -> Result {
        let mut format = Format::default();
        let mut is_text = false;
        let mut marks = UNMARKED;
        let mut span = 1;
        // Of the note whose text comes next.
        let mut note_mark = String::new();
        let parts = package.relationships(path).await?;
        let mut open_links = OpenLinks::default();
        package
            .read(path, SKIPPED, &mut |node| {
                open_links.visit(&node, &parts, out)?;
                if let Node::Open("t" | "tbl", _) = node
                    && let Some(title) = title.take()
                {
                    out.section(title)?;
                }
                match node {
                    // A text box has paragraphs of its own, inside another.
                    Node::Open("p", _) | Node::Close("p") => out.end_paragraph()?,
                    Node::Open("pPr", _) => format = Format::default(),
                    Node::Close("pPr") => self.mark(format.clone(), out),
                    Node::Open("t", _) => {
                        is_text = true;
                        out.add(&note_mark)?;
                        note_mark.clear();
                        out.add(marks.0)?;
                    }
                    Node::Close("t") => {
                        is_text = false;
                        out.add(marks.1)?;
                    }
                    Node::Open("r", _) => marks = UNMARKED,
                    Node::Open("vertAlign", tag) => match &*tag.text("val") {
                        "superscript" => marks = RAISED,
                        "subscript" => marks = LOWERED,
                        _ => {}
                    },
                    Node::Open("strike" | "dstrike", tag) if is_on(&tag) => marks = STRUCK,
                    Node::Text(text) if is_text => out.add(text)?,
                    Node::Open("tab" | "ptab", _) => out.add("\t")?,
                    Node::Open("br" | "cr", _) => out.add("\n")?,
                    Node::Open("noBreakHyphen", _) => out.add("-")?,
                    Node::Open("tbl", _) => out.begin_table()?,
                    Node::Open("tc", _) => span = 1,
                    Node::Open("gridSpan", tag) => span = tag.number("val").unwrap_or(1),
                    Node::Close("tc") => out.end_cell(span)?,
                    Node::Close("tr") => out.end_row()?,
                    Node::Close("tbl") => out.end_table(),
                    Node::Open(name @ ("footnote" | "endnote" | "comment"), tag) => {
                        note_mark = format!("[^{name}-{}]: ", tag.text("id"));
                    }
                    Node::Open(name, tag) => match name.strip_suffix("Reference") {
                        Some(kind @ ("footnote" | "endnote" | "comment")) => {
                            out.add(&format!("[^{kind}-{}]", tag.text("id")))?;
                        }
                        _ => format.take_in(name, &tag),
                    },
                    _ => {}
                }
                Ok(())
            })
            .await
    }

    fn mark(&mut self, mut format: Format, out: &mut Writer) {
        for _ in 0..MAX_BASES {
            let Some(base) = self.formats.get(&format.base) else { break };
            format = Format {
                base: base.base.clone(),
                outline_level: format.outline_level.or(base.outline_level),
                list_id: format.list_id.or(base.list_id),
                list_level: format.list_level.or(base.list_level),
            };
        }
        let level = format.list_level.unwrap_or(0);
        // The id 0 takes a paragraph out of its style's list.
        let label = format.list_id.filter(|id| *id != 0).map(|id| self.next_label(id, level));
        match (format.outline_level.filter(|level| *level < BODY_TEXT), label) {
            (Some(outline), label) => out.mark_heading(outline + 1, &label.unwrap_or_default()),
            (None, Some(label)) => out.mark_item(level, &label),
            (None, None) => {}
        }
    }

    fn next_label(&mut self, list_id: u32, level: usize) -> String {
        let definition = self.lists.get(&list_id).and_then(|id| self.definitions.get_mut(id));
        let Some(list) = definition else { return "-".to_owned() };
        if let Some(number) = self.restarts.remove(&(list_id, level)) {
            list.restart(level, Some(number));
        }
        list.next(level)
    }
}
