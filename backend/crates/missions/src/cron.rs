//! Reads cron expressions and time zones, and finds the next time that they name.

use chrono::{DateTime, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use sqlx::PgConnection;
use waypost_core::error::{Error, Result};
use waypost_core::field;

const MAX_EXPRESSION_CHARS: usize = 200;
const MAX_TIME_ZONE_CHARS: usize = 100;

/// Returns the expression with single spaces between its fields.
pub(crate) fn clean_expression(typed: &str) -> Result<String> {
    let expression = field::text("cron", typed, MAX_EXPRESSION_CHARS)?;
    let fields: Vec<_> = expression.split_whitespace().collect();
    Ok(fields.join(" "))
}

/// Returns the zone's name as Postgres spells it. Only names are accepted: Postgres would also take
/// “UTC+2”, and read it as two hours behind UTC.
pub(crate) async fn validate_time_zone(
    connection: &mut PgConnection,
    typed: &str,
) -> Result<String> {
    let typed = field::text("time_zone", typed, MAX_TIME_ZONE_CHARS)?.replace(' ', "_");
    let name = sqlx::query_scalar!(
        "SELECT name FROM pg_timezone_names WHERE lower(name) = lower($1)",
        typed
    )
    .fetch_optional(connection)
    .await?;
    name.flatten().ok_or_else(|| {
        let message = format!("“{typed}” is no time zone. Give one like Europe/Berlin, or UTC.");
        Error::invalid("time_zone", message)
    })
}

/// Puts an expression into words. An invalid one gives an empty text.
pub(crate) fn describe(expression: &str) -> String {
    parse(expression)
        .map(|cron| cron.describe())
        .unwrap_or_default()
}

/// Returns the next time after now, by the zone's wall clock. When the clocks change, Postgres
/// moves a skipped time an hour on, and takes the second of a time that comes twice.
pub(crate) async fn next_time(
    connection: &mut PgConnection,
    expression: &str,
    time_zone: &str,
) -> Result<DateTime<Utc>> {
    // Without the colon, “CET” is the abbreviation of a fixed offset, and has no summer time.
    let time_zone = format!(":{time_zone}");
    let local_now = sqlx::query_scalar!(r#"SELECT now() AT TIME ZONE $1 AS "now!""#, time_zone)
        .fetch_one(&mut *connection)
        .await?;
    let local_next = parse(expression)?
        .find_next_occurrence(&local_now, false)
        .map_err(|_| Error::invalid("cron", format!("“{expression}” never comes.")))?;
    let next = sqlx::query_scalar!(
        r#"SELECT date_trunc('minute', $1::timestamp) AT TIME ZONE $2 AS "next!""#,
        local_next,
        time_zone
    )
    .fetch_one(connection)
    .await?;
    Ok(next)
}

fn parse(expression: &str) -> Result<Cron> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build();
    parser.parse(expression).map_err(|error| {
        let message = format!(
            "“{expression}” is no cron expression ({}). \
             Write minute, hour, day, month and weekday, such as 0 7 * * 1-5.",
            error.to_string().trim_end_matches('.')
        );
        Error::invalid("cron", message)
    })
}
