//! A JSON object whose values stay the bytes that were sent, so that passing them on changes nothing and costs little.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;

pub struct Fields(BTreeMap<String, Bytes>);

impl Fields {
    pub fn parse(body: &Bytes) -> Result<Self> {
        let json = field::without_bom(body);
        serde_json::from_slice::<Nested>(json)
            .map_err(|error| field::not_json("The body", &error))?;
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(json)
            .map_err(|_| Error::new(Kind::Invalid, "The body must be a JSON object."))?;
        Ok(Self(
            fields
                .into_iter()
                .map(|(name, value)| (name, body.slice_ref(value.get().as_bytes())))
                .collect(),
        ))
    }

    /// Null counts as left out, here and below.
    pub fn raw(&self, name: &str) -> Option<&[u8]> {
        self.0
            .get(name)
            .map(|value| &value[..])
            .filter(|value| *value != b"null")
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.raw(name)
            .map(|value| field::read(name, &mut serde_json::Deserializer::from_slice(value)))
            .transpose()
    }

    pub fn require<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| field::missing(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn size(&self) -> usize {
        self.0
            .iter()
            .map(|(name, value)| name.len() + value.len() + 4)
            .sum()
    }

    /// The object with `changes` made; a null one takes its field out. They come last, so that they also win at a
    /// server that reads names in any case.
    pub fn to_json(&self, changes: &[(&str, Value)]) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.size() + 128);
        let mut add = |name: &str, value: &[u8]| {
            json.push(if json.is_empty() { b'{' } else { b',' });
            json.extend_from_slice(Value::from(name).to_string().as_bytes());
            json.push(b':');
            json.extend_from_slice(value);
        };
        for (name, value) in self
            .0
            .iter()
            .filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name))
        {
            add(name, value);
        }
        for (name, value) in changes.iter().filter(|(_, value)| !value.is_null()) {
            add(name, value.to_string().as_bytes());
        }
        json.push(b'}');
        json
    }
}

/// Any JSON, read under serde_json's limit on nesting, which a raw or an ignored value is not.
struct Nested;

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?))*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Nested {
    type Value = Self;

    accept!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        while fields.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_bytes_and_a_change_cannot_be_shadowed() {
        let sent = r#"{"model":"a", "z": {"b": 1.10, "a": 123456789012345678901234567890}, "model":"b", "MODEL":"c", "x":1}"#;
        let fields = Fields::parse(&format!("\u{feff}{sent}").into()).unwrap();
        let json = fields.to_json(&[("model", "ours".into()), ("x", Value::Null)]);
        assert_eq!(
            json,
            br#"{"MODEL":"c","z":{"b": 1.10, "a": 123456789012345678901234567890},"model":"ours"}"#
        );
    }
}
