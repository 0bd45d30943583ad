//! Three-way merge of objects: two people changed the same one, and neither change may vanish unnoticed.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::{FieldPath, Segment};

/// Fields that tell the items of a list apart. The first that is unique in all three versions is used.
const LIST_KEYS: &[&str] =
    &["mountPath", "name", "host", "path", "containerPort", "port", "secretName", "key", "topologyKey", "type", "ip"];

/// Fields that vanish with their last entry. Removing one says nothing about the entries that others add.
const COLLECTIONS: &[&str] = &["labels", "annotations", "finalizers", "data", "stringData"];

/// One of the two changed versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Ours,
    Theirs,
}

/// A field that both sides changed, differently. `None` stands for absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Conflict {
    pub path: FieldPath,
    pub base: Option<Value>,
    pub ours: Option<Value>,
    pub theirs: Option<Value>,
}

/// Merges what `ours` and `theirs` each changed in `base`. `choose` settles every conflict, in the order of the
/// fields; the same inputs bring the same conflicts in the same order.
pub(crate) fn merge(base: &Value, ours: &Value, theirs: &Value, choose: impl FnMut(Conflict) -> Side) -> Value {
    Merger { path: Vec::new(), choose }.value(Some(base), Some(ours), Some(theirs)).unwrap_or_default()
}

struct Merger<F> {
    path: Vec<Segment>,
    choose: F,
}

impl<F: FnMut(Conflict) -> Side> Merger<F> {
    fn value(&mut self, base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Option<Value> {
        if ours == base || ours == theirs {
            return theirs.cloned();
        }
        if theirs == base {
            return ours.cloned();
        }
        let complete = (ours.is_some() && theirs.is_some()) || self.is_in(COLLECTIONS);
        let (no_fields, no_items) = (Map::new(), Vec::new());
        let versions = [base, ours, theirs];
        if complete
            && let [Some(base), Some(ours), Some(theirs)] =
                versions.map(|v| v.map_or(Some(&no_fields), Value::as_object))
        {
            return Some(self.fields(base, ours, theirs));
        }
        if complete
            && let [Some(base), Some(ours), Some(theirs)] = versions.map(|v| v.map_or(Some(&no_items), Value::as_array))
            && let Some(rows) = self.align([base, ours, theirs])
        {
            let merged = rows.into_iter().fold(Vec::new(), |mut merged, [base, ours, theirs]| {
                merged.extend(self.nested(Segment::Index(merged.len()), base, ours, theirs));
                merged
            });
            return Some(Value::Array(merged));
        }
        let path = self.path.iter().cloned().collect();
        match (self.choose)(Conflict { path, base: base.cloned(), ours: ours.cloned(), theirs: theirs.cloned() }) {
            Side::Ours => ours.cloned(),
            Side::Theirs => theirs.cloned(),
        }
    }

    fn nested(
        &mut self,
        at: Segment,
        base: Option<&Value>,
        ours: Option<&Value>,
        theirs: Option<&Value>,
    ) -> Option<Value> {
        self.path.push(at);
        let merged = self.value(base, ours, theirs);
        self.path.pop();
        merged
    }

    fn fields(&mut self, base: &Map<String, Value>, ours: &Map<String, Value>, theirs: &Map<String, Value>) -> Value {
        let keys: BTreeSet<&String> = ours.keys().chain(theirs.keys()).collect();
        let field = |key: &String| {
            Some((key.clone(), self.nested(Segment::Key(key.clone()), base.get(key), ours.get(key), theirs.get(key))?))
        };
        Value::Object(keys.into_iter().filter_map(field).collect())
    }

    fn is_in(&self, names: &[&str]) -> bool {
        matches!(self.path.last(), Some(Segment::Key(key)) if names.contains(&key.as_str()))
    }

    /// Lines up the versions of each item, in the merged order. `None` if that would be a guess.
    fn align<'a>(&self, lists: [&'a [Value]; 3]) -> Option<Vec<Row<'a>>> {
        // The words of a command line mean something only together.
        if self.is_in(&["args", "command"]) {
            return None;
        }
        let by = |key: Option<&str>| {
            let [base, ours, theirs] = lists.map(|list| keys(list, key));
            Some([base?, ours?, theirs?])
        };
        match LIST_KEYS.iter().copied().map(Some).chain([None]).find_map(by) {
            Some(keys) => by_key(lists, &keys),
            None => by_position(lists),
        }
    }
}

