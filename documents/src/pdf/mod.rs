//! A PDF's text, page by page.

mod allowance;

use std::collections::BTreeMap;

use pdf_extract::{Document as Pdf, PlainTextOutput, output_doc_page};

use crate::{Document, Problem, Result, check_length, pause};
use allowance::Allowance;

/// Readers accept other bytes before the header, up to here.
const HEADER_BYTES: usize = 1_024;

/// The bullet of Word's lists, which the Symbol font has at a private code point.
const SYMBOL_BULLET: char = '\u{F0B7}';

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.windows(5).take(HEADER_BYTES).any(|window| window == b"%PDF-")
}

pub async fn read(mut bytes: Vec<u8>) -> Result<Document> {
    // This opens a file whose password is empty, as that of one which only forbids changes is.
    let mut pdf = match Pdf::load_mem(&bytes) {
        Ok(pdf) if pdf.is_encrypted() || pdf.page_iter().next().is_some() => pdf,
        _ => {
            pause().await;
            let index = new_index(&bytes).ok_or(Problem::Damaged)?;
            bytes.extend(index);
            Pdf::load_mem(&bytes).map_err(|_| Problem::Damaged)?
        }
    };
    drop(bytes);
    if pdf.is_encrypted() {
        return Err(Problem::Password);
    }
    let pages = pdf.get_pages();
    if pages.is_empty() {
        return Err(Problem::Damaged);
    }

    let mut document = Document::default();
    if remove_pictures(&mut pdf) {
        document.omitted.push_str("pictures");
    }
    let mut allowance = Allowance::default();
    let mut has_text = false;
    for (number, id) in pages {
        pause().await;
        allowance.spend_on_page(&pdf, id)?;
        let mut page = String::new();
        output_doc_page(&pdf, &mut PlainTextOutput::new(&mut page), number)
            .map_err(|_| Problem::Unsupported)?;
        page.retain(|letter| letter == '\n' || letter == '\t' || !letter.is_control());
        let page = page.trim().replace(SYMBOL_BULLET, "•");
        has_text |= !page.is_empty();
        let shown = if page.is_empty() { "[This page has no text.]" } else { &page };
        document.text.push_str(&format!("## Page {number}\n{shown}\n\n"));
        check_length(document.text.len())?;
    }
    if !has_text {
        return Err(Problem::NoText);
    }
    Ok(document)
}

/// A table of the file's objects, to put at its end. Some programs write a wrong one, and viewers
/// open such a file all the same. One that was cut short has no trailer, and gives `None`.
fn new_index(bytes: &[u8]) -> Option<Vec<u8>> {
    let after_last = |text: &[u8], word: &[u8]| {
        text.windows(word.len()).rposition(|window| window == word).map(|at| at + word.len())
    };
    let tail = &bytes[after_last(bytes, b"trailer")?..];
    let fields = tail[..after_last(tail, b">>")?].trim_ascii_start().strip_prefix(b"<<")?;

    let mut places = BTreeMap::new();
    let mut place = 0;
    for line in bytes.split(|byte| matches!(byte, b'\n' | b'\r')) {
        if let Some(number) = object_number(line) {
            places.insert(number, place);
        }
        place += line.len() + 1;
    }
    let mut table = "\nxref\n".to_owned();
    for (number, place) in &places {
        table.push_str(&format!("{number} 1\n{place:010} 00000 n \n"));
    }
    table.push_str(&format!("trailer\n<</Size {} ", places.len() + 1));
    let end = format!("\nstartxref\n{}\n%%EOF", bytes.len() + 1);
    Some([table.as_bytes(), fields, end.as_bytes()].concat())
}

/// Of a line that begins as `12 0 obj` does.
fn object_number(line: &[u8]) -> Option<u32> {
    let (digits, rest) = line.split_at(line.iter().take_while(|it| it.is_ascii_digit()).count());
    rest.starts_with(b" 0 obj").then(|| str::from_utf8(digits).ok()?.parse().ok())?
}

/// Returns whether there were any. The library would unpack each, and read it as instructions.
fn remove_pictures(pdf: &mut Pdf) -> bool {
    let mut has_any = false;
    for stream in pdf.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        let subtype = stream.dict.get(b"Subtype").and_then(|subtype| subtype.as_name());
        if subtype.is_ok_and(|name| name == b"Image") {
            stream.set_plain_content(Vec::new());
            has_any = true;
        }
    }
    has_any
}
