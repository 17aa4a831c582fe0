//! `vecsweep report`, on made-up tables.

mod contents;
mod files;
mod fixtures;
mod grouping;
