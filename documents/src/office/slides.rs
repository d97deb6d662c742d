//! PowerPoint's presentations: each slide in its order, with the speaker's notes.

use std::mem;

use super::numbering::List;
use super::package::{Node, Package};
use super::writer::Writer;
use crate::Result;

/// Second copies for older programs, the looks of lists, and animations.
const SKIPPED: &[&str] = &["Fallback", "lstStyle", "extLst", "timing"];
/// Below the heading that each slide is given.
const TITLE_LEVEL: usize = 3;

/// What a shape's placeholder makes of its paragraphs.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Title,
    Bullets,
    Plain,
    /// The slide's number.
    Ignored,
}

pub async fn read(package: &mut Package<'_>, path: &str, out: &mut Writer) -> Result {
    let mut ids = Vec::new();
    package
        .read(path, SKIPPED, &mut |node| {
            if let Node::Open("sldId", tag) = node {
                ids.push(tag.text("id").into_owned());
            }
            Ok(())
        })
        .await?;
    let slides = package.relationships(path).await?;
    for (at, id) in ids.iter().enumerate() {
        out.section(&format!("Slide {}", at + 1))?;
        let path = slides.path_of(id)?;
        read_shapes(package, path, false, out).await?;
        let parts = package.relationships(path).await?;
        for path in parts.of_kind("notesSlide") {
            read_shapes(package, path, true, out).await?;
        }
    }
    Ok(())
}

async fn read_shapes(
    package: &mut Package<'_>,
    path: &str,
    are_notes: bool,
    out: &mut Writer,
) -> Result {
    let mut role = Role::Plain;
    let mut list = List::default();
    let mut level = 0;
    let mut label = None;
    let mut is_text = false;
    let mut opening = if are_notes { "Speaker's notes: " } else { "" };
    let parts = package.relationships(path).await?;
    // A link's words may be several runs, so its address waits for a run that leads elsewhere.
    let mut run_address = "";
    let mut owed_address = "";
    // A link that comes before any paragraph is that of the whole shape or picture.
    let mut shape_address = "";
    let mut is_paragraph = false;
    package
        .read(path, SKIPPED, &mut |node| {
            match node {
                Node::Open("r" | "fld", _) => run_address = "",
                Node::Open("hlinkClick", tag) => {
                    let address = parts.address_of(&tag.text("id"));
                    *(if is_paragraph { &mut run_address } else { &mut shape_address }) = address;
                }
                Node::Close("sp" | "pic") => {
                    out.add_address(mem::take(&mut shape_address))?;
                    out.end_paragraph()?;
                }
                Node::Open("sp" | "graphicFrame", _) => {
                    role = Role::Plain;
                    list = List::default();
                }
                Node::Open("ph", tag) => {
                    role = match &*tag.text("type") {
                        "title" | "ctrTitle" => Role::Title,
                        "sldNum" => Role::Ignored,
                        "" | "body" | "obj" if !are_notes => Role::Bullets,
                        _ => Role::Plain,
                    };
                }
                Node::Open("tbl", _) => {
                    role = Role::Plain;
                    out.begin_table()?;
                }
                Node::Open("p", _) => {
                    is_paragraph = true;
                    level = 0;
                    label = (role == Role::Bullets).then(|| "-".to_owned());
                }
                Node::Open("pPr", tag) => level = tag.number("lvl").unwrap_or(0),
                Node::Open("buNone", _) => label = None,
                Node::Open("buChar" | "buBlip", _) => label = Some("-".to_owned()),
                Node::Open("buAutoNum", tag) => {
                    let own = list.level(level);
                    own.format = format_of(&tag.text("type")).to_owned();
                    own.pattern = format!("%{}.", level.saturating_add(1));
                    own.start = tag.number("startAt");
                    label = Some(list.next(level));
                }
                Node::Open("t", _) => {
                    is_text = role != Role::Ignored;
                    if run_address != owed_address {
                        out.add_address(mem::replace(&mut owed_address, run_address))?;
                    }
                }
                Node::Close("t") => is_text = false,
                Node::Text(text) if is_text => {
                    out.add(opening)?;
                    opening = "";
                    out.add(text)?;
                }
                Node::Open("br", _) => out.add("\n")?,
                Node::Close("p") => {
                    is_paragraph = false;
                    out.add_address(mem::take(&mut owed_address))?;
                    if role == Role::Title {
                        out.mark_heading(TITLE_LEVEL, "");
                    } else if let Some(label) = &label {
                        out.mark_item(level, label);
                    }
                    out.end_paragraph()?;
                }
                // The cells that a merged one covers are there too.
                Node::Close("tc") => out.end_cell(1)?,
                Node::Close("tr") => out.end_row()?,
                Node::Close("tbl") => out.end_table(),
                _ => {}
            }
            Ok(())
        })
        .await
}

/// Word's name for a scheme such as `alphaLcParenR`.
fn format_of(scheme: &str) -> &'static str {
    match scheme.get(..7) {
        Some("alphaLc") => "lowerLetter",
        Some("alphaUc") => "upperLetter",
        Some("romanLc") => "lowerRoman",
        Some("romanUc") => "upperRoman",
        _ => "decimal",
    }
}
