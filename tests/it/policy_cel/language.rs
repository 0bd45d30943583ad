//! Our CEL against the API server's and Kyverno's, expression by expression.

use serde_json::{Value, json};

use super::{Case, pods, policy, stream};
use crate::support::{shared, until};

const POD: &str = include_str!("pod.json");
const KUBERNETES: &str = include_str!("kubernetes.cel");
const KYVERNO: &str = include_str!("kyverno.cel");

/// Each line as a condition, and whether it must have no value.
fn expressions(file: &str) -> Vec<(String, bool)> {
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines
        .map(|line| {
            line.strip_prefix("fails ").map_or((line.to_owned(), false), |rest| (format!("dyn({rest}) != null"), true))
        })
        .collect()
}

#[test]
fn the_api_server_agrees_with_every_expression() {
    let (cluster, expressions) = (shared(), expressions(KUBERNETES));
    let namespace = cluster.namespace("cel");
    let mut constraints = pods();
    constraints["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let conditions = expressions.iter().map(|(expression, _)| expression.as_str()).chain(["false"]);
    let validations: Vec<_> = conditions
        .enumerate()
        .map(|(index, condition)| json!({"expression": format!("object.metadata.name != 'case-{index}' || ({condition})")}))
        .collect();
    cluster.apply(&stream([
        policy(
            "ValidatingAdmissionPolicy",
            &namespace,
            json!({"matchConstraints": constraints, "validations": validations}),
        ),
        policy(
            "ValidatingAdmissionPolicyBinding",
            &namespace,
            json!({"policyName": namespace, "validationActions": ["Deny"]}),
        ),
    ]));
    let create = |indexes: &mut dyn Iterator<Item = usize>| {
        let pods = stream(indexes.map(|index| {
            let mut pod: Value = serde_json::from_str(POD).unwrap();
            pod["metadata"]["name"] = format!("case-{index}").into();
            pod
        }));
        cluster
            .try_kubectl(&["create", "--dry-run=server", "--validate=false", "-n", &namespace, "-f", "-"], &pods)
            .stderr
    };
    until("the policy is in force", || create(&mut [expressions.len()].into_iter()).contains("failed expression"));

    let refusals = create(&mut (0..expressions.len()));
    let disagreements: Vec<_> = (expressions.iter().enumerate())
        .map(|(index, case)| (case, refusals.lines().find(|line| line.contains(&format!("\"case-{index}\"")))))
        .filter(|((_, fails), refusal)| {
            refusal.map_or(*fails, |refusal| !(*fails && refusal.contains("resulted in error")))
        })
        .collect();
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

fn assert_holds(kind: &str, file: &str, judge: fn(&Case<'_>) -> Vec<String>) {
    let expressions = expressions(file);
    let policies = expressions.iter().enumerate().map(|(index, (expression, _))| {
        let mut spec = json!({"validations": [{"expression": expression}]});
        if kind == "ValidatingPolicy" {
            spec["autogen"] = json!({"podControllers": {"controllers": []}});
        }
        policy(kind, &format!("case-{index}"), spec)
    });
    let verdicts = judge(&Case { policies: &stream(policies), objects: POD, flags: &[] });
    for (index, (expression, fails)) in expressions.iter().enumerate() {
        let wanted = format!("case-{index} web {}", if *fails { "error" } else { "pass" });
        assert!(verdicts.contains(&wanted), "{wanted}: {expression}");
    }
}

#[test]
fn an_admission_policy_has_the_language_of_kubernetes() {
    assert_holds("ValidatingAdmissionPolicy", KUBERNETES, |case| case.verdicts());
}

#[test]
fn a_validating_policy_has_kyvernos_functions() {
    assert_holds("ValidatingPolicy", KYVERNO, |case| case.agreed_verdicts());
}
