//! Objects for unit tests.

use serde_json::{Value, json};

use super::Application;

pub(super) fn yaml(text: &str) -> Value {
    crate::manifest::read(text.replace('\n', "\n ").as_bytes()).unwrap().remove(0).value
}

pub(super) fn application(name: &str, spec: &str) -> Application {
    let metadata = json!({ "name": name, "namespace": "shop", "uid": "u", "generation": 1 });
    Application::new(json!({ "metadata": metadata, "spec": yaml(spec) }))
}
