//! Starting and leaving.

use nix::sys::signal::Signal;

use super::{namespace_with, open};
use crate::support::{Home, Program, Terminal, keys, program, until};

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    until("the terminal is as it was", || {
        let screen = terminal.screen();
        let mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        !(terminal.is_raw_mode()
            || screen.alternate_screen()
            || screen.hide_cursor()
            || screen.bracketed_paste()
            || mouse)
    });
}

#[test]
fn every_way_of_leaving_restores_the_terminal() {
    let namespace = namespace_with(&["one"]);
    let ways: [&dyn Fn(&Terminal); 5] = [
        &|terminal| terminal.send("q"),
        &|terminal| terminal.send(keys::ctrl('c')),
        &|terminal| terminal.signal(Signal::SIGTERM),
        &|terminal| terminal.signal(Signal::SIGHUP),
        &|terminal| terminal.signal(Signal::SIGINT),
    ];
    for leave in ways {
        let mut terminal = open(&Home::new(), &namespace, "cm", &[]);
        assert!(terminal.is_raw_mode());
        leave(&terminal);
        assert!(terminal.wait_exit().success());
        assert_restored(&terminal);
    }
}

#[test]
fn suspending_gives_the_terminal_back_and_continuing_draws_everything_again() {
    let namespace = namespace_with(&["birch"]);
    let terminal = open(&Home::new(), &namespace, "cm", &[]);
    let ways: [&dyn Fn(); 2] = [&|| terminal.send(keys::ctrl('z')), &|| terminal.signal(Signal::SIGTSTP)];
    for suspend in ways {
        suspend();
        assert_restored(&terminal);
        until("it is back", || {
            terminal.signal(Signal::SIGCONT);
            terminal.is_raw_mode() && terminal.text().contains("birch")
        });
    }
    terminal.send("y");
    terminal.wait_for("kind: ConfigMap");
}

#[test]
fn without_a_kubeconfig_the_sandbox_is_offered_and_shows_all_four_subjects() {
    if program(Program::ApiServer).and(program(Program::Etcd)).is_none() {
        return;
    }
    let home = Home::new();
    let mut terminal = home.launch(&[]).terminal();
    terminal.wait_for("Open the sandbox now?");
    terminal.send(keys::ENTER);
    terminal.wait_for("context sandbox");
    for (key, title) in [("2", "Applications"), ("3", "Ingress"), ("4", "Webhooks"), ("5", "Policies")] {
        terminal.send(key);
        terminal.wait_until(&format!("{title} has healthy and broken rows"), |screen| {
            screen.contains(&format!("╭ {title}"))
                && screen.contains('✗')
                && (screen.contains('✓') || screen.contains(" pass "))
        });
    }
    terminal.send("q");
    assert!(terminal.wait_exit().success());
    assert_eq!(home.path().join("tmp").read_dir().unwrap().count(), 0);
    assert!(!home.path().join(".kube").exists());
}
