//! Defines skills, which are instructions that an agent loads when it needs them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const SKILL_FILE: &str = "SKILL.md";

/// Instructions that an agent loads when it needs them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Skill {
    /// The name may have lower-case letters, digits and hyphens.
    pub name: String,
    /// Say what the skill does and when to use it. The model sees this in its prompt.
    pub description: String,
    /// The Markdown of `SKILL.md`, without its front matter.
    pub body: String,
    /// The other text files in the skill's folder, by path. Scripts can be read, and are never run.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Whether an answer that used the skill must end with `## Sources`, which Waypost then checks.
    #[serde(default)]
    pub cites_sources: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ImportedSkill {
    #[serde(flatten)]
    pub skill: Skill,
    /// The files in the folder that were left out because they are not text.
    pub left_out: Vec<String>,
}
