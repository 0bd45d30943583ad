//! What fills the space between the top and bottom lines: a table, a page, the editor, or a dialog over them.

use std::any::Any;
use std::sync::Arc;

use crossterm::event::Event;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::keymap::{Keymap, Place};
use super::{Console, Theme};
use crate::cluster::Object;

/// What a key means on any screen that has a use for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    /// By this many lines; upwards if negative.
    Move(isize),
    Page(isize),
    Top,
    Bottom,
    Find,
    Enter,
    Back,
}

pub(super) type Then = Box<dyn FnOnce(&mut Console)>;

/// What a screen wants done after a command or an input.
pub(super) enum Response {
    Done,
    Close,
    Then(Then),
}

impl Response {
    pub(super) fn then(action: impl FnOnce(&mut Console) + 'static) -> Self {
        Self::Then(Box::new(action))
    }
}

/// What drawing needs besides the screen's own state.
#[derive(Clone, Copy)]
pub(super) struct Look<'a> {
    pub(super) theme: &'a Theme,
    pub(super) keymap: &'a Keymap,
    /// False under a dialog, which then has the cursor.
    pub(super) focused: bool,
}

pub(super) trait Screen: Any {
    /// Whose bindings apply now, those that win first.
    fn places(&self) -> Vec<Place>;

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: Look);

    fn command(&mut self, command: Command) -> Response;

    /// A key without a binding, a paste or a click. The wheel arrives as [`Command::Move`].
    fn input(&mut self, _event: &Event) -> Response {
        Response::Done
    }

    /// Called when the sources ring and every second. Returns whether the screen looks different.
    fn refresh(&mut self) -> bool {
        false
    }

    /// What the keys of [`Place::OBJECT`] act on.
    fn object(&self) -> Option<Arc<Object>> {
        None
    }

    /// What the copy key copies, and what to call it.
    fn clipping(&self) -> Option<(String, &'static str)> {
        None
    }

    /// Whether the screen below shows around it.
    fn is_dialog(&self) -> bool {
        false
    }
}

impl Command {
    /// Where a cursor goes among `count` lines, of which `page` are in sight.
    pub(super) fn moved(self, cursor: usize, count: usize, page: usize) -> usize {
        let to = match self {
            Self::Move(lines) => cursor.saturating_add_signed(lines),
            Self::Page(pages) => cursor.saturating_add_signed(pages * page.max(1) as isize),
            Self::Top => 0,
            Self::Bottom => count,
            Self::Find | Self::Enter | Self::Back => cursor,
        };
        to.min(count.saturating_sub(1))
    }
}

/// The first line in sight: moved as little as keeps the cursor there, and leaving no gap at the end.
pub(super) fn scrolled(top: usize, cursor: usize, count: usize, page: usize) -> usize {
    top.min(count.saturating_sub(page)).max((cursor + 1).saturating_sub(page.max(1))).min(cursor)
}
