//! Label selectors as people type them.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector};

/// kubectl's `-l`: `a=b,c!=d,e in (f,g),h notin (i),j,!k`.
pub(crate) fn parse(selector: &str) -> Result<Selector, String> {
    let mut depth = 0;
    let terms = selector.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    });
    let terms = terms.map(str::trim).filter(|term| !term.is_empty());
    terms.map(|term| expression(term).ok_or_else(|| format!("{term:?} is not a label selector"))).collect()
}

fn expression(term: &str) -> Option<Expression> {
    let word = |text: &str| {
        let legal =
            text.trim().chars().all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character));
        legal.then(|| text.trim().to_owned())
    };
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    let set = |text: &str| -> Option<BTreeSet<_>> {
        text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(word).collect()
    };
    Some(if let Some((name, value)) = term.split_once("!=") {
        Expression::NotEqual(key(name)?, word(value)?)
    } else if let Some((name, value)) = term.split_once("==").or(term.split_once('=')) {
        Expression::Equal(key(name)?, word(value)?)
    } else if let Some((name, values)) = term.split_once(" notin") {
        Expression::NotIn(key(name)?, set(values)?)
    } else if let Some((name, values)) = term.split_once(" in") {
        Expression::In(key(name)?, set(values)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}
