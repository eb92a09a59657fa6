//! The people who use one Waypost, and who a request comes from.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::word::words;
use crate::{MonthlySpend, Pasted, Scope, Usd};

words! {
    #[derive(Default)]
    Role {
        #[default]
        Member = "member",
        Admin = "admin",
    }
}

impl Role {
    /// What its logins may do, and so the most that its keys may.
    pub fn scopes(self) -> &'static [Scope] {
        match self {
            Self::Member => &[Scope::Chat, Scope::Decide, Scope::Search],
            Self::Admin => &[Scope::Admin],
        }
    }

    /// Whether a person with this role may do what the scope allows.
    pub fn allows(self, scope: Scope) -> bool {
        self.scopes().iter().any(|held| held.includes(scope))
    }
}

/// What an admin chooses about a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct MemberSettings {
    /// What they log in with.
    pub name: String,
    #[serde(default)]
    pub role: Role,
    /// Once their chats and keys together have spent this much in a UTC month, they reach no provider.
    pub cap_usd: Option<Usd>,
    /// The password, logins and keys of a disabled person do not work.
    #[serde(default = "crate::yes")]
    pub enabled: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Member {
    pub id: Uuid,
    #[serde(flatten)]
    pub settings: MemberSettings,
    /// Whether they have chosen a password.
    pub joined: bool,
    /// The first admin stays an admin, and only `waypost reset-password` resets their password.
    pub is_first_admin: bool,
    pub created_at: DateTime<Utc>,
    #[serde(flatten)]
    pub month: MonthlySpend,
}

/// A link with which a person chooses their password. It is shown once, and works once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Invitation {
    /// The member's.
    pub id: Uuid,
    pub link: String,
    pub expires_at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Me {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
    /// What this request may do.
    pub scopes: Vec<Scope>,
    /// How many browsers are logged in as this person, beside the one that asks.
    pub other_logins: i64,
    /// The password links that admins made for this person, and that this login has not dismissed. Oldest first.
    pub password_notices: Vec<PasswordNotice>,
}

/// Tells a person that an admin made a link which sets their password, and so opens their account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct PasswordNotice {
    /// The name of the admin.
    pub made_by: String,
    pub made_at: DateTime<Utc>,
    /// Null if nobody has used the link.
    pub used_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "client", derive(Serialize))]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct NewPassword {
    pub current_password: Pasted,
    pub password: Pasted,
}
