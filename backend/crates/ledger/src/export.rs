//! A month's spend as CSV.

use sqlx::PgPool;
use uuid::Uuid;
use waypost_core::error::{Error, Result};

use super::Window;

const HEADER: [&str; 14] = [
    "day",
    "purpose",
    "agent",
    "route",
    "provider",
    "model",
    "steps",
    "unpriced_steps",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cost_usd",
    "cache_saved_usd",
];

/// The cost is empty, not 0, where all that is known is that some steps are unpriced.
pub async fn csv(pool: &PgPool, owner: Option<Uuid>, month: Window) -> Result<Vec<u8>> {
    let rows = sqlx::query!(
        r#"SELECT array[day::text, purpose, coalesce(agent, ''), coalesce(route, ''), provider, model] AS "texts!",
                  array[sum(steps), sum(unpriced_steps), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
                        sum(cache_write_tokens),
                        CASE WHEN sum(cost_usd) > 0 OR sum(unpriced_steps) = 0 THEN trim_scale(sum(cost_usd)) END,
                        trim_scale(sum(cache_saved_usd))]::text[] AS "numbers!: Vec<Option<String>>"
           FROM spend_days WHERE day >= $1 AND day < $2 AND ($3::uuid IS NULL OR owner_id = $3)
           GROUP BY day, purpose, agent, route, provider, model ORDER BY day, purpose, agent, route, provider, model"#,
        month.start.date_naive(),
        month.end.date_naive(),
        owner
    );
    let mut file = ::csv::Writer::from_writer(Vec::new());
    file.write_record(HEADER).map_err(Error::internal)?;
    for row in rows.fetch_all(pool).await? {
        let cells = row
            .texts
            .into_iter()
            .map(inert)
            .chain(row.numbers.into_iter().map(Option::unwrap_or_default));
        file.write_record(cells).map_err(Error::internal)?;
    }
    file.into_inner().map_err(Error::internal)
}

/// Spreadsheets take a cell that begins with one of these signs for a formula. Where the list separator is a
/// semicolon, a cell also begins after each of those.
fn inert(text: String) -> String {
    let guard = |cell: &str| match cell
        .trim_start_matches([' ', '"'])
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
    {
        true => format!("'{cell}"),
        false => cell.to_owned(),
    };
    text.split(';').map(guard).collect::<Vec<_>>().join(";")
}
