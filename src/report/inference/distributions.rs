//! Student's t and Fisher's F, by way of the incomplete beta function.

use libm::lgamma;

/// The chance of a false alarm that every test and interval accepts.
pub const SIGNIFICANCE: f64 = 0.05;

/// The chance that F, with these degrees of freedom, exceeds `f`.
pub fn f_tail(f: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    let x = denominator_df / (denominator_df + numerator_df * f);
    incomplete_beta(x, denominator_df / 2.0, numerator_df / 2.0)
}

/// The half-width of a 95% interval in standard errors, for one or more degrees of freedom.
pub fn t_critical(df: f64) -> f64 {
    // It lies between the normal distribution's 1.96 and the 12.71 of one degree.
    let (mut low, mut high) = (1.9, 12.8);
    while high - low > 1e-10 {
        let middle = (low + high) / 2.0;
        // The square of t follows F.
        if f_tail(middle * middle, 1.0, df) > SIGNIFICANCE {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// The regularised incomplete beta function, from its continued fraction by Lentz's method.
fn incomplete_beta(x: f64, a: f64, b: f64) -> f64 {
    // The fraction converges quickly only on this side of the mean.
    if x > (a + 1.0) / (a + b + 2.0) {
        return 1.0 - beta_by_fraction(1.0 - x, b, a);
    }
    beta_by_fraction(x, a, b)
}

fn beta_by_fraction(x: f64, a: f64, b: f64) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { 1e-300 } else { value };
    let (mut fraction, mut c, mut d) = (1.0, 1.0, 0.0);
    for step in 1..1000 {
        let m = f64::from(step / 2);
        let numerator = match step % 2 {
            0 => m * (b - m) * x / ((a + 2.0 * m - 1.0) * (a + 2.0 * m)),
            _ => -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0)),
        };
        d = 1.0 / nonzero(1.0 + numerator * d);
        c = nonzero(1.0 + numerator / c);
        fraction *= c * d;
        if (c * d - 1.0).abs() < 1e-14 {
            break;
        }
    }
    let log_beta = lgamma(a) + lgamma(b) - lgamma(a + b);
    (a * x.ln() + b * (1.0 - x).ln() - log_beta).exp() / (a * fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_those_of_scipy() {
        // `t.ppf(0.975, df)`
        for (df, expected) in [
            (1.0, 12.70620474),
            (2.0, 4.30265273),
            (3.7, 2.86752071),
            (30.0, 2.04227246),
            (5000.0, 1.96043855),
        ] {
            assert!((t_critical(df) - expected).abs() < 1e-7, "{df}: {}", t_critical(df));
        }
        // `f.sf(f, numerator, denominator)`
        for (f, numerator, denominator, expected) in [
            (0.3, 4.0, 9.0, 0.870793034),
            (5.2, 1.0, 2.0, 0.150163414),
            (40.0, 3.0, 180.0, 7.40556405e-20),
            (1.1, 60.0, 4000.0, 0.279176437),
        ] {
            assert!((f_tail(f, numerator, denominator) / expected - 1.0).abs() < 1e-7, "{f}");
        }
        assert_eq!([0.0, f64::INFINITY].map(|f| f_tail(f, 2.0, 3.0)), [1.0, 0.0]);
    }
}
