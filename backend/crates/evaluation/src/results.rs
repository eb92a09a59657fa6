//! Results as they are kept: the totals of each eval, and for a dev set, what became of each case.

use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{CaseResult, Eval, Mark, Page};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_store::db;

use super::Evals;

impl Evals {
    /// Newest first.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Page<Eval>> {
        let before = cursor
            .map(Uuid::parse_str)
            .transpose()
            .map_err(|_| db::bad_cursor())?;
        let found = sqlx::query_scalar!(
            r#"SELECT result AS "result: Json<Eval>" FROM evals WHERE id < $1 ORDER BY id DESC LIMIT $2"#,
            before.unwrap_or(Uuid::max()),
            limit as i64 + 1
        );
        let found = found
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|eval| eval.0)
            .collect();
        Ok(db::page(found, limit, |eval| eval.id.to_string()))
    }

    pub async fn get(&self, id: Uuid) -> Result<Eval> {
        let found = sqlx::query_scalar!(
            r#"SELECT result AS "result: Json<Eval>" FROM evals WHERE id = $1"#,
            id
        );
        found
            .fetch_optional(&self.pool)
            .await?
            .map(|eval| eval.0)
            .ok_or_else(|| Error::not_found("eval", id))
    }

    /// Failures and errors first.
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
        let skip: u32 = cursor
            .map_or(Ok(0), str::parse)
            .map_err(|_| db::bad_cursor())?;
        let found = sqlx::query_as!(
            CaseResult,
            r#"SELECT number, text, run_id, mark AS "mark: Mark", why FROM eval_results WHERE eval_id = $1
               ORDER BY mark = 'passed', mark = 'uncounted', number OFFSET $2 LIMIT $3"#,
            id,
            i64::from(skip),
            limit as i64 + 1
        );
        Ok(db::page(found.fetch_all(&self.pool).await?, limit, |_| {
            (skip as usize + limit).to_string()
        }))
    }

    /// Its runs stay in the ledger.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        self.stop(id).await?;
        sqlx::query!("DELETE FROM evals WHERE id = $1", id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub(super) async fn save(&self, eval: &Eval) -> Result<()> {
        sqlx::query!(
            "INSERT INTO evals VALUES ($1, $2, $3) ON CONFLICT ON CONSTRAINT evals_pkey DO UPDATE SET status = $2, result = $3",
            eval.id,
            eval.status as _,
            Json(eval) as _
        )
        .execute(&self.pool)
        .await
        .on_constraints(|_| Some(Error::conflict("Another eval is running. Wait for it, or stop it.")))?;
        Ok(())
    }

    pub(super) async fn save_case(
        &self,
        eval: Uuid,
        CaseResult {
            number,
            text,
            run_id,
            mark,
            why,
        }: CaseResult,
    ) -> Result<()> {
        sqlx::query!(
            "INSERT INTO eval_results VALUES ($1, $2, $3, $4, $5, $6)",
            eval,
            number,
            text,
            run_id,
            mark as _,
            why
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
