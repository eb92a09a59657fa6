//! Speaks System One, the protocol of decision models. A request has a state and typed questions
//! about it, and the reply has a probability for each option of each question.
//!
//! Its neutral request is [`Questions`], and its neutral reply is one [`Odds`] for each question.

mod odds;
mod questions;
mod read_reply;
mod read_request;
mod write_request;

pub use self::odds::Odds;
pub use self::questions::{MAX_OPTIONS, Question, QuestionKind, Questions, text_of};
pub use self::read_reply::read_reply;
pub use self::read_request::ParsedRequest;
pub use self::write_request::write_request;
