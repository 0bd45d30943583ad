//! One row for each Ingress.

use std::sync::Arc;

use crate::cluster::{Object, kinds};
use crate::findings::Health;
use crate::ingress::Ingress;
use crate::view::{Change, Column, Followed, Input, Model, Role, Row, RowId, Sources};

pub(super) struct Rows {
    ingresses: Followed,
}

impl Rows {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { ingresses: sources.follow(&kinds::INGRESS) }
    }

    fn row(&self, object: Arc<Object>) -> Row {
        let (key, ingress) = (object.key().clone(), object.parse::<Ingress>().unwrap_or_default());
        let hosts = Vec::from_iter(ingress.hosts().into_iter().map(|host| if host.is_empty() { "*" } else { host }));
        let hosts = if hosts.is_empty() { "*".to_owned() } else { hosts.join(",") };
        let (class, addresses) = (ingress.class().unwrap_or("<none>"), ingress.addresses().join(","));
        let age = Row::time(object.created());
        Row::of(object, Health::Unrated, [key.namespace(), key.name(), class, &hosts, &addresses, &age])
    }
}

impl Model for Rows {
    fn columns(&self) -> Vec<Column> {
        vec![
            Column::NAMESPACE,
            Column::NAME,
            Column::new("CLASS", Role::Text),
            Column::new("HOSTS", Role::Text),
            Column::new("ADDRESS", Role::Extra),
            Column::AGE,
        ]
    }

    fn update(&mut self, changes: &mut Vec<Change>) {
        for (key, object) in self.ingresses.changes() {
            changes.push(object.map_or(Change::Remove(RowId::of(key)), |object| Change::Put(self.row(object))));
        }
    }

    fn inputs(&self) -> Vec<Input> {
        vec![self.ingresses.input()]
    }

    fn when_empty(&self) -> &'static str {
        "There are no Ingresses."
    }
}
