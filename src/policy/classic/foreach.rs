//! What the loops of validate, mutate and generate rules share: a list, a context and preconditions.

use std::borrow::Cow;

use serde_json::Value;

use super::{conditions::Conditions, context::Entry, scope::Scope};
use crate::policy::{
    Malformed, Trouble,
    field::Field,
    jmespath::{Expression, SyntaxError},
};

/// The `context` and `preconditions` of a rule, a loop or a target.
pub(super) struct Guard {
    context: Vec<Entry>,
    preconditions: Conditions,
}

/// The result of what a [`Guard`] guards.
pub(super) enum Guarded<T> {
    Ran(T),
    Skipped(String),
}

impl Guard {
    pub(super) fn compile(owner: &Field<'_>) -> Result<Self, Malformed> {
        Ok(Self { context: Entry::compile_all(owner)?, preconditions: Conditions::compile(owner.at("preconditions"))? })
    }

    pub(super) fn has_preconditions(&self) -> bool {
        !self.preconditions.is_empty()
    }

    pub(super) fn run<T>(
        &self,
        scope: &Scope<'_>,
        body: impl FnOnce(&Scope<'_>) -> Result<T, Trouble>,
    ) -> Result<Guarded<T>, Trouble> {
        scope.with_context(&self.context, |scope| match self.preconditions.unmet(scope)? {
            Some(reason) => Ok(Guarded::Skipped(reason)),
            None => body(scope).map(Guarded::Ran),
        })
    }
}

pub(super) struct Loop {
    list: Result<Expression, SyntaxError>,
    pub guard: Guard,
}

impl Loop {
    pub(super) fn compile(field: &Field<'_>) -> Result<Self, Malformed> {
        Ok(Self { list: Expression::parse(field.at("list").required()?), guard: Guard::compile(field)? })
    }

    /// A value that is not a list is a list of one. Null elements keep their place, and callers pass over them.
    pub(super) fn elements<'a>(&'a self, scope: &Scope<'a>) -> Result<Vec<Cow<'a, Value>>, Trouble> {
        let list = self.list.as_ref().map_err(|error| Trouble::Error(error.to_string()))?;
        let list = list.query(scope).map_err(|trouble| trouble.during("failed to evaluate list"))?;
        let items = list.into_items().unwrap_or_else(|single| vec![single]);
        scope.budget.spend(items.len())?;
        items.into_iter().map(|item| scope.budget.settle(item)).collect()
    }
}
