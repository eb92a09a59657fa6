//! `waypost cost` shows a month's spend.

use anyhow::Result;
use waypost_api::{SpendBy, SpendMonth, total_text};

use super::args::{ReportArgs, one_of};
use super::terminal::{print_json, print_line, print_table};

#[derive(clap::Args)]
pub struct CostArgs {
    /// The month to show, such as 2026-12 [default: the current month in UTC]
    #[arg(long)]
    month: Option<String>,
    /// What to group the spend by
    #[arg(long, default_value = "model", value_parser = one_of(SpendBy::ALL, SpendBy::as_str))]
    by: String,
    #[command(flatten)]
    report: ReportArgs,
}

pub async fn run(args: CostArgs) -> Result<()> {
    let query =
        serde_urlencoded::to_string([("month", args.month.as_ref()), ("by", Some(&args.by))])?;
    let client = args.report.server.client()?;
    let month: SpendMonth = client.get(&format!("spend/month?{query}")).await?;
    if args.report.json {
        return print_json(&month);
    }

    if !month.groups.is_empty() {
        let mut rows = vec![[&args.by.to_uppercase(), "STEPS", "TOKENS", "COST"].map(String::from)];
        for group in &month.groups {
            rows.push([
                group.name.clone().unwrap_or(format!("(no {})", args.by)),
                group.steps.to_string(),
                group.tokens.to_string(),
                total_text(Some(group.spend_usd), group.unpriced_steps),
            ]);
        }
        print_table(&rows)?;
    }
    let total = total_text(Some(month.spend_usd), month.unpriced_steps);
    let mut summary = format!("{}: {total}", month.first_day.format("%B %Y"));
    if let Some(projected) = month.projected_usd {
        summary += &format!(", heading for {projected}");
    }
    print_line(&summary)
}
