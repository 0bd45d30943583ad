//! Varied webhooks and admission policies from a seed.

use fastrand::Rng;
use serde_json::{Value, json};

use super::configuration;
use super::recorder::Recorder;

/// Groups, versions and resources that go together.
const TARGETS: &[(&[&str], &[&str], &[&str])] = &[
    (&["*"], &["*"], &["*"]),
    (&["*"], &["*"], &["*/*"]),
    (&["*"], &["v1"], &["*/status", "*/scale"]),
    (&[""], &["v1"], &["*"]),
    (&[""], &["v1"], &["pods"]),
    (&[""], &["*"], &["pods/*"]),
    (&[""], &["v1"], &["pods/exec", "pods/eviction", "serviceaccounts/token"]),
    (&[""], &["v1"], &["configmaps", "namespaces"]),
    (&[""], &["v1"], &["namespaces/*", "nodes", "nodes/status"]),
    (&[""], &["v1"], &["events"]),
    (&["events.k8s.io"], &["v1"], &["events"]),
    (&["apps", "batch"], &["v1"], &["deployments", "deployments/scale"]),
    (&["apps", "extensions"], &["v1beta1"], &["deployments"]),
    (&["autoscaling"], &["v1"], &["horizontalpodautoscalers"]),
    (&["autoscaling"], &["v2"], &["horizontalpodautoscalers/*"]),
    (&["rbac.authorization.k8s.io", "admissionregistration.k8s.io", "authorization.k8s.io"], &["*"], &["*"]),
    (&["test.example"], &["v1"], &["widgets", "widgets/scale"]),
    (&["test.example"], &["v2"], &["widgets/*"]),
    (&["test.example"], &["v1alpha1"], &["*/*"]),
];

const OPERATIONS: &[&[&str]] =
    &[&["*"], &["*"], &["*"], &["CREATE"], &["UPDATE"], &["CREATE", "UPDATE"], &["DELETE", "CONNECT"]];

/// They have a value for every request.
const CONDITIONS: &[&str] = &[
    "request.operation != 'DELETE'",
    "request.userInfo.username == 'admin'",
    "!('system:masters' in request.userInfo.groups)",
    "request.kind.version == request.requestKind.version",
    "request.resource.version == 'v1'",
    "request.kind.kind in ['Scale', 'Pod', 'Widget', 'Namespace', 'PodExecOptions']",
    "has(request.subResource)",
    "has(request.namespace) && request.namespace.startsWith('prod')",
    "oldObject == null",
    "object != null && object.?metadata.?labels.?tier.orValue('') == 'web'",
];

/// They fail on some requests.
const FRAGILE_CONDITIONS: &[&str] = &[
    "object.metadata.labels['tier'] != 'db'",
    "oldObject.metadata.name.size() > 2",
    "request.namespace != 'dev'",
    "request.subResource == 'status'",
    "object.spec.replicas > 1",
    "object.apiVersion.endsWith('v1')",
    "request.options.kind == 'UpdateOptions'",
];

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

fn rule(rng: &mut Rng) -> Value {
    let (groups, versions, resources) = if rng.u8(..4) == 0 { pick(rng, &TARGETS[..2]) } else { pick(rng, TARGETS) };
    let (operations, scope) = (pick(rng, OPERATIONS), pick(rng, &["*", "*", "*", "Namespaced", "Cluster"]));
    json!({"apiGroups": groups, "apiVersions": versions, "resources": resources, "operations": operations, "scope": scope})
}

fn selector(rng: &mut Rng, labels: &[(&str, [&str; 2])]) -> Value {
    let (key, values) = pick(rng, labels);
    let (value, operator) = (pick(rng, &values), pick(rng, &["In", "NotIn"]));
    match rng.u8(..9) {
        0 => json!({"matchLabels": {key: value}}),
        1 => json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}),
        2 => json!({"matchExpressions": [{"key": key, "operator": pick(rng, &["Exists", "DoesNotExist"])}]}),
        3 => json!({"matchExpressions": [
            {"key": key, "operator": "NotIn", "values": [value]}, {"key": "quiet", "operator": "DoesNotExist"},
        ]}),
        _ => json!({}),
    }
}

/// The fields that webhooks, policies and bindings share, with the rules under this name.
fn matching(rng: &mut Rng, rules: &str) -> Value {
    json!({
        rules: Vec::from_iter((0..rng.u8(1..4)).map(|_| rule(rng))),
        "matchPolicy": pick(rng, &["Equivalent", "Equivalent", "Exact"]),
        "namespaceSelector": selector(rng, &[("env", ["prod", "dev"]), ("kubernetes.io/metadata.name", ["prod", "fresh"])]),
        "objectSelector": selector(rng, &[("tier", ["web", "db"]), ("env", ["prod", "dev"])]),
    })
}

fn conditions(rng: &mut Rng, may_fail: bool) -> Vec<Value> {
    let condition = |(number, rng): (u8, &mut Rng)| {
        let from = if may_fail && rng.bool() { FRAGILE_CONDITIONS } else { CONDITIONS };
        json!({"name": format!("c{number}"), "expression": pick(rng, from)})
    };
    (0..pick(rng, &[0, 0, 0, 1, 1, 2])).map(|number| condition((number, rng))).collect()
}

/// Forty configurations of six webhooks each, made in another order than that of their names.
pub fn configurations(rng: &mut Rng, recorder: &Recorder) -> Vec<Value> {
    let mut all = Vec::new();
    for number in 0..40 {
        let phase = pick(rng, &["Mutating", "Validating"]);
        let webhooks = Vec::from_iter((0..6).map(|index| {
            let (mut changes, ignores) = (matching(rng, "rules"), rng.bool());
            changes["failurePolicy"] = if ignores { "Ignore" } else { "Fail" }.into();
            changes["matchConditions"] = conditions(rng, ignores).into();
            changes["timeoutSeconds"] = 30.into();
            recorder.webhook(&format!("{}-{number}-{index}", rng.u8(..)), "", changes)
        }));
        all.push(configuration(phase, &format!("{}{}{number}", rng.u8(..), pick(rng, &["-", ".", "a"])), &webhooks));
    }
    all
}

/// Policies that warn whenever they are evaluated, each with none to two bindings.
pub fn policies(rng: &mut Rng) -> Vec<Value> {
    let mut all = Vec::new();
    for number in 0..30 {
        let (name, mut constraints) = (format!("p{number}"), matching(rng, "resourceRules"));
        if rng.u8(..3) == 0 {
            constraints["excludeResourceRules"] = json!([rule(rng)]);
            constraints["excludeResourceRules"][0]["resourceNames"] = pick(rng, &[&["web"][..], &[]]).into();
        }
        all.extend(policy(&name, constraints, conditions(rng, true)).into_iter().take(1));
        for binding in 0..pick(rng, &[0, 1, 1, 1, 2]) {
            let [_, mut bound] = policy(&name, Value::Null, Vec::new());
            bound["metadata"]["name"] = format!("{name}-{binding}").into();
            if rng.u8(..3) == 0 {
                bound["spec"]["matchResources"] = matching(rng, "resourceRules");
            }
            all.push(bound);
        }
    }
    all
}

/// A policy that always warns, and its binding.
pub fn policy(name: &str, constraints: Value, conditions: Vec<Value>) -> [Value; 2] {
    let object = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let spec = json!({
        "matchConstraints": constraints, "matchConditions": conditions, "failurePolicy": "Ignore",
        "validations": [{"expression": "false", "message": "no"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Warn"]});
    [object("ValidatingAdmissionPolicy", spec), object("ValidatingAdmissionPolicyBinding", binding)]
}
