//! Files that are kept in Postgres. Each is read as it arrives, so a refusal reaches whoever sent it.

use bytes::Bytes;
use uuid::Uuid;
use waypost_api::Listed;
use waypost_core::error::{Error, Result};
use waypost_core::field;
use waypost_store::db;
use waypost_store::db::IfExists;
use waypost_text::extract;

use super::Knowledge;
use super::note::Note;

impl Knowledge {
    pub async fn upload(
        &self,
        source: &str,
        path: &str,
        bytes: Bytes,
        if_exists: IfExists,
    ) -> Result<Listed> {
        let (source, name) = self.of_uploads(source)?;
        let path = field::relative_path("path", path)?;
        let refusal = |why: &str| Error::invalid("path", format!("“{path}” was not added. {why}"));
        if path.is_empty() {
            return Err(field::missing("path"));
        } else if path.split('/').any(|name| name.starts_with('.')) {
            return Err(refusal("Hidden files are left out."));
        } else if extract::is_key_file(path.rsplit('/').next().unwrap_or_default()) {
            return Err(refusal("It is named like a key file."));
        }
        let note = Note::read(path.clone(), String::new(), Ok(&bytes)).await;
        if let Some(problem) = &note.problem {
            return Err(refusal(problem));
        }
        let (knowledge, follower) = (self.clone(), self.follower(source)?);
        db::uninterrupted(async move {
            let _turn = follower.writing.lock().await;
            if if_exists == IfExists::Refuse {
                knowledge
                    .require_no_other_file(source, &note.path, &bytes)
                    .await?;
            }
            knowledge
                .store_documents(source, vec![note], Some(&bytes))
                .await
        })
        .await?;
        Ok(Listed {
            source: name,
            path,
            documents: None,
        })
    }

    /// As it was sent.
    pub async fn download(&self, source: &str, path: &str) -> Result<Vec<u8>> {
        let (source, _) = self.of_uploads(source)?;
        let original = sqlx::query_scalar!(
            "SELECT original FROM documents WHERE source_id = $1 AND path = $2",
            source,
            path
        );
        original
            .fetch_optional(&self.0.pool)
            .await?
            .flatten()
            .ok_or_else(|| Error::not_found("file", path))
    }

    pub async fn delete_upload(&self, source: &str, path: String) -> Result<()> {
        let (source, _) = self.of_uploads(source)?;
        let (knowledge, follower) = (self.clone(), self.follower(source)?);
        db::uninterrupted(async move {
            let _turn = follower.writing.lock().await;
            match knowledge
                .remove_documents(source, std::slice::from_ref(&path))
                .await?
            {
                0 => Err(Error::not_found("file", path)),
                _ => Ok(()),
            }
        })
        .await
    }

    /// Sending the very same file again replaces nothing, so that is no conflict.
    async fn require_no_other_file(&self, source: Uuid, path: &str, bytes: &[u8]) -> Result<()> {
        let other = sqlx::query_scalar!(
            "SELECT id FROM documents WHERE source_id = $1 AND path = $2 AND original <> $3",
            source,
            path,
            bytes
        );
        match other.fetch_optional(&self.0.pool).await? {
            Some(_) => {
                Err(Error::conflict(format!("There is already another file “{path}”.")).at("path"))
            }
            None => Ok(()),
        }
    }

    fn of_uploads(&self, name: &str) -> Result<(Uuid, String)> {
        let source = self.saved(name)?;
        match source.settings.path {
            None => Ok((source.id, source.settings.name)),
            Some(_) => Err(Error::conflict(format!(
                "“{name}” is a folder, and Waypost changes no file in one."
            ))),
        }
    }
}
