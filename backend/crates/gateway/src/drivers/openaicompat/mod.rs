//! OpenAI's chat completions protocol, which most other servers speak too.

mod decode;
mod passage;
mod request;

pub use self::decode::Chunks;
pub use self::passage::Passage;
pub use self::request::{body, passed_body};
