//! The line under the text that asks what to find, what to replace and where to go.

use crossterm::event::Event;
use regex::{Regex, RegexBuilder};

use super::editor::Editor;
use crate::console::field::Field;
use crate::console::screen::Command;
use crate::manifest::Position;

pub(super) struct Bar {
    pub asking: Asking,
    pub field: Field,
    /// Where the cursor was, and returns to if the question is dropped.
    origin: usize,
}

pub(super) enum Asking {
    Find,
    Line,
    /// The text to be replaced.
    Old,
    /// The text to put in its place.
    New,
    /// Whether to replace the match at the cursor; this many have been.
    Each(usize),
}

/// What was last looked for.
#[derive(Default)]
pub(super) struct Search {
    pub pattern: Option<Regex>,
    /// Whether its matches are marked, as they are until the text is changed.
    pub lit: bool,
}

impl Bar {
    pub(super) fn sign(&self) -> &'static str {
        match self.asking {
            Asking::Find => "Find: ",
            Asking::Line => "Go to line: ",
            Asking::Old => "Replace: ",
            Asking::New => "Replace with: ",
            Asking::Each(_) => "Replace this one with: ",
        }
    }
}

impl Editor {
    pub(super) fn ask(&mut self, asking: Asking) {
        (self.search.lit, self.remark) = (false, None);
        self.bar = Some(Bar { asking, field: Field::default(), origin: self.buffer.cursor() });
    }

    pub(super) fn bar_input(&mut self, event: &Event) {
        let Some(bar) = self.bar.as_mut().filter(|bar| !matches!(bar.asking, Asking::Each(_))) else { return };
        if bar.field.input(event) && matches!(bar.asking, Asking::Find | Asking::Old) {
            // Finding forgives case until a capital is typed. Replacing never does.
            let (text, origin) = (bar.field.text(), bar.origin);
            let any_case = matches!(bar.asking, Asking::Find) && !text.contains(char::is_uppercase);
            let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(any_case).build();
            self.search.pattern = pattern.ok().filter(|_| !text.is_empty());
            self.buffer.go_to(origin);
            self.seek(|matches| matches.iter().position(|&start| start >= origin).unwrap_or(0));
        }
    }

    pub(super) fn bar_command(&mut self, command: Command) {
        let Some(mut bar) = self.bar.take() else { return };
        let is_empty = bar.field.text().is_empty();
        match (command, &bar.asking) {
            (Command::Back, &Asking::Each(count)) => self.end_replacing(count),
            (Command::Back, _) => {
                self.search.lit = false;
                self.buffer.go_to(bar.origin);
            }
            (Command::Enter, Asking::Find) if is_empty => self.go_to_match(true),
            (Command::Enter, Asking::Find) => self.seek_from_cursor(),
            (Command::Enter, Asking::Line) => match bar.field.text().trim().parse() {
                Ok(line) => self.go_to(Position { line, column: 1 }),
                Err(_) => self.remark = Some("not a line number".into()),
            },
            (Command::Enter, Asking::Old) if is_empty || self.match_from(0).is_none() => {
                self.remark = Some("no match".into())
            }
            (Command::Enter, Asking::Old) => {
                self.bar = Some(Bar { asking: Asking::New, field: Field::default(), ..bar })
            }
            (Command::Enter, Asking::New) => {
                bar.asking = Asking::Each(0);
                self.offer_match(bar, 0);
            }
            (Command::Move(step), Asking::Find) => {
                self.bar = Some(bar);
                self.go_to_match(step > 0);
            }
            _ => self.bar = Some(bar),
        }
    }

    /// To the next match or the previous one, round the ends.
    pub(super) fn go_to_match(&mut self, forward: bool) {
        let cursor = self.buffer.cursor();
        self.seek(|matches| match forward {
            true => matches.iter().position(|&start| start > cursor).unwrap_or(0),
            false => matches.iter().rposition(|&start| start < cursor).unwrap_or(matches.len() - 1),
        });
    }

    fn seek_from_cursor(&mut self) {
        let cursor = self.buffer.cursor();
        self.seek(|matches| matches.iter().position(|&start| start >= cursor).unwrap_or(0));
    }

    /// Goes to the start of the match that `pick` takes from all of them, if there are any.
    fn seek(&mut self, pick: impl FnOnce(&[usize]) -> usize) {
        (self.search.lit, self.remark) = (true, None);
        let Some(pattern) = &self.search.pattern else { return };
        let matches: Vec<usize> = pattern.find_iter(self.buffer.text()).map(|found| found.start()).collect();
        self.remark = Some(match matches.len() {
            0 => "no match".into(),
            count => {
                let picked = pick(&matches);
                self.buffer.go_to(matches[picked]);
                format!("{} of {count}", picked + 1)
            }
        });
    }

    pub(super) fn replace_match(&mut self) {
        let (Some(found), Some(mut bar)) = (self.match_from(self.buffer.cursor()), self.bar.take()) else { return };
        self.buffer.splice(found, bar.field.text());
        if let Asking::Each(count) = &mut bar.asking {
            *count += 1;
        }
        self.offer_match(bar, self.buffer.cursor());
    }

    pub(super) fn skip_match(&mut self) {
        if let (Some(found), Some(bar)) = (self.match_from(self.buffer.cursor()), self.bar.take()) {
            self.offer_match(bar, found.end);
        }
    }

    pub(super) fn replace_rest(&mut self) {
        if let (Some(Bar { asking: Asking::Each(count), field, .. }), Some(pattern)) =
            (self.bar.take(), &self.search.pattern)
        {
            let more = self.buffer.replace_from_cursor(pattern, field.text());
            self.end_replacing(count + more);
        }
    }

    fn offer_match(&mut self, bar: Bar, from: usize) {
        match (self.match_from(from), &bar.asking) {
            (None, &Asking::Each(count)) => self.end_replacing(count),
            (found, _) => {
                self.buffer.go_to(found.map_or(from, |found| found.start));
                self.bar = Some(bar);
            }
        }
    }

    fn end_replacing(&mut self, count: usize) {
        (self.search.lit, self.remark) = (false, Some(format!("{count} replaced")));
    }

    fn match_from(&self, from: usize) -> Option<std::ops::Range<usize>> {
        Some(self.search.pattern.as_ref()?.find_at(self.buffer.text(), from)?.range())
    }
}
