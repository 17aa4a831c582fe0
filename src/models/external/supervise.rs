//! Runs a program so that neither it nor its children outlive this process, and measures it.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use crate::io::{Cancelled, heartbeat};
use crate::worker::Job;

const BETWEEN_POLLS: Duration = Duration::from_millis(5);
/// Looking through all processes takes CPU time from the program, so it is done seldom.
const MOST_BETWEEN_LOOKS: Duration = Duration::from_secs(10);

pub struct Ended {
    pub status: ExitStatus,
    pub seconds: f64,
    /// That of its largest process.
    pub peak_rss_bytes: u64,
}

/// A process group whose leader kills it as soon as a pipe from this process closes. That happens even after
/// `kill -9`, and unlike the kernel's parent-death signal it reaches the children of a wrapper script too.
struct Group(Child);

impl Group {
    fn start() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' HUP INT TERM; read -r nothing; kill -s KILL 0"]);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        leader.process_group(0).spawn().map(Self)
    }

    fn id(&self) -> i32 {
        self.0.id() as i32
    }

    /// The CPU time of its processes, in clock ticks.
    fn cpu_ticks(&self) -> u64 {
        let of_process = |entry: fs::DirEntry| {
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            // After the name come the state, the parent and the group, and from the twelfth field on four times.
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let ticks = fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok());
            (fields[2].parse() == Ok(self.id())).then(|| ticks.sum::<u64>())
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(of_process).sum()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        self.0.wait().ok();
    }
}

/// The program counts as making progress while it uses the CPU or adds to `output`.
pub fn run(mut command: Command, output: &File, job: &Job) -> anyhow::Result<Ended> {
    let stall = job.run.settings().limits.stall.get();
    let between_looks = stall.map_or(MOST_BETWEEN_LOOKS, |limit| (limit.0 / 4).min(MOST_BETWEEN_LOOKS));
    let group = Group::start().context("cannot start /bin/sh")?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    // A child's peak memory starts from that of its parent, which this lowers to the present size.
    fs::write("/proc/self/clear_refs", "5").ok();

    let start = Instant::now();
    let spawned = command.process_group(group.id()).spawn();
    let mut program =
        spawned.with_context(|| format!("cannot start `{}`", command.get_program().display()))?;
    let mut last_look = start;
    let mut activity = None;
    loop {
        let status = program.try_wait()?;
        let has_succeeded = status.is_some_and(|status| status.success());
        ensure!(has_succeeded || !job.observer().is_cancelled(), Cancelled);
        if let Some(status) = status {
            heartbeat();
            let seconds = start.elapsed().as_secs_f64();
            return Ok(Ended { status, seconds, peak_rss_bytes: peak_rss_of_children() });
        }
        if last_look.elapsed() >= between_looks {
            last_look = Instant::now();
            let now = (group.cpu_ticks(), output.metadata()?.len());
            if activity.replace(now) != Some(now) {
                heartbeat();
            }
        }
        std::thread::sleep(BETWEEN_POLLS);
    }
}

#[allow(unsafe_code)]
fn peak_rss_of_children() -> u64 {
    // SAFETY: `rusage` holds only integers, and the call writes to nothing else.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    (usage.ru_maxrss as u64) << 10
}
