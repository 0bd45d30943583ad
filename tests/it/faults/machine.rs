//! Faults of the operator's own machine. None loses a draft unasked.

use nix::sys::signal::Signal;

use crate::console::{namespace_with, open, wait_for_row, wait_selected};
use crate::edit::desk::{Desk, Editing, PASSED, ready};
use crate::support::keys::{ENTER, ESC, ctrl};
use crate::support::{Home, Terminal, shared, until};

const LOSS: &str = "kept only in memory";

#[test]
fn a_full_or_read_only_state_folder_is_named_and_the_draft_is_kept_in_memory_until_it_is_applied() {
    for (mount, cause) in [
        ("mount -t tmpfs -o size=64k tmpfs state; cat /dev/zero > state/filler 2> /dev/null || true", "No space left"),
        ("mount -t tmpfs -o ro tmpfs state", "Read-only file system"),
    ] {
        let desk = Desk::ingress();
        let launch = desk.launch(&[]).env("XDG_STATE_HOME", desk.home.path().join("state")).size(200, 40);
        let Some(launch) = launch.with_mounts(&format!("mkdir state; {mount}")) else { return };
        let mut terminal = ready(launch);
        terminal.open();
        terminal.append("second.test", "ing");
        wait_for_row(&terminal, &["The draft cannot be saved", cause]);
        terminal.send(ctrl('c'));
        terminal.wait_for(LOSS);
        terminal.send("n");
        terminal.review(PASSED);
        terminal.send(ENTER);
        wait_for_row(&terminal, &["not in the journal", cause]);
        assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.testing");
        terminal.send("q");
        assert!(terminal.wait_exit().success());
    }
}

#[test]
fn every_way_of_quitting_in_the_middle_of_an_edit_keeps_the_draft() {
    let desk = Desk::ingress();
    let ways: [&dyn Fn(&Terminal); 3] =
        [&|terminal| terminal.send(ctrl('c')), &|terminal| terminal.signal(Signal::SIGTERM), &|terminal| {
            terminal.signal(Signal::SIGHUP)
        }];
    let (mut terminal, mut host) = (desk.editor(), "second.test".to_owned());
    for leave in ways {
        terminal.append("second.test", "s");
        host.push('s');
        terminal.wait_for(&host);
        leave(&terminal);
        assert!(terminal.wait_exit().success());
        terminal = desk.console();
        terminal.send("e");
        terminal.wait_for(&format!("+ │   - host: {host}"));
        terminal.send(ENTER);
    }
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.test");
    terminal.save();
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], host);
}

#[test]
fn quitting_asks_before_a_secrets_draft_is_lost_even_under_another_question() {
    let desk = Desk::with("secrets", "{apiVersion: v1, kind: Secret, metadata: {name: subject}, stringData: {a: old}}");
    let mut terminal = desk.editor();
    terminal.append("a: old", "er");
    terminal.send(ESC);
    terminal.wait_for("in memory only, until you quit");
    terminal.send("q");
    terminal.wait_for(LOSS);
    terminal.send(["n", &ctrl('d')].concat());
    terminal.wait_for("Delete");
    terminal.send(ctrl('c'));
    terminal.wait_for(LOSS);
    terminal.send(ctrl('c'));
    assert!(terminal.wait_exit().success());
    assert_eq!(desk.object()["data"]["a"], "b2xk");
}

#[test]
fn two_consoles_share_a_journal_and_only_one_runs_a_writer_until_it_quits() {
    let (home, namespace) = (Home::new(), namespace_with(&["left", "right"]));
    let writer = format!("ingress-gateway:{namespace}/edge");
    let holder = || {
        shared().get(&["leases", "-n", &namespace])["items"][0]["spec"]["holderIdentity"]
            .as_str()
            .map(str::to_owned)
            .filter(|holder| !holder.is_empty())
    };
    let mut first = open(&home, &namespace, "configmaps", &["--run", &writer]);
    let first_holder = until("the first holds the Lease", holder);
    let second = open(&home, &namespace, "configmaps", &["--run", &writer]);
    for (terminal, name) in [(&first, "left"), (&second, "right")] {
        terminal.send(format!("/{name}\r"));
        wait_selected(terminal, name);
        terminal.send(ctrl('d'));
        terminal.wait_for("Enter delete");
    }
    [&first, &second].into_iter().for_each(|terminal| terminal.send(ENTER));
    [&first, &second].into_iter().for_each(|terminal| drop(terminal.wait_for("deleted ConfigMap")));
    second.send("J");
    ["left", "right"].into_iter().for_each(|name| wait_for_row(&second, &["deleted", &format!("{namespace}/{name}")]));

    second.send("6/ingress-gateway\r");
    wait_selected(&second, "waiting");
    assert_eq!(holder().as_ref(), Some(&first_holder));
    first.send("q");
    assert!(first.wait_exit().success());
    until("the second takes over", || holder().is_some_and(|now| now != first_holder));
}

#[test]
fn a_console_that_starts_in_a_tiny_terminal_takes_keys_and_keeps_a_draft() {
    let desk = Desk::ingress();
    let terminal = desk.launch(&[]).size(10, 3).terminal();
    until("it has the terminal", || terminal.is_raw_mode());
    terminal.resize(120, 40);
    terminal.wait_for("subject");
    terminal.open();
    terminal.resize(10, 3);
    terminal.append("second.test", "ing");
    desk.wait_for_draft("second.testing");
    terminal.resize(120, 40);
    terminal.save();
}
