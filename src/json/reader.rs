//! A cursor over JSON text.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::string;

/// Each method reads one thing, or gives `None` if the text holds something else.
pub struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// How many more containers may open. It bounds the recursion.
    depth_left: usize,
    /// Nothing has been read since a container opened, so no comma is due.
    is_first: bool,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Self { text, at: 0, depth_left: max_depth, is_first: false }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    pub fn end(&mut self) -> Option<()> {
        self.peek().is_none().then_some(())
    }

    pub fn open(&mut self, bracket: u8) -> Option<()> {
        self.depth_left = self.depth_left.checked_sub(1)?;
        self.is_first = true;
        self.expect(bracket)
    }

    pub fn close(&mut self, bracket: u8) -> Option<()> {
        self.is_first = false;
        self.expect(bracket).map(|()| self.depth_left += 1)
    }

    /// Moves to the container's next entry, or past its closing `bracket`.
    pub fn has_next(&mut self, bracket: u8) -> Option<bool> {
        let is_first = self.is_first;
        if self.close(bracket).is_some() {
            return Some(false);
        }
        if !is_first {
            self.expect(b',')?;
        }
        Some(true)
    }

    pub fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    pub fn string(&mut self) -> Option<Cow<'a, str>> {
        let (inside, has_escapes) = self.escaped_string()?;
        string::unescape(inside, has_escapes)
    }

    pub fn null(&mut self) -> Option<()> {
        self.word("null")
    }

    pub fn boolean(&mut self) -> Option<bool> {
        let value = self.peek()? == b't';
        self.word(if value { "true" } else { "false" }).map(|()| value)
    }

    /// A number as it was written.
    pub fn number(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits()?;
        }
        self.text.get(start..self.at)
    }

    pub fn value(&mut self) -> Option<Value> {
        Some(match self.peek()? {
            b'"' => Value::String(self.string()?.into_owned()),
            b'[' => {
                let mut items = Vec::new();
                self.open(b'[')?;
                while self.has_next(b']')? {
                    items.push(self.value()?);
                }
                Value::Array(items)
            }
            b'{' => {
                let mut fields = Map::new();
                self.open(b'{')?;
                while self.has_next(b'}')? {
                    fields.insert(self.key()?.into_owned(), self.value()?);
                }
                Value::Object(fields)
            }
            b'n' => self.null().map(|()| Value::Null)?,
            b't' | b'f' => Value::Bool(self.boolean()?),
            _ => Value::Number(self.number()?.parse().ok()?),
        })
    }

    /// The text of a valid value. It may nest to any depth, as this does not recurse.
    pub fn raw(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.at;
        let mut closers = Vec::new();
        loop {
            match self.peek()? {
                bracket @ (b'[' | b'{') => {
                    self.depth_left += 1;
                    self.open(bracket)?;
                    closers.push(if bracket == b'[' { b']' } else { b'}' });
                }
                b'"' => _ = self.escaped_string()?,
                b'n' => self.null()?,
                b't' | b'f' => _ = self.boolean()?,
                _ => _ = self.number()?,
            }
            loop {
                let Some(&closer) = closers.last() else { return self.text.get(start..self.at) };
                if self.has_next(closer)? {
                    break;
                }
                self.depth_left -= 1;
                closers.pop();
            }
            if closers.last() == Some(&b'}') {
                self.escaped_string()?;
                self.expect(b':')?;
            }
        }
    }

    fn escaped_string(&mut self) -> Option<(&'a str, bool)> {
        self.peek()?;
        let start = self.at;
        let (length, has_escapes) = string::measure(&self.text.as_bytes()[start..])?;
        self.at += length;
        Some((self.text.get(start + 1..self.at - 1)?, has_escapes))
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    fn word(&mut self, word: &str) -> Option<()> {
        self.peek()?;
        self.text.as_bytes()[self.at..].starts_with(word.as_bytes()).then(|| self.at += word.len())
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let next = self.text.as_bytes().get(self.at);
        let is_there = any_of.iter().any(|byte| Some(byte) == next);
        self.at += usize::from(is_there);
        is_there
    }

    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        while let Some(b'0'..=b'9') = self.text.as_bytes().get(self.at) {
            self.at += 1;
        }
        (self.at > start).then_some(())
    }
}
