//! The `get` command.

use serde_json::{Value, json};

use super::rig::config_map;
use crate::support::{Home, Output, run, shared};

fn get(args: &[&str]) -> Output {
    Home::new().launch(&[&["get"], args].concat()).kubeconfig(shared().kubeconfig()).run()
}

#[test]
fn get_prints_the_rows_of_every_namespace_given_and_filters_them() {
    let (first, second) = (shared().namespace("get"), shared().namespace("get"));
    shared().apply(&format!("{}\n{}", config_map(&first, "alpha", "x"), config_map(&second, "beta", "x")));
    shared().kubectl(&["label", "cm", "-n", &second, "beta", "tier=web"]);
    let names = |more: &[&str]| {
        let rows: Vec<Value> =
            serde_json::from_str(&get(&[&["cm", "-n", &first, "-n", &second, "-o", "json"], more].concat()).success())
                .unwrap();
        assert!(
            rows.iter()
                .all(|row| row["kind"] == "ConfigMap" && row["health"] == "unknown" && row["findings"] == json!([]))
        );
        Vec::from_iter(rows.iter().map(|row| row["name"].as_str().unwrap().to_owned()))
    };
    assert_eq!(names(&[]).len(), 2);
    assert_eq!(names(&["-l", "tier in (web)"]), ["beta"]);
    assert_eq!(names(&["--filter", "ALP"]), ["alpha"]);
    let table = get(&["configmaps", "-n", &first]).success();
    assert_eq!(Vec::from_iter(table.split_whitespace().take(4)), ["NAMESPACE", "NAME", "DATA", "AGE"]);
}

#[test]
fn wrong_usage_exits_2_and_says_what_is_wrong() {
    for (output, expected) in [
        (get(&["nonsense"]), "no view or kind \"nonsense\""),
        (get(&["pods", "-l", "a in (b"]), "not a label selector"),
        (run(&["--theme", "dark", "get", "pods"]), "cannot stand before"),
        (run(&["--run", "nonsense"]), "no runnable \"nonsense\""),
        (run(&["--theme", "nonsense"]), "no theme \"nonsense\""),
        (run(&["get", "pods"]), "no kubeconfig"),
        (run(&[]), "--sandbox"),
        (Home::new().launch(&[]).kubeconfig(shared().kubeconfig()).run(), "needs a terminal"),
    ] {
        assert_eq!(output.code(), 2, "{expected}");
        assert!(output.stderr.contains(expected), "{expected}: {}", output.stderr);
    }
}

#[test]
fn it_runs_as_a_kubectl_plugin_and_prints_its_version_completions_and_manual() {
    let Some(kubectl) = crate::support::program(crate::support::Program::Kubectl) else { return };
    let home = Home::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kubeapps-tui"), home.path().join("kubectl-apps")).unwrap();
    let mut plugin = std::process::Command::new(kubectl);
    plugin.env_clear().env("PATH", home.path()).env("HOME", home.path());
    plugin.args(["apps", "get", "ns", "--kubeconfig"]).arg(shared().kubeconfig());
    assert!(Output::of(plugin, b"").success().contains("kube-system"));
    assert!(run(&["--version"]).success().contains(env!("CARGO_PKG_VERSION")));
    assert!(run(&["completions", "zsh"]).success().contains("--sandbox"));
    assert!(run(&["man"]).success().contains(".SH SUBCOMMANDS"));
}
