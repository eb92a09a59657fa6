//! Tells people when an admin has made a link that sets their password.
//!
//! Whoever uses such a link is logged in as its owner, and could dismiss the notice. So a dismissal counts only for the
//! login that made it, and other logins see the notice for a month after that.

use sqlx::PgConnection;
use uuid::Uuid;
use waypost_api::PasswordNotice;
use waypost_core::error::Result;

use super::token::TokenHash;
use super::{Auth, Caller};

const DAYS_SHOWN_AFTER_DISMISSAL: i32 = 30;

impl Auth {
    /// A key has no login, and so gets none.
    pub(super) async fn password_notices(
        &self,
        caller: &Caller,
    ) -> sqlx::Result<Vec<PasswordNotice>> {
        let notices = sqlx::query_as!(
            PasswordNotice,
            "SELECT made_by, made_at, used_at FROM password_notices JOIN logins USING (user_id)
             WHERE logins.token_hash = $1 AND made_at > notices_dismissed_at
               AND (first_dismissed_at IS NULL OR first_dismissed_at > now() - make_interval(days => $2))
             ORDER BY made_at",
            caller.login(),
            DAYS_SHOWN_AFTER_DISMISSAL
        );
        notices.fetch_all(&self.pool).await
    }

    pub async fn dismiss_password_notices(&self, caller: &Caller) -> Result<()> {
        let dismiss = sqlx::query!(
            "WITH login AS (UPDATE logins SET notices_dismissed_at = now() WHERE token_hash = $1 RETURNING user_id)
             UPDATE password_notices SET first_dismissed_at = now()
             WHERE user_id IN (TABLE login) AND first_dismissed_at IS NULL",
            caller.login()
        );
        dismiss.execute(&self.pool).await?;
        Ok(())
    }
}

/// Someone who has not joined has no account to open, and gets no notice.
pub(super) async fn link_made(
    tx: &mut PgConnection,
    user: Uuid,
    link: &TokenHash,
    by: &Caller,
) -> sqlx::Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO password_notices (user_id, token_hash, made_by)
         SELECT id, $2, $3 FROM users WHERE id = $1 AND password_hash IS NOT NULL",
        user,
        link.bytes(),
        by.name
    );
    insert.execute(tx).await.map(drop)
}

pub(super) async fn link_used(tx: &mut PgConnection, link: &TokenHash) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "UPDATE password_notices SET used_at = now(), first_dismissed_at = NULL WHERE token_hash = $1",
        link.bytes()
    );
    update.execute(tx).await.map(drop)
}
