//! Works on plain text: it extracts a file's text, finds the stems that a search compares, and
//! picks the language to reply in.
//!
//! It keeps no state. A file that could crash its parser is never parsed in the server's own
//! process.

pub mod extract;
pub mod language;
pub mod words;
