//! Feeds serde's derives from a [`Reader`].
//!
//! A derive is compiled once more for each way in that a deserializer offers, and for each message
//! that its errors can format. This one has one way in for each type, and errors without content.

use std::borrow::Cow;
use std::{fmt, iter};

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use super::reader::Reader;
use super::{NUMBER_TOKEN, RAW_TOKEN, Refused};

type Result<T> = std::result::Result<T, Refused>;

/// An error names the field that was being read, and what it should have held.
pub fn read<T: DeserializeOwned>(reader: Reader<'_>) -> std::result::Result<T, String> {
    let mut source = Source { reader, field: "".into(), expected: "" };
    let value = T::deserialize(&mut source).ok().filter(|_| source.reader.end().is_some());
    value.ok_or_else(|| format!("expected {} at `{}`", source.expected, source.field))
}

struct Source<'a> {
    reader: Reader<'a>,
    field: Cow<'a, str>,
    expected: &'static str,
}

impl<'a> Source<'a> {
    fn read<T>(&mut self, what: &'static str, read: fn(&mut Reader<'a>) -> Option<T>) -> Result<T> {
        self.expected = what;
        read(&mut self.reader).ok_or(Refused)
    }

    fn open(&mut self, what: &'static str, bracket: u8) -> Result<&mut Self> {
        self.expected = what;
        self.reader.open(bracket).ok_or(Refused)?;
        Ok(self)
    }

    fn count(&mut self) -> Result<u64> {
        self.read("a whole number in range", Reader::number)?.parse().map_err(|_| Refused)
    }

    #[inline(never)]
    fn next_field(&mut self) -> Result<Option<&str>> {
        if !self.reader.has_next(b'}').ok_or(Refused)? {
            self.expected = "more fields";
            return Ok(None);
        }
        self.field = self.reader.key().ok_or(Refused)?;
        Ok(Some(&self.field))
    }
}

macro_rules! counts {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.visit_u64(self.count()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Source<'_> {
    type Error = Refused;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.reader.peek() {
            Some(b'"') => self.deserialize_string(visitor),
            Some(b'[') => self.deserialize_seq(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            Some(b't' | b'f') => self.deserialize_bool(visitor),
            Some(b'n') => self.read("null", Reader::null).and_then(|()| visitor.visit_unit()),
            _ => {
                let number = self.read("a value", Reader::number)?;
                visitor.visit_map(MapDeserializer::new(iter::once((NUMBER_TOKEN, number))))
            }
        }
    }

    counts!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.read("true or false", Reader::boolean)?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_string(self.read("a string", Reader::string)?.into_owned())
    }

    #[inline(never)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.reader.null() {
            Some(()) => visitor.visit_none(),
            None => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.open("an array", b'[')?)
    }

    #[inline(never)]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.open("an object", b'{')?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            RAW_TOKEN => {
                visitor.visit_str(self.read("JSON within the nesting limit", Reader::raw)?)
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    #[inline(never)]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        let has_content = self.reader.peek() == Some(b'{');
        let name = match has_content {
            true => self.open("an object", b'{')?.read("a known name", Reader::key)?,
            false => self.read("a known name", Reader::string)?,
        };
        let value = visitor.visit_enum(Variant { source: self, name: &name, has_content })?;
        match !has_content || self.reader.close(b'}').is_some() {
            true => Ok(value),
            false => Err(Refused),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.read("a value", Reader::raw).and_then(|_| visitor.visit_unit())
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl<'de> de::SeqAccess<'de> for Source<'_> {
    type Error = Refused;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.reader.has_next(b']').ok_or(Refused)? {
            true => seed.deserialize(self).map(Some),
            false => Ok(None),
        }
    }
}

impl<'de> de::MapAccess<'de> for Source<'_> {
    type Error = Refused;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_field()?.map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }
}

/// `"name"`, or `{"name": content}`.
struct Variant<'s, 'a> {
    source: &'s mut Source<'a>,
    name: &'s str,
    has_content: bool,
}

impl<'s, 'a> Variant<'s, 'a> {
    fn content(self) -> Result<&'s mut Source<'a>> {
        self.has_content.then_some(self.source).ok_or(Refused)
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_, '_> {
    type Error = Refused;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::<Refused>::new(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, '_> {
    type Error = Refused;

    fn unit_variant(self) -> Result<()> {
        if self.has_content { Err(Refused) } else { Ok(()) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.content()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value> {
        Err(Refused)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_map(self.content()?, visitor)
    }
}

impl de::Error for Refused {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }

    // By default these two prepare a message, with code that can print a float.
    fn invalid_type(_: Unexpected<'_>, _: &dyn Expected) -> Self {
        Self
    }

    fn invalid_value(_: Unexpected<'_>, _: &dyn Expected) -> Self {
        Self
    }
}
