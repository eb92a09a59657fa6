//! Decides what an admin is told about the decision model, and what they have dismissed.

use chrono::{DateTime, Utc};
use waypost_api::DecisionStatus;

#[derive(Debug, Clone, PartialEq)]
pub enum DecisionAlert {
    Outage {
        since: DateTime<Utc>,
    },
    /// The model cannot be asked at all, as when its provider is disabled.
    Unusable {
        error: String,
    },
    /// The model answers as another version, so its thresholds may no longer fit.
    NewVersion {
        since: DateTime<Utc>,
        version: String,
        previous: String,
    },
}

impl DecisionAlert {
    pub fn from_status(status: &DecisionStatus) -> Option<Self> {
        if let Some(since) = status.failing_since {
            return Some(Self::Outage { since });
        }
        if let Some(error) = status.error.clone() {
            return Some(Self::Unusable { error });
        }
        Some(Self::NewVersion {
            since: status.version_since?,
            version: status.version.clone()?,
            previous: status.previous_version.clone()?,
        })
    }

    /// Whether `dismissals`, which came from [`Self::dismiss`], holds this alert.
    pub fn is_dismissed(&self, dismissals: &str) -> bool {
        dismissals.contains(&self.marker())
    }

    /// Returns the dismissals to store from now on: this alert, and the current version if that
    /// was dismissed before, so that an outage does not bring it back.
    pub fn dismiss(&self, status: &DecisionStatus, dismissals: &str) -> String {
        let version = status.version_since.map(marker);
        match version {
            Some(version) if dismissals.contains(&version) => version + &self.marker(),
            _ => self.marker(),
        }
    }

    fn marker(&self) -> String {
        match self {
            Self::Outage { since } | Self::NewVersion { since, .. } => marker(since),
            Self::Unusable { error } => marker(error),
        }
    }
}

fn marker(identity: impl std::fmt::Display) -> String {
    format!("[{identity}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upgraded() -> DecisionStatus {
        DecisionStatus {
            version: Some("v2".to_owned()),
            version_since: DateTime::from_timestamp(100, 0),
            previous_version: Some("v1".to_owned()),
            ..DecisionStatus::default()
        }
    }

    fn failing_since(seconds: i64) -> DecisionStatus {
        DecisionStatus {
            error: Some("It is overloaded.".to_owned()),
            failing_since: DateTime::from_timestamp(seconds, 0),
            ..upgraded()
        }
    }

    fn alert(status: &DecisionStatus) -> DecisionAlert {
        DecisionAlert::from_status(status).unwrap()
    }

    #[test]
    fn the_first_version_is_no_news() {
        let first = DecisionStatus {
            previous_version: None,
            ..upgraded()
        };
        assert_eq!(DecisionAlert::from_status(&first), None);
    }

    #[test]
    fn an_outage_does_not_bring_back_a_dismissed_version() {
        let version = alert(&upgraded());
        let dismissals = version.dismiss(&upgraded(), "");

        let outage = alert(&failing_since(200));
        assert!(!outage.is_dismissed(&dismissals));
        let dismissals = outage.dismiss(&failing_since(200), &dismissals);

        assert!(outage.is_dismissed(&dismissals));
        assert!(version.is_dismissed(&dismissals));
        assert!(!alert(&failing_since(300)).is_dismissed(&dismissals));
    }
}
