//! Decides which budget, or member's cap, to warn about, and words the warning.

use waypost_api::{Role, Spend, SpendWindow, Usd, total_text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Period {
    Day,
    Month,
}

/// A limit that is nearly or wholly spent.
#[derive(Debug, Clone, PartialEq)]
pub struct BudgetWarning {
    pub period: Period,
    window: SpendWindow,
    limit: Usd,
}

impl BudgetWarning {
    /// Returns the warning to show, out of those that have not been dismissed. A limit that is
    /// exceeded comes before one that is near, and otherwise the month comes before the day.
    pub fn most_urgent(spend: Spend, is_dismissed: impl Fn(&Self) -> bool) -> Option<Self> {
        let day = Self::new(Period::Day, spend.day);
        let month = Self::new(Period::Month, spend.month);
        day.into_iter()
            .chain(month)
            .filter(|warning| !is_dismissed(warning))
            .max_by_key(Self::is_over)
    }

    fn new(period: Period, window: SpendWindow) -> Option<Self> {
        if !window.is_near_or_over_limit() {
            return None;
        }
        Some(Self {
            period,
            limit: window.limit_usd?,
            window,
        })
    }

    pub fn is_over(&self) -> bool {
        self.window.over
    }

    /// Identifies what is warned about. A dismissed warning comes back only when this changes: in
    /// the next period, with another limit, or once the limit is exceeded.
    pub fn fingerprint(&self) -> String {
        let resets_at = self.window.resets_at;
        format!("{resets_at} {} {}", self.limit, self.is_over())
    }

    /// Words the warning. An admin is warned about the budgets, and a member about their own cap.
    pub fn text(&self, reader: Role) -> String {
        let limit = self.limit;
        let spent = total_text(Some(self.window.spend_usd), self.window.unpriced_steps);

        if reader == Role::Admin {
            let period = match self.period {
                Period::Day => "Today's",
                Period::Month => "This month's",
            };
            let level = if self.is_over() { "over" } else { "near" };
            format!("{period} spend of {spent} is {level} its budget of {limit}.")
        } else if self.is_over() {
            format!("You have reached your cap of {limit} for this month. An admin can raise it.")
        } else {
            format!("You have spent {spent} of your cap of {limit} for this month.")
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    /// Returns a period whose limit is $10.
    fn window(dollars: u32) -> SpendWindow {
        SpendWindow {
            spend_usd: Usd(dollars.into()),
            unpriced_steps: 0,
            resets_at: DateTime::UNIX_EPOCH,
            limit_usd: Some(Usd(10.into())),
            over: dollars > 10,
        }
    }

    fn spend(day: u32, month: u32) -> Spend {
        Spend {
            day: window(day),
            month: window(month),
        }
    }

    fn warning(day: u32, month: u32) -> Option<BudgetWarning> {
        BudgetWarning::most_urgent(spend(day, month), |_| false)
    }

    #[test]
    fn an_exceeded_limit_comes_first_and_then_the_month() {
        assert_eq!(warning(7, 7), None);
        assert_eq!(warning(8, 7).unwrap().period, Period::Day);
        assert_eq!(warning(8, 8).unwrap().period, Period::Month);
        assert_eq!(warning(11, 8).unwrap().period, Period::Day);
    }

    #[test]
    fn dismissing_the_month_does_not_hide_the_day() {
        let is_month = |warning: &BudgetWarning| warning.period == Period::Month;
        let shown = BudgetWarning::most_urgent(spend(8, 11), is_month);
        assert_eq!(shown.unwrap().period, Period::Day);
    }

    #[test]
    fn more_spend_is_a_new_warning_only_past_the_limit() {
        let fingerprint = |day| warning(day, 0).unwrap().fingerprint();
        assert_eq!(fingerprint(8), fingerprint(9));
        assert_ne!(fingerprint(9), fingerprint(11));
    }

    #[test]
    fn a_member_reads_about_their_cap() {
        let near = warning(0, 9).unwrap();
        assert_eq!(
            near.text(Role::Admin),
            "This month's spend of $9.00 is near its budget of $10.00."
        );
        assert_eq!(
            near.text(Role::Member),
            "You have spent $9.00 of your cap of $10.00 for this month."
        );
    }
}
