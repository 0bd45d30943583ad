use fastrand::Rng;
use kubeapps_tui::manifest::{self, Document};
use serde_json::{Value, json};

use super::generate;
use crate::support::{Home, kubectl};

/// The `spec` of each object as kubectl reads it from `file`, or its complaint.
fn kubectl_reads(file: &[u8]) -> Result<Vec<Value>, String> {
    let home = Home::new();
    let path = home.write("in.yaml", file);
    let args = ["annotate", "--local", "-f", &path.to_string_lossy(), "-o", "json", "absent-"];
    let output = kubectl(&home.write("kubeconfig", ""), &args, "");
    if !output.status.success() {
        return Err(output.stderr);
    }
    let objects = serde_json::Deserializer::from_str(&output.stdout).into_iter::<Value>();
    Ok(objects.map(|object| object.expect("kubectl prints JSON")["spec"].take()).collect())
}

fn we_read(file: &[u8]) -> Vec<Value> {
    let objects = manifest::read(file).expect("the file is read").into_iter().flat_map(Document::into_objects);
    objects.map(|mut object| object.value["spec"].take()).collect()
}

#[test]
fn generated_documents_read_as_kubectl_reads_them() {
    let mut random = Rng::with_seed(7);
    let documents: Vec<String> = (0..1500).map(|_| generate::document(&mut random)).collect();
    let file = documents.join("---\n");
    let (ours, theirs) = (we_read(file.as_bytes()), kubectl_reads(file.as_bytes()).unwrap());
    assert_eq!((ours.len(), theirs.len()), (documents.len(), documents.len()));
    for (document, (ours, theirs)) in documents.iter().zip(ours.iter().zip(&theirs)) {
        assert_eq!(ours, theirs, "{document}");
    }
}

#[test]
fn files_as_people_save_them_read_as_kubectl_reads_them() {
    let mut random = Rng::with_seed(8);
    let clean: String = (0..20).map(|_| generate::document(&mut random) + "--- # next\n\n# nothing\n---\n").collect();
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let object = r#"{"apiVersion": "v1", "kind": "Sample", "spec": [1.0, 1e3, "on", "\ud83d\ude00\/"]}"#;
    let files = [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}---\n{clean}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("{object}\n\t{object}{object}").into_bytes(),
        format!("{object}\n---\n{clean}").into_bytes(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{object}, {object}]}}"#).into_bytes(),
        b"apiVersion: v1\nkind: SampleList\nitems:\n- spec: on\n".to_vec(),
        b"{apiVersion: v1, kind: Sample, spec: 010}".to_vec(),
        b"apiVersion: v1\nkind: Sample\nspec: |\n  no line end".to_vec(),
        b"apiVersion: v1\nkind: Sample\nspec:\t[a,\nb]\n...\n".to_vec(),
    ];
    for file in files {
        assert_eq!(we_read(&file), kubectl_reads(&file).unwrap(), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn what_kubectl_refuses_is_refused() {
    let faults = [
        ".inf", "{~: 1}", "{[a]: 1}", "{<<: 1}", "!!int a", "*none", "&a [*a]", "a\x01", "a: b", "\n\ta: b",
        "1\n--- x", "'a",
    ];
    for fault in faults {
        let file = format!("apiVersion: v1\nkind: Sample\nspec: {fault}\n");
        assert!(kubectl_reads(file.as_bytes()).is_err(), "{fault:?}");
        assert!(manifest::read(file.as_bytes()).is_err(), "{fault:?}");
    }
}

#[test]
fn what_is_written_reads_back_exactly_for_us_and_for_kubectl() {
    let mut random = Rng::with_seed(9);
    let mut values: Vec<Value> = (0..3000).map(|_| generate::value(&mut random, 0)).collect();
    values.push(json!({"k".repeat(2000): {"a": ["b\nc"]}}));
    let write = |spec| manifest::to_yaml(&json!({"apiVersion": "v1", "kind": "Sample", "spec": spec}));
    let documents: Vec<String> = values.iter().map(write).collect();
    for (value, document) in values.iter().zip(&documents) {
        assert_eq!(we_read(document.as_bytes()), std::slice::from_ref(value), "{document}");
        assert!(!document.contains(|character: char| character.is_control() && !"\n\t".contains(character)));
    }
    let theirs = kubectl_reads(documents.join("---\n").as_bytes()).unwrap();
    assert_eq!(theirs.len(), values.len());
    for ((value, theirs), document) in values.iter().zip(&theirs).zip(&documents) {
        assert_eq!(theirs, value, "{document}");
    }
}
