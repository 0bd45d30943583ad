//! Asks for a line of text, with choices to pick from.

use crossterm::event::{Event, KeyCode, MouseEventKind};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::Console;
use super::field::Field;
use super::keymap::Place;
use super::paint::{self, Pen, take_top};
use super::screen::{Command, Look, Response, Screen, scrolled};
use super::theme::Use;
use crate::view::text::escape;
use crate::view::{Line, Tone};

const SIZE: (usize, usize) = (96, 16);

#[derive(Clone)]
pub(super) struct Choice {
    pub(super) text: String,
    pub(super) about: String,
    /// What is still to be typed after the text. Picking such a choice only fills the line.
    pub(super) placeholder: &'static str,
}

impl Choice {
    pub(super) fn new(text: impl Into<String>, about: impl Into<String>) -> Self {
        Self { text: text.into(), about: about.into(), placeholder: "" }
    }
}

impl AsRef<str> for Choice {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

type Literal = Box<dyn Fn(&str) -> Option<String>>;
type Answered = Box<dyn FnOnce(&mut Console, String)>;

/// `Enter` always takes the selected choice, so what will happen is on the screen.
pub(super) struct Prompt {
    pub(super) title: &'static str,
    field: Field,
    choices: Vec<Choice>,
    /// Says what typed text would do as it stands. If it would, it is the first choice.
    literal: Literal,
    /// All the names that there are of something. Text that only begins one of them stands last.
    offered: Vec<String>,
    shown: Vec<Choice>,
    cursor: usize,
    top: usize,
    list_area: Rect,
    answered: Option<Answered>,
}

impl Prompt {
    pub(super) fn new(
        title: &'static str,
        choices: Vec<Choice>,
        answered: impl FnOnce(&mut Console, String) + 'static,
    ) -> Self {
        Self {
            title,
            field: Field::default(),
            shown: choices.clone(),
            choices,
            literal: Box::new(|_| None),
            offered: Vec::new(),
            cursor: 0,
            top: 0,
            list_area: Rect::ZERO,
            answered: Some(Box::new(answered)),
        }
    }

    /// Accepts text that is not among the choices, wherever `literal` can say what it would do.
    pub(super) fn or_typed(self, literal: impl Fn(&str) -> Option<String> + 'static) -> Self {
        Self { literal: Box::new(literal), ..self }
    }

    pub(super) fn starting_with(mut self, text: &str) -> Self {
        self.field.set(text);
        self.narrow();
        self
    }

    /// Adds choices that took time to find, without moving one that the operator has picked.
    pub(super) fn offer(&mut self, more: impl IntoIterator<Item = Choice>) {
        let picked = self.shown.get(self.cursor).filter(|_| self.cursor > 0).map(|choice| choice.text.clone());
        let mut more = Vec::from_iter(more);
        self.offered.extend(more.iter().map(|choice| choice.text.clone()));
        more.retain(|new| self.choices.iter().all(|old| old.text != new.text));
        self.choices.extend(more);
        self.narrow();
        self.cursor = self.shown.iter().position(|choice| Some(&choice.text) == picked.as_ref()).unwrap_or_default();
    }

    fn narrow(&mut self) {
        let typed = self.field.text().trim();
        let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut config = Config::DEFAULT;
        config.prefer_prefix = true;
        // After a word such as `ctx` and a blank, only the choices that begin so are meant.
        let head = self.field.text().split_inclusive(' ').next().filter(|head| head.ends_with(' '));
        let head = head.filter(|head| self.choices.iter().any(|choice| choice.text.starts_with(head))).unwrap_or("");
        let meant = self.choices.iter().filter(|choice| choice.text.starts_with(head) && choice.text != typed);
        let mut shown = Vec::from_iter(
            pattern.match_list(meant, &mut Matcher::new(config)).into_iter().map(|(choice, _)| choice.clone()),
        );
        if let Some(exact) = self.choices.iter().find(|choice| choice.text == typed) {
            shown.insert(0, exact.clone());
        } else if let Some(about) = (self.literal)(typed).filter(|_| !typed.is_empty()) {
            let is_unfinished = self.offered.iter().any(|name| name.starts_with(typed));
            shown.insert(if is_unfinished { shown.len() } else { 0 }, Choice::new(typed, about));
        }
        self.shown = shown;
        self.cursor = 0;
    }

    fn complete(&mut self) {
        if let Some(choice) = self.shown.get(self.cursor) {
            self.field.set(&choice.text);
            self.narrow();
        }
    }

    fn pick(&mut self) -> Response {
        let text = self
            .shown
            .get(self.cursor)
            .filter(|choice| choice.placeholder.is_empty())
            .map(|choice| choice.text.clone());
        let Some((text, answered)) = text.and_then(|text| Some((text, self.answered.take()?))) else {
            self.complete();
            return Response::Done;
        };
        Response::then(|console| {
            console.pop();
            answered(console, text);
        })
    }
}

impl Screen for Prompt {
    fn places(&self) -> Vec<Place> {
        vec![Place::TYPING]
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, look: Look) {
        let (theme, title) = (look.theme, Line::new(Tone::Accent, self.title));
        let width = SIZE.0.min(usize::from(area.width).saturating_sub(4)).max(40);
        let area =
            Rect { height: (self.shown.len().clamp(1, SIZE.1 - 3) + 3) as u16, ..paint::centred(area, width, SIZE.1) }
                .intersection(area);
        let mut inside = paint::panel(frame.buffer_mut(), area, &title, &Line::default(), theme);
        let remark = if self.shown.is_empty() && !self.field.text().is_empty() { "nothing by that name" } else { "" };
        self.field.draw(frame, take_top(&mut inside, 1), "> ", (remark, Use::Warning), look);
        (self.top, self.list_area) = (scrolled(self.top, self.cursor, self.shown.len(), inside.height.into()), inside);
        let in_sight = self.shown.iter().skip(self.top).take(inside.height.into());
        let label = |choice: &Choice| escape(&format!("{}{}", choice.text, choice.placeholder)).into_owned();
        let widest = in_sight.clone().map(|choice| label(choice).width()).max().unwrap_or_default();
        for (row, choice) in in_sight.enumerate() {
            let (mut pen, selected) = (Pen::new(frame.buffer_mut(), inside, row), self.top + row == self.cursor);
            pen.put(if selected { " › " } else { "   " }, theme.style(Use::Accent));
            pen.cell(&label(choice), widest, Style::new()).skip(2).put(&choice.about, theme.style(Use::Muted));
            if selected {
                Pen::new(frame.buffer_mut(), inside, row).fill(theme.style(Use::Selection));
            }
        }
        paint::scrollbar(frame.buffer_mut(), inside, self.top, self.shown.len(), theme);
    }

    fn command(&mut self, command: Command) -> Response {
        match command {
            Command::Enter => return self.pick(),
            Command::Back => return Response::Close,
            _ => self.cursor = command.moved(self.cursor, self.shown.len(), self.list_area.height.into()),
        }
        Response::Done
    }

    fn input(&mut self, event: &Event) -> Response {
        match event {
            Event::Key(key) if key.code == KeyCode::Tab => self.complete(),
            Event::Mouse(mouse) if matches!(mouse.kind, MouseEventKind::Down(_)) => {
                let row = self.top + usize::from(mouse.row.saturating_sub(self.list_area.y));
                if self.list_area.contains((mouse.column, mouse.row).into()) && row < self.shown.len() {
                    self.cursor = row;
                    return self.pick();
                }
            }
            _ if self.field.input(event) => self.narrow(),
            _ => {}
        }
        Response::Done
    }

    fn is_dialog(&self) -> bool {
        true
    }
}
