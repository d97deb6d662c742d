//! Writes paragraphs and tables as Markdown, and sheets as CSV.

use std::iter::repeat_n;
use std::mem;

use super::links;
use crate::{Problem, Result, check_length};

/// Markdown's deepest.
const MAX_HEADING_LEVEL: usize = 6;
/// Word's deepest.
pub const MAX_LIST_LEVEL: usize = 8;
const MAX_TABLE_COLUMNS: usize = 1_024;

/// What is written before and after some text. Without these, 10² would read as 102, and a price
/// that was struck out as one that holds.
pub type Marks = (&'static str, &'static str);
pub const UNMARKED: Marks = ("", "");
pub const RAISED: Marks = ("<sup>", "</sup>");
pub const LOWERED: Marks = ("<sub>", "</sub>");
pub const STRUCK: Marks = ("<del>", "</del>");

#[derive(Default)]
pub struct Writer {
    text: String,
    /// The document says something, besides the headings that we add.
    has_content: bool,
    /// What begins the open paragraph, such as `## ` or `1. `.
    marker: String,
    paragraph: String,
    /// How many tables are open. One inside another is written as the text of its cell.
    table_depth: usize,
    /// Of the outermost table.
    rows: usize,
    columns: usize,
    cell: String,
    /// Of the sheet's open row: the column that was written last, counting from 0.
    column: Option<usize>,
    has_skipped_row: bool,
}

impl Writer {
    pub fn finish(mut self) -> Result<String> {
        self.end_paragraph()?;
        if self.has_content { Ok(self.text) } else { Err(Problem::NoText) }
    }

    /// A heading of our own, for a sheet, a slide or the like.
    pub fn section(&mut self, title: &str) -> Result {
        self.end_paragraph()?;
        self.leave_blank_line();
        self.rows = 0;
        self.write(&format!("## {title}\n"))
    }

    pub fn add(&mut self, text: &str) -> Result {
        self.paragraph.push_str(text);
        check_length(self.paragraph.len())
    }

    /// Follows the words of a link.
    pub fn add_address(&mut self, address: &str) -> Result {
        self.add(&links::note_after(&self.paragraph, address))
    }

    /// `level` counts from 1.
    pub fn mark_heading(&mut self, level: usize, number: &str) {
        let hashes = "#".repeat(level.clamp(1, MAX_HEADING_LEVEL));
        self.marker = format!("{} ", format!("{hashes} {number}").trim_end());
    }

    /// `level` counts from 0.
    pub fn mark_item(&mut self, level: usize, label: &str) {
        self.marker = format!("{}{label} ", "  ".repeat(level.min(MAX_LIST_LEVEL)));
    }

    pub fn end_paragraph(&mut self) -> Result {
        let marker = mem::take(&mut self.marker);
        let paragraph = mem::take(&mut self.paragraph);
        let paragraph = paragraph.trim();
        if paragraph.is_empty() {
            return Ok(());
        }
        self.has_content = true;
        if self.table_depth == 0 {
            if marker.starts_with('#') {
                self.leave_blank_line();
            }
            return self.write(&format!("{marker}{paragraph}\n"));
        }
        if !self.cell.is_empty() {
            self.cell.push('\n');
        }
        self.cell.push_str(marker.trim_start_matches(['#', ' ']));
        self.cell.push_str(paragraph);
        check_length(self.cell.len())
    }

    pub fn begin_table(&mut self) -> Result {
        self.end_paragraph()?;
        if self.table_depth == 0 {
            self.leave_blank_line();
            self.rows = 0;
        }
        self.table_depth += 1;
        Ok(())
    }

    /// `span` is how many columns the cell takes.
    pub fn end_cell(&mut self, span: usize) -> Result {
        self.end_paragraph()?;
        if self.table_depth != 1 {
            return Ok(());
        }
        let span = span.clamp(1, MAX_TABLE_COLUMNS);
        self.columns += span;
        let cell = mem::take(&mut self.cell).replace('|', "\\|").replace('\n', "<br>");
        self.write(&format!("| {cell} {}", "| ".repeat(span - 1)))
    }

    pub fn end_row(&mut self) -> Result {
        if self.table_depth != 1 {
            return Ok(());
        }
        let columns = mem::take(&mut self.columns);
        self.rows += 1;
        self.write("|\n")?;
        if self.rows > 1 { Ok(()) } else { self.write(&format!("{}|\n", "| --- ".repeat(columns))) }
    }

    pub fn end_table(&mut self) {
        self.table_depth = self.table_depth.saturating_sub(1);
        if self.table_depth == 0 {
            self.leave_blank_line();
        }
    }

    /// A value in the sheet's open row. Those that are skipped before it are empty.
    pub fn add_value(&mut self, column: usize, value: &str) -> Result {
        if value.is_empty() {
            return Ok(());
        }
        self.has_content = true;
        if mem::take(&mut self.has_skipped_row) && self.rows > 0 {
            self.text.push('\n');
        }
        let commas = match self.column.replace(column) {
            Some(last) => column.saturating_sub(last).max(1),
            None => column,
        };
        check_length(commas)?;
        self.text.extend(repeat_n(',', commas));
        if value.contains([',', '"', '\n', '\r']) {
            return self.write(&format!("\"{}\"", value.replace('"', "\"\"")));
        }
        self.write(value)
    }

    /// Any number of empty rows between two others becomes one empty line.
    pub fn end_sheet_row(&mut self) {
        if self.column.take().is_none() {
            self.has_skipped_row = true;
            return;
        }
        self.rows += 1;
        self.text.push('\n');
    }

    fn leave_blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn write(&mut self, text: &str) -> Result {
        self.text.push_str(text);
        check_length(self.text.len())
    }
}
