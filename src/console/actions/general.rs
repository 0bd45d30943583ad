//! The keys of tables, pages and dialogs.

use crate::cluster::Freshness;
use crate::console::Console;
use crate::console::keymap::{Binding, Place};
use crate::console::pager::Pager;
use crate::console::screen::Command;
use crate::console::state::Request;
use crate::console::table::TableScreen;
use crate::view::Tone;

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = &[
    Binding::new(Place::TABLE, "open", &["enter"], "Details, or where the row leads", |c| c.command(Command::Enter)).hint("open"),
    Binding::new(Place::TABLE, "filter", &["/"], "Filter by words, !word, label=value or -l selector", |c| c.command(Command::Find)).hint("filter"),
    Binding::new(Place::TABLE, "unhealthy", &["u"], "Show only what is not healthy", |c| table(c, TableScreen::toggle_unhealthy)),
    Binding::new(Place::TABLE, "sort", &["o"], "Sort by the next column", |c| table(c, TableScreen::sort_next)),
    Binding::new(Place::TABLE, "reverse", &["O"], "Reverse the order", |c| table(c, |t| t.sort_by(t.table.sort().key))),
    Binding::new(Place::TABLE, "resume", &["R"], "Start the stopped watches and audits that this view needs", resume).when(|c| !stopped(c).is_empty()),

    Binding::new(Place::PAGE, "follow", &["enter"], "Go where the line leads", |c| c.command(Command::Enter)).hint("follow").when(|c| c.top::<Pager>().is_some_and(|p| p.link().is_some())),
    Binding::new(Place::PAGE, "next-link", &["tab"], "The next line that leads somewhere, marked with a dot", |c| pager(c, Pager::go_to_link)),
    Binding::new(Place::PAGE, "close", &["esc"], "Back", |c| c.command(Command::Back)).hint("back"),
    Binding::new(Place::PAGE, "search", &["/"], "Search", |c| c.command(Command::Find)).hint("search"),
    Binding::new(Place::PAGE, "next-match", &["n"], "The next match", |c| pager(c, |p| p.go_to_match(1))).hint("next").when(is_searching),
    Binding::new(Place::PAGE, "previous-match", &["N"], "The previous match", |c| pager(c, |p| p.go_to_match(-1))).when(is_searching),

    Binding::new(Place::MOVING, "up", &["up", "k"], "Up", |c| c.command(Command::Move(-1))),
    Binding::new(Place::MOVING, "down", &["down", "j"], "Down", |c| c.command(Command::Move(1))),
    Binding::new(Place::MOVING, "page-up", &["pageup", "ctrl-b"], "A page up", |c| c.command(Command::Page(-1))),
    Binding::new(Place::MOVING, "page-down", &["pagedown", "ctrl-f", "space"], "A page down", |c| c.command(Command::Page(1))),
    Binding::new(Place::MOVING, "top", &["home", "g"], "The top", |c| c.command(Command::Top)),
    Binding::new(Place::MOVING, "bottom", &["end", "G"], "The bottom", |c| c.command(Command::Bottom)),

    Binding::new(Place::TYPING, "accept", &["enter"], "Accept; in a list, Tab completes", |c| c.command(Command::Enter)).hint("accept"),
    Binding::new(Place::TYPING, "cancel", &["esc"], "Cancel", |c| c.command(Command::Back)).hint("cancel"),
    Binding::new(Place::TYPING, "previous-choice", &["up", "ctrl-p"], "Up", |c| c.command(Command::Move(-1))),
    Binding::new(Place::TYPING, "next-choice", &["down", "ctrl-n"], "Down", |c| c.command(Command::Move(1))),

    Binding::new(Place::CONFIRM, "agree", &["enter", "y"], "Do it", |c| c.command(Command::Enter)),
    Binding::new(Place::CONFIRM, "decline", &["esc", "n", "q"], "Leave it", |c| c.command(Command::Back)),

    Binding::new(Place::EVERYWHERE, "interrupt", &["ctrl-c"], "Quit", Console::quit),
    Binding::new(Place::EVERYWHERE, "suspend", &["ctrl-z"], "Suspend to the shell, except in the editor", |c| c.request = Some(Request::Suspend)),
    Binding::new(Place::EVERYWHERE, "repaint", &["ctrl-l"], "Draw the screen afresh", |c| c.request = Some(Request::Repaint)),
];

fn table(console: &mut Console, act: impl FnOnce(&mut TableScreen)) {
    console.top_mut().map(act);
}

fn pager(console: &mut Console, act: impl FnOnce(&mut Pager)) {
    console.top_mut().map(act);
}

fn is_searching(console: &Console) -> bool {
    console.top::<Pager>().is_some_and(Pager::is_searching)
}

fn stopped(console: &Console) -> Vec<String> {
    let inputs = console.top::<TableScreen>().into_iter().flat_map(|screen| screen.table.inputs());
    inputs.filter(|input| input.freshness == Freshness::Stopped).map(|input| input.runnable.clone()).collect()
}

fn resume(console: &mut Console) {
    let names = stopped(console);
    let outcome = names.iter().try_for_each(|name| console.session.resume(name));
    if console.report(outcome).is_some() {
        console.notify(Tone::OK, format_args!("started {}", names.join(", ")));
    }
}
