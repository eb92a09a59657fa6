//! Reads and changes the daily and monthly budgets. A budget warns, and refuses no request.

use sqlx::{PgConnection, PgExecutor, PgPool};
use waypost_api::Budgets;
use waypost_core::error::Result;
use waypost_core::field;
use waypost_store::db::{self, Actor};

pub async fn budgets(database: impl PgExecutor<'_>) -> sqlx::Result<Budgets> {
    sqlx::query_as!(
        Budgets,
        r#"SELECT day_usd AS "day_usd: _", month_usd AS "month_usd: _" FROM budgets"#
    )
    .fetch_one(database)
    .await
}

/// Replaces the budgets with what `edit` makes of the saved ones, as one audited change.
pub async fn change_budgets(
    pool: &PgPool,
    by: &Actor,
    edit: impl FnOnce(&Budgets) -> Result<Budgets>,
) -> Result<()> {
    let mut change = db::begin_change(pool, by).await?;
    let saved = budgets(&mut *change).await?;
    write_budgets(&mut change, edit(&saved)?).await?;
    Ok(change.commit().await?)
}

/// Checks and saves the budgets, inside a change that the caller has begun.
pub async fn write_budgets(tx: &mut PgConnection, budgets: Budgets) -> Result<()> {
    field::spend_limit("day_usd", budgets.day_usd)?;
    field::spend_limit("month_usd", budgets.month_usd)?;
    sqlx::query!(
        "UPDATE budgets SET day_usd = $1, month_usd = $2",
        budgets.day_usd as _,
        budgets.month_usd as _
    )
    .execute(tx)
    .await?;
    Ok(())
}
