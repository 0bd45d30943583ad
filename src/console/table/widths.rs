//! Shares a row's cells out among the columns.

use crate::view::Role;

pub(super) const GAP: usize = 2;
/// What a message is sure of before the other columns have had theirs.
const MESSAGE_SHARE: usize = 32;

/// The width of each column, where zero leaves it out. With a gap after each, they fit in `room`.
pub(super) fn share(columns: &[(Role, usize)], room: usize) -> Vec<usize> {
    let wish = |&(role, wanted): &(Role, usize)| wanted.min(if role == Role::Message { MESSAGE_SHARE } else { room });
    let mut widths: Vec<_> = columns.iter().map(wish).collect();
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    while used(&widths) > room {
        let shown = || (0..widths.len()).filter(|at| widths[*at] > 0);
        let cuttable = |at: &usize| match columns[*at].0 {
            Role::State | Role::Age => false,
            Role::Name => widths[*at] > 16,
            _ => widths[*at] > 9,
        };
        // A name is cut only once it is twice as wide as any other column.
        let widest =
            shown().filter(cuttable).max_by_key(|at| widths[*at] * if columns[*at].0 == Role::Name { 1 } else { 2 });
        let extra = shown().rfind(|at| columns[*at].0 == Role::Extra);
        match (widest, extra, shown().rfind(|at| columns[*at].0 != Role::Name).or(shown().next_back())) {
            (Some(at), ..) if widths[at] > 48 => widths[at] -= 1,
            (_, Some(at), _) => widths[at] = 0,
            (Some(at), ..) => widths[at] -= 1,
            (.., Some(at)) if columns[at].0 == Role::Name => widths[at] -= 1,
            (.., Some(at)) => widths[at] = 0,
            (.., None) => break,
        }
    }
    for (at, (_, wanted)) in columns.iter().enumerate().filter(|(_, (role, _))| *role == Role::Message) {
        if widths[at] > 0 {
            widths[at] = (widths[at] + room.saturating_sub(used(&widths))).min(*wanted);
        }
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: [(Role, usize); 5] =
        [(Role::Namespace, 12), (Role::Name, 30), (Role::Extra, 15), (Role::Message, 90), (Role::Age, 4)];

    #[test]
    fn a_message_takes_what_is_left_and_extras_go_before_names_are_cut() {
        assert_eq!(share(&COLUMNS, 200), [12, 30, 15, 90, 4]);
        assert_eq!(share(&COLUMNS, 120), [12, 30, 15, 49, 4]);
        assert_eq!(share(&COLUMNS, 76), [12, 30, 0, 22, 4]);
    }

    #[test]
    fn the_columns_fit_any_room_and_the_name_goes_last() {
        for room in 3..200 {
            let widths = share(&COLUMNS, room);
            assert!(widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>() <= room);
            assert!(widths[1] > 0, "{room}");
        }
    }
}
