//! Holds a document against the fields and types that its kind has.

use super::{Field, Grade};

pub(super) enum Shape {
    Any,
    Text,
    Flag,
    Whole,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// A map of strings.
    Labels,
    /// Fields by their names, which are separated by spaces where they share a shape. A `!` marks a required one.
    Record(&'static [(&'static str, Shape)]),
}

impl Shape {
    pub(super) fn check(&self, field: &Field<'_>) {
        match self {
            _ if !field.exists() => {}
            Self::Any => {}
            Self::Text => _ = field.text(),
            Self::Flag => _ = field.flag(),
            Self::Whole if field.value.is_i64() => {}
            Self::Whole => field.refuse("must be a whole number"),
            Self::OneOf(allowed) => _ = field.one_of(allowed),
            Self::List(shape) => field.items().iter().for_each(|item| shape.check(item)),
            Self::Labels => field.entries().iter().for_each(|(_, value)| Self::Text.check(value)),
            Self::Record(groups) => record(groups, field),
        }
    }
}

fn record(groups: &[(&str, Shape)], field: &Field<'_>) {
    let fields = || groups.iter().flat_map(|(names, shape)| names.split(' ').map(move |name| (name, shape)));
    for (key, value) in field.entries() {
        match fields().find(|(name, _)| name.trim_end_matches('!') == key) {
            Some((_, shape)) => shape.check(&value),
            // A later Kyverno may know the field, so the policy still runs.
            None => value.note(Grade::Broken, unknown(key, fields().map(|(name, _)| name.trim_end_matches('!')))),
        }
    }
    for name in fields().filter_map(|(name, _)| name.strip_suffix('!')) {
        if field.value.is_object() && !field.get(name).exists() {
            field.get(name).refuse("is required");
        }
    }
}

fn unknown<'n>(key: &str, known: impl Iterator<Item = &'n str>) -> String {
    let known: Vec<_> = known.collect();
    match similar::get_close_matches(key, &known, 1, 0.75).first() {
        Some(close) => format!("unknown field; did you mean {close}?"),
        None => "unknown field".to_owned(),
    }
}
