//! The Runners view.

use super::{go, namespace_with, open, wait_for_row, wait_selected};
use crate::cluster::rig::config_map;
use crate::support::{Home, TestCluster, keys, shared, until};

/// How many watches of PodTemplates, which nothing else watches, the server is serving.
fn open_watches(server: &TestCluster) -> u32 {
    let metrics = server.kubectl(&["get", "--raw", "/metrics"]);
    let ours = |line: &&str| {
        ["apiserver_longrunning_requests{", r#"resource="podtemplates""#, r#"verb="WATCH""#]
            .iter()
            .all(|part| line.contains(part))
    };
    metrics.lines().filter(ours).map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
}

#[test]
fn adding_a_watch_opens_one_on_the_server_and_stopping_or_removing_closes_it() {
    let server = TestCluster::bare();
    let terminal = Home::new().launch(&["--view", "runners"]).kubeconfig(server.kubeconfig()).terminal();
    terminal.wait_for("connected");
    assert_eq!(open_watches(&server), 0);
    terminal.send("awatch:podtemplates\r");
    for (key, state, watches) in [("", "running", 1), ("s", "stopped", 0), ("s", "running", 1), ("r", "running", 1)] {
        terminal.send(key);
        wait_for_row(&terminal, &["│›", "watch:podtemplates", state]);
        until("the server agrees", || open_watches(&server) == watches);
    }
    terminal.send(keys::ENTER);
    terminal.wait_until("its log shows", |screen| screen.contains("Log") && screen.contains("live"));
    terminal.send("x");
    terminal.wait_for("removed watch:podtemplates");
    terminal.send("6");
    terminal.wait_until("it is gone", |screen| screen.contains("UPTIME") && !screen.contains("podtemplates"));
    until("the server agrees", || open_watches(&server) == 0);
}

#[test]
fn a_view_whose_watch_is_stopped_says_so_and_can_start_it() {
    let namespace = namespace_with(&["early"]);
    let terminal = open(&Home::new(), &namespace, "configmaps", &[]);
    terminal.send("6/watch:configmaps\r");
    wait_selected(&terminal, "watch:configmaps");
    terminal.send("s");
    wait_selected(&terminal, "stopped");
    shared().apply(&config_map(&namespace, "later", "x").to_string());
    go(&terminal, "cm");
    let screen = terminal.wait_until("it says so", |screen| {
        screen.contains("watch:configmaps is not running") && screen.contains("early")
    });
    assert!(!screen.contains("later"));
    terminal.send("R");
    terminal.wait_until("it follows again", |screen| screen.contains("later") && !screen.contains("not running"));
}

#[test]
fn a_narrowed_watch_shows_its_scope_on_a_narrow_screen() {
    let namespace = namespace_with(&["early"]);
    let terminal = open(&Home::new(), &namespace, "configmaps", &[]);
    terminal.resize(80, 24);
    terminal.send("6/watch:configmaps\r");
    wait_for_row(&terminal, &["watch:configmaps", "running", &namespace]);
}
