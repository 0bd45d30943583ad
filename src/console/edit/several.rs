//! The review of several documents, which are applied in their order, each with its own result.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;

use super::editor::Editor;
use super::{SEVERAL, report};
use crate::console::Console;
use crate::console::keymap::Place;
use crate::console::pager::Pager;
use crate::console::screen::{Command, Look, Response, Screen};
use crate::findings::Health;
use crate::manifest::Document;
use crate::preflight::{Effect, Trial};
use crate::view::{Line, Page, Tone};

/// Lies on top of its [`Editor`].
pub(super) struct Several {
    pager: Pager,
    /// An answer counts only if it bears this ticket.
    ticket: u64,
    /// Nothing until the server has refused none of them.
    ready: Option<Vec<Trial>>,
    applying: bool,
}

impl Several {
    pub(super) fn can_apply(&self) -> bool {
        self.ready.is_some()
    }

    fn show(&mut self, page: Page) {
        self.pager = Pager::new(Box::new(Some(page)));
        self.pager.refresh();
    }
}

impl Screen for Several {
    fn places(&self) -> Vec<Place> {
        vec![SEVERAL, Place::MOVING]
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: Look) {
        self.pager.render(frame, area, look, false);
    }

    fn command(&mut self, command: Command) -> Response {
        match command {
            Command::Back if self.applying => Response::Done,
            Command::Back => Response::Close,
            _ => self.pager.command(command),
        }
    }

    fn refresh(&mut self) -> bool {
        self.pager.refresh()
    }
}

fn headed(console: &Console, health: Health, text: &str) -> Page {
    let mut page = Page::titled(format_args!("Several objects on {}", console.cluster().context()));
    page.push(report::headline(health, text));
    page
}

pub(super) fn begin(console: &mut Console, documents: Vec<Document>) {
    let Some(inspector) = console.top::<Editor>().map(|editor| Arc::clone(&editor.inspector)) else { return };
    let (ticket, page) = (fastrand::u64(..), headed(console, Health::Progressing, "Asking the server…"));
    console.push(Several { pager: Pager::new(Box::new(Some(page))), ticket, ready: None, applying: false });
    console.spawn(inspector.trials(documents), move |console, trials| {
        let (refused, total) = (trials.iter().filter(|trial| trial.effect == Effect::Refused).count(), trials.len());
        let mut page = match (refused, console.setup.keymap.key("apply-all")) {
            (0, key) => headed(console, Health::Ok, &format!("None was refused. {key} applies all {total}, in order.")),
            _ => headed(console, Health::Failing, &format!("{refused} of {total} were refused, so none is applied.")),
        };
        trials.iter().for_each(|trial| write_trial(&mut page, trial));
        if let Some(several) = console.top_mut::<Several>().filter(|several| several.ticket == ticket) {
            several.show(page);
            several.ready = (refused == 0).then_some(trials);
        }
    });
}

fn write_trial(page: &mut Page, trial: &Trial) {
    let words = match trial.effect {
        Effect::Creates => "would be created",
        Effect::Changes(_) => "exists, and would be changed",
        Effect::Nothing => "is there already",
        Effect::Refused => "is refused",
        Effect::Untried => "had no dry run",
    };
    page.heading(format_args!("{} {} {words}", trial.kind, trial.key));
    page.lines.extend(trial.problems.iter().map(report::problem));
    if let Effect::Changes(diff) = &trial.effect {
        page.lines.extend(trial.owner.as_deref().map(report::owned_by));
        page.diff(diff);
    }
}

/// A failure does not stop the rest. The draft goes only if all were applied.
pub(super) fn apply(console: &mut Console) {
    let Some(cluster) = console.find_mut::<Editor>().map(|editor| editor.cluster.clone()) else { return };
    let page = headed(console, Health::Progressing, "Applying…");
    let Some(several) = console.top_mut::<Several>() else { return };
    let Some(trials) = several.ready.take() else { return };
    several.applying = true;
    several.show(page);
    let work = async move {
        let (mut lines, mut failed) = (Vec::new(), 0);
        for trial in &trials {
            let (health, words) = match trial.apply(&cluster).await {
                Ok(_) if trial.effect == Effect::Nothing => (Health::Ok, "unchanged".to_owned()),
                Ok(warnings) if warnings.is_empty() => (Health::Ok, "applied".to_owned()),
                Ok(warnings) => (Health::Warning, format!("applied; {}", warnings.join("; "))),
                Err(error) => (Health::Failing, error.to_string()),
            };
            failed += usize::from(health == Health::Failing);
            lines.push(Line::marked(health).and(Tone::Plain, format!("{} {}: {words}", trial.kind, trial.key)));
        }
        (lines, failed)
    };
    console.commit(work, |console, (lines, failed)| {
        let mut page = match failed {
            0 => headed(console, Health::Ok, &format!("All {} were applied.", lines.len())),
            _ => headed(console, Health::Failing, &format!("{failed} of {} failed. The draft is kept.", lines.len())),
        };
        page.lines.extend(lines);
        if console.top::<Several>().is_some() {
            console.pop();
            if console.top::<Editor>().filter(|_| failed == 0).map(Editor::forget).is_some() {
                console.pop();
            }
        }
        console.show(Some(page));
    });
}
