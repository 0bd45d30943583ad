use serde_json::{Value, json};

use super::Schema;
use crate::manifest::{self, FieldPath};

fn yaml(text: &str) -> Value {
    manifest::read(text.as_bytes()).unwrap().remove(0).value
}

fn problems(schema: Schema<'_>, value: &str) -> Vec<String> {
    schema.check(&yaml(value)).iter().map(ToString::to_string).collect()
}

fn crd() -> Value {
    yaml(
        r"
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          spec:
            type: object
            required: [size, colour]
            properties:
              size: {type: integer, minimum: 1, maximum: 10, exclusiveMaximum: true}
              colour: {type: string, enum: [red, blue], default: red, description: Its paint.}
              code: {type: string, pattern: '^[a-z]+$', maxLength: 3}
              port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
              notes: {type: array, items: {type: string, nullable: true}}
              tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: boolean}}}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              source:
                type: object
                properties: {git: {type: string}, oci: {type: string}}
                oneOf: [{required: [git]}, {required: [oci]}]
",
    )
}

fn document() -> Value {
    let to = |name: &str| json!({ "$ref": format!("#/components/schemas/io.k8s.api.{name}") });
    json!({ "components": { "schemas": {
        "io.k8s.api.Pod": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{ "group": "", "version": "v1", "kind": "Pod" }],
            "properties": { "containers": { "type": "array", "items": { "allOf": [to("Container")], "default": {} } } },
        },
        "io.k8s.api.Container": { "type": "object", "required": ["name"], "properties": {
            "name": { "type": "string", "default": "" },
            "limits": { "type": "object", "additionalProperties": to("Quantity") },
            "raw": { "allOf": [to("Raw")], "description": "Anything." },
            "looped": to("Loop"),
        } },
        "io.k8s.api.Quantity": { "oneOf": [{ "type": "string" }, { "type": "number" }] },
        "io.k8s.api.Raw": { "type": "object", "description": "Bytes." },
        "io.k8s.api.Loop": to("Loop"),
    } } })
}

#[test]
fn what_the_server_accepts_has_no_problems() {
    let object = "{apiVersion: a/v1, kind: A, metadata: {name: a, creationTimestamp: null}, spec: {size: 9, code: null,
        port: http, notes: [null], extra: {b: 1}, template: {apiVersion: v1, kind: Pod, spec: {}}, source: {git: a}}}";
    assert_eq!(problems(Schema::in_crd(&crd(), "v1").unwrap(), object), [""; 0]);
}

#[test]
fn each_problem_names_its_field_and_what_would_be_right() {
    let object =
        "{metadata: {labels: {a: true}}, spec: {szie: 1, colour: green, code: ABCD, port: 1.5, tags: [a, null, a],
        extra: {a: 1}, template: {kind: Pod, metadata: {nmae: a}}, source: {git: a, oci: b}}}";
    let expected = [
        "metadata.labels.a must be a string, not a boolean",
        "spec.size is required",
        "spec.code must have at most 3 characters",
        "spec.code must match ^[a-z]+$",
        r#"spec.colour must be one of "red", "blue""#,
        "spec.extra.a must be a boolean, not an integer",
        "spec.port must be an integer or a string, not a number",
        "spec.source must fit exactly one of its 2 forms (git | oci), and fits 2",
        "spec.szie is not a known field; did you mean `size`?",
        "spec.tags[1] must be a string, not null",
        "spec.tags[2] must not repeat an earlier item's value",
        "spec.template.apiVersion is required",
        "spec.template.metadata.nmae is not a known field; did you mean `name`?",
    ];
    let crd = crd();
    let schema = Schema::in_crd(&crd, "v1").unwrap();
    assert_eq!(problems(schema, object), expected);
    assert_eq!(problems(schema, "spec: {size: 10}"), ["spec.size must be less than 10"]);
    assert_eq!(problems(schema, "spec: {size: 0}"), ["spec.size must be at least 1"]);
}

#[test]
fn references_are_followed_and_a_zero_default_does_not_fill_a_required_field() {
    let document = document();
    let pod = Schema::in_document(&document, "v1", "Pod").unwrap();
    assert_eq!(
        problems(pod, "containers: [{limits: {cpu: 1, memory: 1Gi, gpu: [1]}, raw: {a: 1}, looped: {b: 2}}]"),
        ["containers[0].name is required", "containers[0].limits.gpu must be a string or a number, not a list"]
    );
}

#[test]
fn a_path_leads_to_a_fields_description_choices_and_properties() {
    let (crd, document) = (crd(), document());
    let colour = Schema::in_crd(&crd, "v1").unwrap().at(&FieldPath::parse("spec.colour")).unwrap();
    assert_eq!((colour.description(), colour.choices().len()), (Some("Its paint."), 2));
    let pod = Schema::in_document(&document, "v1", "Pod").unwrap();
    assert_eq!(pod.at(&FieldPath::parse("containers[3].raw")).unwrap().description(), Some("Anything."));
    let names = Vec::from_iter(pod.properties().into_iter().map(|(name, _)| name));
    assert_eq!(names, ["apiVersion", "containers", "kind", "metadata"]);
    assert!(pod.at(&FieldPath::parse("containers[0].image")).is_none());
}
