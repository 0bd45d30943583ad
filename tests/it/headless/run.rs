//! `run` as a service: its log, its exits and its replicas.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::operator::rig::{Board, LOOPBACK, Running, cluster};
use crate::support::{Home, until};

#[test]
fn a_named_set_runs_with_a_log_in_json_until_it_is_terminated() {
    let home = Home::new();
    home.write(".config/kubeapps-tui/settings.yaml", "sets:\n  eyes: [watch:configmaps, watch:services]\n");
    let mut running = Running::start(&home, cluster().kubeconfig(), &["--set", "eyes", "-A"]);
    running.wait_for("watch:configmaps");
    running.wait_for("watch:services");
    running.terminate();
    let lines = Vec::from_iter(running.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|field| line[field].is_string())));
    assert!(lines.iter().any(|line| line["signal"] == "SIGTERM"));
}

#[test]
fn a_mistake_exits_2_before_anything_is_written_and_a_failed_runnable_exits_1() {
    let board = Board::new();
    for (more, cause) in
        [("nonsense", "there is no runnable"), ("operator:absent.yaml", "absent.yaml"), ("--read-only", "read-only")]
    {
        let output = board.home.launch(&["run", "operator:app.yaml", more]).kubeconfig(cluster().kubeconfig()).run();
        assert!(output.code() == 2 && output.stderr.contains(cause), "{output:?}");
    }
    let mut running = board.start(&["--webhook-certs=nowhere"]);
    assert_eq!(running.ended().code(), Some(1));
    assert!(running.log().contains("nowhere/tls.crt"));
    assert!(board.crd().is_null());
}

/// The holder, and a rival whose copy of the manifest lies elsewhere and names a column `Rival`.
fn replicas(board: &Board) -> (Running, Running) {
    let first = board.run();
    board.home.write("copy.yaml", board.manifest().replace("name: Level", "name: Rival"));
    let second =
        Running::start(&board.home, cluster().kubeconfig(), &["operator:copy.yaml", "-n", &board.name, LOOPBACK]);
    second.wait_for("is held by");
    assert!(!board.crd().to_string().contains("Rival"));
    (first, second)
}

#[test]
fn when_the_holder_is_killed_the_other_takes_over() {
    let board = Board::new();
    let (first, second) = replicas(&board);
    first.signal(Signal::SIGKILL);
    second.wait_for("with its webhooks");
    board.wait_until_enforced();
    assert!(board.crd().to_string().contains("Rival"));
}

#[test]
fn a_holder_that_was_frozen_past_its_lease_writes_no_more() {
    let board = Board::new();
    let (mut first, second) = replicas(&board);
    first.signal(Signal::SIGSTOP);
    second.wait_for("with its webhooks");
    board.wait_until_enforced();
    let taken_over = (board.webhooks(), board.crd()["spec"].clone());

    // It wakes up with something to write.
    board.home.write("app.yaml", board.manifest().replace("name: Level", "name: Stale"));
    first.signal(Signal::SIGCONT);
    until("it waits its turn", || {
        first.log().split_once("lost the Lease").is_some_and(|(_, later)| later.contains("is held by"))
    });
    first.terminate();
    assert_eq!((board.webhooks(), board.crd()["spec"].clone()), taken_over);
}
