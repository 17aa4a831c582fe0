//! Reads, writes and searches embeddings.
