//! The loop that owns the console: it takes keys, signals and messages, and draws on change.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, EventStream, KeyCode, KeyModifiers};
use futures::StreamExt;
use nix::sys::signal::{Signal as Number, raise};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout};

use super::state::Request;
use super::terminal::{self, Taken};
use super::{Console, chrome};
use crate::view::Tone;

/// Data draws at once after a quiet spell, and then at most this often. A key always draws at once.
const FRAME: Duration = Duration::from_millis(40);
/// How long keys wait for the row that they are meant for.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
/// How many keys are read before a draw, and how many may wait for a row.
const LONGEST_BURST: usize = 256;
/// How long quitting waits for the answer to a write that is under way.
const LAST_WRITES: Duration = Duration::from_secs(10);

struct Signals {
    terminate: Signal,
    hang_up: Signal,
    interrupt: Signal,
    stop: Signal,
}

impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            stop: signal(SignalKind::from_raw(Number::SIGTSTP as i32))?,
        })
    }

    async fn next(&mut self) -> Number {
        tokio::select! {
            _ = self.terminate.recv() => Number::SIGTERM,
            _ = self.hang_up.recv() => Number::SIGHUP,
            _ = self.interrupt.recv() => Number::SIGINT,
            _ = self.stop.recv() => Number::SIGTSTP,
        }
    }
}

/// Runs until the operator quits or a signal says so, and then stops every runnable.
pub(crate) async fn run(mut console: Console) -> io::Result<()> {
    terminal::guard_against_panics();
    let outcome = take_turns(&mut console).await;
    let Console { session, stack, unfinished, .. } = console;
    drop(stack);
    unfinished.close();
    let (closed, _) = tokio::join!(session.close(), timeout(LAST_WRITES, unfinished.wait()));
    outcome.and(closed.map_err(io::Error::other))
}

/// Holds the terminal, except while another program or the shell has it.
async fn take_turns(console: &mut Console) -> io::Result<()> {
    let (mut signals, mut typed) = (Signals::new()?, VecDeque::new());
    loop {
        let mut terminal = Taken::new(console.setup.settings.mouse.unwrap_or(true))?;
        let request = interact(console, &mut terminal, &mut signals, &mut typed).await?;
        drop(terminal);
        match request {
            Request::Quit => return Ok(()),
            Request::Suspend => raise(Number::SIGSTOP)?,
            Request::Lend(mut job, interruptible) => loop {
                tokio::select! {
                    biased;
                    number = signals.next() => match number {
                        Number::SIGTSTP => raise(Number::SIGSTOP)?,
                        Number::SIGINT if interruptible => break,
                        // It was typed at the other program.
                        Number::SIGINT => {}
                        _ => return Ok(()),
                    },
                    then = &mut job => break then(console),
                }
            },
            Request::Repaint | Request::Copy(_) => {}
        }
    }
}

/// Returns when the terminal has to be given back. Keys that were typed ahead wait in `typed`.
async fn interact(
    console: &mut Console,
    terminal: &mut Taken,
    signals: &mut Signals,
    typed: &mut VecDeque<Event>,
) -> io::Result<Request> {
    let mut events = EventStream::new();
    let mut seconds = interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut epoch, mut runnables) = (console.epoch, console.cluster().runner().changes());
    let (mut dirty, mut stack_is_behind, mut next_frame) = (true, true, Instant::now());
    let mut held = None;
    loop {
        // A whole burst of keys is taken before one draw.
        loop {
            match console.request.take() {
                Some(Request::Copy(text)) => {
                    crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?
                }
                Some(request) => return Ok(request),
                None => {}
            }
            if typed.front().is_some_and(|next| console.is_early(next)) {
                if held.get_or_insert_with(Instant::now).elapsed() < LONGEST_HOLD && typed.len() < LONGEST_BURST {
                    break;
                }
                // What follows a key that is dropped would be misread, up to the next Esc or Ctrl-C.
                let way_out = |event: &Event| {
                    event.as_key_event().is_some_and(|key| {
                        key.code == KeyCode::Esc
                            || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL)
                    })
                };
                typed.drain(..typed.iter().position(way_out).unwrap_or(typed.len()).max(1));
                console.notify(Tone::WARNING, "the table is still loading, so those keys were dropped");
                continue;
            }
            held = None;
            let Some(event) = typed.pop_front() else { break };
            console.event(&event);
            (dirty, next_frame) = (true, Instant::now());
        }
        if terminal::is_lost() {
            return Err(io::Error::other("a task panicked"));
        }
        if Instant::now() >= next_frame {
            let refreshed = std::mem::take(&mut stack_is_behind) && !console.stack.is_empty();
            dirty |= refreshed && console.refresh_stack();
            if dirty {
                terminal.0.draw(|frame| chrome::draw(frame, console))?;
            }
            if std::mem::take(&mut dirty) || refreshed {
                next_frame = Instant::now() + FRAME;
            }
        }
        if epoch != console.epoch {
            (epoch, runnables) = (console.epoch, console.cluster().runner().changes());
        }
        let wake = Arc::clone(&console.sources().wake);
        tokio::select! {
            biased;
            number = signals.next() => return Ok(if number == Number::SIGTSTP { Request::Suspend } else { Request::Quit }),
            event = events.next() => match event {
                Some(event) => take_burst(event?, typed)?,
                None => return Ok(Request::Quit),
            },
            Some(message) = console.inbox.recv() => {
                message(console);
                (dirty, next_frame) = (true, Instant::now());
            }
            // Ages move on, and work is counted without a signal.
            _ = seconds.tick() => {
                console.expire_notice();
                wake.notify_one();
                dirty = true;
            }
            Ok(()) = runnables.changed() => wake.notify_one(),
            () = wake.notified() => {
                let had_rows = console.views.current().has_rows();
                dirty |= console.views.refresh();
                stack_is_behind = true;
                if !had_rows && console.views.current().has_rows() {
                    next_frame = Instant::now();
                }
            }
            () = sleep_until(next_frame), if dirty || stack_is_behind => {}
        }
    }
}

/// The stream hands over one event a wake-up, so what has arrived with it is read directly.
fn take_burst(first: Event, typed: &mut VecDeque<Event>) -> io::Result<()> {
    typed.push_back(first);
    while typed.len() < LONGEST_BURST && crossterm::event::poll(Duration::from_micros(50))? {
        typed.push_back(crossterm::event::read()?);
    }
    Ok(())
}
