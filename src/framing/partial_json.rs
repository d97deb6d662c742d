//! A resumable JSON parser that reports how the value grows.

use std::char::REPLACEMENT_CHARACTER;
use std::mem;

use serde::Serialize;

use crate::json::Json;
use crate::limits::MAX_JSON_DEPTH;
use crate::message::Id;

/// Reads JSON a piece at a time, at the cost of that piece alone.
///
/// Strings appear as they grow, numbers and literals once they are whole, so nothing reported is
/// ever taken back. At the first byte that cannot be JSON it stops for good.
#[derive(Default)]
pub struct PartialJson {
    /// Where the value being read belongs; one key for each open container.
    path: Vec<Key>,
    state: State,
    /// The key, number or literal so far; or what a string has gained since its last edit.
    token: String,
    escape: Option<String>,
    high_surrogate: Option<u16>,
}

/// One step of a path into a JSON value.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(untagged)]
pub enum Key {
    Field(Id),
    Index(usize),
}

#[derive(Debug)]
pub enum Edit {
    Set(Json),
    Append(String),
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Value,
    FirstElement,
    FirstKey,
    NextKey,
    InKey,
    Colon,
    InString {
        is_reported: bool,
    },
    InScalar,
    AfterValue,
    Failed,
}

type OnEdit<'a> = dyn FnMut(&[Key], Edit) + 'a;

impl PartialJson {
    pub fn feed(&mut self, text: &str, on_edit: &mut OnEdit<'_>) {
        for character in text.chars() {
            if self.state == State::Failed {
                return;
            }
            self.state = self.next_state(character, on_edit).unwrap_or(State::Failed);
        }
        if let State::InString { is_reported } = self.state {
            self.report_string(is_reported, on_edit);
            self.state = State::InString { is_reported: true };
        }
    }

    fn next_state(&mut self, character: char, on_edit: &mut OnEdit<'_>) -> Option<State> {
        Some(match (self.state, character) {
            (State::InKey, '"') if self.escape.is_none() => {
                self.drop_high_surrogate();
                *self.path.last_mut()? = Key::Field(mem::take(&mut self.token).into());
                State::Colon
            }
            (State::InString { is_reported }, '"') if self.escape.is_none() => {
                self.drop_high_surrogate();
                self.report_string(is_reported, on_edit);
                State::AfterValue
            }
            (State::InKey | State::InString { .. }, _) => {
                self.read_in_string(character)?;
                self.state
            }
            (State::InScalar, ',' | ']' | '}' | ' ' | '\t' | '\n' | '\r') => {
                on_edit(&self.path, Edit::Set(Json::parse(&mem::take(&mut self.token)).ok()?));
                self.state = State::AfterValue;
                self.next_state(character, on_edit)?
            }
            (state, ' ' | '\t' | '\n' | '\r') => state,
            (State::FirstElement, ']') | (State::FirstKey, '}') => {
                self.path.pop();
                State::AfterValue
            }
            (State::Value | State::FirstElement, '"') => State::InString { is_reported: false },
            (State::Value | State::FirstElement, '[') => {
                self.open("[]", Key::Index(0), on_edit)?;
                State::FirstElement
            }
            (State::Value | State::FirstElement, '{') => {
                self.open("{}", Key::Field("".into()), on_edit)?;
                State::FirstKey
            }
            (
                State::Value | State::FirstElement | State::InScalar,
                '0'..='9' | 'a'..='z' | 'E' | '-' | '+' | '.',
            ) => {
                self.token.push(character);
                State::InScalar
            }
            (State::FirstKey | State::NextKey, '"') => State::InKey,
            (State::Colon, ':') => State::Value,
            (State::AfterValue, _) => match (self.path.last_mut()?, character) {
                (Key::Index(index), ',') => {
                    *index += 1;
                    State::Value
                }
                (Key::Field(_), ',') => State::NextKey,
                (Key::Index(_), ']') | (Key::Field(_), '}') => {
                    self.path.pop();
                    State::AfterValue
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    fn open(&mut self, empty: &str, first: Key, on_edit: &mut OnEdit<'_>) -> Option<()> {
        if self.path.len() == MAX_JSON_DEPTH {
            return None;
        }
        on_edit(&self.path, Edit::Set(Json::parse(empty).ok()?));
        self.path.push(first);
        Some(())
    }

    fn read_in_string(&mut self, character: char) -> Option<()> {
        let Some(escape) = &mut self.escape else {
            match character {
                '\\' => self.escape = Some(String::new()),
                '\0'..' ' => return None,
                _ => self.push(character),
            }
            return Some(());
        };
        let unit = match (escape.len(), character) {
            (0, '"' | '\\' | '/') => character as u16,
            (0, 'b') => 0x08,
            (0, 'f') => 0x0C,
            (0, 'n') => 0x0A,
            (0, 'r') => 0x0D,
            (0, 't') => 0x09,
            (0, 'u') | (1..4, '0'..='9' | 'a'..='f' | 'A'..='F') => {
                escape.push(character);
                return Some(());
            }
            (4, _) => {
                u16::from_str_radix(&escape[1..], 16).ok()? << 4 | character.to_digit(16)? as u16
            }
            _ => return None,
        };
        self.escape = None;
        match (self.high_surrogate, unit) {
            (Some(high), 0xDC00..0xE000) => {
                self.high_surrogate = None;
                self.token.extend(char::decode_utf16([high, unit]).flatten());
            }
            (_, 0xD800..0xDC00) => {
                self.drop_high_surrogate();
                self.high_surrogate = Some(unit);
            }
            _ => self.push(char::from_u32(unit.into()).unwrap_or(REPLACEMENT_CHARACTER)),
        }
        Some(())
    }

    fn push(&mut self, character: char) {
        self.drop_high_surrogate();
        self.token.push(character);
    }

    fn drop_high_surrogate(&mut self) {
        if self.high_surrogate.take().is_some() {
            self.token.push(REPLACEMENT_CHARACTER);
        }
    }

    fn report_string(&mut self, is_reported: bool, on_edit: &mut OnEdit<'_>) {
        let text = mem::take(&mut self.token);
        if !is_reported {
            on_edit(&self.path, Edit::Set(Json::of(text.as_str())));
        } else if !text.is_empty() {
            on_edit(&self.path, Edit::Append(text));
        }
    }
}
