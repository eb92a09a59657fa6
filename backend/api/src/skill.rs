//! Skills: instructions that an agent loads when it needs them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const SKILL_FILE: &str = "SKILL.md";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Skill {
    /// Lower-case letters, digits and hyphens.
    pub name: String,
    /// What it does and when to use it. The prompt carries this.
    pub description: String,
    /// The Markdown of `SKILL.md`, without its front matter.
    pub body: String,
    /// The folder's other text files, by path. Scripts can be read, and are never run.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Whether an answer that used it must end with `## Sources`, which Waypost then checks.
    #[serde(default)]
    pub cites_sources: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ImportedSkill {
    #[serde(flatten)]
    pub skill: Skill,
    /// The folder's files that are not text.
    pub left_out: Vec<String>,
}
