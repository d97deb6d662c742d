//! Workbooks, documents and presentations, in Office Open XML and OpenDocument.
//!
//! A sheet becomes CSV, and all else becomes Markdown.

mod links;
mod numbering;
mod open_document;
mod package;
mod slides;
mod word;
mod workbook;
mod writer;

use crate::{Document, Problem, Result};
use package::Package;
use writer::Writer;

/// The container of Office's formats before 2007, and of any file that has a password.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

/// By the names of its parts, what a package holds that is not text.
const OMITTED: &[(&str, &[&str])] = &[
    ("pictures", &["/media/", "Pictures/"]),
    ("charts", &["/charts/"]),
    ("diagrams", &["/diagrams/"]),
    ("embedded objects", &["/embeddings/oleObject", "Object "]),
];

pub fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK") || bytes.starts_with(COMPOUND_FILE)
}

pub async fn read(bytes: &[u8]) -> Result<Document> {
    if bytes.starts_with(COMPOUND_FILE) {
        return Err(if is_encrypted(bytes) { Problem::Password } else { Problem::Unsupported });
    }
    let mut package = Package::open(bytes)?;
    let mut out = Writer::default();
    if package.has(open_document::MANIFEST) {
        open_document::read(&mut package, &mut out).await?;
    } else {
        let parts = package.relationships("").await?;
        let main = parts.of_kind("officeDocument").next().ok_or(Problem::Damaged)?;
        match main.split('/').next() {
            _ if !main.ends_with(".xml") => return Err(Problem::Unsupported),
            Some("xl") => workbook::read(&mut package, main, &mut out).await?,
            Some("word") => word::read(&mut package, main, &mut out).await?,
            Some("ppt") => slides::read(&mut package, main, &mut out).await?,
            _ => return Err(Problem::Unsupported),
        }
    }
    let omitted = OMITTED.iter().filter(|(_, marks)| marks.iter().any(|it| package.has_any(it)));
    let omitted = omitted.map(|(words, _)| *words).collect::<Vec<_>>().join(", ");
    Ok(Document { text: out.finish()?, omitted })
}

/// Whether a compound file's directory, whose entries are 128 bytes, names an encrypted package.
fn is_encrypted(bytes: &[u8]) -> bool {
    let name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    bytes.chunks(128).any(|entry| entry.starts_with(&name))
}
