//! Aligned matrices, SIMD kernels and samplers.
//!
//! | Part | Job |
//! | --- | --- |
//! | `matrix` | A matrix that remembers which rows training has touched, and the views of it |
//! | `padded` | Rows as whole cache lines, and arithmetic on them |
//! | `huge_vec` | Memory on huge pages |
//! | `row_set` | Sets of row numbers, for a matrix that holds only some rows of a model |
//! | `row_pool`, `worker_rows` | Copies of the rows that a worker touches, and its access to a matrix |
//! | `simd` | The instruction set, and the vector operations that kernels share |
//! | `fused` | The two passes of a logistic step, on raw pointers to rows |
//! | `row_mean` | A weighted mean of rows that is trained in their place |
//! | `random` | The counter-based random generator |
//! | `alias` | Draws from a fixed distribution |

pub mod alias;
pub(crate) mod fused;
pub mod huge_vec;
pub mod matrix;
pub mod padded;
pub mod random;
pub(crate) mod row_mean;
pub mod row_pool;
pub mod row_set;
pub mod simd;
pub mod worker_rows;
