//! Aligned matrices, SIMD kernels and samplers.

pub mod alias;
pub mod fused;
pub mod line;
pub mod matrix;
pub mod pages;
pub mod random;
pub mod row_set;
pub mod simd;
