use kubeapps_tui::manifest::{self, Cause, FieldPath, MAX_DEPTH, MAX_DOCUMENT_BYTES, Position};
use serde_json::json;

fn fault(file: impl AsRef<[u8]>) -> (usize, Cause) {
    let error = manifest::read(file.as_ref()).expect_err("the file is refused");
    (error.position.line, error.cause)
}

#[test]
fn a_field_leads_to_its_line_or_to_that_of_its_nearest_ancestor() {
    let file = "a: 1\n---\n# comment\nmetadata:\n  labels:\n    a.b/c: x\nspec:\n  rules:\n  - host: a\n  - host: b\n    http: {}\n";
    for file in [file.to_owned(), file.replace('\n', "\r\n")] {
        let document = manifest::read(file.as_bytes()).unwrap().remove(1);
        let locate = |path| document.locate(&FieldPath::parse(path));
        assert_eq!(document.line(), 4);
        assert_eq!(locate("spec.rules[1].host"), Position { line: 10, column: 5 });
        assert_eq!(locate("spec.rules[1].http.paths[0]"), Position { line: 11, column: 5 });
        assert_eq!(locate("metadata.labels[a.b/c]").line, 6);
        assert_eq!(locate("metadata.labels.a.b/c").line, 6);
        assert_eq!(locate("status").line, 4);
    }
}

#[test]
fn fields_are_located_in_lists_in_json_streams_and_through_merge_keys() {
    let list =
        manifest::read(b"kind: List\nitems:\n- &a\n  k: 1\n- <<: *a\n  m: 2\n").unwrap().remove(0).into_objects();
    assert_eq!([list[1].line(), list[1].locate(&FieldPath::parse("k")).line], [5, 4]);
    let stream = manifest::read(b"{\"a\": 1} {\"b\": 2,\n\t\"c\": 3}").unwrap();
    assert_eq!(stream[1].locate(&FieldPath::parse("b")), Position { line: 1, column: 11 });
    assert_eq!(stream[1].locate(&FieldPath::parse("c")), Position { line: 2, column: 2 });
}

#[test]
fn a_repeated_key_is_recorded_and_the_last_one_counts() {
    for file in ["s:\n  a: 1\n  a: 2\n", "{\"s\": {\n\"a\": 1,\n\"a\": 2}}"] {
        let document = manifest::read(file.as_bytes()).unwrap().remove(0);
        assert_eq!(document.value, json!({"s": {"a": 2}}));
        let found: Vec<_> = document
            .duplicate_keys()
            .iter()
            .map(|key| (key.path.to_string(), key.first.line, key.position.line))
            .collect();
        assert_eq!(found, [("s.a".to_owned(), 2, 3)]);
    }
}

#[test]
fn one_bad_document_does_not_hide_the_others_in_a_long_file() {
    let document =
        |number| if number == 700 { "a: [\n---\n".to_owned() } else { format!("a: {number}\n# {:999}\n---\n", "") };
    let file: String = (0..1500).map(document).collect();
    let read: Vec<_> = manifest::read_each(file.as_bytes()).collect();
    assert_eq!(read.len(), 1500);
    for (number, result) in read.iter().enumerate() {
        assert_eq!(
            result.as_ref().ok().map(|document| document.value.clone()),
            (number != 700).then(|| json!({"a": number}))
        );
    }
    assert_eq!(read[1499].as_ref().unwrap().line(), 1499 * 3);
}

#[test]
fn a_tab_for_indentation_is_named_with_its_line() {
    assert_eq!(fault("a: 1\n---\nb:\n\tc: 1\n"), (4, Cause::Tab));
    assert_eq!(fault("b:\n  a: 1\n\tc: 1\n"), (3, Cause::Tab));
    assert_eq!(fault("b:\n  - a\n  \t- c: 1\n    d: 2\n"), (3, Cause::Tab));
}

#[test]
fn an_unrendered_template_is_named_with_its_line() {
    assert_eq!(fault("kind: A\nname: {{ .Release.Name }}\n"), (2, Cause::Template));
    assert_eq!(fault("{{- if .Values.on }}\nkind: A\n{{- end }}\n"), (1, Cause::Template));
    assert_eq!(fault("a: 1\nlabels:\n  {{- include \"x\" . | nindent 4 }}\nb: 1\n"), (3, Cause::Template));
    assert_eq!(fault("a: 1\n{{ toYaml .Values.x }}\nb: 1\n"), (2, Cause::Template));
    assert!(matches!(fault("a: \"{{ request.name }}\"\n b: 1\n"), (2, Cause::Syntax(_))));
}

#[test]
fn bytes_that_are_not_text_and_text_that_would_be_dropped_are_refused() {
    assert_eq!(fault(b"a: 1\nb: caf\xe9\n"), (2, Cause::Encoding));
    assert_eq!(fault("a: 1\n...\nb: 2\n"), (3, Cause::AfterEnd));
    assert!(matches!(fault("{\"a\": 1}\n{\"a\": 2}\n{\"a\": }"), (3, Cause::Syntax(_))));
}

#[test]
fn documents_past_a_limit_are_refused() {
    let nested = |depth: usize, key| format!("{{{key}: {}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    for key in ["a", "\"a\""] {
        assert!(manifest::read(nested(MAX_DEPTH, key).as_bytes()).is_ok());
        assert_eq!(fault(nested(MAX_DEPTH + 1, key)).1, Cause::TooDeep);
        assert_eq!(fault(nested(100_000, key)).1, Cause::TooDeep);
    }
    let chain =
        |item: fn(usize) -> String| (1..200).fold("a0: &a0 [x]\n".to_owned(), |text, level| text + &item(level));
    assert_eq!(fault(chain(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))).1, Cause::TooDeep);
    assert_eq!(
        fault(chain(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))).1,
        Cause::TooManyAliases
    );
    assert_eq!(fault("a".repeat(MAX_DOCUMENT_BYTES + 1)).1, Cause::TooLarge);
}

#[test]
fn values_are_written_in_kubectls_layout() {
    let long = "word ".repeat(30) + "end";
    let value =
        json!({"spec": {"rules": [{"host": "a", "on": "0644"}], "script": "a\n  b\n", "none": {}, "long": long}});
    let expected = format!(
        "spec:\n  long: {long}\n  none: {{}}\n  rules:\n  - host: a\n    \"on\": \"0644\"\n  script: |\n    a\n      b\n"
    );
    assert_eq!(manifest::to_yaml(&value), expected);
}
