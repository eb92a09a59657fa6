//! Stores and reads results: the totals of each eval and, for a dev set, the result of each case.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{CaseResult, Eval, Mark, Page};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_store::db;

use crate::service::Evals;

impl Evals {
    /// Lists the evals, newest first.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Page<Eval>> {
        let before = cursor
            .map(Uuid::parse_str)
            .transpose()
            .map_err(|_| db::bad_cursor())?;
        let query = sqlx::query_scalar!(
            r#"SELECT result AS "result: Json<Eval>"
               FROM evals
               WHERE id < $1
               ORDER BY id DESC
               LIMIT $2"#,
            before.unwrap_or(Uuid::max()),
            limit as i64 + 1
        );
        let rows = query.fetch_all(&self.pool).await?;
        let evals = rows.into_iter().map(|Json(eval)| eval).collect();
        Ok(db::page(evals, limit, |eval| eval.id.to_string()))
    }

    pub async fn get(&self, id: Uuid) -> Result<Eval> {
        let query = sqlx::query_scalar!(
            r#"SELECT result AS "result: Json<Eval>" FROM evals WHERE id = $1"#,
            id
        );
        match query.fetch_optional(&self.pool).await? {
            Some(Json(eval)) => Ok(eval),
            None => Err(Error::not_found("eval", id)),
        }
    }

    /// Lists the results of an eval's cases, with the failures and errors first.
    pub async fn case_results(
        &self,
        id: Uuid,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Page<CaseResult>> {
        if self.get(id).await?.held_out {
            return Err(Error::new(
                Kind::NotFound,
                "A held-out set keeps only its totals.",
            ));
        }
        let offset: u32 = match cursor {
            Some(cursor) => cursor.parse().map_err(|_| db::bad_cursor())?,
            None => 0,
        };
        let query = sqlx::query_as!(
            CaseResult,
            r#"SELECT number, text, run_id, mark AS "mark: Mark", why
               FROM eval_results
               WHERE eval_id = $1
               ORDER BY mark = 'passed', mark = 'uncounted', number
               OFFSET $2
               LIMIT $3"#,
            id,
            i64::from(offset),
            limit as i64 + 1
        );
        let results = query.fetch_all(&self.pool).await?;
        let next_offset = offset as usize + limit;
        Ok(db::page(results, limit, |_| next_offset.to_string()))
    }

    /// Stops the eval and deletes it. Its runs stay in the ledger.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        self.stop(id).await?;
        sqlx::query!("DELETE FROM evals WHERE id = $1", id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Inserts or updates the eval. A unique index allows only one eval to be running.
    pub(crate) async fn save(&self, eval: &Eval) -> Result<()> {
        sqlx::query!(
            "INSERT INTO evals (id, status, result)
             VALUES ($1, $2, $3)
             ON CONFLICT ON CONSTRAINT evals_pkey DO UPDATE SET status = $2, result = $3",
            eval.id,
            eval.status as _,
            Json(eval) as _
        )
        .execute(&self.pool)
        .await
        .on_constraints(|_| {
            Some(Error::conflict(
                "Another eval is running. Wait for it, or stop it.",
            ))
        })?;
        Ok(())
    }

    pub(crate) async fn save_case_result(&self, eval_id: Uuid, result: CaseResult) -> Result<()> {
        sqlx::query!(
            "INSERT INTO eval_results (eval_id, number, text, run_id, mark, why)
             VALUES ($1, $2, $3, $4, $5, $6)",
            eval_id,
            result.number,
            result.text,
            result.run_id,
            result.mark as _,
            result.why
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
