//! The language, expression by expression.
