//! Speaks Anthropic's Messages protocol.

mod read_reply;
mod write_request;

pub(crate) use self::read_reply::EventDecoder;
pub(crate) use self::write_request::{unsupported_field, write_request};
