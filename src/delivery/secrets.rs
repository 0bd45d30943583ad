//! Keeps the values of Secrets out of programs' messages, which go into status and Events.

use std::{collections::BTreeSet, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use regex::Regex;
use serde_json::Value;

const MASK: &str = "********";
/// A shorter value is masked only as a whole word, since it is part of many a word by chance.
const SHORTEST_TELLING: usize = 6;

/// Each value in the forms in which a program may quote it.
#[derive(Clone, Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn add(&mut self, value: &str) {
        let quoted = Value::from(value).to_string();
        let forms = [&quoted[1..quoted.len() - 1], &value.replace('\'', r"\'"), &STANDARD.encode(value)];
        let forms = forms.into_iter().chain(value.lines()).map(str::trim).filter(|form| !form.is_empty());
        self.0.extend(forms.map(str::to_owned));
    }

    /// Adds every text and number in it.
    pub fn add_all(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_all(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn mask(&self, message: &str) -> String {
        // The API server answers a malformed patch with the whole object, live values included.
        static OBJECT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"?"#).expect("a valid pattern")
        });
        let message = OBJECT.replace_all(message, format!("${{1}}{MASK}"));
        let mut hidden = vec![false; message.len()];
        for form in &self.0 {
            for (start, _) in message.match_indices(form) {
                let end = start + form.len();
                let is_word = !message[..start].ends_with(char::is_alphanumeric)
                    && !message[end..].starts_with(char::is_alphanumeric);
                if is_word || form.len() >= SHORTEST_TELLING {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut masked = String::new();
        for (at, letter) in message.char_indices() {
            match hidden[at] {
                false => masked.push(letter),
                true if at == 0 || !hidden[at - 1] => masked.push_str(MASK),
                true => {}
            }
        }
        masked
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_plain_quoted_encoded_and_line_by_line() {
        let mut secrets = Secrets::default();
        secrets.add_all(&json!({ "a": ["pa\"ssword", "first line\nsecond line"], "pin": 42, "tls": true }));
        for (message, masked) in [
            (r#"x pa"ssword "pa\"ssword" cGEic3N3b3Jk"#, format!("x {MASK} \"{MASK}\" {MASK}")),
            ("true: second line, 42 of 420", format!("true: {MASK}, {MASK} of 420")),
            (r#"patch: Invalid value: "{\"data\":\"live\"}": bad"#, format!("patch: Invalid value: {MASK}: bad")),
        ] {
            assert_eq!(secrets.mask(message), masked);
        }
    }
}
