//! Regular expressions in RE2's syntax, compiled once.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use parking_lot::RwLock;
use regex::{Regex, RegexBuilder};

/// Patterns can come from objects, so the cache is emptied when it holds this many.
const CACHED: usize = 1024;
const MAX_COMPILED_BYTES: usize = 2 << 20;

type Compiled = Result<Arc<Regex>, String>;

pub(crate) fn regex(pattern: &str) -> Compiled {
    static CACHE: LazyLock<RwLock<HashMap<String, Compiled>>> = LazyLock::new(RwLock::default);
    if let Some(known) = CACHE.read().get(pattern) {
        return known.clone();
    }
    let compiled = RegexBuilder::new(&translate(pattern)).octal(true).size_limit(MAX_COMPILED_BYTES).build();
    let compiled = compiled.map(Arc::new).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("invalid regular expression `{pattern}`: {cause}")
    });
    let mut cache = CACHE.write();
    if cache.len() == CACHED {
        cache.clear();
    }
    cache.insert(pattern.to_owned(), compiled.clone());
    compiled
}

/// RE2's Perl classes are ASCII, and it takes literally much that the `regex` crate treats as syntax.
fn translate(pattern: &str) -> String {
    let (mut output, mut rest) = (String::new(), pattern);
    while let Some(character) = next(&mut rest) {
        match character {
            '\\' => output += &escape(&mut rest),
            '[' => class(&mut rest, &mut output),
            '{' if !is_repetition(rest) => output += r"\{",
            _ => output.push(character),
        }
    }
    output
}

fn next(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

/// Takes everything up to and including `end`.
fn through<'a>(rest: &mut &'a str, end: &str) -> &'a str {
    let (taken, tail) = rest.split_at(rest.find(end).map_or(rest.len(), |start| start + end.len()));
    *rest = tail;
    taken
}

fn is_repetition(rest: &str) -> bool {
    let Some((counts, _)) = rest.split_once('}') else { return false };
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
}

/// Translates what follows a backslash.
fn escape(rest: &mut &str) -> String {
    match next(rest) {
        Some('d') => "[0-9]".to_owned(),
        Some('D') => "[^0-9]".to_owned(),
        Some('w') => "[0-9A-Za-z_]".to_owned(),
        Some('W') => "[^0-9A-Za-z_]".to_owned(),
        Some('s') => r"[\t\n\f\r ]".to_owned(),
        Some('S') => r"[^\t\n\f\r ]".to_owned(),
        Some('b') => r"(?-u:\b)".to_owned(),
        Some('Q') => {
            let quoted = through(rest, r"\E");
            regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted))
        }
        Some(angle @ ('<' | '>')) => angle.to_string(),
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => format!("\\{letter}{}", through(rest, "}")),
        Some(other) => format!("\\{other}"),
        None => "\\".to_owned(),
    }
}

/// Translates what follows an opening bracket.
fn class(rest: &mut &str, output: &mut String) {
    output.push('[');
    if let Some(tail) = rest.strip_prefix('^') {
        output.push('^');
        *rest = tail;
    }
    let (start, mut opens_range, mut closes_range) = (output.len(), false, false);
    while let Some(character) = next(rest) {
        let item = match character {
            ']' if output.len() > start => return output.push(']'),
            '-' if opens_range && !rest.starts_with(']') => {
                output.push('-');
                (opens_range, closes_range) = (false, true);
                continue;
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => format!("[{}", through(rest, ":]")),
            '\\' => escape(rest),
            _ => regex::escape(character.encode_utf8(&mut [0; 4])),
        };
        (opens_range, closes_range) = (!closes_range && !item.starts_with('['), false);
        *output += &item;
    }
}
