//! Reads a policy document field by field, so that every fault has its path.

use serde_json::Value;

use super::{Labels, Malformed};
use crate::manifest::FieldPath;

/// A value of a document and where it stands. A field that is not there reads as null.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub value: &'a Value,
    path: FieldPath,
}

impl<'a> Field<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { value, path: FieldPath::root() }
    }

    /// Another value in this one's place.
    pub(super) fn with<'b>(&self, value: &'b Value) -> Field<'b> {
        Field { value, path: self.path.clone() }
    }

    pub(super) fn at(&self, key: &str) -> Self {
        Self { value: &self.value[key], path: self.path.clone().key(key) }
    }

    /// The field `key`, unless it is absent or null.
    pub(super) fn get(&self, key: &str) -> Option<Self> {
        (!self.value[key].is_null()).then(|| self.at(key))
    }

    pub(super) fn fault(&self, cause: impl Into<String>) -> Malformed {
        Malformed { path: self.path.clone(), cause: cause.into() }
    }

    /// Moves a fault whose path starts at this field to the document's root.
    pub(super) fn place(&self, fault: Malformed) -> Malformed {
        Malformed { path: self.path.join(&fault.path), cause: fault.cause }
    }

    fn expected(&self, what: &str) -> Malformed {
        self.fault(format!("expected {what}, found {}", super::json::type_name(self.value)))
    }

    /// Empty when absent.
    pub(super) fn text(&self) -> Result<&'a str, Malformed> {
        match self.value {
            Value::Null => Ok(""),
            Value::String(text) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    pub(super) fn required(&self) -> Result<&'a str, Malformed> {
        Some(self.text()?).filter(|text| !text.is_empty()).ok_or_else(|| self.fault("a value is required"))
    }

    pub(super) fn flag(&self) -> Result<Option<bool>, Malformed> {
        match self.value {
            Value::Null => Ok(None),
            Value::Bool(flag) => Ok(Some(*flag)),
            _ => Err(self.expected("true or false")),
        }
    }

    /// Reads each item of a list; none when absent.
    pub(super) fn each<T>(&self, read: impl FnMut(Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let item = |(index, value)| Self { value, path: self.path.clone().index(index) };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items.iter().enumerate().map(item).map(read).collect(),
            _ => Err(self.expected("an array")),
        }
    }

    pub(super) fn texts(&self) -> Result<Vec<String>, Malformed> {
        self.each(|item| item.text().map(str::to_owned))
    }

    /// This field, if it is a map or absent.
    pub(super) fn map(self) -> Result<Self, Malformed> {
        if self.value.is_object() || self.value.is_null() { Ok(self) } else { Err(self.expected("an object")) }
    }

    pub(super) fn labels(&self) -> Result<Labels, Malformed> {
        let keys = self.clone().map()?.value.as_object().into_iter().flat_map(|map| map.keys());
        keys.map(|key| Ok((key.clone(), self.at(key).text()?.to_owned()))).collect()
    }
}
