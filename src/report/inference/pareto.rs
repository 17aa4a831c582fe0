//! The options that no other beats in both cost and gain.

use itertools::Itertools;

/// Each option is a finite cost and gain. Gives the indices of the front, from the cheapest on.
pub fn pareto_front(options: &[(f64, f64)]) -> Vec<usize> {
    let key = |index: usize| (options[index].0, -options[index].1);
    let order =
        (0..options.len()).sorted_by(|&a, &b| key(a).partial_cmp(&key(b)).expect("options are finite"));
    let mut front: Vec<usize> = Vec::new();
    for index in order {
        let option = options[index];
        if front.last().is_none_or(|&last| option.1 > options[last].1 || option == options[last]) {
            front.push(index);
        }
    }
    front
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::seeded;
    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_front_is_what_nothing_dominates(options in prop::collection::vec((0..8, -4..4), 0..30)) {
            let is_beaten = |own: &(i32, i32)| options.iter().any(|other| other != own && other.0 <= own.0 && other.1 >= own.1);
            let expected = options.iter().positions(|own| !is_beaten(own)).sorted_by_key(|&index| options[index].0);
            let options = options.iter().map(|&(cost, gain)| (cost.into(), gain.into())).collect_vec();
            prop_assert_eq!(pareto_front(&options), expected.collect_vec());
        }
    }
}
