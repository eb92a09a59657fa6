//! Invites people, and changes what they may do. The first admin stays one, so that someone can always get in.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;
use waypost_api::{Invitation, Member, MemberSettings, MonthlySpend, Role};
use waypost_core::error::{Error, Kind, OnConstraint, Result};
use waypost_core::field;

use super::{Auth, Caller, notices, token, users};
use crate::db;

const LINK_LIFE: TimeDelta = TimeDelta::days(7);

impl Auth {
    pub async fn members(&self, spend: &HashMap<Uuid, MonthlySpend>) -> Result<Vec<Member>> {
        let users = sqlx::query!(
            r#"SELECT id, to_jsonb(users) AS "settings!: Json<MemberSettings>", password_hash IS NOT NULL AS "joined!",
                      created_at FROM users ORDER BY created_at"#
        );
        let first_admin = users::first_admin(&self.pool).await?;
        let members = users
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .map(|row| Member {
                id: row.id,
                settings: row.settings.0,
                joined: row.joined,
                is_first_admin: row.id == first_admin.id,
                created_at: row.created_at,
                month: spend.get(&row.id).cloned().unwrap_or_default(),
            });
        Ok(members.collect())
    }

    /// `address` is where people reach this server.
    pub async fn invite(
        &self,
        by: &Caller,
        sent: MemberSettings,
        address: &str,
    ) -> Result<Invitation> {
        let (id, member) = (Uuid::now_v7(), checked(sent)?);
        let mut change = db::configure(&self.pool, &by.actor()).await?;
        sqlx::query!(
            "INSERT INTO users (id, name, role, cap_usd, enabled) VALUES ($1, $2, $3, $4, $5)",
            id,
            member.name,
            member.role as _,
            member.cap_usd as _,
            member.enabled
        )
        .execute(&mut *change)
        .await
        .on_constraints(name_taken(&member.name))?;
        let invitation = link(&mut change, by, id, address).await?;
        change.commit().await?;
        Ok(invitation)
    }

    /// For a link that was lost, or a password that was. Earlier links stop working, and someone who has joined is told.
    pub async fn invite_again(&self, by: &Caller, id: Uuid, address: &str) -> Result<Invitation> {
        let mut change = db::configure(&self.pool, &by.actor()).await?;
        if id == users::first_admin(&mut *change).await?.id {
            let message =
                "The first admin gets no link. Run `waypost reset-password` on the server.";
            return Err(Error::new(Kind::Forbidden, message));
        }
        if !find(&mut change, id).await?.enabled {
            return Err(Error::conflict(
                "This member is disabled. Enable them first.",
            ));
        }
        let invitation = link(&mut change, by, id, address).await?;
        change.commit().await?;
        Ok(invitation)
    }

    pub async fn change_member(
        &self,
        by: &Caller,
        id: Uuid,
        edit: impl FnOnce(&MemberSettings) -> Result<MemberSettings>,
    ) -> Result<MemberSettings> {
        let mut change = db::configure(&self.pool, &by.actor()).await?;
        let member = checked(edit(&find(&mut change, id).await?)?)?;
        if member.role != Role::Admin || !member.enabled {
            let field = if member.enabled { "role" } else { "enabled" };
            require_other(&mut change, by, id)
                .await
                .map_err(|error| error.at(field))?;
        }
        sqlx::query!(
            "WITH ended AS (DELETE FROM logins WHERE user_id = $1 AND NOT $5)
             UPDATE users SET name = $2, role = $3, cap_usd = $4, enabled = $5 WHERE id = $1",
            id,
            member.name,
            member.role as _,
            member.cap_usd as _,
            member.enabled
        )
        .execute(&mut *change)
        .await
        .on_constraints(name_taken(&member.name))?;
        self.commit(change).await?;
        Ok(member)
    }

    /// Withdraws an invitation. Someone who has joined owns runs in the ledger, and is disabled instead.
    pub async fn remove_member(&self, by: &Caller, id: Uuid) -> Result<()> {
        let mut change = db::configure(&self.pool, &by.actor()).await?;
        let name = find(&mut change, id).await?.name;
        require_other(&mut change, by, id).await?;
        sqlx::query!(
            "DELETE FROM users WHERE id = $1 AND password_hash IS NULL RETURNING id",
            id
        )
        .fetch_optional(&mut *change)
        .await?
        .ok_or_else(|| {
            Error::conflict(format!(
                "“{name}” has joined, and stays in the ledger. Disable them."
            ))
        })?;
        Ok(change.commit().await?)
    }
}

fn checked(sent: MemberSettings) -> Result<MemberSettings> {
    field::spend_limit("cap_usd", sent.cap_usd)?;
    Ok(MemberSettings {
        name: field::name(&sent.name, &[])?,
        ..sent
    })
}

pub(super) fn name_taken(name: &str) -> impl FnOnce(&str) -> Option<Error> {
    move |broken| (broken == "users_name_unique").then(|| Error::name_taken("member", name))
}

async fn find(tx: &mut PgConnection, id: Uuid) -> Result<MemberSettings> {
    let member = sqlx::query_scalar!(
        r#"SELECT to_jsonb(users) AS "member!: Json<MemberSettings>" FROM users WHERE id = $1"#,
        id
    );
    member
        .fetch_optional(tx)
        .await?
        .map(|member| member.0)
        .ok_or_else(|| Error::not_found("member", id))
}

async fn require_other(tx: &mut PgConnection, by: &Caller, id: Uuid) -> Result<()> {
    if id == users::first_admin(tx).await?.id {
        return Err(Error::conflict(
            "The first admin stays an admin, and stays enabled.",
        ));
    }
    if id == by.id {
        return Err(Error::conflict(
            "You cannot take away your own access. Ask another admin.",
        ));
    }
    Ok(())
}

async fn link(tx: &mut PgConnection, by: &Caller, id: Uuid, address: &str) -> Result<Invitation> {
    let (token, hash) = token::generate("")?;
    let expires_at: DateTime<Utc> = Utc::now() + LINK_LIFE;
    sqlx::query!(
        "WITH earlier AS (DELETE FROM setup_links WHERE user_id = $2)
         INSERT INTO setup_links (token_hash, user_id, expires_at) VALUES ($1, $2, $3)",
        hash.bytes(),
        id,
        expires_at
    )
    .execute(&mut *tx)
    .await?;
    notices::link_made(tx, id, &hash, by).await?;
    Ok(Invitation {
        id,
        link: format!("{address}/setup?token={token}"),
        expires_at,
    })
}
