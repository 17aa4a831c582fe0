//! A command that starts ranks.

use rustix::process::Signal;

#[derive(Clone, Debug)]
pub struct Launch {
    pub environment: Vec<(&'static str, String)>,
    pub argv: Vec<String>,
    /// What ends the job at once. To a rank, SIGTERM is only a request for a checkpoint.
    pub end_signal: Signal,
}

impl Default for Launch {
    fn default() -> Self {
        Self { environment: Vec::new(), argv: Vec::new(), end_signal: Signal::INT }
    }
}

impl Launch {
    pub(super) fn add_option(&mut self, name: &str, value: impl ToString) {
        self.argv.extend([name.into(), value.to_string()]);
    }

    /// Has every rank set a variable. It goes as an argument, since launchers differ in which variables they pass on.
    pub fn set_on_ranks(&mut self, name: &str, value: &str) {
        self.argv.push(format!("--env={name}={value}"));
    }
}

impl std::fmt::Display for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (name, value) in &self.environment {
            write!(f, "{name}={} ", shell_words([value.as_str()]))?;
        }
        f.write_str(&shell_words(self.argv.iter().map(String::as_str)))
    }
}

/// Quotes words so that a POSIX shell reads them back as they are.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL is refused")
}
