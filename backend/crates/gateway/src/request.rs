//! What goes down a route, and which entries cannot take it.

use serde_json::json;
use serde_json::value::RawValue;
use waypost_api::{Driver, Finish, Model, ModelKind, Part, Provider};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::prompt::{Message, Prompt};
use waypost_protocols::{ChatRequest, EmbeddingRequest, Question};

use super::drivers;

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Prompt(&'a Prompt),
    /// Passed on as it is to an `openaicompat` provider, and translated for any other.
    Chat(&'a ChatRequest),
    Embedding(&'a EmbeddingRequest),
    Texts(Texts<'a>),
    /// With their state. A chat model takes one.
    Questions(&'a RawValue, &'a [Question]),
}

/// What Waypost itself wants vectors for.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    /// The one whose vectors they will be compared with.
    pub model: &'a str,
    pub texts: &'a [&'a str],
    /// Whether someone waits who can also do without. There is then little patience, and no retry.
    pub is_awaited: bool,
}

impl Request<'_> {
    pub(super) fn kind(self) -> ModelKind {
        match self {
            Self::Prompt(_) | Self::Chat(_) => ModelKind::Chat,
            Self::Embedding(_) | Self::Texts(_) => ModelKind::Embedding,
            Self::Questions(..) => ModelKind::Decision,
        }
    }

    /// An error says why the entry is known not to be able to serve it.
    pub(super) fn check(self, provider: &Provider, model: &Model) -> Result<()> {
        let lacks = |what| Err(Error::new(Kind::Invalid, format!("it {what}.")));
        let (blind, toolless) = (model.images == Some(false), model.tools == Some(false));
        match self {
            Self::Chat(chat) if provider.driver != Driver::OpenaiCompat => {
                Request::Prompt(chat.prompt()?).check(provider, model)
            }
            Self::Chat(chat) if toolless && chat.has_tools() => {
                lacks("calls no tools").map_err(|error| error.at("tools"))
            }
            Self::Chat(chat) if blind && chat.has_images() => lacks("reads no images"),
            Self::Prompt(prompt) if toolless && !prompt.tools.is_empty() => {
                lacks("calls no tools").map_err(|error| error.at("tools"))
            }
            Self::Prompt(prompt) if blind && prompt.has_part(Part::is_image) => {
                lacks("reads no images")
            }
            Self::Prompt(prompt) => drivers::untranslatable(provider.driver, prompt)
                .map_or(Ok(()), |field| {
                    Err(waypost_protocols::untranslatable(field))
                }),
            Self::Texts(texts) if texts.model != model.id => {
                lacks("is not the model that made the other vectors")
            }
            Self::Chat(_) | Self::Embedding(_) | Self::Texts(_) | Self::Questions(..) => Ok(()),
        }
    }

    /// What Waypost tells the model, without the history or the state. The latest message ends it.
    pub(super) fn wording(self) -> Option<String> {
        let wording = match self {
            Self::Prompt(Prompt {
                system,
                tools,
                messages,
                ..
            }) => {
                let tools: Vec<_> = tools
                    .iter()
                    .map(|tool| json!([tool.name, tool.description, tool.parameters]))
                    .collect();
                let latest = messages.iter().rev().find_map(|one| {
                    if let Message::User(parts) = one {
                        Some(parts.text())
                    } else {
                        None
                    }
                });
                format!("{}\n{}", json!([system, tools]), latest.unwrap_or_default())
            }
            Self::Questions(_, all) => all
                .iter()
                .map(|one| json!([one.instructions, one.options]).to_string())
                .collect(),
            Self::Chat(_) | Self::Embedding(_) | Self::Texts(_) => return None,
        };
        Some(wording)
    }

    pub(super) fn is_awaited(self) -> bool {
        matches!(
            self,
            Self::Texts(Texts {
                is_awaited: true,
                ..
            })
        )
    }

    /// A program's own limit or stop sequence can leave nothing of a reply, which is then no fault of the provider's.
    pub(super) fn accepts_nothing(self, finish: Option<Finish>) -> bool {
        let Self::Chat(chat) = self else { return false };
        finish == Some(Finish::Length)
            || (finish == Some(Finish::Complete) && chat.fields.raw("stop").is_some())
    }
}
