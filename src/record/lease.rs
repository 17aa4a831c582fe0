//! Which runner is working on which run, without file locks, which cluster file systems do not honour.
//!
//! A contender creates a file named after the run and itself, and only then looks for others. Of two that race,
//! at least one sees the other and steps back. Names are never reused, so anyone may delete a dead one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::io::atomic::if_present;

const RENEWED_EVERY: Duration = Duration::from_secs(10);
/// Another host's process cannot be looked up, so its lease lapses when it is not renewed.
const LAPSES_AFTER: Duration = Duration::from_secs(90);

/// Names the set of processes that this one can look up, if the kernel tells.
static PROCESS_TABLE: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    let user = rustix::process::getuid().as_raw();
    Some(blake3::hash(format!("{boot}{}{user}", namespace.display()).as_bytes()).to_hex()[..16].to_owned())
});

/// When a live process started, which tells it from a later one with its id.
fn start_time(process: &str) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z").and(fields.nth(18)).map(str::to_owned)
}

pub struct Lease {
    path: PathBuf,
    /// Dropping it ends the thread that renews the lease.
    _renewal: Sender<()>,
}

impl Lease {
    /// `None` if a live runner holds `name` or is trying for it too.
    pub(super) fn try_take(folder: &Path, name: &str) -> io::Result<Option<Self>> {
        let table = PROCESS_TABLE.clone().unwrap_or_else(|| fastrand::u64(..).to_string());
        let started = start_time("self").unwrap_or_default();
        let path = folder.join(format!("{name}.{table}.{}.{started}", std::process::id()));
        let file = File::create_new(&path)?;
        let (renewal, ended) = mpsc::channel();
        let lease = Self { path, _renewal: renewal };

        for other in fs::read_dir(folder)? {
            let other = other?.path();
            // Looking up the holders of all other names would slow down a runner with many runs at once.
            if other == lease.path
                || !other.file_name().unwrap_or_default().to_string_lossy().starts_with(name)
            {
                continue;
            }
            match holder(&other) {
                Some((run, true)) if run == name => return Ok(None),
                Some((run, false)) if run == name => drop(if_present(fs::remove_file(&other))?),
                _ => {}
            }
        }
        std::thread::spawn(move || {
            while ended.recv_timeout(RENEWED_EVERY) == Err(RecvTimeoutError::Timeout) {
                file.set_modified(SystemTime::now()).ok();
            }
        });
        Ok(Some(lease))
    }

    /// False once another runner has found the lease lapsed, after this process was suspended for long.
    pub fn is_held(&self) -> bool {
        self.path.try_exists().unwrap_or(true)
    }

    /// The names that live runners hold.
    pub(super) fn live(folder: &Path) -> HashSet<String> {
        let leases =
            fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| holder(&file.path()));
        leases.filter_map(|(name, alive)| alive.then_some(name)).collect()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

/// What a lease's file names, and whether its runner is alive.
fn holder(lease: &Path) -> Option<(String, bool)> {
    let (name, table, process, started) = lease.file_name()?.to_str()?.split('.').collect_tuple()?;
    let alive = if PROCESS_TABLE.as_deref() == Some(table) {
        start_time(process).as_deref() == Some(started)
    } else {
        // An NFS client keeps a file's times for up to a minute, unless the file is opened.
        let found = File::open(lease).and_then(|file| file.metadata()).or_else(|_| lease.metadata());
        found.ok()?.modified().ok()?.elapsed().unwrap_or_default() < LAPSES_AFTER
    };
    Some((name.to_owned(), alive))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_host_s_lease_holds_until_it_lapses() {
        let folder = tempfile::tempdir().unwrap();
        let theirs = File::create(folder.path().join("run.elsewhere.1.1")).unwrap();
        assert!(Lease::try_take(folder.path(), "run").unwrap().is_none());
        assert!(Lease::try_take(folder.path(), "other").unwrap().is_some());

        theirs.set_modified(SystemTime::now() - 2 * LAPSES_AFTER).unwrap();
        assert!(Lease::live(folder.path()).is_empty());
        let ours = Lease::try_take(folder.path(), "run").unwrap().unwrap();
        assert!(ours.is_held() && Lease::live(folder.path()).contains("run"));
    }

    #[test]
    fn another_host_s_lease_is_opened_so_that_its_time_is_fresh() {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let folder = tempfile::tempdir().unwrap();
        let theirs = folder.path().join("run.elsewhere.1.1");
        File::create(&theirs).unwrap();
        let watch = inotify::init(CreateFlags::NONBLOCK).unwrap();
        inotify::add_watch(&watch, &theirs, WatchFlags::OPEN).unwrap();
        assert!(Lease::live(folder.path()).contains("run"));
        assert!(rustix::io::read(&watch, &mut [0; 256]).is_ok());
    }
}
