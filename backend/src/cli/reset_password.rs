//! Gets someone back in, whether the server is running or not.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use waypost_core::config::Config;
use waypost_store::auth;
use waypost_store::db::{Actor, Database, Location};

pub async fn run(config: &Config, user: Option<&str>) -> Result<()> {
    let location = Location::find_existing(config)?;
    let password = read_password()?;
    let database = Database::open(location, config).await?;
    let by = Actor::operator("the command line");
    let name = database
        .closing_after(async |pool| Ok(auth::reset_password(pool, &by, user, &password).await?))
        .await?;
    println!("The password of “{name}” is changed, and their logins have ended.");
    Ok(())
}

fn read_password() -> Result<String> {
    if !io::stdin().is_terminal() {
        return Ok(io::stdin()
            .lines()
            .next()
            .context("No password came on standard input.")??);
    }
    let password = rpassword::prompt_password("New password: ")?;
    ensure!(
        password == rpassword::prompt_password("Once more: ")?,
        "The two passwords differ. Nothing was changed."
    );
    Ok(password)
}
