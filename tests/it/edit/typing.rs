use super::desk::{Desk, Editing};
use crate::support::keys::{END, ENTER, ESC, ctrl};
use crate::support::until;

#[test]
fn find_go_to_line_and_next_problem_move_the_cursor() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    terminal.send([&ctrl('f'), ".TEST", ESC].concat());
    terminal.wait_for_cursor_at("apiVersion");
    terminal.send([&ctrl('f'), "host: ", ENTER].concat());
    terminal.wait_for_cursor_at("host: first");
    terminal.send(ctrl('n'));
    terminal.wait_for_cursor_at("host: second");

    terminal.append("team: shop", "\rteam: again");
    terminal.wait_for("metadata.labels.team is already set on line 5");
    terminal.send([&ctrl('g'), "2", ENTER].concat());
    terminal.wait_for_cursor_at("kind: Ingress");
    terminal.send(ctrl('t'));
    terminal.wait_for_cursor_at("team: again");
    terminal.send(ctrl('s'));
    terminal.wait_for("nothing to review yet");
}

#[test]
fn a_paste_keeps_its_shape_and_replace_asks_at_each_match() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    terminal.append("team: shop", "\x1b[200~\r    one: a.test\r    two: b.test\x1b[201~");
    terminal.send([&ctrl('r'), ".test", ENTER, ".example", ENTER, "yna"].concat());
    terminal.wait_for("3 replaced");
    terminal.save();
    let object = desk.object();
    assert_eq!(
        object["metadata"]["labels"],
        serde_json::json!({ "team": "shop", "one": "a.example", "two": "b.test" })
    );
    assert_eq!(object["spec"]["rules"][1]["host"], "second.example");
}

#[test]
fn the_objects_identity_cannot_be_edited() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    terminal.append("name: subject", "-2");
    terminal.wait_for("metadata.name must stay \"subject\"");
}

#[test]
fn random_keys_and_sizes_never_end_the_editor() {
    let desk = Desk::ingress();
    let (before, terminal) = (desk.object(), desk.editor());
    let keys = [
        "a",
        " ",
        ":",
        "世",
        "e\u{301}",
        "👩‍👩‍👧",
        "\r",
        "\t",
        "\x1b[Z",
        "\x7f",
        "\x1b[3~",
        "\x1b[A",
        "\x1b[B",
        "\x1b[C",
        "\x1b[D",
        "\x1b[H",
        "\x1b[F",
        "\x1b[5~",
        "\x1b[6~",
        "\x1b[1;2A",
        "\x1b[1;2C",
        "\x1a",
        "\x19",
        "\x18",
        "\x16",
        "\x0b",
        "\x17",
        "\x15",
        "\x1f",
        "\x14",
        "\x0e",
        "\x06a\r",
        "\x079\r",
        "\x1b[200~\t\x07x\r\x1b[201~",
        "\x1b[<0;9;5M",
        "\x1b[<32;30;9M",
        "\x1b[<65;9;5M",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for (round, (columns, rows)) in
        [(10, 3), (200, 60), (1, 1), (9, 7), (30, 12), (80, 24)].into_iter().cycle().take(18).enumerate()
    {
        terminal.resize(columns, rows);
        for _ in 0..40 {
            terminal.send((0..4).map(|_| random.choice(keys).unwrap()).collect::<String>());
        }
        terminal.send(format!("round{round}"));
        until("the round is in the draft", || {
            // Input that arrives together with a resize may wait for the next key.
            terminal.send(END);
            desk.drafts().iter().any(|(_, draft)| draft.contains(&format!("round{round}")))
        });
    }
    until("every step is undone", || {
        terminal.send(ctrl('z').repeat(200));
        desk.drafts().is_empty()
    });
    terminal.review("nothing to apply");
    assert_eq!(desk.object(), before);
}
