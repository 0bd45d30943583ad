//! One document's stretch of its file, and how to put other text in its place.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Files;
use crate::cluster::{Key, Kind, secret};
use crate::manifest::{self, Document};

/// The document that holds an object, in its file as that was when it was read. For an item it is the whole `List`.
pub(crate) struct Passage {
    path: PathBuf,
    bytes: Vec<u8>,
    range: Range<usize>,
    /// Whether a Secret is written in it.
    pub(crate) has_secret: bool,
}

impl Files {
    /// Reads the file now. Nothing if the object is no longer in it.
    pub(crate) fn passage(&self, path: &Path, kind: &Kind, key: &Key) -> io::Result<Option<Passage>> {
        if path == super::disk::STANDARD_INPUT || !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("only a plain file can be edited"));
        }
        let bytes = fs::read(path)?;
        if UTF_8.decode(&bytes).2 {
            return Err(io::Error::other("some of its bytes are not text, and saving would change them"));
        }
        let objects = Vec::from_iter(manifest::read_each(&bytes).flatten().flat_map(Document::into_objects));
        let is_it = |object: &&Document| {
            let own = Key::of(&object.value);
            let namespace = if own.namespace().is_empty() { self.namespace() } else { own.namespace() };
            is_named(object, kind, key) && (!kind.is_namespaced() || namespace == key.namespace())
        };
        let Some(range) = objects.iter().find(is_it).map(Document::range) else { return Ok(None) };
        let has_secret = objects.iter().any(|object| object.range() == range && secret::is_secret(&object.value));
        Ok(Some(Passage { path: path.to_owned(), bytes, range, has_secret }))
    }
}

/// Whether an object has this kind and name, in whichever namespace.
pub(crate) fn is_named(object: &Document, kind: &Kind, key: &Key) -> bool {
    let metadata = &object.value["metadata"];
    object.value["kind"] == kind.name()
        && metadata["name"].as_str().or(metadata["generateName"].as_str()) == Some(key.name())
}

impl Passage {
    /// With line feeds for line ends.
    pub(crate) fn text(&self) -> String {
        UTF_8.decode(&self.bytes).0[self.range.clone()].replace("\r\n", "\n")
    }

    /// Replaces the file in one step. Returns false, and writes nothing, if it has changed since it was read.
    ///
    /// Its encoding, line ends, permissions and all outside the passage stay. A link still leads to it.
    pub(crate) fn replace(&self, text: &str) -> io::Result<bool> {
        let (bytes, path) = (self.with(text), fs::canonicalize(&self.path)?);
        let readable = |bytes: &[u8]| manifest::read_each(bytes).flatten().count();
        if readable(&bytes) != readable(&self.bytes) {
            return Err(io::Error::other("the text would run into the file's other documents"));
        }
        let permissions = fs::metadata(&path)?.permissions();
        if permissions.readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(&bytes)?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        if fs::read(&path)? != self.bytes {
            return Ok(false);
        }
        file.persist(&path)?;
        Ok(true)
    }

    fn with(&self, text: &str) -> Vec<u8> {
        let (whole, encoding, _) = UTF_8.decode(&self.bytes);
        let (before, old, after) = (&whole[..self.range.start], &whole[self.range.clone()], &whole[self.range.end..]);
        let mut text = text.to_owned();
        if old.ends_with('\n') && !text.ends_with('\n') {
            text.push('\n');
        }
        let example: &str = if old.contains('\n') { old } else { &whole };
        if example.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        let mark = if Encoding::for_bom(&self.bytes).is_some() { "\u{feff}" } else { "" };
        let whole = [mark, before, &text, after].concat();
        match encoding {
            _ if encoding == UTF_16LE => whole.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ if encoding == UTF_16BE => whole.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => whole.into_bytes(),
        }
    }
}
