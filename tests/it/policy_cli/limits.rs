use serde_json::{Value, json};

use super::{Files, POD, policy, yaml};

fn denying(key: &str) -> Value {
    json!({"validate": {"deny": {"conditions": {"all": [{"key": key, "operator": "Equals", "value": "x"}]}}}})
}

#[track_caller]
fn assert_refused(rule: Value, object: &str, limit: &str) {
    let output = Files::new(&policy("p", rule), object).apply(&[]);
    assert_eq!(output.code(), 1);
    assert!(output.stdout.contains(limit) || output.stderr.contains(limit), "{output:?}");
}

#[test]
fn an_expression_that_doubles_at_every_step_runs_out_of_steps() {
    for doubling in [" | [@, @]", " | join('', [@, @])", " | replace_all(@, '', @)"] {
        let key = format!("{{{{ request.object.metadata.name{} }}}}", doubling.repeat(40));
        assert_refused(denying(&key), POD, "more than 5000000 steps");
    }
}

#[test]
fn a_default_does_not_hide_a_limit() {
    let mut rule = denying("{{ large }}");
    let runaway = format!("request.operation{}", " | [@, @]".repeat(40));
    rule["context"] = json!([{"name": "large", "variable": {"jmesPath": runaway, "default": "small"}}]);
    assert_refused(rule, POD, "more than 5000000 steps");
}

#[test]
fn an_expression_may_nest_up_to_its_limit_and_no_further() {
    let nested =
        |depth: usize| format!("{{{{ {}request.operation{} }}}}", "not_null(".repeat(depth), ")".repeat(depth));
    Files::new(&policy("p", denying(&nested(250))), POD).apply(&[]).success();
    assert_refused(denying(&nested(20_000)), POD, "more than 256 operators");
}

#[test]
fn a_value_that_names_itself_is_not_followed_for_ever() {
    let object = POD.replace("app: web", "app: 'a{{request.object.metadata.labels.app}}'");
    assert_refused(denying("={{request.object.metadata.labels.app}}"), &object, "nested more than 32 deep");
}

#[test]
fn a_long_chain_of_context_entries_meets_its_limit() {
    let mut rule = denying("{{ entry200 }}");
    let entry = |at: usize| json!({"name": format!("entry{}", at + 1), "variable": {"jmesPath": format!("entry{at}")}});
    rule["context"] = (0..200).map(entry).collect();
    assert_refused(rule, POD, "more than 32 deep");
}

#[test]
fn an_alias_bomb_and_deep_nesting_are_refused_as_they_are_read() {
    let rule = || yaml("validate: {pattern: {kind: Pod}}");
    let level = |at: usize| format!("a{}: &a{} [{}]\n", at + 1, at + 1, format!("*a{at},").repeat(9));
    assert_refused(rule(), &format!("{POD}a0: &a0 x\n{}", (0..12).map(level).collect::<String>()), "aliases expand");
    assert_refused(rule(), &format!("{POD}deep: {}{}", "[".repeat(5000), "]".repeat(5000)), "nested more than");
}
