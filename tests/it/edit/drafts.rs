use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use super::desk::{Desk, Editing, PASSED, ready};
use crate::support::keys::{ENTER, ESC};
use crate::support::{shared, until};

const OFFER: &str = "was not applied";

#[test]
fn a_draft_survives_a_killed_process_and_is_merged_with_what_changed_since() {
    let desk = Desk::ingress();
    let mut killed = desk.editor();
    killed.append("second.test", "ing");
    desk.wait_for_draft("second.testing");
    killed.signal(Signal::SIGKILL);
    killed.wait_exit();
    assert_eq!(desk.drafts()[0].0.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    desk.kubectl("label", &["since=yes"]);

    let terminal = desk.console();
    terminal.send("e");
    terminal.wait_for("+ │   - host: second.testing");
    terminal.send(ENTER);
    terminal.save();
    let object = desk.object();
    assert_eq!(object["spec"]["rules"][1]["host"], "second.testing");
    assert_eq!(object["metadata"]["labels"]["since"], "yes");
    assert_eq!(desk.drafts(), []);
}

#[test]
fn a_draft_survives_a_lost_connection_before_the_review_and_before_the_write() {
    let (desk, proxy) = (Desk::ingress(), shared().proxy());
    let terminal = ready(desk.launch(&[]).kubeconfig(proxy.kubeconfig()));
    terminal.open();
    terminal.append("second.test", "ing");
    proxy.refuse();
    terminal.review("could not be checked");
    proxy.restore();
    terminal.send(ENTER);
    terminal.wait_for(PASSED);

    proxy.refuse();
    terminal.send(ENTER);
    terminal.wait_for("may or may not have been applied");
    desk.wait_for_draft("second.testing");
    proxy.restore();
    terminal.send(ENTER);
    terminal.wait_for(PASSED);
    terminal.send(ENTER);
    terminal.wait_for("✓ saved");
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.testing");
}

#[test]
fn leaving_keeps_the_draft_until_it_is_discarded() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    terminal.append("second.test", "ing");
    terminal.send(ESC);
    terminal.wait_for("offers the draft again");
    terminal.send("e");
    terminal.wait_for(OFFER);
    terminal.send("d");
    assert!(!terminal.wait_for("line 1, column 1").contains("second.testing"));
    until("the draft is gone", || desk.drafts().is_empty());
}

#[test]
fn a_second_console_leaves_the_first_ones_draft_alone() {
    let desk = Desk::ingress();
    let first = desk.editor();
    first.append("second.test", "ing");
    desk.wait_for_draft("second.testing");
    let second = desk.editor();
    second.wait_for("another console is editing");
    second.append("team: shop", "ping");
    second.save();
    desk.wait_for_draft("second.testing");
    first.save();
    assert_eq!(desk.object()["metadata"]["labels"]["team"], "shopping");
}

#[test]
fn a_damaged_draft_is_reported_and_the_edit_goes_on() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    terminal.append("second.test", "ing");
    terminal.send(ESC);
    terminal.wait_for("offers the draft again");
    let (path, draft) = desk.drafts().remove(0);
    std::fs::write(path, &draft[..draft.len() / 2]).unwrap();
    terminal.send("e");
    terminal.wait_for("a damaged draft was set aside");
    terminal.append("second.test", "ed");
    terminal.save();
}

#[test]
fn without_a_usable_state_folder_the_screen_says_so_and_the_edit_still_works() {
    let desk = Desk::ingress();
    let terminal = ready(desk.launch(&[]).env("XDG_STATE_HOME", desk.home.write("a-file", "")));
    terminal.open();
    terminal.append("second.test", "ing");
    terminal.wait_for("The draft cannot be saved");
    terminal.review(PASSED);
    terminal.send(ENTER);
    terminal.wait_for("saved Ingress");
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.testing");
}
