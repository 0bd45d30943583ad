//! Pages about a member cluster's objects. They offer no object, so no key can take one for the hub's.

use std::sync::Arc;

use tokio_util::sync::DropGuard;

use crate::cluster::Cluster;
use crate::view::{Link, Page, Sheet, Sources};

/// A connection to a member, whose watches run for as long as a page holds it.
pub(super) struct Member {
    pub(super) sources: Sources,
    _watches: DropGuard,
}

impl Member {
    pub(super) fn new(hub: &Sources, cluster: Cluster) -> Arc<Self> {
        Arc::new(Self { _watches: cluster.run_watches(), sources: hub.beside(cluster) })
    }

    pub(super) fn link(self: &Arc<Self>, open: impl Fn(&Sources) -> Box<dyn Sheet> + Send + Sync + 'static) -> Link {
        let member = Arc::clone(self);
        Link::Sheet(Arc::new(move |_| Box::new(Remote { sheet: open(&member.sources), member: Arc::clone(&member) })))
    }
}

struct Remote {
    sheet: Box<dyn Sheet>,
    member: Arc<Member>,
}

impl Sheet for Remote {
    fn refresh(&mut self) -> Option<Page> {
        let mut page = self.sheet.refresh()?;
        page.title = Page::titled(format_args!("{} · {}", self.member.sources.cluster.context(), page.title)).title;
        page.lines.iter_mut().for_each(|line| line.link = None);
        Some(page)
    }

    fn inner(&mut self) -> Option<&mut dyn Sheet> {
        Some(self.sheet.as_mut())
    }
}
