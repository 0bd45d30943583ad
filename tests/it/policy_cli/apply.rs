use serde_json::json;

use super::{Files, POD, assert_verdicts, policy, yaml};

fn needs_owner(extra: &str) -> String {
    policy(
        "owner",
        yaml(&format!(
            "validate: {{message: Name an owner, pattern: {{metadata: {{labels: {{owner: '?*'}}}}}}, {extra}}}"
        )),
    )
}

#[test]
fn the_text_the_report_and_the_exit_code_are_the_kyverno_clis() {
    let files = Files::new(&needs_owner(""), POD);
    let text = files.apply(&[]);
    assert!(
        text.stdout.contains("1 - r validation error: Name an owner. rule r failed at path /metadata/labels/owner/")
    );
    let timeless = |report: &str| {
        let mut report = yaml(report);
        assert!(report["results"][0]["timestamp"].take()["seconds"].is_u64());
        report
    };
    let report = timeless(&files.apply(&["-p"]).stdout);
    assert_eq!(report["summary"], json!({"pass": 0, "fail": 1, "warn": 0, "error": 0, "skip": 0}));
    assert_eq!(timeless(&files.apply(&["-p", "--output-format", "json"]).stdout), report);

    let Some(theirs) = files.kyverno(&["apply", "policies.yaml", "-r", "objects.yaml"]) else { return };
    assert_eq!((text.code(), &text.stdout), (theirs.code(), &theirs.stdout));
    assert_eq!(
        report,
        timeless(&files.kyverno(&["apply", "policies.yaml", "-r", "objects.yaml", "-p"]).unwrap().stdout)
    );
}

#[test]
fn audit_failures_become_warnings_when_asked_and_enforced_ones_do_not() {
    let flags = ["--audit-warn", "--warn-exit-code", "3"];
    assert_eq!(Files::new(&needs_owner(""), POD).apply(&flags).code(), 3);
    assert_eq!(Files::new(&needs_owner("failureAction: Enforce"), POD).apply(&flags).code(), 1);
    let overridden =
        needs_owner("failureAction: Enforce, failureActionOverrides: [{action: Audit, namespaces: ['sh*']}]");
    assert_verdicts(&Files::new(&overridden, POD).agreed(&flags[..1]), &["owner r web warn"]);
}

#[test]
fn values_stand_in_for_look_ups_by_rule_and_by_object() {
    let rule = "context: [{name: wanted, configMap: {name: a, namespace: b}}]
validate: {pattern: {metadata: {labels: {app: '{{wanted.data.app}}'}}}}";
    let values = "apiVersion: cli.kyverno.io/v1alpha1
kind: Values
metadata: {name: values}
policies:
- {name: by-rule, rules: [{name: r, values: {wanted.data.app: web}}]}
- {name: by-object, resources: [{name: web, values: {wanted.data.app: db}}]}";
    let policies = ["by-rule", "by-object", "without"].map(|name| policy(name, yaml(rule))).concat();
    let results = Files::new(&policies, POD).with("values.yaml", values).agreed(&["-f", "values.yaml"]);
    assert_verdicts(&results, &["by-rule r web pass", "by-object r web fail", "without r web error"]);
}

#[test]
fn a_generated_exception_lifts_the_failure_it_was_made_for() {
    let files = Files::new(&needs_owner(""), POD);
    let exception = files.apply(&["--generate-exceptions"]).stdout;
    assert_verdicts(&files.with("made.yaml", exception).results(&["-e", "made.yaml"]), &["owner r web skip"]);
}

#[test]
fn files_as_editors_save_them_give_the_same_verdicts() {
    let policies = format!("\u{feff}---\n# nothing\n{}", needs_owner("")).replace('\n', "\r\n");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [yaml(POD)]});
    assert_verdicts(&Files::new(&policies, &list.to_string()).results(&[]), &["owner r web fail"]);
}

#[test]
fn a_malformed_policy_gives_its_file_line_and_cause_and_the_others_still_run() {
    let broken = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: broken}
spec:
  rules:
  - name: r
    match: {any: [{resources: {kinds: [Pod], operations: [PATCH]}}]}
    validate: {deny: {}}
