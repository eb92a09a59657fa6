//! The private Postgres, which Waypost runs when `DATABASE_URL` is unset. Its cluster is in the
//! data folder, it listens only on a Unix socket, and it lives and dies with this process.

mod data_folder;
mod download;
mod installation;
mod process;
mod programs;

pub use self::data_folder::{DataFolder, socket_folder};
pub(super) use self::data_folder::{cluster_folder, connect_options};
pub(super) use self::process::PrivatePostgres;
