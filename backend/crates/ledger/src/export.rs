//! Exports a month's spend as CSV.

use sqlx::PgPool;
use uuid::Uuid;
use waypost_core::error::{Error, Result};

use crate::window::Window;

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

/// Returns one row for each day, purpose, agent, route and model. `owner` narrows them to one
/// member's steps.
///
/// If a row has unpriced steps and no known cost, its cost is empty and not 0.
pub async fn month_csv(pool: &PgPool, owner: Option<Uuid>, month: Window) -> Result<Vec<u8>> {
    let query = sqlx::query!(
        r#"SELECT array[
                      day::text, purpose, coalesce(agent, ''), coalesce(route, ''), provider, model
                  ] AS "texts!",
                  array[
                      sum(steps),
                      sum(unpriced_steps),
                      sum(input_tokens),
                      sum(output_tokens),
                      sum(cache_read_tokens),
                      sum(cache_write_tokens),
                      CASE WHEN sum(cost_usd) > 0 OR sum(unpriced_steps) = 0
                           THEN trim_scale(sum(cost_usd)) END,
                      trim_scale(sum(cache_saved_usd))
                  ]::text[] AS "numbers!: Vec<Option<String>>"
           FROM spend_days
           WHERE day >= $1 AND day < $2 AND ($3::uuid IS NULL OR owner_id = $3)
           GROUP BY day, purpose, agent, route, provider, model
           ORDER BY day, purpose, agent, route, provider, model"#,
        month.start.date_naive(),
        month.end.date_naive(),
        owner
    );
    let mut file = ::csv::Writer::from_writer(Vec::new());
    file.write_record(HEADER).map_err(Error::internal)?;
    for row in query.fetch_all(pool).await? {
        let texts = row.texts.iter().map(|text| escape_formulas(text));
        let numbers = row.numbers.into_iter().map(Option::unwrap_or_default);
        file.write_record(texts.chain(numbers))
            .map_err(Error::internal)?;
    }
    file.into_inner().map_err(Error::internal)
}

/// Keeps a spreadsheet from running the text as a formula. Where the list separator is a semicolon,
/// a new cell begins after each semicolon, so each such piece is escaped too.
fn escape_formulas(text: &str) -> String {
    let cells: Vec<_> = text.split(';').map(escape_cell).collect();
    cells.join(";")
}

fn escape_cell(cell: &str) -> String {
    let content = cell.trim_start_matches([' ', '"']);
    if content.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{cell}")
    } else {
        cell.to_owned()
    }
}
