//! Aligned matrices, SIMD kernels and samplers.

pub mod alias;
pub mod fused;
pub mod huge_vec;
pub mod matrix;
pub mod padded;
pub mod random;
pub mod row_set;
pub mod simd;
