//! What the user has told the launcher. Launchers refuse settings that conflict, so vecsweep then leaves out its own.

use std::{env, fs};

const VARIABLE_PREFIXES: [&str; 6] =
    ["OMPI_", "PRTE_MCA_", "PMIX_MCA_", "I_MPI_", "SRUN_", "SLURM_KILL_BAD_EXIT"];
/// In the home folder.
const PARAMETER_FILES: [&str; 3] =
    [".openmpi/mca-params.conf", ".prte/mca-params.conf", ".pmix/mca-params.conf"];

pub struct Choices {
    /// The names of the site's launcher options, without dashes or values.
    option_names: Vec<String>,
    /// The options, variables and lines of parameter files, in lower case.
    texts: Vec<String>,
}

impl Choices {
    pub fn gather(options: &[String]) -> Self {
        let names = options
            .iter()
            .filter_map(|word| word.strip_prefix('-')?.trim_start_matches('-').split('=').next());
        let variables = env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let variables =
            variables.filter(|text| VARIABLE_PREFIXES.iter().any(|prefix| text.starts_with(prefix)));
        let files = PARAMETER_FILES.map(|name| fs::read_to_string(dirs::home_dir()?.join(name)).ok());
        let lines = files.iter().flatten().flat_map(|file| file.lines());
        let lines = lines.filter(|line| !line.trim_start().starts_with('#')).map(String::from);
        let texts = options.iter().cloned().chain(variables).chain(lines);
        Self {
            option_names: names.map(String::from).collect(),
            texts: texts.map(|text| text.to_lowercase()).collect(),
        }
    }

    /// Whether one of these options is given. A number may follow a name directly, as in `-c4`.
    pub fn has_option(&self, names: &[&str]) -> bool {
        let without_number =
            |given: &str| names.contains(&given.trim_end_matches(|c: char| c.is_ascii_digit()));
        self.option_names.iter().any(|given| without_number(given))
    }

    /// Whether any name or value has one of these parts.
    pub fn mention(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.texts.iter().any(|text| text.contains(&part.to_lowercase())))
    }
}
