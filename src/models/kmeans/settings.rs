//! The `[kmeans]` table.

use std::path::PathBuf;

use serde::Deserialize;

use crate::io::table;
use crate::spec::ValueType::*;
use crate::spec::{AUTO, Auto, Key, MANY, choices, keys};

// `clusters` is an input key because it is checked against the files before any run starts.
pub(super) const KEYS: &[Key] = keys! {
    Input "kmeans.points": Path, "", "The points: a binary matrix, `.npy`, a table or word vectors.";
    Input "kmeans.id_column": Either(&AUTO, &Flag), "'auto'", "Whether a table's first column holds ids, not coordinates.";
    Input "kmeans.header": Either(&AUTO, &Flag), "'auto'", "Whether a table's first row names its columns.";
    Input "kmeans.columns": List(&Column), "", "The columns of a table that are coordinates. Unset, all are, except ids and columns of text.";
    Input "kmeans.skip_columns": List(&Column), "", "Columns of a table to pass over.";
    Input "kmeans.clusters": Integer(1, 10_000_000), "8", "Clusters to find.";
    Input "kmeans.init": Either(&Choice(&["kmeans++", "first"]), &Path), "'kmeans++'",
        "The starting centres: drawn by k-means++, the first points, or those in a file.";
    Hashed "kmeans.metric": Choice(&["euclidean", "cosine"]), "'euclidean'", "`cosine` scales points and centres to length 1.";
    Hashed "kmeans.threshold": Number(0.0, 1.0), "0.001", "Stop once no more than this share of the points changes cluster.";
    Hashed "kmeans.max_iterations": Integer(1, MANY), "501", "Stop after this many iterations.";
};

choices! {
    DistanceMetric { Euclidean, Cosine }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub enum Init {
    #[serde(rename = "kmeans++")]
    PlusPlus,
    #[serde(rename = "first")]
    First,
    #[serde(untagged)]
    File(PathBuf),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KMeansSettings {
    pub points: Option<PathBuf>,
    pub id_column: Auto<bool>,
    pub header: Auto<bool>,
    #[serde(default)]
    pub columns: Vec<table::Column>,
    #[serde(default)]
    pub skip_columns: Vec<table::Column>,
    pub clusters: usize,
    pub init: Init,
    pub metric: DistanceMetric,
    pub threshold: f64,
    pub max_iterations: u64,
}
