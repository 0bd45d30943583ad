//! Puts text in the buffer, within its area whatever the terminal's size.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use unicode_width::UnicodeWidthStr;

use super::theme::{Theme, Use};
use crate::view::Line;
use crate::view::text::escape;

/// Writes along one row, and ends with `…` what does not fit.
pub(super) struct Pen<'a> {
    buffer: &'a mut Buffer,
    rest: Rect,
}

impl<'a> Pen<'a> {
    /// At the start of a row of the area. Outside the area it writes nothing.
    pub(super) fn new(buffer: &'a mut Buffer, area: Rect, row: usize) -> Self {
        let area = area.intersection(buffer.area);
        let inside = u16::try_from(row).ok().filter(|row| *row < area.height);
        Self { buffer, rest: inside.map_or(Rect::ZERO, |row| Rect { y: area.y + row, height: 1, ..area }) }
    }

    pub(super) fn room(&self) -> usize {
        self.rest.width.into()
    }

    pub(super) fn x(&self) -> u16 {
        self.rest.x
    }

    /// Styles what is left of the row.
    pub(super) fn fill(&mut self, style: Style) -> &mut Self {
        self.buffer.set_style(self.rest, style);
        self
    }

    pub(super) fn skip(&mut self, cells: usize) -> &mut Self {
        let cells = cells.min(self.room()) as u16;
        (self.rest.x, self.rest.width) = (self.rest.x + cells, self.rest.width - cells);
        self
    }

    pub(super) fn put(&mut self, text: &str, style: Style) -> &mut Self {
        let text = escape(text);
        self.cell(&text, text.width(), style)
    }

    /// Takes exactly this many cells. The text must be escaped already.
    pub(super) fn cell(&mut self, text: &str, cells: usize, style: Style) -> &mut Self {
        let (cells, Rect { x, y, .. }) = (cells.min(self.room()), self.rest);
        if cells > 0 {
            let cut = text.len() > cells && text.width() > cells;
            let (end, _) = self.buffer.set_stringn(x, y, text, cells - usize::from(cut), style);
            if cut {
                self.buffer.set_stringn(end, y, "…", 1, style);
            }
        }
        self.skip(cells)
    }

    pub(super) fn line(&mut self, line: &Line, theme: &Theme) -> &mut Self {
        for (range, tone) in line.tones() {
            self.put(&line.text()[range.clone()], theme.tone(*tone));
        }
        self
    }

    /// Writes a line at the row's end, if all of it fits.
    pub(super) fn line_at_end(&mut self, line: &Line, theme: &Theme) {
        if let Some(gap) = self.room().checked_sub(line.text().width()) {
            self.skip(gap).line(line, theme);
        }
    }
}

/// Draws a frame with a title at its top left and a remark at its top right, and returns the inside.
pub(super) fn panel(buffer: &mut Buffer, area: Rect, title: &Line, remark: &Line, theme: &Theme) -> Rect {
    let area = area.intersection(buffer.area);
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(theme.style(Use::Border));
    let inside = block.inner(area);
    Clear.render(area, buffer);
    block.style(theme.style(Use::Text)).render(area, buffer);
    let plain = Style::reset().patch(theme.style(Use::Text));
    let mut pen = Pen::new(buffer, Rect { y: area.y, height: 1, ..inside }, 0);
    for (line, at_end) in [(title, false), (remark, true)] {
        let width = line.text().width() + 2;
        if width > 2 && (!at_end || width < pen.room()) {
            pen.skip(if at_end { pen.room() - width } else { 0 });
            pen.buffer.set_style(Rect { width: width.min(pen.room()) as u16, ..pen.rest }, plain);
            pen.put(" ", plain).line(line, theme).put(" ", plain);
        }
    }
    inside
}

/// A box of at most this size, a little above the middle.
pub(super) fn centred(area: Rect, width: usize, height: usize) -> Rect {
    let (width, height) = (width.min(area.width.into()) as u16, height.min(area.height.into()) as u16);
    Rect { x: area.x + (area.width - width) / 2, y: area.y + (area.height - height) / 3, width, height }
}

/// Cuts rows off the top of an area, and returns them.
pub(super) fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    let taken = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    taken
}

pub(super) fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Marks on the frame's right side which part of `count` lines is in sight.
pub(super) fn scrollbar(buffer: &mut Buffer, lines: Rect, top: usize, count: usize, theme: &Theme) {
    let page = usize::from(lines.height);
    if page > 0 && count > page {
        let length = (page * page / count).max(1);
        let start = top.min(count - page) * (page - length) / (count - page);
        for row in start..start + length {
            Pen::new(buffer, Rect { x: lines.right(), width: 1, ..lines }, row).put("┃", theme.style(Use::Accent));
        }
    }
}
