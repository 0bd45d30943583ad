//! A test's `checks`: assertions about results, where `results` only names verdicts.

use color_eyre::eyre::Result;
use serde_json::{Value, json};

use super::{FAIL, PASS, judge::Reviewed, manifest::Check};
use crate::{
    cli::policy::{
        setup::{Policies, address},
        table::Row,
    },
    policy::{Assertion, Phase, Verdict},
};

/// How `value` departs from the tree; in no way if there is no tree.
fn violations(tree: Option<&Value>, value: &Value) -> Result<Vec<String>> {
    let Some(tree) = tree else { return Ok(Vec::new()) };
    Ok(Assertion::parse(tree)?.violations(value)?.into_iter().map(|violation| violation.message).collect())
}

pub(super) fn rows(check: &Check, policies: &Policies, reviewed: &[Reviewed<'_>]) -> Result<Vec<Row>> {
    let fits = |tree: &Option<Value>, value: &Value| violations(tree.as_ref(), value).map(|all| all.is_empty());
    let mut rows = Vec::new();
    for (policy, document) in policies.set.policies().iter().zip(&policies.documents) {
        for Reviewed { object, findings, .. } in reviewed {
            for finding in findings.iter().filter(|finding| std::ptr::eq(finding.policy, &**policy)) {
                let (rule, outcome) = (finding.result.rule, &finding.result.outcome);
                let result = json!({
                    "name": rule,
                    "status": outcome.verdict.as_str(),
                    "message": outcome.message,
                    "ruleType": match finding.phase {
                        Phase::Mutate | Phase::MutateExisting => "Mutation",
                        Phase::Validate => "Validation",
                        Phase::Generate => "Generation",
                    },
                });
                let select = &check.select;
                if !(fits(&select.resource, object)? && fits(&select.policy, document)? && fits(&select.rule, &result)?)
                {
                    continue;
                }
                for (tree, must_hold) in
                    [(&check.assert, true), (&check.error, false)].into_iter().filter(|t| t.0.is_some())
                {
                    let violations = violations(tree.as_ref(), &result)?;
                    let (result, reason) = match (violations.is_empty(), must_hold) {
                        _ if outcome.verdict == Verdict::NotEvaluated => (FAIL, "Not evaluated".to_owned()),
                        (true, true) => (PASS, "Ok".to_owned()),
                        (true, false) => (FAIL, "The assertion succeeded but was expected to fail".to_owned()),
                        (false, _) => (if must_hold { FAIL } else { PASS }, violations.join(", ")),
                    };
                    let (policy, message) = (policy.id.name.clone(), outcome.message.to_string());
                    rows.push(Row {
                        policy,
                        rule: rule.to_owned(),
                        resource: address(object),
                        result,
                        reason,
                        message,
                    });
                }
            }
        }
    }
    Ok(rows)
}
