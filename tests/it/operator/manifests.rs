//! Manifests in their shapes and schema forms, and the `manifest` command.

use kubeapps_tui::operator::ManifestData;
use serde_json::{Value, json};

use super::rig::{Board, cluster};
use crate::support::{Home, real_crds, run, until};

fn accepted(objects: &str) {
    cluster().try_kubectl(&["create", "--dry-run=server", "-f", "-"], objects).success();
}

fn with_schema(schema: Value) -> Result<ManifestData, String> {
    let kinds = json!([{ "kind": "Tree", "scope": "Namespaced", "versions": [{ "name": "v1", "schema": schema }] }]);
    let spec = json!({ "appName": "trees", "group": "trees.example.com", "kinds": kinds });
    ManifestData::from_object(&json!({ "apiVersion": "apps.grafana.com/v1", "spec": spec }))
        .map_err(|error| error.to_string())
}

#[test]
fn the_three_forms_of_a_schema_mean_the_same() {
    let spec = json!({ "type": "object", "properties": { "height": { "type": "integer" } } });
    let whole = json!({ "type": "object", "properties": { "spec": spec } });
    let components = json!({ "spec": { "$ref": "#/components/schemas/Size" }, "Size": spec });
    for form in [
        json!({ "spec": spec }),
        json!({ "openAPIV3Schema": whole }),
        json!({ "openapi": "3.0.0", "components": { "schemas": components } }),
    ] {
        assert_eq!(*with_schema(form).unwrap().kinds[0].versions[0].schema.as_crd_schema(), whole);
    }
}

#[test]
fn openapi_that_a_crd_would_refuse_is_brought_into_its_form() {
    let to = |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") });
    let node = json!({ "type": "object", "additionalProperties": false, "properties": {
        "next": to("Node"),
        "either": { "oneOf": [to("Leaf"), { "type": "string" }] },
        "both": { "allOf": [to("Leaf"), { "type": "object", "properties": { "age": { "type": ["integer", "null"], "exclusiveMinimum": 0 } } }] },
        "tags": { "type": "array", "uniqueItems": true, "readOnly": true },
    } });
    let leaf = json!({ "type": "object", "properties": { "colour": { "type": "string", "const": "green" } } });
    let crd = with_schema(json!({ "spec": to("Node"), "Node": node, "Leaf": leaf })).unwrap().crds().remove(0);
    accepted(&crd.to_string());
    let both = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["both"]["properties"];
    assert_eq!((&both["colour"]["enum"], &both["age"]["nullable"]), (&json!(["green"]), &json!(true)));
}

#[test]
fn the_fields_of_unions_and_of_maps_of_anything_are_stored() {
    let with = |field: &str| json!({ "type": "object", "properties": { field: { "type": "string" } } });
    let spec = json!({ "type": "object", "x-kubernetes-patch-strategy": "merge", "properties": {
        "either": { "type": "object", "oneOf": [with("leaf"), with("needle")] },
        "notes": { "type": "object", "additionalProperties": { "type": "object" } },
    } });
    let crd = with_schema(json!({ "spec": spec }))
        .unwrap()
        .crds()
        .remove(0)
        .to_string()
        .replace("trees.example", "kept.example");
    cluster().try_kubectl(&["apply", "--server-side", "-f", "-"], &crd).success();
    let spec = json!({ "either": { "leaf": "green" }, "notes": { "soil": { "wet": true }, "age": 7 } });
    let tree =
        json!({ "apiVersion": "kept.example.com/v1", "kind": "Tree", "metadata": { "name": "a" }, "spec": spec });
    let args = ["create", "--validate=false", "--dry-run=server", "-o", "jsonpath={.spec}", "-f", "-"];
    let stored = until("it is served", || {
        serde_json::from_str::<Value>(&cluster().try_kubectl(&args, &tree.to_string()).stdout).ok()
    });
    assert_eq!(stored, spec);
}

#[test]
fn selectable_fields_are_accepted_whether_or_not_the_versions_share_them_or_their_schema() {
    let version = |name: &str, further: &str, fields: &[&str]| {
        let text = json!({ "type": "string" });
        let spec = json!({ "type": "object", "properties": { "a": text, "b": text, further: text } });
        json!({ "name": name, "schema": { "spec": spec }, "selectableFields": fields })
    };
    let (one, two) = (&["spec.a"][..], &["spec.a", "spec.b"][..]);
    for (further, first, second) in
        [("c", one, one), ("c", one, two), ("c", &[], one), ("d", one, one), ("d", two, two)]
    {
        let versions = [version("v1", "c", first), version("v2", further, second)];
        let kinds = json!([{ "kind": "Pick", "scope": "Cluster", "versions": versions }]);
        let spec = json!({ "appName": "picks", "group": "picks.example.com", "kinds": kinds });
        let manifest = ManifestData::from_object(&json!({ "apiVersion": "apps.grafana.com/v1", "spec": spec }));
        accepted(&manifest.unwrap().crds()[0].to_string());
    }
}

