//! Editing where files stand in the cluster's place.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::edit::desk::{Editing, ready};
use crate::support::keys::ENTER;
use crate::support::{Home, Terminal};

const FILE: &str = "\
# the first
{apiVersion: v1, kind: Service, metadata: {name: other}}
---
kind: ConfigMap # kind first
apiVersion: v1
metadata: {name: subject}
data:
    # größer
    colour: red
---
# the end
";

fn editor(home: &Home) -> Terminal {
    let terminal = ready(home.launch(&["-f", "in", "--view", "configmaps"]));
    terminal.open();
    terminal.append("colour: red", "dish");
    terminal
}

#[test]
fn saving_changes_only_what_was_typed() {
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        let home = Home::new();
        let path = home.write("in/a.yaml", form(FILE));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        let terminal = editor(&home);
        terminal.review("writes in/a.yaml");
        terminal.send(ENTER);
        terminal.wait_for("✓ saved");
        assert_eq!(fs::read(&path).unwrap(), form(&FILE.replace("red", "reddish")));
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(home.path().join("in")).unwrap().count(), 1);
    }
}

#[test]
fn a_change_made_meanwhile_is_kept_or_asked_about() {
    let home = Home::new();
    let path = home.write("in/a.yaml", FILE);
    let terminal = editor(&home);
    terminal.review("writes in/a.yaml");
    let theirs = FILE.replace("other", "renamed").replace("red", "blue");
    home.write("in/a.yaml", &theirs);
    terminal.send(ENTER);
    terminal.wait_for("changed on disk meanwhile");
    assert_eq!(fs::read_to_string(&path).unwrap(), theirs);
    terminal.send("m");
    terminal.wait_for("writes in/a.yaml");
    terminal.send(ENTER);
    terminal.wait_for("✓ saved");
    assert_eq!(fs::read_to_string(&path).unwrap(), theirs.replace("blue", "reddish"));
}
