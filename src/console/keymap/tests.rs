use std::fmt::Write;

use super::*;

#[test]
fn every_default_key_is_readable_and_no_two_bindings_collide() {
    let Keymap(all) = Keymap::default();
    for (index, (binding, chords)) in all.iter().enumerate() {
        assert_eq!(chords.len(), binding.keys.len(), "{}", binding.id);
        for (other, others) in &all[..index] {
            assert_ne!(binding.id, other.id);
            let rivals = binding.place == other.place && binding.applies.is_none() && other.applies.is_none();
            assert!(!rivals || !chords.iter().any(|chord| others.contains(chord)), "{} and {}", binding.id, other.id);
        }
    }
}

#[test]
fn a_key_that_the_user_moves_leaves_its_old_action() {
    let keymap = Keymap::with(&[("sort".into(), Keys::One("u".into()))].into()).unwrap();
    assert_eq!((keymap.key("sort"), keymap.key("unhealthy")), ("u".into(), "(no key for unhealthy)".into()));
    assert!(Keymap::with(&[("srot".into(), Keys::One("u".into()))].into()).err().unwrap().contains("\"srot\""));
}

/// `UPDATE_DOCS=1 cargo test --lib keymap` writes the page.
#[test]
fn the_key_reference_is_what_the_keymap_gives() {
    let mut page = String::from(
        "# Keys\n\n`?` shows this list in the console. The action's name is what [the settings](settings.md) use to \
         change its keys.\nA read-only context refuses the actions marked *writes*. This page is generated from the \
         keymap: `UPDATE_DOCS=1 cargo test --lib keymap`.\n",
    );
    for (Place(heading), entries) in Keymap::default().sections(&[]) {
        write!(page, "\n## {heading}\n\n| Keys | Does | Action |\n|---|---|---|\n").unwrap();
        for (keys, binding) in entries {
            let writes = if binding.writes { " (*writes*)" } else { "" };
            writeln!(page, "| `{}` | {}{writes} | `{}` |", keys.join("` `"), binding.help, binding.id).unwrap();
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run UPDATE_DOCS=1 cargo test --lib keymap");
}
