//! Scores embeddings on analogies and word similarity.
