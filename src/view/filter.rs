//! Which rows the operator wants to see.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector, SelectorExt};
use regex::{Regex, RegexBuilder};

use super::Row;

/// Words that must all be in a row, `!words` that must not, and a label selector: `key=value`, or anything after `-l`.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    words: Vec<(Regex, bool)>,
    labels: Selector,
    pub(crate) unhealthy_only: bool,
}

impl Filter {
    pub(crate) fn parse(typed: &str) -> Result<Self, String> {
        let typed = format!(" {typed} ");
        let (words, selector) = typed.split_once(" -l ").unwrap_or((&typed, ""));
        let mut filter = Self::default().selecting(selector)?;
        for word in words.split_whitespace() {
            let (text, wanted) = word.strip_prefix('!').map_or((word, true), |rest| (rest, false));
            if word.contains('=') {
                filter = filter.selecting(word)?;
            } else if !text.is_empty() {
                filter.words.push((Self::pattern(text).ok_or("that word is too long")?, wanted));
            }
        }
        Ok(filter)
    }

    pub(crate) fn selecting(mut self, selector: &str) -> Result<Self, String> {
        self.labels.extend(expressions(selector)?);
        Ok(self)
    }

    /// Finds this very text, in upper or lower case.
    pub(crate) fn pattern(text: &str) -> Option<Regex> {
        RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok()
    }

    /// `searched` gives the part of a row's text in which words count.
    pub(super) fn admits(&self, row: &Row, searched: impl Fn(&Regex) -> bool) -> bool {
        (!self.unhealthy_only || row.health.needs_attention())
            && self.words.iter().all(|(word, wanted)| searched(word) == *wanted)
            && (self.labels.selects_all() || row.object.as_ref().is_some_and(|one| self.labels.matches(&one.labels())))
    }
}

/// kubectl's `-l`: `a=b,c!=d,e in (f,g),h notin (i),j,!k`.
fn expressions(selector: &str) -> Result<Vec<Expression>, String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_label_selector_is_read() {
        let filter = Filter::parse("web a=b -l c!=d, e in (f, g),h notin (i),j,!k,l==m").unwrap();
        assert_eq!(filter.labels.to_string(), "c!=d,e in (f,g),h notin (i),j,!k,l=m,a=b");
        assert_eq!(filter.words.len(), 1);
    }

    #[test]
    fn a_broken_selector_is_named() {
        assert_eq!(Filter::parse("-l e in (f").err().unwrap(), r#""e in (f" is not a label selector"#);
    }
}
