//! CSV files, to tables and plots.
