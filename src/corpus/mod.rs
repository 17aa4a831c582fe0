//! Files, to a vocabulary and a stream of tokens.
