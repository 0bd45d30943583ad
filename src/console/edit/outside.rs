//! Hands the text to the operator's own editor, and takes it on to the review.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use tokio::process::Command;

use super::editor::Editor;
use super::review;
use crate::console::Console;
use crate::view::Tone;

/// What came back from the editor.
struct Returned {
    text: String,
    /// Why the text is not to be reviewed unseen.
    fault: Option<String>,
}

pub(super) fn begin(console: &mut Console) {
    let Some(text) = console.top::<Editor>().map(|editor| editor.buffer.text().to_owned()) else { return };
    console.lend_terminal(edit(text), |console, returned| {
        let Some(editor) = console.top_mut::<Editor>() else { return };
        let fault = match returned {
            Ok(Returned { text, fault }) => {
                editor.change(|editor| editor.buffer.set_text(&text));
                fault
            }
            Err(error) => Some(format!("cannot pass the text to the editor and back: {error}")),
        };
        let touched = editor.is_touched();
        if !touched {
            console.pop();
        }
        match fault {
            Some(fault) => console.notify(Tone::WARNING, fault),
            None if touched => review::begin(console),
            None => console.notify(Tone::Plain, "the text was not changed"),
        }
    });
}

/// The file is private and lies in a private folder, which goes afterwards with whatever the editor left beside it.
async fn edit(text: String) -> io::Result<Returned> {
    let folder =
        tempfile::Builder::new().prefix("kubeapps-tui-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    let (mut file, path) = tempfile::Builder::new().prefix("edit-").suffix(".yaml").tempfile_in(&folder)?.into_parts();
    file.write_all(text.as_bytes())?;
    drop(file);

    // The variable is a command line of the operator's. The path is an argument, and never part of the script.
    let named = ["KUBE_EDITOR", "EDITOR"].into_iter().filter_map(std::env::var_os).find(|name| !name.is_empty());
    let editor = named.unwrap_or_else(|| "vi".into());
    let script: OsString = [editor.as_os_str(), " \"$1\"".as_ref()].into_iter().collect();
    let status = Command::new("/bin/sh").arg("-c").arg(script).arg("sh").arg(&path).kill_on_drop(true).status().await?;

    let bytes = std::fs::read(&path)?;
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    let fault = match status.code() {
        Some(0) => damaged.then(|| "the editor saved bytes that are not UTF-8; they show as \u{fffd}".to_owned()),
        Some(127) => Some(format!("the editor {} was not found; set KUBE_EDITOR or EDITOR", editor.display())),
        _ => Some(format!("the editor {} ended with {status}; nothing was applied", editor.display())),
    };
    Ok(Returned { text: text.into_owned(), fault })
}
