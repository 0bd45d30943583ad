//! Finds what a kustomization would put into Secrets, even where it does not build.

use std::path::Path;

use serde_json::Value;

use crate::{
    delivery::{secrets::Secrets, source::tree::Tree},
    manifest,
};

/// A patch is a text in a file, and may itself stand in a plugin's text.
const NESTING_LIMIT: usize = 3;

pub(super) fn of_kustomization(files: &Tree) -> Secrets {
    let mut search = Search { files, found: Secrets::default() };
    for file in files.files_under(Path::new("")) {
        let content = files.read(file).unwrap_or_default();
        search.text(file.parent().unwrap_or(file), &String::from_utf8_lossy(&content), 0);
    }
    search.found
}

struct Search<'a> {
    files: &'a Tree,
    found: Secrets,
}

impl Search<'_> {
    fn text(&mut self, folder: &Path, text: &str, depth: usize) {
        if depth > NESTING_LIMIT || !["Secret", "secret", "stringData"].iter().any(|word| text.contains(word)) {
            return;
        }
        match manifest::read(text.as_bytes()) {
            Ok(documents) => documents.iter().for_each(|document| self.value(folder, &document.value, depth)),
            Err(_) => {
                let values = text.split(['\n', ',']).map(|part| part.rsplit(": ").next().unwrap_or(part));
                values.for_each(|value| self.found.add(value.trim_matches([' ', '"', '\'', '*', '&', '!', '{', '}'])));
            }
        }
    }

    fn value(&mut self, folder: &Path, value: &Value, depth: usize) {
        if value["kind"] == "Secret" {
            self.found.add_all(&value["data"]);
        }
        self.found.add_all(&value["stringData"]);
        let is_for_secret = value["target"]["kind"] == "Secret";
        let steps =
            value["patch"].as_str().filter(|_| is_for_secret).and_then(|text| manifest::read(text.as_bytes()).ok());
        for document in steps.iter().flatten() {
            items(&document.value).for_each(|step| self.found.add_all(&step["value"]));
            self.found.add_all(&document.value["data"]);
        }
        let plugin = Some(value).filter(|plugin| plugin["kind"] == "SecretGenerator");
        items(&value["secretGenerator"]).chain(plugin).for_each(|generator| self.generator(folder, generator));
        match value {
            Value::String(text) => self.text(folder, text, depth + 1),
            Value::Array(all) => all.iter().for_each(|item| self.value(folder, item, depth)),
            Value::Object(fields) => fields.values().for_each(|field| self.value(folder, field, depth)),
            _ => {}
        }
    }

    fn generator(&mut self, folder: &Path, generator: &Value) {
        let after_key = |pair: &str| pair.split_once('=').map_or(pair, |(_, value)| value).to_owned();
        let mut pairs: Vec<_> = items(&generator["literals"]).filter_map(Value::as_str).map(str::to_owned).collect();
        for file in items(&generator["envs"]).chain([&generator["env"]]).filter_map(Value::as_str) {
            let content = self.files.locate(folder, file).and_then(|path| self.files.read(&path)).unwrap_or_default();
            pairs.extend(String::from_utf8_lossy(&content).lines().map(str::to_owned));
        }
        pairs.iter().for_each(|pair| self.found.add(&after_key(pair)));
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
