//! `vecsweep report`, on made-up tables.

mod browser;
mod contents;
mod figures;
mod files;
mod finding;
mod fixtures;
mod grouping;
mod page;
