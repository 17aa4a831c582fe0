//! Files that all ranks read or write together.
