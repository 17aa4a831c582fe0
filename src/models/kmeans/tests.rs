//! The search against brute force, and the start against the distribution that it claims.

use itertools::Itertools;

use super::points::Points;
use super::search::{Search, distance};
use super::start;
use crate::cluster::Cluster;
use crate::math::huge_vec::HugeVec;
use crate::math::random::{CounterRng, below, unit};
use crate::math::simd;

fn alone(values: Vec<f32>, dim: usize) -> Points {
    let mut pages = HugeVec::zeroed(values.len()).unwrap();
    pages.copy_from_slice(&values);
    Points { total: values.len() / dim, values: pages, dim, first: 0 }
}

#[test]
fn bounds_never_change_a_label() {
    type Draw = fn(u64) -> f32;
    let smooth: Draw = unit;
    let tied: Draw = |bits| below(bits, 3) as f32;
    let far_apart: Draw = |bits| unit(bits) + if bits % 64 == 0 { 1e5 } else { 0.0 };
    let offset: Draw = |bits| unit(bits) + 1e3;
    let shapes =
        [(1, 1), (1, 40), (2, 700), (2, 200), (9, 4), (15, 60), (16, 17), (20, 100), (37, 130), (130, 70)];
    for ((name, level), (dim, clusters), draw) in
        itertools::iproduct!(simd::levels(), shapes, [smooth, tied, far_apart, offset])
    {
        let mut stream = CounterRng::new(dim as u64);
        let points = alone((0..1100 * dim).map(|_| draw(stream.draw())).collect(), dim);
        let mut centres = points.values[..clusters * dim].to_vec();
        let mut search = Search::new(&points, clusters, level);
        for step in [0.0, 0.02, 0.001, 0.0, 0.01, 0.5, 0.001] {
            centres.iter_mut().for_each(|value| *value += step * (unit(stream.draw()) - 0.5));
            let before = search.labels().to_vec();
            let changed = search.assign(&centres, |_| {}).changed;
            let nearest = |point| {
                centres
                    .chunks(dim)
                    .map(|centre| distance(level, point, centre))
                    .position_min_by(f32::total_cmp)
            };
            let expected =
                points.values.chunks(dim).map(|point| nearest(point).unwrap() as u32).collect_vec();
            assert!(search.labels() == expected, "{name}: {dim} x {clusters} after a step of {step}");
            assert_eq!(changed as usize, before.iter().zip(&expected).filter(|(a, b)| a != b).count());
            search.relabel(5, below(stream.draw(), clusters as u64) as u32);
        }
    }
}

#[test]
fn the_deciding_distance_is_the_sum_of_squares() {
    for ((name, level), dim) in simd::levels().into_iter().cartesian_product(1..70) {
        let [a, b] =
            [1, 2].map(|seed| (0..dim).map(|i| below(CounterRng::new(seed).at(i), 100) as f32).collect_vec());
        let exact: f32 = a.iter().zip(&b).map(|(a, b)| (a - b).powi(2)).sum();
        assert_eq!(distance(level, &a, &b), exact, "{name}: {dim}");
    }
}

#[test]
fn the_start_has_the_distribution_of_k_means_plus_plus() {
    const DRAWS: u64 = 4000;
    let places = [0.0, 1.0, 4.0, 6.0f32];
    let (points, pool) =
        (alone(places.to_vec(), 1), rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let draw = |seed| {
        start::plus_plus(&Cluster::single_process(), &pool, &points, 3, seed)
            .iter()
            .map(|&c| c as u8)
            .collect_vec()
    };
    let counts = (0..DRAWS).map(draw).counts();
    for order in places.into_iter().permutations(3) {
        let chance = |turn: usize| {
            let weight = |place: f32| {
                order[..turn].iter().map(|centre| (place - centre).powi(2)).fold(f32::MAX, f32::min)
            };
            weight(order[turn]) / places.map(weight).iter().sum::<f32>()
        };
        let expected = DRAWS as f32 / 4.0 * chance(1) * chance(2);
        let seen =
            counts.get(&order.iter().map(|&c| c as u8).collect_vec()).map_or(0.0, |&count| count as f32);
        assert!((seen - expected).abs() < 4.0 * expected.sqrt(), "{order:?}: {seen}, not {expected}");
    }
}
