//! Seeded documents and values, made of the spellings that YAML readers disagree about.

use fastrand::Rng;
use serde_json::{Value, json};

const WORDS: &[&str] = &[
    "on",
    "Off",
    "y",
    "N",
    "yes",
    "yEs",
    "NO",
    "true",
    "tRue",
    "~",
    "null",
    "nULL",
    "0644",
    "0o17",
    "08",
    "0x1F",
    "0b11",
    "-0b11",
    "0b-1",
    "1_000",
    "1e3",
    "1E+3",
    "1.0",
    "1.5",
    ".5",
    "5.",
    "+1",
    "-0",
    "-0.0",
    "1e400",
    "1e-7",
    "1e18",
    "1e21",
    "9223372036854775807",
    "-9223372036854775808",
    "9007199254740993",
    "1:30",
    "2001-01-01",
    "2001-01-01T10:00:00Z",
    "=",
    "100m",
    "1Gi",
    "v1.2",
    "10.0.0.1",
    "a b",
    "a#b",
    "http://x/y",
    "世界",
    "inf",
    "+inf",
    "nan",
];

const FRAGMENTS: &[&str] = &[
    " ",
    "  ",
    "\n",
    "\n",
    "\n\n",
    "\t",
    "\r",
    "\r\n",
    ": ",
    ":",
    " #",
    "#",
    "- ",
    "-",
    "---",
    "...",
    "?",
    "'",
    "\"",
    "\\",
    "|",
    ">",
    "&",
    "*",
    "!",
    "%",
    "@",
    "`",
    "{",
    "}",
    "[",
    "]",
    ",",
    "<<",
    "{{ x }}",
    "\0",
    "\x1b[31m",
    "\x7f",
    "\u{85}",
    "\u{9b}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\u{fffd}",
    "\u{ffff}",
    "😀",
    "text",
    "a long run of words that passes the margin of a page",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// A listed word, or a jumble of what numbers are made of.
fn word(random: &mut Rng) -> String {
    if random.bool() {
        return pick(random, WORDS).to_owned();
    }
    let jumble = |_| pick(random, &["0", "0", "1", "7", "9", "_", ".", "e", "x", "b", "o", "-", "+"]);
    let word: String = (0..4).map(jumble).collect();
    format!("{}{}", pick(random, &["0", "1", "-1", "+", "."]), &word[..random.usize(1..=4)])
}

/// A YAML document whose `spec` mixes styles, repeated keys, anchors and merge keys.
pub fn document(random: &mut Rng) -> String {
    let (a, b) = (word(random), word(random));
    let mut text = format!("apiVersion: v1\nkind: Sample\nshared: &map {{k1: {a}, k2: &word {b}}}\nspec:\n");
    fields(random, 1, &mut text);
    text
}

fn fields(random: &mut Rng, depth: usize, text: &mut String) {
    let indent = "  ".repeat(depth);
    for _ in 0..random.usize(1..6) {
        let key = match random.u8(..8) {
            0 => {
                *text += &format!("{indent}<<: {}\n", pick(random, &["*map", "[{k1: 1, k3: 3}, *map]"]));
                continue;
            }
            // Two spellings of one key would meet in a Go map, where chance picks the winner.
            1 => pick(random, &["on", "no", "0644", "1.5", "1e7", "'y'", "\"<<\"", "2001-01-01"]).to_owned(),
            _ => format!("k{}", random.u8(..5)),
        };
        let (a, b) = (word(random), word(random));
        *text += &format!("{indent}{key}:");
        *text += &match random.u8(..if depth < 4 { 12 } else { 10 }) {
            0 => format!(" \"{a}\\t\\u00e9\"\n"),
            1 => format!(" '{a}''s' # note\n"),
            2 => format!(" [{a}, {{k: {b}}}]\n"),
            3 => format!("\n{indent}- {a}\n{indent}-\n{indent}- k: {b}\n"),
            4 => format!(" {}\n{indent}  {a} \n{indent}    {b}\n\n", pick(random, &["|", "|-", "|+", ">", ">-", "|2"])),
            5 => format!(
                " {}\n",
                pick(random, &["*word", "*map", "!!str 12", "!!int \"12\"", "!!binary aGk=", "!own 1", ""])
            ),
            6 => format!(" {a}\n{indent}  {b}\n"),
            7..10 => format!(" {a}\n"),
            _ => {
                let mut nested = "\n".to_owned();
                fields(random, depth + 1, &mut nested);
                nested
            }
        };
    }
}

fn text(random: &mut Rng) -> String {
    (0..random.usize(..5))
        .map(|_| if random.u8(..3) == 0 { word(random) } else { pick(random, FRAGMENTS).to_owned() })
        .collect()
}

/// A value such as the API server could return.
pub fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth < 4 { 12 } else { 7 }) {
        0 => [Value::Null, json!(true), json!(i64::MIN), json!(1.5e-9), json!(0.1), json!(1e300)][random.usize(..6)]
            .clone(),
        1 => random.i64(..).into(),
        2 => word(random).into(),
        3..7 => text(random).into(),
        7..9 => (0..random.usize(..4)).map(|_| value(random, depth + 1)).collect(),
        _ => Value::Object((0..random.usize(..5)).map(|_| (text(random), value(random, depth + 1))).collect()),
    }
}
