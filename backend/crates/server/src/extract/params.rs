//! The query parameters that several endpoints share. The comments on their fields are published in
//! the API reference.

use serde::Deserialize;
use utoipa::IntoParams;
use waypost_core::error::{Error, Result};
use waypost_core::save_options::ConnectionTest;
use waypost_store::db::IfExists;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The most items to return, from 1 to 200. The default is 50.
    limit: Option<usize>,
    /// The value of `next` in the previous page.
    cursor: Option<String>,
}

impl PageParams {
    pub fn limit(&self) -> Result<usize> {
        check_limit(self.limit.unwrap_or(DEFAULT_LIMIT))
    }

    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }
}

/// Returns `limit` if it is an allowed size for a page.
pub fn check_limit(limit: usize) -> Result<usize> {
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(Error::invalid(
            "limit",
            format!("“limit” is 1 to {MAX_LIMIT}."),
        ));
    }
    Ok(limit)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReplaceParams {
    /// If this is `false`, a request that would replace something fails with 409.
    replace: Option<bool>,
}

impl ReplaceParams {
    pub fn if_exists(&self) -> IfExists {
        match self.replace {
            Some(false) => IfExists::Refuse,
            Some(true) | None => IfExists::Replace,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ValidateParams {
    /// Whether to test the connection before saving.
    pub validate: Option<bool>,
}

impl ValidateParams {
    /// The test runs unless the client has switched it off.
    pub fn connection_test(&self) -> ConnectionTest {
        match self.validate {
            Some(false) => ConnectionTest::Skip,
            Some(true) | None => ConnectionTest::Run,
        }
    }
}
