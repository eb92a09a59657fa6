//! Measures the disks and the memory of the machine that Waypost runs on.

const BYTES_PER_GIB: f64 = 1024.0 * 1024.0 * 1024.0;

/// Describes the usage of the disk that holds `path`. This blocks.
pub(super) fn measure_disk(path: &str) -> Result<String, String> {
    let disk = nix::sys::statvfs::statvfs(path)
        .map_err(|error| format!("{path} cannot be measured: {}.", error.desc()))?;

    let block_bytes = disk.fragment_size() as f64;
    let used = (disk.blocks() - disk.blocks_free()) as f64 * block_bytes;
    let free = disk.blocks_available() as f64 * block_bytes;
    let usage = describe_usage(used, free)?;
    Ok(format!("The disk of {path} has {usage}"))
}

pub(super) fn measure_memory() -> Result<String, String> {
    let mut system = sysinfo::System::new()
        .map_err(|error| format!("The memory cannot be measured: {error}."))?;
    system.refresh_memory();

    let total = system.total_memory() as f64;
    let free = system.available_memory() as f64;
    let usage = describe_usage(total - free, free)?;
    Ok(format!("The memory of Waypost's host has {usage}"))
}

fn describe_usage(used_bytes: f64, free_bytes: f64) -> Result<String, String> {
    let total_bytes = used_bytes + free_bytes;
    if total_bytes == 0.0 {
        return Err("The system reports no size.".to_owned());
    }
    Ok(format!(
        "{:.1} GiB used and {:.1} GiB free ({:.0}% used).",
        used_bytes / BYTES_PER_GIB,
        free_bytes / BYTES_PER_GIB,
        100.0 * used_bytes / total_bytes
    ))
}