#[test]
fn references_that_multiply_or_lead_nowhere_are_refused() {
    let level =
        |n: usize| json!({ "properties": { "a": { "$ref": format!("L{n}") }, "b": { "$ref": format!("L{n}") } } });
    let mut schema = Value::from_iter((0..25).map(|n| (format!("L{n}"), level(n + 1))));
    schema["spec"] = level(0);
    assert!(with_schema(schema.clone()).unwrap_err().contains("refers to L25, which it lacks"));
    schema["L25"] = json!({ "type": "string" });
    assert!(with_schema(schema).unwrap_err().contains("has more than 50000 parts"));
}

#[test]
fn the_sdks_own_manifests_load_and_the_server_takes_their_crds_and_roles() {
    let Some(Ok(files)) = real_crds().map(|crds| crds.with_file_name("samples").join("app-manifests").read_dir())
    else {
        return eprintln!("skipped: there are no samples beside KUBEAPPS_TEST_CRDS");
    };
    let files = Vec::from_iter(files.map(|file| file.unwrap().path().display().to_string()));
    assert!(!files.is_empty());
    for file in &files {
        assert!(run(&["manifest", "validate", file]).success().contains("is valid"));
        accepted(&run(&["manifest", "crds", file, "--webhook-service=apps/hooks"]).success());
        accepted(&run(&["manifest", "rbac", file]).success());
    }
}

#[test]
fn validate_names_the_line_and_the_remedy_of_each_fault() {
    let (home, manifest) = (Home::new(), include_str!("../../../assets/app/noticeboard.yaml"));
    let line = |text: &str| manifest.lines().position(|line| line.contains(text)).unwrap() + 1;
    for (right, wrong, expected) in [
        (
            "admission: &",
            "admision: &",
            format!(
                ":{}: error: spec.versions[0].kinds[0].admision is not a known field; did you mean `admission`?",
                line("admission: &")
            ),
        ),
        (
            "[.spec.level]",
            "[.spec.size]",
            format!(
                ":{}: error: spec.versions[0].kinds[0].selectableFields[0] names .spec.size",
                line("[.spec.level]")
            ),
        ),
        ("[.spec.level]", "[.spec.level, spec.level]", "names .spec.level, which is named twice".into()),
        ("jsonPath: .spec.level", "jsonPath: spec.level", "additionalPrinterColumns[0].jsonPath must".into()),
        ("pattern:", "patern:", "has `patern` in place of `pattern` (at spec.message.language)".into()),
        ("required: [text]", "required: true", "needs a list for `required` (at spec)".into()),
        ("default: info", "default: low", "has the default \"low\", which must be one of".into()),
        ("- name: v2", "- name: v1", "repeats Notice v1".into()),
        ("upperAscii()", "upperAscii(", "kinds.Notice.routes[1]".into()),
        ("moves:", "move:", "unknown field `move`".into()),
    ] {
        home.write("app.yaml", manifest.replacen(right, wrong, 1));
        let output = home.launch(&["manifest", "validate", "app.yaml"]).run();
        assert!(output.code() == 1 && output.stdout.contains(&expected), "{expected}\n{output:?}");
    }
    assert_eq!(home.launch(&["manifest", "validate", "absent.yaml"]).run().code(), 2);
}

#[test]
fn the_readers_role_opens_the_routes_and_no_writes() {
    let board = Board::new();
    cluster().apply(&board.home.launch(&["manifest", "rbac", "app.yaml"]).run().success());
    let rules = cluster().get(&["clusterrole", &format!("{}-reader", board.name)])["rules"].clone();
    let granted =
        Vec::from_iter(rules.as_array().unwrap().iter().map(|rule| json!([rule["resources"][0], rule["verbs"]])));
    assert_eq!(
        json!(granted),
        json!([["notices", ["get", "list", "watch"]], ["notices/banner", ["get"]], ["notices/summary", ["get"]]])
    );
}
