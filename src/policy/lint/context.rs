//! Context entries, and what else a `foreach` has in common with a rule.

use super::{Field, Grade, conditions};
use crate::policy::{jmespath::Expression, variables::references};

const SOURCES: [&str; 5] = ["variable", "configMap", "apiCall", "globalReference", "imageRegistry"];
pub(super) const RESERVED: [&str; 6] =
    ["request", "images", "serviceAccountName", "serviceAccountNamespace", "element", "elementIndex"];

/// Kyverno checks only a rule's own entries closely, so `grade` is milder for the others.
pub(super) fn check(context: &Field<'_>, grade: Grade) {
    for entry in context.items() {
        let name = entry.get("name");
        let root = name.required_text().split('.').next().unwrap_or_default();
        if RESERVED.contains(&root) {
            name.note(grade, format!("'{root}' is a built-in variable"));
        }
        entry.exactly_one_of(&SOURCES);
        for source in entry.given(&SOURCES) {
            let field = entry.get(source);
            jmespath(&field.get("jmesPath"), grade);
            match (source, field.given(&["value", "jmesPath", "default", "urlPath", "service"]).as_slice()) {
                ("variable", [] | ["default"]) if !field.get("value").exists() => {
                    field.note(grade, "needs a value or a jmesPath")
                }
                ("variable", ["value", "default"]) => field.get("default").note(grade, "applies only to a jmesPath"),
                ("configMap", _) if field.get("namespace").is_blank() => {
                    field.get("namespace").note(grade, "is required")
                }
                ("apiCall", [.., "urlPath", "service"]) => {
                    field.note(grade, "has urlPath and service, but takes only one of them")
                }
                ("apiCall", [.., "service"]) => field.warn("is not evaluated here, because it calls a URL"),
                ("imageRegistry", _) => field.warn("is not evaluated here, because it needs a registry"),
                _ => {}
            }
        }
    }
}

/// An expression with variables in it has no syntax until they are known.
fn jmespath(expression: &Field<'_>, grade: Grade) {
    let text = expression.text();
    if !text.is_empty()
        && references(text).is_empty()
        && let Err(error) = Expression::parse(text)
    {
        expression
            .note(if grade == Grade::Refused { Grade::Broken } else { grade }, format!("invalid JMESPath: {error}"));
    }
}

/// The parts that every kind of `foreach` has.
pub(super) fn foreach(entry: &Field<'_>) {
    entry.get("list").required_text();
    jmespath(&entry.get("list"), Grade::Doubtful);
    check(&entry.get("context"), Grade::Doubtful);
    conditions::check(&entry.get("preconditions"), Grade::Doubtful);
}