/// One item in the base, ours and theirs.
type Row<'a> = [Option<&'a Value>; 3];

/// Each item's value of the field `key`, or the item itself, provided that these are distinct scalars.
fn keys<'a>(list: &'a [Value], key: Option<&str>) -> Option<Vec<&'a Value>> {
    let mut seen = HashSet::default();
    let distinct = |item: &'a Value| {
        let value = key.map_or(Some(item), |key| item.get(key))?;
        (!value.is_object() && !value.is_array() && seen.insert(value)).then_some(value)
    };
    list.iter().map(distinct).collect()
}

/// Items without a key are merged only while they stay in place and each is changed by one side.
fn by_position<'a>([base, ours, theirs]: [&'a [Value]; 3]) -> Option<Vec<Row<'a>>> {
    let rows: Vec<Row> = (0..base.len()).map(|index| [base.get(index), ours.get(index), theirs.get(index)]).collect();
    let apart =
        rows.len() == 1 || rows.iter().all(|[base, ours, theirs]| ours == base || theirs == base || ours == theirs);
    (apart && ours.len() == base.len() && theirs.len() == base.len()).then_some(rows)
}

fn by_key<'a>(lists: [&'a [Value]; 3], [base, ours, theirs]: &[Vec<&'a Value>; 3]) -> Option<Vec<Row<'a>>> {
    let ids = [base.clone(), identities(base, ours), identities(base, theirs)];
    let items: [HashMap<&Value, &Value>; 3] =
        std::array::from_fn(|at| ids[at].iter().copied().zip(lists[at]).collect());

    // One side renamed an item to a key that the other gave to another item.
    let our_ids: HashMap<_, _> = ours.iter().zip(&ids[1]).collect();
    if theirs.iter().zip(&ids[2]).any(|(key, id)| our_ids.get(key).is_some_and(|ours| *ours != id)) {
        return None;
    }

    // Our change was meant for the item under its old key, and must not land on what they have made of it.
    let misled = |id: &Value| our_ids.contains_key(&id) && items[1].get(id) != items[0].get(id);
    if theirs.iter().zip(&ids[2]).any(|(key, id)| key != id && misled(id)) {
        return None;
    }

    let in_all = |id: &&&Value| items.iter().all(|items| items.contains_key(**id));
    let [base_order, our_order, their_order] = ids.each_ref().map(|ids| ids.iter().filter(in_all).collect::<Vec<_>>());
    let (leading, other) = match () {
        () if our_order == base_order || our_order == their_order => (2, 1),
        () if their_order == base_order => (1, 2),
        () => return None,
    };
    let mut order = ids[leading].clone();
    let mut next = 0;
    for id in &ids[other] {
        match order.iter().position(|placed| placed == id) {
            Some(index) => next = index + 1,
            None => {
                order.insert(next, id);
                next += 1;
            }
        }
    }
    Some(order.into_iter().map(|id| items.each_ref().map(|items| items.get(id).copied())).collect())
}

/// The key by which each item of `side` is known in `base`. A new key in the place of a vanished one is a rename, so
/// two people who change the same host conflict, and do not end up with a rule each.
fn identities<'a>(base: &[&'a Value], side: &[&'a Value]) -> Vec<&'a Value> {
    let places: HashMap<&Value, usize> = base.iter().copied().zip(0..).collect();
    let mut taken: HashSet<&Value> = side.iter().copied().collect();
    let mut next = 0;
    let identity = |&key: &&'a Value| {
        let renamed = || base.get(next).filter(|old| taken.insert(old)).map(|_| next);
        let Some(place) = places.get(key).copied().or_else(renamed) else { return key };
        next = place + 1;
        base[place]
    };
    side.iter().map(identity).collect()
}

#[cfg(test)]
mod tests;
