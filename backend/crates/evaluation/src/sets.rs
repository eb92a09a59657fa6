//! Sets of cases: the starter of each suite, and people's own.

use sqlx::PgConnection;
use sqlx::types::Json;
use waypost_api::{
    CaseSet, EvalCase, Fields, ImportedCases, MetricInfo, STARTER_SET, SetPart, Suite, SuiteInfo,
};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_store::db::IfExists;

use super::suites::{Column, Metric, definition, starter};
use super::{Evals, file};

impl Evals {
    pub async fn suites(&self) -> Result<Vec<SuiteInfo>> {
        let own = sqlx::query!(
            r#"SELECT suite AS "suite: Suite", set_name, count(*) FILTER (WHERE part = 'dev') AS "dev!",
                      count(*) FILTER (WHERE part = 'held_out') AS "held_out!",
                      count(*) FILTER (WHERE part = 'fixtures') AS "fixtures!"
               FROM eval_cases GROUP BY 1, 2 ORDER BY lower(set_name)"#
        );
        let own = own.fetch_all(&self.pool).await?;
        let describe = |suite: Suite| {
            let set = |name: &str, [dev, held_out, fixtures]: [usize; 3]| CaseSet {
                name: name.to_owned(),
                dev,
                held_out,
                fixtures,
                model_labelled: name == STARTER_SET,
            };
            let built_in = [SetPart::Dev, SetPart::HeldOut, SetPart::Fixtures]
                .map(|part| starter_rows(suite, part).len());
            let own = own.iter().filter(|row| row.suite == suite);
            let own = own.map(|row| {
                set(
                    &row.set_name,
                    [row.dev, row.held_out, row.fixtures]
                        .map(|count| count.unsigned_abs() as usize),
                )
            });
            let names =
                |columns: &[Column]| columns.iter().map(|names| names[0].to_owned()).collect();
            let metric = |Metric {
                              name,
                              about,
                              unit,
                              higher_is_better,
                              ..
                          }| MetricInfo {
                name: name.into(),
                about: about.into(),
                unit,
                higher_is_better,
            };
            let known = definition(suite);
            SuiteInfo {
                suite,
                about: known.about.to_owned(),
                columns: names(known.columns),
                fixture_columns: names(known.fixture_columns),
                metrics: known.metrics.into_iter().map(metric).collect(),
                sets: [set(STARTER_SET, built_in)]
                    .into_iter()
                    .chain(own)
                    .collect(),
            }
        };
        Ok(Suite::ALL.iter().copied().map(describe).collect())
    }

    pub async fn shown_cases(
        &self,
        suite: Suite,
        set: &str,
        part: SetPart,
    ) -> Result<Vec<EvalCase>> {
        if part == SetPart::HeldOut {
            return Err(Error::invalid("part", "Held-out cases are never shown."));
        }
        self.cases(suite, set, part).await
    }

    /// Makes the file that part of the set, or changes nothing.
    pub async fn import(
        &self,
        suite: Suite,
        set: &str,
        part: SetPart,
        bytes: bytes::Bytes,
        if_exists: IfExists,
    ) -> Result<ImportedCases> {
        let set = own_name(set)?;
        let read = tokio::task::spawn_blocking(move || file::read(suite, part, &bytes))
            .await
            .map_err(Error::internal)?;
        let read = read.map_err(|why| {
            Error::new(Kind::Invalid, format!("The file was not imported. {why}"))
        })?;
        let mut tx = self.pool.begin().await?;
        // Two imports at once must not both keep their rows.
        sqlx::query!("LOCK eval_cases IN EXCLUSIVE MODE")
            .execute(&mut *tx)
            .await?;
        if if_exists == IfExists::Refuse {
            require_empty(&mut tx, suite, &set, part).await?;
        }
        sqlx::query!(
            "WITH old AS (DELETE FROM eval_cases WHERE (suite, set_name, part) = ($1, $2, $3))
             INSERT INTO eval_cases (suite, set_name, part, fields) SELECT $1, $2, $3, jsonb_array_elements($4)",
            suite as _,
            set,
            part as _,
            Json(&read.rows) as _
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(ImportedCases {
            rows: read.rows.len(),
            ignored_columns: read.ignored_columns.into_iter().collect(),
        })
    }

    /// To the dev part.
    pub async fn add_case(&self, suite: Suite, set: &str, sent: Fields) -> Result<EvalCase> {
        let fields = file::checked(suite, SetPart::Dev, sent.into_iter().collect());
        let fields = fields
            .map_err(|why| Error::new(Kind::Invalid, format!("The case was not saved: {why}")))?;
        let id = sqlx::query_scalar!(
            "INSERT INTO eval_cases (suite, set_name, part, fields) VALUES ($1, $2, 'dev', $3) RETURNING id",
            suite as _,
            own_name(set)?,
            Json(&fields) as _
        );
        Ok(EvalCase {
            id: Some(id.fetch_one(&self.pool).await?),
            fields,
        })
    }

    /// One dev case, or the whole set. Results are kept.
    pub async fn delete_cases(&self, suite: Suite, set: &str, case: Option<i64>) -> Result<()> {
        let deleted = sqlx::query!(
            "DELETE FROM eval_cases WHERE (suite, set_name) = ($1, $2) AND ($3::bigint IS NULL OR (id, part) = ($3, 'dev'))",
            suite as _,
            own_name(set)?,
            case
        );
        match deleted.execute(&self.pool).await?.rows_affected() {
            0 => Err(case.map_or(Error::not_found("set", set), |case| {
                Error::not_found("case", case)
            })),
            _ => Ok(()),
        }
    }

    pub(super) async fn cases(
        &self,
        suite: Suite,
        set: &str,
        part: SetPart,
    ) -> Result<Vec<EvalCase>> {
        if set == STARTER_SET {
            return Ok(starter_rows(suite, part)
                .into_iter()
                .map(|fields| EvalCase { id: None, fields })
                .collect());
        }
        let cases = sqlx::query!(
            r#"SELECT id, fields AS "fields: Json<Fields>" FROM eval_cases WHERE (suite, set_name, part) = ($1, $2, $3) ORDER BY id"#,
            suite as _,
            set,
            part as _
        );
        Ok(cases
            .map(|row| EvalCase {
                id: Some(row.id),
                fields: row.fields.0,
            })
            .fetch_all(&self.pool)
            .await?)
    }
}

async fn require_empty(
    tx: &mut PgConnection,
    suite: Suite,
    set: &str,
    part: SetPart,
) -> Result<()> {
    let rows = sqlx::query_scalar!(
        r#"SELECT count(*) AS "rows!" FROM eval_cases WHERE (suite, set_name, part) = ($1, $2, $3)"#,
        suite as _,
        set,
        part as _
    );
    let rows = rows.fetch_one(tx).await?;
    if rows == 0 {
        return Ok(());
    }
    let what = match part {
        SetPart::Dev => "dev case",
        SetPart::HeldOut => "held-out case",
        SetPart::Fixtures => "fixture",
    };
    let plural = if rows == 1 { "" } else { "s" };
    Err(Error::conflict(format!(
        "The set “{set}” already has {rows} {what}{plural}."
    )))
}

fn starter_rows(suite: Suite, part: SetPart) -> Vec<Fields> {
    let read = starter(suite, part).map(|text| {
        file::read(suite, part, text.as_bytes()).expect("a test reads every starter file")
    });
    read.map(|read| read.rows).unwrap_or_default()
}

fn own_name(typed: &str) -> Result<String> {
    field::name(typed, &[STARTER_SET]).map_err(|error| error.at("set"))
}
