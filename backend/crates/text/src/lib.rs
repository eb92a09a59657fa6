//! Text and its language: the text of a file, the stems that a search compares, and the language to reply in.
//!
//! It keeps no state. A file that may crash its reader is read in a child process.

pub mod extract;
pub mod language;
pub mod words;
