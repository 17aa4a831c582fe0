//! A spec that has a baseline beside its model, as a spec for each of the two.

use itertools::Itertools;

use super::assignment::Assignment;
use super::catalog::Model;
use super::error::{Origin, SpecError};
use super::layers::{Axis, Layers};

/// Each model gets the values, axes and points that apply to it. A spec without a baseline stays whole.
pub fn split_by_model(layers: &Layers) -> Result<Vec<Layers>, SpecError> {
    let named_in = |Assignment { key, origin, .. }: &Assignment| {
        Some((layers.catalog.model(key.split().0)?, origin.clone()))
    };
    let included = layers.include.iter().flatten().filter_map(named_in);
    let models = layers.models.iter().cloned().chain(included).unique_by(|(model, _)| model.name);
    let models = models.sorted_by_key(|(model, _)| model.is_baseline).collect_vec();
    if models.len() != 2 || !models[1].0.is_baseline {
        return Ok(vec![layers.clone()]);
    }

    // Whatever suits neither model is a mistake.
    let values = layers.fixed.iter().chain(layers.grid.iter().chain(&layers.zip).flatten());
    let conditions = layers.expect.iter().map(|expect| &expect.only);
    let points = layers.include.iter().chain(&layers.exclude).chain(conditions).map(Vec::as_slice);
    for group in values.map(std::slice::from_ref).chain(points) {
        if !suits(group, models[1].0) {
            group.iter().try_for_each(|assignment| assignment.check_applies_to(models[0].0))?;
        }
    }
    Ok(models.into_iter().map(|(model, origin)| for_model(layers, model, origin)).collect())
}

fn suits(assignments: &[Assignment], model: &Model) -> bool {
    assignments.iter().all(|assignment| model.uses(assignment.key.name))
}

fn for_model(layers: &Layers, model: &'static Model, origin: Origin) -> Layers {
    let has_table = layers.models.iter().any(|(own, _)| own.name == model.name);
    let names_it = |point: &[Assignment]| point.iter().any(|value| value.key.split().0 == model.name);
    let axis_suits = |axis: &Axis| suits(axis, model);

    let mut own = layers.clone();
    own.models = vec![(model, origin)];
    own.fixed.retain(|assignment| model.uses(assignment.key.name));
    own.grid.retain(axis_suits);
    own.zip.retain(axis_suits);
    own.include.retain(|point| suits(point, model) && (has_table || names_it(point)));
    own.exclude.retain(|rule| suits(rule, model));
    own.expect.clear();
    if !has_table {
        // Only its included points are run, and a rule without conditions excludes all others.
        own.exclude.push(Vec::new());
    }
    own
}
