//! A zip archive of XML parts, read as a stream and within limits.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufReader, Cursor, Read};
use std::str::FromStr;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::{Problem, Result, pause};

/// Of the parts that are read, together.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
/// Of one tag or one text, which is held whole.
const MAX_NODE_BYTES: u64 = 4 << 20;
const STEP_BYTES: u64 = 32 << 10;
/// Opening a part costs about as much as reading this much of it.
const LEAST_PART_BYTES: u64 = 4 << 10;
/// The kind of relationship whose target is an address, and not a part.
const LINK: &str = "hyperlink";

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    unpacked_bytes: u64,
}

/// Names are without their prefixes. An empty element opens and closes.
pub enum Node<'a> {
    Open(&'a str, Tag<'a>),
    Close(&'a str),
    Text(&'a str),
}

pub struct Tag<'a>(&'a BytesStart<'a>);

/// The parts that one part refers to, by id, each with its kind and its path.
#[derive(Default)]
pub struct Relationships(BTreeMap<String, (String, String)>);

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Problem::Damaged)?;
        Ok(Self { archive, unpacked_bytes: 0 })
    }

    pub fn has(&self, path: &str) -> bool {
        self.archive.index_for_name(path).is_some()
    }

    /// Whether the path of any file of content has `piece` in it.
    pub fn has_any(&self, piece: &str) -> bool {
        // LibreOffice keeps a picture of each table on a slide, beside the table itself.
        let is_content = |path: &str| !path.ends_with('/') && !path.contains("/TablePreview");
        self.archive.file_names().flatten().any(|path| path.contains(piece) && is_content(&path))
    }

    /// Visits the nodes of a part, except the `skipped` elements and all that is in them.
    pub async fn read(
        &mut self,
        path: &str,
        skipped: &[&str],
        visit: &mut dyn FnMut(Node<'_>) -> Result,
    ) -> Result {
        pause().await;
        let part = self.archive.by_name(path).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => Problem::Password,
            _ => Problem::Damaged,
        })?;
        let stated_bytes = part.size();
        self.unpacked_bytes =
            self.unpacked_bytes.saturating_add(stated_bytes.max(LEAST_PART_BYTES));
        if self.unpacked_bytes > MAX_UNPACKED_BYTES {
            return Err(Problem::TooMuchText);
        }

        let mut reader = Reader::from_reader(BufReader::new(part).take(MAX_NODE_BYTES));
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        let mut depth = 0;
        let mut skipped_at = None;
        let mut paused_at = 0;
        loop {
            let position = reader.buffer_position();
            // An archive may understate a part's size.
            if position > stated_bytes {
                return Err(Problem::Damaged);
            }
            if position > paused_at + STEP_BYTES {
                paused_at = position;
                pause().await;
            }
            buffer.clear();
            reader.get_mut().set_limit(MAX_NODE_BYTES);
            let event = reader.read_event_into(&mut buffer);
            if reader.get_ref().limit() == 0 {
                return Err(Problem::TooMuchText);
            }
            match event.map_err(|_| Problem::Damaged)? {
                Event::Start(tag) => {
                    depth += 1;
                    let name = tag.local_name().into_inner();
                    if skipped_at.is_none() && skipped.contains(&name) {
                        skipped_at = Some(depth);
                    }
                    if skipped_at.is_none() {
                        visit(Node::Open(name, Tag(&tag)))?;
                    }
                }
                Event::End(tag) => {
                    if skipped_at.is_none() {
                        visit(Node::Close(tag.local_name().into_inner()))?;
                    }
                    skipped_at = skipped_at.filter(|at| *at != depth);
                    depth -= 1;
                }
                Event::Eof if depth == 0 => return Ok(()),
                Event::Eof => return Err(Problem::Damaged),
                _ if skipped_at.is_some() => {}
                Event::Text(text) => visit(Node::Text(&text))?,
                Event::CData(text) => visit(Node::Text(&text))?,
                Event::GeneralRef(name) => {
                    let mut bytes = [0; 4];
                    let text = match name.resolve_char_ref() {
                        Ok(Some(letter)) => Some(&*letter.encode_utf8(&mut bytes)),
                        _ => resolve_predefined_entity(&name),
                    };
                    visit(Node::Text(text.ok_or(Problem::Damaged)?))?;
                }
                _ => {}
            }
        }
    }

    /// Those of the part at `path`, or of the package itself if that is empty.
    pub async fn relationships(&mut self, path: &str) -> Result<Relationships> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
        let list = format!("{folder}_rels/{name}.rels");
        let mut found = Relationships::default();
        if !self.has(&list) {
            return Ok(found);
        }
        self.read(&list, &[], &mut |node| {
            if let Node::Open("Relationship", tag) = node {
                let kind = tag.text("Type").rsplit('/').next().unwrap_or_default().to_owned();
                let target = tag.text("Target");
                let path = if kind == LINK { target.into() } else { resolve(folder, &target) };
                found.0.insert(tag.text("Id").into(), (kind, path));
            }
            Ok(())
        })
        .await?;
        Ok(found)
    }
}

impl Tag<'_> {
    /// An attribute, whatever its prefix. Of two, the one with a prefix counts, as `r:id` beside `id`.
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut attributes = self.0.attributes();
        let named = attributes.with_checks(false).map_while(|attribute| attribute.ok());
        let named = named.filter(|attribute| attribute.key.local_name().into_inner() == name);
        let attribute = named.max_by_key(|attribute| attribute.key.0.len())?;
        attribute.normalized_value(XmlVersion::Implicit1_0).ok()
    }

    pub fn text(&self, name: &str) -> Cow<'_, str> {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }
}

impl Relationships {
    pub fn path_of(&self, id: &str) -> Result<&str> {
        self.0.get(id).map(|(_, path)| path.as_str()).ok_or(Problem::Damaged)
    }

    /// Empty if the id is not that of a link.
    pub fn address_of(&self, id: &str) -> &str {
        self.0.get(id).filter(|(kind, _)| kind == LINK).map_or("", |(_, address)| address)
    }

    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.0.values().filter(move |(own, _)| own == kind).map(|(_, path)| path.as_str())
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let base = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in base.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    names.join("/")
}
