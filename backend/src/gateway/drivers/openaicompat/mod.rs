//! OpenAI's chat completions protocol, which most other servers speak too.

mod decode;
mod request;

pub use self::decode::Chunks;
pub use self::request::body;
