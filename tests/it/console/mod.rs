//! The console, as the real binary in a pseudo-terminal.

mod browsing;
mod journal;
mod looks;
mod reports;
mod runners;
mod start;

use crate::cluster::rig::config_map;
use crate::support::{Home, Terminal, keys, shared};

/// A new namespace with ConfigMaps of these names.
pub fn namespace_with(names: &[&str]) -> String {
    let namespace = shared().namespace("console");
    shared().apply(&Vec::from_iter(names.iter().map(|name| config_map(&namespace, name, "x").to_string())).join("\n"));
    namespace
}

/// The console on the shared cluster, once the view has loaded.
pub fn open(home: &Home, namespace: &str, view: &str, more: &[&str]) -> Terminal {
    let terminal =
        home.launch(&[&["-n", namespace, "--view", view], more].concat()).kubeconfig(shared().kubeconfig()).terminal();
    terminal.wait_until("the view has loaded", |screen| {
        screen.contains("connected")
            && screen.contains("? help")
            && !screen.contains("loading")
            && (view == "overview") == screen.contains("╭ Overview")
    });
    terminal
}

/// Types a command at the `:` prompt.
pub fn go(terminal: &Terminal, command: &str) {
    terminal.send([":", command, keys::ENTER].concat());
}

#[track_caller]
pub fn wait_for_row(terminal: &Terminal, parts: &[&str]) {
    let found = |screen: &str| screen.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    terminal.wait_until(&format!("a row has {parts:?}"), found);
}

#[track_caller]
pub fn wait_selected(terminal: &Terminal, text: &str) {
    wait_for_row(terminal, &["│›", text]);
}
