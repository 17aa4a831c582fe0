//! The result of one evaluation set, or of one of its sections.

#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The set's file stem, or the section's title.
    pub name: String,
    /// The percentage of right answers, or 100 times Spearman's correlation. `None` when too little was covered.
    pub score: Option<f64>,
    /// `covered` as a percentage of `total`.
    pub coverage: f64,
    /// Questions or pairs whose words all have vectors.
    pub covered: usize,
    pub total: usize,
    /// 100 times Pearson's correlation, for word pairs.
    pub pearson: Option<f64>,
    /// The parts of an analogy set.
    pub sections: Vec<Score>,
}

impl Score {
    pub(super) fn new(name: &str, score: Option<f64>, covered: usize, total: usize) -> Self {
        let coverage = 100.0 * covered as f64 / total as f64;
        Self { name: name.to_owned(), score, coverage, covered, total, pearson: None, sections: Vec::new() }
    }
}
