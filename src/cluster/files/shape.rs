//! The schema of a built-in type, learnt from what its deserializer asks for.
//!
//! That gives every field and its type. It cannot tell which fields are required, nor their allowed values.

use serde::de::value::{Error, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

pub(super) fn of<T: DeserializeOwned>() -> Option<Value> {
    let mut schema = Value::Null;
    T::deserialize(Probe { schema: &mut schema, text: "" }).ok()?;
    Some(schema)
}

/// Notes what is asked for, and answers with the least value that will do.
struct Probe<'a> {
    schema: &'a mut Value,
    text: &'static str,
}

macro_rules! scalars {
    ($($method:ident => $name:literal, $visit:ident($value:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            *self.schema = json!({ "type": $name });
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    scalars! {
        deserialize_bool => "boolean", visit_bool(false);
        deserialize_i32 => "integer", visit_i32(0);
        deserialize_i64 => "integer", visit_i64(0);
        deserialize_f64 => "number", visit_f64(0.0);
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.schema = json!({});
        visitor.visit_str(self.text)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.schema = json!({ "type": "string" });
        visitor.visit_str(self.text)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        let text = if name.ends_with("Time") { "1970-01-01T00:00:00.000000Z" } else { "" };
        let value = visitor.visit_newtype_struct(Probe { schema: &mut *self.schema, text });
        if name == "Quantity" {
            *self.schema = json!({ "type": ["string", "number"] });
        }
        value
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.schema = json!({ "type": "array" });
        visitor.visit_seq(Item(Some(&mut self.schema["items"])))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        *self.schema = json!({ "type": "object" });
        visitor.visit_map(Fields { into: self.schema, names: vec!["additionalProperties"] })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // The one type that contains itself.
        if name == "JSONSchemaProps" {
            *self.schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
            return visitor.visit_map(Fields { into: self.schema, names: Vec::new() });
        }
        *self.schema = json!({ "type": "object", "properties": {} });
        // A whole object takes only its own `apiVersion` and `kind`, and can do without them.
        let (fixed, names): (Vec<&str>, _) =
            fields.iter().copied().partition(|name| matches!(*name, "apiVersion" | "kind"));
        for name in fixed {
            self.schema["properties"][name] = json!({ "type": "string" });
        }
        visitor.visit_map(Fields { into: &mut self.schema["properties"], names })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

struct Item<'a>(Option<&'a mut Value>);

impl<'de> SeqAccess<'de> for Item<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.0.take().map(|schema| seed.deserialize(Probe { schema, text: "" })).transpose()
    }
}

struct Fields<'a> {
    into: &'a mut Value,
    names: Vec<&'static str>,
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.names.last().map(|name| seed.deserialize(StrDeserializer::<Error>::new(name))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let name = self.names.pop().unwrap_or_default();
        seed.deserialize(Probe { schema: &mut self.into[name], text: "" })
    }
}
