//! An operator at a console, in a namespace of the test's own.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::keys::{END, ENTER, ctrl};
use crate::support::{Home, Launch, Terminal, shared, until};

pub const INGRESS: &str = "
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: subject
  labels: {team: shop}
spec:
  rules:
  - host: first.test
  - host: second.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
";

pub const PASSED: &str = "dry run passed";

/// A namespace with one object, named `subject`, and a home for the consoles that edit it.
pub struct Desk {
    pub namespace: String,
    pub home: Home,
    kind: &'static str,
}

impl Desk {
    pub fn with(kind: &'static str, manifest: &str) -> Self {
        let namespace = shared().namespace("edit");
        shared().try_kubectl(&["apply", "-n", &namespace, "-f", "-"], manifest).success();
        Self { namespace, home: Home::new(), kind }
    }

    pub fn ingress() -> Self {
        Self::with("ingress", INGRESS)
    }

    pub fn launch(&self, args: &[&str]) -> Launch {
        self.home
            .launch(&[&["-n", &self.namespace, "--view", self.kind], args].concat())
            .kubeconfig(shared().kubeconfig())
    }

    /// A console that shows the object's row.
    pub fn console(&self) -> Terminal {
        ready(self.launch(&[]))
    }

    /// A console with the object in the editor.
    pub fn editor(&self) -> Terminal {
        let terminal = self.console();
        terminal.open();
        terminal
    }

    pub fn object(&self) -> Value {
        shared().get(&["-n", &self.namespace, self.kind, "subject"])
    }

    /// `kubectl VERB KIND subject ARGS`, as somebody else.
    pub fn kubectl(&self, verb: &str, args: &[&str]) {
        shared().kubectl(&[&["-n", &self.namespace, verb, self.kind, "subject"], args].concat());
    }

    /// Every file that the consoles have left, with its text.
    pub fn files(&self) -> Vec<(PathBuf, String)> {
        fn walk(path: &Path) -> Vec<(PathBuf, String)> {
            match path.read_dir() {
                Ok(entries) => entries.flatten().flat_map(|entry| walk(&entry.path())).collect(),
                Err(_) => vec![(path.to_owned(), std::fs::read_to_string(path).unwrap_or_default())],
            }
        }
        walk(self.home.path())
    }

    pub fn drafts(&self) -> Vec<(PathBuf, String)> {
        self.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|ending| ending == "json")).collect()
    }

    pub fn wait_for_draft(&self, text: &str) {
        until("the draft is on disk", || self.drafts().iter().any(|(_, draft)| draft.contains(text)));
    }
}

pub fn ready(launch: Launch) -> Terminal {
    let terminal = launch.terminal();
    terminal.wait_for("subject");
    terminal
}

/// What an operator does in the editor.
pub trait Editing {
    fn open(&self);
    /// Types at the end of the next line that holds `text`.
    fn append(&self, text: &str, typed: &str);
    /// Opens the review, and waits for its answer.
    fn review(&self, answer: &str) -> String;
    /// Reviews a change that passes, and applies it.
    fn save(&self);
    /// Waits until the cursor is at the start of `text`.
    fn wait_for_cursor_at(&self, text: &str);
}

impl Editing for Terminal {
    fn open(&self) {
        self.send("e");
        self.wait_for("line 1, column 1");
    }

    fn append(&self, text: &str, typed: &str) {
        self.send([&ctrl('f'), text, ENTER, END, typed].concat());
    }

    fn review(&self, answer: &str) -> String {
        self.send(ctrl('s'));
        self.wait_until(answer, |screen| screen.contains(answer) && screen.contains("Esc back"))
    }

    fn save(&self) {
        self.review(PASSED);
        self.send(ENTER);
        self.wait_for("✓ saved");
    }

    fn wait_for_cursor_at(&self, text: &str) {
        self.wait_until(&format!("the cursor is at {text:?}"), |_| {
            let screen = self.screen();
            let (row, column) = screen.cursor_position();
            let rest = screen.rows(column, text.len() as u16).nth(row.into());
            !screen.hide_cursor() && rest.as_deref() == Some(text)
        });
    }
}
