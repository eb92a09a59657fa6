//! A source's folder: which of its files count, their bytes, and when to look again. Everything here blocks.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use ignore::{DirEntry, WalkBuilder};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use waypost_api::MAX_FILE_BYTES;
use waypost_text::extract;

const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".waypostignore"];
const MAX_FILES: usize = 500_000;
const MAX_PATH_BYTES: usize = 2000;
/// These show the memory and the environment of processes as files.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Folder {
    root: PathBuf,
    /// Nothing outside the root can be opened through this, whatever is swapped for a link meanwhile.
    handle: Dir,
    closed: Vec<PathBuf>,
}

pub struct File {
    /// From the root.
    pub path: String,
    pub stamp: String,
    /// Why it is known to be unreadable.
    pub problem: Option<String>,
}

impl Folder {
    pub fn open(path: &Path, own_folders: &[PathBuf]) -> Result<Self, String> {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => format!("The server has no folder {}.", path.display()),
            io::ErrorKind::NotADirectory => {
                format!("{} is a file. Give its folder.", path.display())
            }
            _ => format!("{} cannot be read: {error}.", path.display()),
        };
        let root = fs::canonicalize(path).map_err(unreadable)?;
        fs::read_dir(&root).map_err(unreadable)?;
        let closed = own_folders
            .iter()
            .map(PathBuf::as_path)
            .chain(SYSTEM_FOLDERS.map(Path::new));
        let closed: Vec<_> = closed
            .filter_map(|folder| fs::canonicalize(folder).ok())
            .collect();
        let identities = identities(&closed);
        if root.ancestors().any(|folder| {
            fs::metadata(folder).is_ok_and(|found| identities.contains(&identity(&found)))
        }) {
            return Err(
                "Waypost's own data and secrets, and the system's folders, cannot be a source."
                    .to_owned(),
            );
        }
        let handle =
            Dir::open_ambient_dir(&root, cap_std::ambient_authority()).map_err(unreadable)?;
        Ok(Self {
            root,
            handle,
            closed,
        })
    }

    /// Every file but the hidden ones, the ignored ones and those named like keys.
    pub fn files(&self) -> Result<Vec<File>, String> {
        let closed = identities(&self.closed);
        let counts = move |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_left_out = match entry.file_type().is_some_and(|kind| kind.is_dir()) {
                true => entry
                    .metadata()
                    .is_ok_and(|found| closed.contains(&identity(&found))),
                false => extract::is_key_file(&name) || name.starts_with("~$"),
            };
            // Not left to the walker, which lets an ignore file bring a hidden one back.
            !is_left_out && !name.starts_with('.')
        };
        let mut walk = WalkBuilder::new(&self.root);
        walk.parents(false)
            .git_global(false)
            .require_git(false)
            .add_custom_ignore_filename(IGNORE_FILES[2]);
        let found = walk
            .filter_entry(counts)
            .build()
            .filter_map(|entry| match entry {
                Ok(entry) => self.file(&entry),
                Err(ignore::Error::WithPath { path, err }) => {
                    let why = err
                        .io_error()
                        .map_or_else(|| err.to_string(), |error| error.kind().to_string());
                    self.listed(
                        &path,
                        String::new(),
                        Some(format!("It cannot be read: {why}.")),
                    )
                }
                Err(_) => None,
            });
        let files: Vec<_> = found.take(MAX_FILES + 1).collect();
        if files.len() > MAX_FILES {
            return Err(format!(
                "The folder holds more than {MAX_FILES} files. List some in a .waypostignore."
            ));
        }
        Ok(files)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let file = self.handle.open_with(
            path,
            OpenOptions::new()
                .read(true)
                .custom_flags(nix::libc::O_NONBLOCK),
        );
        let read =
            file.and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map(|_| bytes)
            .map_err(|error| format!("It cannot be read: {}.", error.kind()))
    }

    /// Calls `changed` for as long as the watcher lives.
    pub fn watch(&self, changed: impl Fn() + Send + 'static) -> notify::Result<RecommendedWatcher> {
        let (root, closed) = (self.root.clone(), self.closed.clone());
        let matters = move |path: &PathBuf| {
            let names = path
                .strip_prefix(&root)
                .unwrap_or(path)
                .iter()
                .map(|name| name.to_string_lossy());
            let mut hidden = names.filter(|name| name.starts_with('.'));
            hidden.all(|name| IGNORE_FILES.contains(&&*name))
                && !closed.iter().any(|folder| path.starts_with(folder))
        };
        let notice = move |event: notify::Result<Event>| {
            if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(&matters)) {
                changed();
            }
        };
        // Without opening and closing, which indexing itself does to every file.
        let changes = notify::Config::default()
            .with_follow_symlinks(false)
            .with_event_kinds(notify::EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(notice, changes)?;
        watcher.watch(&self.root, RecursiveMode::Recursive)?;
        Ok(watcher)
    }

    fn file(&self, entry: &DirEntry) -> Option<File> {
        let found = entry.metadata().ok().filter(|found| !found.is_dir())?;
        let problem = if found.is_symlink() {
            Some("It is a link, and links are not followed.".to_owned())
        } else if !found.is_file() {
            Some("It is not an ordinary file.".to_owned())
        } else {
            extract::require_size(&entry.file_name().to_string_lossy(), found.len()).err()
        };
        self.listed(
            entry.path(),
            format!("{} {}.{}", found.len(), found.ctime(), found.ctime_nsec()),
            problem,
        )
    }

    fn listed(&self, path: &Path, stamp: String, problem: Option<String>) -> Option<File> {
        let inner = path.strip_prefix(&self.root).ok()?;
        let mut path = inner.to_string_lossy().into_owned();
        let of_name = match inner.to_str() {
            None => Some("Its name is not in UTF-8."),
            Some(path) => {
                (path.len() > MAX_PATH_BYTES).then_some("Its path is longer than 2000 bytes.")
            }
        };
        path.truncate(path.floor_char_boundary(MAX_PATH_BYTES));
        Some(File {
            path,
            stamp,
            problem: of_name.map(str::to_owned).or(problem),
        })
    }
}

/// The same under any name, a bind mount's too.
fn identity(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

fn identities(folders: &[PathBuf]) -> Vec<(u64, u64)> {
    folders
        .iter()
        .filter_map(|folder| fs::metadata(folder).ok())
        .map(|found| identity(&found))
        .collect()
}
