//! Private temporary folders. They may hold credentials, so those of a killed process are removed by the next.
//!
//! A process keeps all of its own in one parent, which it locks. The kernel drops that lock however the process ends,
//! whereas a process id would come round again in a restarted container.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::fault::{Fault, Reason};

const PREFIX: &str = "kubeapps-delivery-";

static PARENT: Mutex<Weak<Parent>> = Mutex::new(Weak::new());

struct Parent {
    folder: TempDir,
    _lock: File,
}

/// A folder that only this user can enter, and that goes when it is dropped.
pub(super) struct Scratch {
    folder: TempDir,
    _parent: Arc<Parent>,
}

impl Scratch {
    pub fn new() -> Result<Self, Fault> {
        let made =
            Parent::shared().and_then(|parent| Ok(Self { folder: TempDir::new_in(&parent.folder)?, _parent: parent }));
        made.map_err(Reason::ArtifactFailed.during("make a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Parent {
    fn shared() -> io::Result<Arc<Self>> {
        let mut known = PARENT.lock();
        if let Some(parent) = known.upgrade() {
            return Ok(parent);
        }
        loop {
            let folder =
                tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
            let locked = File::open(&folder).and_then(|lock| lock.lock().map(|()| lock));
            // Another process may have swept it before it was locked.
            if folder.path().exists() {
                let parent = Arc::new(Self { folder, _lock: locked? });
                *known = Arc::downgrade(&parent);
                return Ok(parent);
            }
        }
    }
}

/// Removes this user's folders that no process holds.
pub(super) fn sweep() {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw())
    };
    for path in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten().filter(is_ours).map(|one| one.path())
    {
        if let Some(_lock) = File::open(&path).ok().filter(|lock| lock.try_lock().is_ok())
            && let Err(error) = fs::remove_dir_all(&path)
        {
            tracing::warn!("cannot remove {}, which a killed process left: {error}", path.display());
        }
    }
}
