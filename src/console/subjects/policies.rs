//! The keys of `policies`.

use crate::console::Console;
use crate::console::keymap::{Binding, Place};
use crate::console::table::TableScreen;
use crate::view::policies;

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = &[
    Binding::new(Place::POLICIES, "group-by", &["b"], "Group by policy, namespace or object, or not at all", regroup).hint("group by").when(|c| c.top::<TableScreen>().is_some()),
];

fn regroup(console: &mut Console) {
    let next = console.top::<TableScreen>().and_then(|screen| policies::next_grouping(screen.table.columns()));
    console.stack.clear();
    if let Some(link) = next {
        console.follow(link);
    }
}