---
a: [unclosed
";
    let passing = policy("good", yaml("validate: {pattern: {kind: Pod}}"));
    let output = Files::new(&format!("{broken}{passing}"), POD).apply(&[]);
    let errors: Vec<_> = output.stderr.lines().collect();
    assert!(
        errors.iter().any(|line| line.contains("policies.yaml:7: spec.rules[0].match.any[0].resources.operations[0]")),
        "{errors:?}"
    );
    assert_eq!((errors.len(), output.code()), (2, 1));
    assert!(output.stdout.contains("pass: 1, fail: 0, warn: 0, error: 2"), "{}", output.stdout);
}

#[test]
fn a_bad_object_is_named_and_the_report_stays_whole() {
    let files = Files::new(&needs_owner(""), &format!("name: no kind\n---{POD}"));
    let output = files.apply(&["-p", "--output-format", "json"]);
    assert!(output.stderr.contains("objects.yaml:1: the document has no kind"), "{}", output.stderr);
    assert_verdicts(&super::results(&output), &["owner r web fail"]);
}

#[test]
fn a_missing_file_or_a_url_is_an_error_and_not_an_empty_pass() {
    let files = Files::new("", POD);
    for (path, cause) in [("absent.yaml", "cannot read absent.yaml"), ("http://127.0.0.1:1/p.yaml", "is a URL")] {
        let output = files.run(&["apply", path, "-r", "objects.yaml"]);
        assert_eq!(output.code(), 1);
        assert!(output.stderr.contains(cause), "{}", output.stderr);
    }
}

#[test]
fn control_characters_of_an_object_never_reach_the_terminal() {
    let rule = yaml("validate: {message: '{{request.object.metadata.name}}', deny: {}}");
    let files = Files::new(&policy("p", rule), &POD.replace("name: web", r#"name: "a\e[2J\x9b\x7f""#));
    for flags in [
        &[][..],
        &["-t", "--detailed-results"],
        &["-p"],
        &["-p", "--output-format", "json"],
        &["--generate-exceptions"],
    ] {
        let text = files.apply(flags).stdout;
        assert!(text.contains("[2J") && !text.contains(|c: char| c.is_control() && c != '\n'), "{flags:?}: {text:?}");
    }
}

#[test]
fn results_keep_the_order_of_many_objects() {
    let names: Vec<String> = (0..700).map(|number| format!("pod-{number}")).collect();
    let objects: String =
        names.iter().map(|name| format!("---{}", POD.replace("name: web", &format!("name: {name}")))).collect();
    let results = Files::new(&needs_owner(""), &objects).results(&[]);
    assert_eq!(
        results.iter().map(|result| result["resources"][0]["name"].as_str().unwrap()).collect::<Vec<_>>(),
        names
    );
}

#[test]
fn a_file_that_gives_no_policy_is_named_with_the_cause() {
    let good = policy("p", json!({"validate": {"pattern": {"spec": {"priority": 3}}}}));
    for (policies, code, words) in [
        (String::new(), 0, "warning: policies.yaml holds no policy"),
        (POD.to_owned(), 0, "warning: policies.yaml holds no policy"),
        (good.replace("ClusterPolicy", "clusterpolicy"), 1, "policies.yaml:2: a policy needs"),
        (good.replace("ClusterPolicy", "ClusterPolicy."), 1, "`kind: ClusterPolicy`"),
        (good.replace("kind: Cluster", "Kind: Cluster"), 1, "`kind: ClusterPolicy`"),
        (good.replace("apiVersion: kyverno.io/v1\n", ""), 1, "has no apiVersion"),
    ] {
        let output = Files::new(&policies, POD).apply(&[]);
        assert!(output.code() == code && output.stderr.contains(words), "{output:?}");
    }
    assert_eq!(Files::new(&good, POD).apply(&[]).stderr, "");
    assert!(Files::new(&good, &POD.replace("Pod", "POD")).apply(&[]).stderr.contains("no cluster serves POD in v1"));
    assert!(Files::new(&good, "").apply(&[]).stderr.contains("hold no object"));
}
