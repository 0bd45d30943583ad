//! Reading a policy document while noting every fault with its path.
//!
//! A reader never stops at a fault, so the code that compiles a policy is also the code that lints it.

use std::cell::RefCell;

use serde_json::Value;

use crate::{manifest::FieldPath, policy::Malformed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::policy) enum Grade {
    /// The policy cannot be loaded.
    Refused,
    /// The policy loads, but a part of it can only fail.
    Broken,
    Doubtful,
}

pub(in crate::policy) type Faults = Vec<(Grade, Malformed)>;

/// A place in a document. An absent field reads as null.
#[derive(Clone)]
pub(in crate::policy) struct Field<'a> {
    pub value: &'a Value,
    path: FieldPath,
    faults: &'a RefCell<Faults>,
}

/// What `reader` makes of a document, with all the faults that it found.
pub(in crate::policy) fn read<T>(value: &Value, reader: impl FnOnce(&Field<'_>) -> T) -> (T, Faults) {
    let faults = RefCell::default();
    (reader(&Field { value, path: FieldPath::root(), faults: &faults }), faults.into_inner())
}

/// What `reader` makes of a document, or the first fault for which it is refused.
pub(in crate::policy) fn compile<T>(value: &Value, reader: impl FnOnce(&Field<'_>) -> T) -> Result<T, Malformed> {
    let (compiled, faults) = read(value, reader);
    faults.into_iter().find(|(grade, _)| *grade == Grade::Refused).map_or(Ok(compiled), |(_, fault)| Err(fault))
}

impl<'a> Field<'a> {
    pub fn get(&self, key: &str) -> Self {
        self.expect(self.value.is_object(), "a map");
        Self { value: &self.value[key], path: self.path.clone().key(key), faults: self.faults }
    }

    pub fn exists(&self) -> bool {
        !self.value.is_null()
    }

    /// This field, unless it is absent.
    pub fn present(self) -> Option<Self> {
        self.exists().then_some(self)
    }

    pub fn items(&self) -> Vec<Self> {
        self.expect(self.value.is_array(), "a list");
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, value)| Self { value, path: self.path.clone().index(index), faults: self.faults }).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.expect(self.value.is_object(), "a map");
        self.value.as_object().into_iter().flatten().map(|(key, _)| (key.as_str(), self.get(key))).collect()
    }

    /// Empty if absent.
    pub fn text(&self) -> &'a str {
        self.expect(self.value.is_string(), "a string");
        self.value.as_str().unwrap_or_default()
    }

    pub fn required_text(&self) -> &'a str {
        if !self.exists() || self.value == "" {
            self.refuse("is required");
        }
        self.text()
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().to_owned()).collect()
    }

    /// The text, which must be absent or one of `allowed`.
    pub fn one_of(&self, allowed: &[&str]) -> &'a str {
        self.choice(Grade::Refused, allowed)
    }

    pub fn choice(&self, grade: Grade, allowed: &[&str]) -> &'a str {
        let text = self.text();
        if self.value.is_string() && !allowed.contains(&text) {
            self.note(grade, format!("'{text}' is not one of {}", allowed.join(", ")));
        }
        text
    }

    pub fn flag(&self) -> Option<bool> {
        self.expect(self.value.is_boolean(), "true or false");
        self.value.as_bool()
    }

    pub fn refuse(&self, cause: impl ToString) {
        self.note(Grade::Refused, cause);
    }

    pub fn warn(&self, cause: impl ToString) {
        self.note(Grade::Doubtful, cause);
    }

    /// The same fault is noted once, however often its field is read.
    pub fn note(&self, grade: Grade, cause: impl ToString) {
        let fault = (grade, Malformed { path: self.path.clone(), cause: cause.to_string() });
        let mut faults = self.faults.borrow_mut();
        if !faults.iter().rev().take(64).any(|known| *known == fault) {
            faults.push(fault);
        }
    }

    fn expect(&self, fits: bool, shape: &str) {
        if !fits && self.exists() {
            self.refuse(format!("must be {shape}"));
        }
    }
}
