//! Writes serde's derives as JSON text.
//!
//! Unlike serde_json's writer it has no I/O that could fail, which makes each derive far smaller,
//! and it copies plain text eight bytes at a time.

use std::fmt::{self, Write};

use serde::ser::{self, Impossible, Serialize};

use super::{NUMBER_TOKEN, RAW_TOKEN, Refused, string};

type Result<T = ()> = std::result::Result<T, Refused>;
type Never = Impossible<(), Refused>;

pub struct Writer {
    pub json: String,
    /// The struct being written only wraps a string that is JSON already.
    is_verbatim: bool,
}

impl Default for Writer {
    fn default() -> Self {
        // Room for a delta's event, which would otherwise move five times as it grew.
        Self::after(String::with_capacity(128))
    }
}

impl Writer {
    pub fn after(json: String) -> Self {
        Self { json, is_verbatim: false }
    }

    #[inline(never)]
    fn push(&mut self, character: char) -> Result<&mut Self> {
        self.json.push(character);
        Ok(self)
    }

    #[inline(never)]
    fn display(&mut self, value: &dyn fmt::Display) -> Result {
        write!(self.json, "{value}").map_err(|_| Refused)
    }

    #[inline(never)]
    fn begin_entry(&mut self) {
        if !matches!(self.json.as_bytes().last(), Some(b'[' | b'{')) {
            self.json.push(',');
        }
    }

    /// `name` is an identifier of ours, so it needs no escapes.
    #[inline(never)]
    fn begin_field(&mut self, name: &str) {
        if !self.is_verbatim {
            self.begin_entry();
            self.json.push('"');
            self.json.push_str(name);
            self.json.push('"');
            self.json.push(':');
        }
    }
}

macro_rules! displayed {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Result {
            self.display(&value)
        }
    )*};
}

/// Shapes that nothing which crosses the boundary has.
macro_rules! refused {
    ($($method:ident($($type:ty),*) -> $output:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$output> {
            Err(Refused)
        }
    )*};
}

impl ser::Serializer for &mut Writer {
    type Ok = ();
    type Error = Refused;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    displayed! {
        serialize_bool(bool), serialize_i8(i8), serialize_i16(i16), serialize_i32(i32),
        serialize_i64(i64), serialize_u8(u8), serialize_u16(u16), serialize_u32(u32),
        serialize_u64(u64)
    }

    refused! {
        serialize_f32(f32) -> ();
        serialize_f64(f64) -> ();
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit_struct(&str) -> ();
        serialize_tuple_struct(&str, usize) -> Never;
        serialize_tuple_variant(&str, u32, &str, usize) -> Never;
        serialize_struct_variant(&str, u32, &str, usize) -> Never;
    }

    fn serialize_newtype_variant<T: ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Result {
        Err(Refused)
    }

    fn serialize_str(self, text: &str) -> Result {
        match self.is_verbatim {
            true => self.json.push_str(text),
            false => string::quote(text, &mut self.json),
        }
        Ok(())
    }

    fn serialize_unit(self) -> Result {
        self.display(&"null")
    }

    fn serialize_none(self) -> Result {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.push('[')
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.push('[')
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        self.push('{')
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Self> {
        self.is_verbatim = matches!(name, NUMBER_TOKEN | RAW_TOKEN);
        if self.is_verbatim { Ok(self) } else { self.push('{') }
    }
}

impl ser::SerializeSeq for &mut Writer {
    type Ok = ();
    type Error = Refused;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.begin_entry();
        value.serialize(&mut **self)
    }

    fn end(self) -> Result {
        self.push(']').map(drop)
    }
}

impl ser::SerializeTuple for &mut Writer {
    type Ok = ();
    type Error = Refused;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Result {
        ser::SerializeSeq::end(self)
    }
}

impl ser::SerializeMap for &mut Writer {
    type Ok = ();
    type Error = Refused;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        ser::SerializeSeq::serialize_element(self, key)?;
        // JSON has only strings for keys.
        self.json.ends_with('"').then_some(()).ok_or(Refused)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(self.push(':')?)
    }

    fn end(self) -> Result {
        self.push('}').map(drop)
    }
}

impl ser::SerializeStruct for &mut Writer {
    type Ok = ();
    type Error = Refused;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Result {
        self.begin_field(name);
        value.serialize(&mut **self)
    }

    fn end(self) -> Result {
        if std::mem::take(&mut self.is_verbatim) { Ok(()) } else { self.push('}').map(drop) }
    }
}

impl ser::Error for Refused {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}
