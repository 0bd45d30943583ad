//! Themes, keys, sizes and wide characters.

use serde_json::json;
use vt100::Color;

use super::{namespace_with, open, wait_selected};
use crate::support::{Home, Terminal, shared};

fn colours(terminal: &Terminal) -> Vec<Color> {
    let screen = terminal.screen();
    let cells = (0..40).flat_map(|row| (0..120).map(move |column| (row, column)));
    cells
        .filter_map(|(row, column)| screen.cell(row, column))
        .flat_map(|cell| [cell.fgcolor(), cell.bgcolor()])
        .collect()
}

#[test]
fn with_no_color_nothing_is_coloured_and_the_selection_still_shows() {
    let namespace = namespace_with(&["one"]);
    let launch = Home::new().launch(&["-n", &namespace, "--view", "cm"]).kubeconfig(shared().kubeconfig());
    let terminal = launch.env("NO_COLOR", "1").terminal();
    wait_selected(&terminal, "one");
    assert!(colours(&terminal).iter().all(|colour| *colour == Color::Default));
    assert!(terminal.screen().cell(4, 5).unwrap().inverse());
}

#[test]
fn the_users_own_theme_and_keys_are_used_and_show_in_the_help() {
    let (home, namespace) = (Home::new(), namespace_with(&["one"]));
    home.write(".config/kubeapps-tui/themes/mine.yaml", "version: 1\nextends: light\nstyles:\n  border: '#010203'\n");
    home.write(".config/kubeapps-tui/settings.yaml", "\u{feff}theme: mine\r\nkeys:\r\n  yaml: [f3]\r\n");
    let terminal = open(&home, &namespace, "cm", &[]);
    terminal.wait_for("F3 yaml");
    let colours = colours(&terminal);
    assert!(colours.contains(&Color::Rgb(1, 2, 3)) && colours.contains(&Color::Idx(231)));
    terminal.send("\x1bOR");
    terminal.wait_for("kind: ConfigMap");
    terminal.send("?/(yaml)\r");
    wait_selected(&terminal, "F3");
}

#[test]
fn damaged_settings_make_the_console_read_only_and_a_damaged_theme_is_named() {
    let (home, namespace) = (Home::new(), namespace_with(&["one"]));
    let start =
        || home.launch(&["-n", &namespace, "--view", "cm"]).kubeconfig(shared().kubeconfig()).size(200, 40).terminal();
    home.write(".config/kubeapps-tui/settings.yaml", "contexts: {sandbox: {readonly: true}}\n");
    start().wait_until("it is cautious", |screen| {
        screen.lines().next().is_some_and(|top| top.contains("read-only"))
            && screen.contains("settings.yaml")
            && screen.contains("`readonly`")
    });
    home.write(".config/kubeapps-tui/settings.yaml", "theme: mine\n");
    home.write(".config/kubeapps-tui/themes/mine.yaml", b"styles: {ok: gren}\n");
    start()
        .wait_until("it goes on", |screen| ["mine.yaml", "\"gren\"", "one"].iter().all(|text| screen.contains(text)));
}

#[test]
fn the_frame_stays_whole_around_wide_characters_at_every_size() {
    let namespace = shared().namespace("wide");
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "wide"}, "reason": "起動",
        "involvedObject": {"kind": "Pod", "namespace": namespace, "name": "p"}, "message": "日本語のメッセージ、".repeat(30),
    });
    shared().apply_in(&namespace, &event.to_string());
    let terminal = open(&Home::new(), &namespace, "events", &[]);
    for (columns, rows) in [(80, 24), (10, 3), (200, 60), (1, 1), (81, 25)] {
        terminal.resize(columns, rows);
        terminal.wait_until("the frame fits", |text| {
            let screen = terminal.screen();
            let edge = |row| screen.cell(row, columns - 1).map(|cell| cell.contents().to_owned()).unwrap_or_default();
            rows < 10
                || text.contains("日本語")
                    && edge(2) == "╮"
                    && edge(rows - 2) == "╯"
                    && (3..rows - 2).all(|row| edge(row) == "│")
        });
    }
}

#[test]
fn a_narrow_overview_keeps_every_count_and_sets_the_explanation_off_from_the_rows() {
    let namespace = shared().namespace("narrow");
    let backend = json!({"service": {"name": "absent", "port": {"number": 80}}});
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "broken"}, "spec": {"defaultBackend": backend}});
    shared().apply_in(&namespace, &ingress.to_string());
    let terminal = open(&Home::new(), &namespace, "overview", &[]);
    terminal.wait_for("1  ✗ 1 failing");
    terminal.send("/broken\r");
    terminal.resize(34, 24);
    terminal.wait_until("the count stands without its word", |screen| {
        let background = |row| terminal.screen().cell(row, 5).map(vt100::Cell::bgcolor);
        screen.contains("│ Ingress            1  ✗ 1      │")
            && background(21) == background(0)
            && background(19) != background(0)
    });
}
