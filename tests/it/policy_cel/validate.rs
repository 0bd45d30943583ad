//! `policy validate`.

use serde_json::Value;

use crate::support::{Home, Output};

const VALID: &str = "\
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: require-team
spec:
  rules:
  - name: team
    match:
      any:
      - resources:
          kinds: [Pod]
    validate:
      pattern:
        metadata:
          labels:
            team: '?*'
";

fn validate(content: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    let home = Home::new();
    home.write("policy.yaml", content);
    home.launch(&[&["policy", "validate", "policy.yaml"], flags].concat()).run()
}

/// Each finding as `line severity path`.
fn findings(content: impl AsRef<[u8]>) -> Vec<String> {
    let report: Value = serde_json::from_str(&validate(content, &["-o", "json"]).stdout).expect("JSON");
    let findings =
        report.as_array().expect("a list").iter().flat_map(|policy| policy["findings"].as_array().expect("a list"));
    findings
        .map(|found| {
            format!(
                "{} {} {}",
                found["line"],
                found["severity"].as_str().expect("a string"),
                found["path"].as_str().expect("a string")
            )
        })
        .collect()
}

/// The findings that the comments of a fixture announce, each on its own line: `# error spec.rules[0].name`.
fn announced(fixture: &str) -> Vec<String> {
    let comments = fixture.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("  # ")?.1)));
    comments
        .flat_map(|(number, comment)| comment.split("; ").map(move |finding| format!("{number} {finding}")))
        .collect()
}

#[test]
fn a_valid_policy_exits_0_and_other_objects_are_passed_over() {
    let output = validate(format!("{VALID}---\napiVersion: v1\nkind: ConfigMap\n"), &[]);
    assert_eq!((output.code(), output.stdout.as_str()), (0, "valid: 1, invalid: 0, warnings: 0\n"));
}

#[test]
fn every_fault_of_a_classic_policy_is_reported_at_its_line() {
    let fixture = include_str!("faulty-classic.yaml");
    assert_eq!(findings(fixture), announced(fixture));
}

#[test]
fn every_fault_of_the_cel_kinds_is_reported_at_its_line() {
    let fixture = include_str!("faulty-cel.yaml");
    assert_eq!(findings(fixture), announced(fixture));
}

#[test]
fn an_error_names_file_line_column_and_cause_and_exits_1() {
    let output = validate(VALID.replace("pattern:", "patern:"), &[]);
    assert_eq!(output.code(), 1);
    let line = "policy.yaml:13:7: error: ClusterPolicy require-team: spec.rules[0].validate.patern: unknown field; did you mean pattern?";
    assert!(output.stdout.lines().any(|printed| printed == line), "{}", output.stdout);
}

#[test]
fn a_warning_leaves_the_policy_valid() {
    let output = validate(VALID.replace("spec:\n", "spec:\n  validationFailureAction: enforce\n"), &[]);
    assert_eq!(output.code(), 0);
    assert!(output.stdout.ends_with("valid: 1, invalid: 0, warnings: 1\n"), "{}", output.stdout);
}

#[test]
fn a_file_with_crlf_and_a_byte_order_mark_gives_the_same_findings() {
    let fixture = include_str!("faulty-classic.yaml");
    assert_eq!(findings(format!("\u{feff}{}", fixture.replace('\n', "\r\n"))), announced(fixture));
}

#[test]
fn unreadable_input_exits_2_and_the_other_documents_are_still_checked() {
    let output = validate(format!("a: [\n---\n{VALID}"), &["absent.yaml"]);
    assert_eq!(output.code(), 2);
    assert!(
        output.stderr.contains("error: policy.yaml:") && output.stderr.contains("cannot read absent.yaml"),
        "{}",
        output.stderr
    );
    assert!(output.stdout.contains("valid: 1"), "{}", output.stdout);
}

#[test]
fn files_without_any_policy_do_not_count_as_valid() {
    let output = validate("apiVersion: v1\nkind: ConfigMap\n", &[]);
    assert_eq!(output.code(), 2);
    assert!(output.stderr.contains("no policy"), "{}", output.stderr);
}

#[test]
fn a_policy_cannot_send_control_characters_to_the_terminal() {
    let output = validate(VALID.replace("spec:\n", "spec:\n  applyRules: \"\\e[2J\"\n"), &[]);
    assert!(output.stdout.contains("[2J") && !output.stdout.contains('\x1b'), "{:?}", output.stdout);
}
