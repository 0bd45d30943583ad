//! The marks around a key of a pattern or a patch.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// `(key)`: the siblings apply only if this fits.
    Condition,
    /// `<(key)`: the whole rule applies only if this fits.
    Global,
    /// `=(key)`: if the key is there, it must fit.
    Equality,
    /// `^(key)`: at least one item must fit.
    Existence,
    /// `X(key)`: the key must not be there.
    Negation,
    /// `+(key)`: add the key unless it is there.
    Add,
}

impl Anchor {
    const ALL: [Self; 6] = [Self::Condition, Self::Global, Self::Equality, Self::Existence, Self::Negation, Self::Add];

    fn mark(self) -> &'static str {
        match self {
            Self::Condition => "",
            Self::Global => "<",
            Self::Equality => "=",
            Self::Existence => "^",
            Self::Negation => "X",
            Self::Add => "+",
        }
    }

    /// A key's anchor, if it has one, and the key without it.
    pub(crate) fn split(key: &str) -> (Option<Self>, &str) {
        let parts =
            key.trim().strip_suffix(')').and_then(|key| key.split_once('(')).filter(|(_, name)| !name.is_empty());
        let known = |(mark, name)| Some((Some(Self::ALL.into_iter().find(|anchor| anchor.mark() == mark)?), name));
        parts.and_then(known).unwrap_or((None, key))
    }

    pub(crate) fn around(self, key: &str) -> String {
        format!("{}({key})", self.mark())
    }
}
