//! Kyverno's wildcards: `*` stands for any text and `?` for one character.

/// Whether `pattern` has a wildcard in it.
pub(crate) fn is_pattern(pattern: &str) -> bool {
    pattern.bytes().any(|byte| byte == b'*' || byte == b'?')
}

/// Whether the whole of `text` fits `pattern`. Only `?` after a `*` can make it take the product of their lengths.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let (wanted, given) = (pattern.as_bytes(), text.as_bytes());
    let after_char = |at: usize| text.ceil_char_boundary(at + 1);
    let (mut p, mut t) = (0, 0);
    // Only the latest star ever needs to take more.
    let mut star = None;
    while t < given.len() {
        match wanted.get(p) {
            Some(b'*') if p + 1 == wanted.len() => return true,
            Some(b'*') => {
                p += 1;
                let literal = pattern[p..].split(['*', '?']).next().unwrap_or_default();
                if p + literal.len() == wanted.len() {
                    return given[t..].ends_with(literal.as_bytes());
                }
                let Some(skipped) = memchr::memmem::find(&given[t..], literal.as_bytes()) else { return false };
                t += skipped;
                star = Some((p, t));
            }
            Some(b'?') => (p, t) = (p + 1, after_char(t)),
            Some(&byte) if byte == given[t] => (p, t) = (p + 1, t + 1),
            _ => {
                let Some((resume, taken)) = star else { return false };
                (p, t) = (resume, after_char(taken));
                star = Some((p, t));
            }
        }
    }
    wanted[p..].iter().all(|&byte| byte == b'*')
}

/// Whether `text` fits one of `patterns`.
pub(crate) fn any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::policy::seeded())]

        #[test]
        fn a_wildcard_agrees_with_the_regular_expression_it_stands_for(
            pattern in "[abé世*?]{0,7}",
            text in "[abé世*]{0,9}",
        ) {
            let expression = format!("^{}$", pattern.replace('?', ".").replace('*', ".*"));
            prop_assert_eq!(matches(&pattern, &text), regex::Regex::new(&expression).unwrap().is_match(&text));
        }
    }

    #[test]
    fn many_stars_do_not_make_a_mismatch_exponential() {
        assert!(!matches(&format!("{}b", "*a".repeat(200)), &"a".repeat(5000)));
    }
}
