//! Neal's slice sampler, with stepping out and shrinking.

use crate::math::random::CounterRng;

/// A uniform number that is never 0 or 1.
fn uniform(rng: &mut CounterRng) -> f64 {
    ((rng.draw() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

/// The next point of a chain whose density, within `bounds`, has this logarithm.
pub fn draw(
    start: f64,
    width: f64,
    (least, most): (f64, f64),
    rng: &mut CounterRng,
    ln_density: impl Fn(f64) -> f64,
) -> f64 {
    let start = start.clamp(least, most);
    let level = ln_density(start) + libm::log(uniform(rng));
    let in_slice = |x: f64| (least..=most).contains(&x) && ln_density(x) >= level;
    let mut low = start - width * uniform(rng);
    let mut high = low + width;
    while in_slice(low) {
        low -= width;
    }
    while in_slice(high) {
        high += width;
    }
    loop {
        let x = low + (high - low) * uniform(rng);
        if x == start || in_slice(x) {
            return x;
        }
        (low, high) = if x < start { (x, high) } else { (low, x) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moments(width: f64, bounds: (f64, f64), ln_density: fn(f64) -> f64) -> (f64, f64) {
        let mut rng = CounterRng::new(1);
        let chain = std::iter::successors(Some(0.5), |&x| Some(draw(x, width, bounds, &mut rng, ln_density)));
        let points: Vec<_> = chain.skip(101).take(100_000).collect();
        let mean = points.iter().sum::<f64>() / 1e5;
        (mean, points.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 1e5)
    }

    #[test]
    fn draws_have_the_moments_of_known_distributions() {
        let gamma = moments(1.0, (0.0, 1e3), |x| 2.0 * x.ln() - x);
        let beta = moments(0.25, (0.0, 1.0), |x| x.ln() + 4.0 * (1.0 - x).ln());
        let narrow = moments(0.25, (0.0, 1.0), |x| -0.5 * ((x - 0.3) / 1e-4).powi(2));
        let cases = [(gamma, (3.0, 3.0)), (beta, (2.0 / 7.0, 10.0 / 392.0)), (narrow, (0.3, 1e-8))];
        for (found, exact) in cases {
            let close = (found.0 / exact.0 - 1.0).abs() < 0.01 && (found.1 / exact.1 - 1.0).abs() < 0.03;
            assert!(close, "{found:?} for {exact:?}");
        }
    }
}
