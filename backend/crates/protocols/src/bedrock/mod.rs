//! Speaks AWS Bedrock's Converse protocol.

mod frames;
mod read_reply;
mod write_request;

pub use self::frames::FrameReader;
pub(crate) use self::read_reply::EventDecoder;
pub(crate) use self::write_request::{unsupported_field, write_request};
