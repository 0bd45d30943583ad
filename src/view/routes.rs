//! The custom routes of an object.
