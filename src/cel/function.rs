//! How a library declares a function.

use std::ops::RangeInclusive;

use super::{Result, Value};

/// A function's code. It gets as many arguments as it declared, a method's receiver first,
/// and answers [`Error::NoOverload`](super::Error::NoOverload) to leave them to a namesake.
pub(crate) type Body = for<'a> fn(&[Value<'a>]) -> Result<Value<'a>>;

#[derive(Debug)]
pub(crate) struct Function {
    /// Qualified if the function has a namespace, as `sets.contains`.
    pub(super) name: &'static str,
    pub(super) is_method: bool,
    /// A method's receiver counts.
    pub(super) arity: RangeInclusive<usize>,
    /// `None` hands the call to [`Bindings::call`](super::Bindings::call).
    pub(super) body: Option<Body>,
    pub(super) cost: Cost,
}

/// How a call's work grows with its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cost {
    Constant,
    Linear,
    /// With the first argument times the last.
    Product,
    /// With the text times the regular expression, which is the second argument.
    Regex,
    /// The call may wait for another party, so a scope affords a thousand of them.
    Heavy,
}

impl Function {
    pub(crate) const fn global(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Self {
        Self { name, is_method: false, arity, body: Some(body), cost: Cost::Linear }
    }

    pub(crate) const fn method(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Self {
        Self { name, is_method: true, arity, body: Some(body), cost: Cost::Linear }
    }

    /// A global function that needs more than its arguments, so the caller's bindings answer it.
    pub(crate) const fn hosted(name: &'static str, arity: RangeInclusive<usize>) -> Self {
        Self { name, is_method: false, arity, body: None, cost: Cost::Heavy }
    }

    pub(super) const fn costing(mut self, cost: Cost) -> Self {
        self.cost = cost;
        self
    }

    pub(super) fn cost(&self, arguments: &[Value<'_>]) -> usize {
        let weight = |argument: Option<&Value<'_>>| argument.map_or(1, Value::weight);
        match self.cost {
            Cost::Constant => 1,
            Cost::Linear => arguments.iter().map(Value::bulk).sum(),
            Cost::Product => weight(arguments.first()).saturating_mul(arguments.last().map_or(1, Value::bulk)),
            Cost::Regex => weight(arguments.first()).saturating_mul(weight(arguments.get(1))).saturating_add(50),
            Cost::Heavy => 10_000,
        }
    }
}
