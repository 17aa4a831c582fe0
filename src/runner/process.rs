//! A launched job as a child process that cannot outlive this one.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process_group};

use super::launch::Launch;
use crate::record::{Event, EventReader, Reading};

/// How long a launcher gets to end its ranks before it is killed, and its pipe to empty after it has exited.
const GRACE: Duration = Duration::from_secs(3);

pub enum ProcessEvent {
    Event(Event),
    /// Anything else on standard output.
    Line(String),
    Quiet,
    Exited(ExitStatus),
}

pub struct Process {
    child: Child,
    lines: Receiver<String>,
    events: EventReader,
    end_signal: Signal,
    kill_at: Option<Instant>,
    exited_at: Option<Instant>,
}

/// Has the kernel send `signal` when this process's parent dies, even by `kill -9`.
pub fn die_with_parent(signal: Signal) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(signal))?;
    Ok(())
}

impl Process {
    pub fn start(launch: &Launch, stderr: Stdio) -> anyhow::Result<Self> {
        let mut command = Command::new(&launch.argv[0]);
        command.args(&launch.argv[1..]).envs(launch.environment.iter().cloned());
        // In a group of its own, Ctrl-C does not reach it before it can take a checkpoint.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr).process_group(0);
        let end_signal = launch.end_signal;
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || die_with_parent(end_signal));
        }
        let mut child = command.spawn().with_context(|| format!("cannot start {}", launch.argv[0]))?;

        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().expect("it is piped"));
        std::thread::spawn(move || {
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self { child, lines, events: EventReader::default(), end_signal, kill_at: None, exited_at: None })
    }

    /// Waits only a moment.
    pub fn next_event(&mut self) -> anyhow::Result<ProcessEvent> {
        if self.kill_at.is_some_and(|deadline| Instant::now() > deadline) {
            self.signal(Signal::KILL);
        }
        // Asked first, so that all it wrote before it exited is read below.
        let exited = self.child.try_wait()?;
        match self.lines.recv_timeout(Duration::from_millis(50)) {
            Ok(line) => {
                return Ok(match self.events.read(&line) {
                    Reading::Event(event) => ProcessEvent::Event(event),
                    Reading::Piece => ProcessEvent::Quiet,
                    Reading::Other => ProcessEvent::Line(line),
                });
            }
            Err(RecvTimeoutError::Disconnected) if exited.is_none() => {
                std::thread::sleep(Duration::from_micros(500))
            }
            // On a busy machine the reader can lag behind the exit. But an orphan can hold the pipe for ever.
            Err(RecvTimeoutError::Timeout)
                if exited.is_some() && self.exited_at.get_or_insert_with(Instant::now).elapsed() < GRACE =>
            {
                return Ok(ProcessEvent::Quiet);
            }
            Err(_) => {}
        }
        Ok(exited.map_or(ProcessEvent::Quiet, ProcessEvent::Exited))
    }

    /// Ends the job: politely first, so that the launcher cleans up on other hosts.
    pub fn end(&mut self) {
        if self.kill_at.is_none() {
            self.signal(self.end_signal);
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }

    fn signal(&mut self, signal: Signal) {
        // Once the child is reaped, its id may be somebody else's.
        if let Ok(None) = self.child.try_wait() {
            kill_process_group(Pid::from_child(&self.child), signal).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
        while self.child.try_wait().is_ok_and(|status| status.is_none()) && self.next_event().is_ok() {}
    }
}
