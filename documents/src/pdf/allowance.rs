//! Bounds the work of reading pages. A few bytes of PDF can draw a form a billion times, or make a
//! page its own ancestor, and the library would follow either for as long as it takes.

use std::iter::successors;

use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document as Pdf, Object, ObjectId, Stream};

use crate::{Problem, Result};

/// Of drawing instructions, counting a form each time it is drawn. A page is read in one step.
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_BYTES: usize = 256 << 20;
/// Entering a form costs about as much as reading this much of it.
const LEAST_FORM_BYTES: usize = 256;
/// Of forms within forms, and of the tree of pages.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Allowance {
    bytes: usize,
    page_bytes: usize,
}

impl Allowance {
    pub fn spend_on_page(&mut self, pdf: &Pdf, page: ObjectId) -> Result {
        let own = pdf.get_dictionary(page).ok();
        let lineage = successors(own, |node| field(pdf, node, b"Parent")?.as_dict().ok());
        if lineage.clone().nth(MAX_DEPTH).is_some() {
            return Err(Problem::Damaged);
        }
        let resources = lineage.into_iter().find_map(|node| resources_of(pdf, node));
        let content = pdf.get_page_content(page).map_err(|_| Problem::Damaged)?;
        self.page_bytes = 0;
        self.spend(pdf, &content, resources, 0)
    }

    fn spend(
        &mut self,
        pdf: &Pdf,
        content: &[u8],
        resources: Option<&Dictionary>,
        depth: usize,
    ) -> Result {
        let cost = content.len().max(LEAST_FORM_BYTES);
        self.bytes += cost;
        self.page_bytes += cost;
        if self.bytes > MAX_BYTES || self.page_bytes > MAX_PAGE_BYTES {
            return Err(Problem::TooMuchText);
        }
        if depth > MAX_DEPTH {
            return Err(Problem::Damaged);
        }
        if !content.windows(2).any(|pair| pair == b"Do") {
            return Ok(());
        }
        let content = Content::decode(content).map_err(|_| Problem::Damaged)?;
        for drawing in content.operations.iter().filter(|operation| operation.operator == "Do") {
            let Some(form) = form_named(pdf, resources, &drawing.operands) else { continue };
            let inner = form.decompressed_content().unwrap_or_else(|_| form.content.clone());
            self.spend(pdf, &inner, resources_of(pdf, &form.dict).or(resources), depth + 1)?;
        }
        Ok(())
    }
}

fn form_named<'a>(
    pdf: &'a Pdf,
    resources: Option<&'a Dictionary>,
    operands: &[Object],
) -> Option<&'a Stream> {
    let forms = field(pdf, resources?, b"XObject")?.as_dict().ok()?;
    field(pdf, forms, operands.first()?.as_name().ok()?)?.as_stream().ok()
}

fn resources_of<'a>(pdf: &'a Pdf, holder: &'a Dictionary) -> Option<&'a Dictionary> {
    field(pdf, holder, b"Resources")?.as_dict().ok()
}

fn field<'a>(pdf: &'a Pdf, holder: &'a Dictionary, name: &[u8]) -> Option<&'a Object> {
    holder.get_deref(name, pdf).ok()
}
