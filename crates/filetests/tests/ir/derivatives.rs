//! Checks a function's derivatives at one point: forward mode against central differences, reverse mode against
//! forward mode by the dot-product identity, and a Hessian's product against central differences of the gradient.

use fastrand::Rng;
use gradsmith_autodiff::{Derivative, Transform, after_transform, differentiate};
use gradsmith_interpret::Trap;
use gradsmith_ir::*;
use gradsmith_optimize::{optimize_program, prepare_for_compiler};

use crate::programs::{assert_round_trip, program, root};
use crate::trial::{Code, Outcome, are_close};

const STEP: f64 = 1e-6;
const ROUNDING: f64 = 1e-9;
const DIFFERENCING: f64 = 1e-5;

/// Why a check could not be finished. A wrong result is a panic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skipped {
    /// The differences depend on the step, or the numbers are huge.
    Rough,
    Refused(String),
    Unsupported(String),
}

/// One array, or one number, for each parameter.
type Vectors = Vec<Vec<f64>>;

/// A derivative as it is after each stage that can be run.
struct Versions {
    optimised: Program,
    stages: Vec<(&'static str, Module, Functions, FuncId)>,
}

impl Versions {
    fn of(parsed: &Parsed, kind: &str, tuning: Tuning) -> Result<Versions, Skipped> {
        let mut optimised = program(parsed, kind, tuning);
        optimize_program(&mut optimised);
        let mut stages = Vec::new();
        let early = match optimised.request.recipe.spec.is_reversed {
            true => ("transposing", Some(Transform::Transpose)),
            false => ("linearising", Some(Transform::Linearise)),
        };
        for (stage, transform) in [early, ("differentiating", None)] {
            let mut program = optimised.clone();
            let derived = match transform {
                Some(transform) => after_transform(&mut program, transform),
                None => differentiate(&mut program),
            };
            let Derivative { mut functions, entry, .. } =
                derived.map_err(|errors| Skipped::Refused(errors[0].message.clone()))?;
            functions.values_mut().for_each(remove_tracker);
            stages.push((stage, program.module, functions, entry));
        }
        let (_, module, mut functions, entry) = stages[1].clone();
        prepare_for_compiler(&module, &mut functions, entry, &optimised.request.recipe);
        stages.push(("the last passes", module, functions, entry));
        Ok(Versions { optimised, stages })
    }

    /// `judge` says what is wrong with an outcome. Returns that of the first stage.
    fn run(
        &self,
        args: &[Vec<f64>],
        judge: impl Fn(&Outcome) -> Result<(), String>,
    ) -> Result<Outcome, Skipped> {
        let originals = &self.optimised.functions;
        let mut first = None;
        for &(stage, ref module, ref functions, entry) in &self.stages {
            let fault = match (Code { module, functions, originals, entry }).run(args) {
                Ok(outcome) => judge(&outcome).map(|()| _ = first.get_or_insert(outcome)),
                Err(stopped) => match stopped.trap {
                    // The last passes have a team's threads plan their loops together.
                    Trap::Unsupported(what) if first.is_some() && what.contains("team::") => Ok(()),
                    Trap::Unsupported(what) => return Err(Skipped::Unsupported(what)),
                    _ => Err(stopped.to_string()),
                },
            };
            if let Err(fault) = fault {
                panic!("after {stage}: {fault}\n{}", print_generated(module, functions, entry));
            }
        }
        Ok(first.expect("there is a stage"))
    }
}

/// The interpreter has no tracker of overlaps. That could only stop the run, and a trial's arrays are apart.
fn remove_tracker(function: &mut Function) {
    let yes = function.values.intern(Ty::BOOL, Const::Int(1));
    function.body.retain(&mut |inst| {
        !matches!(inst.op, Op::Runtime { name: "overlap::track" | "overlap::untrack", .. })
    });
    function.body.walk_mut(&mut |inst| {
        if let Op::Runtime { name: "overlap::any_tracked_meet", .. } = inst.op {
            (inst.op, inst.args) = (Op::Not, vec![yes]);
        }
    });
}

fn agree(what: &str, found: &[f64], expected: &[f64], tolerance: f64) -> Result<(), String> {
    if are_close(found, expected, tolerance) {
        Ok(())
    } else {
        Err(format!("{what} is {found:?}, and should be {expected:?}"))
    }
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

/// The first function must return a `double`. `point` has its arguments.
pub fn check(parsed: &Parsed, tuning: Tuning, point: &[Vec<f64>], random: &mut Rng) -> Result<(), Skipped> {
    let original = Code::of(&parsed.module, &parsed.functions, root());
    let evaluate =
        |point: &[Vec<f64>]| original.run(point).unwrap_or_else(|stopped| panic!("the original: {stopped}"));
    let (value, count) = (evaluate(point), point.len());
    let forward = Versions::of(parsed, "jacobian_vector_product", tuning)?;
    let listed = &forward.optimised.request.parameters;
    let declared = parsed.module.declarations[parsed.functions[root()].origin].all_parameters();
    let is_output = |index: usize| declared[index].ty.is_pointer() && !declared[index].ty.points_to_const();
    let mut draw = |is_wanted: &dyn Fn(usize) -> bool| -> Vectors {
        let mut number = |index| if is_wanted(index) { 2.0 * random.f64() - 1.0 } else { 0.0 };
        listed.iter().map(|&index| point[index].iter().map(|_| number(index)).collect()).collect()
    };
    let (direction, seeds, zeros) = (draw(&|_| true), draw(&is_output), draw(&|_| false));
    let moved = |step: f64| {
        let mut moved = point.to_vec();
        for (&index, direction) in listed.iter().zip(&direction) {
            moved[index].iter_mut().zip(direction).for_each(|(number, slope)| *number += step * slope);
        }
        moved
    };
    // The results, and then the arrays that may be written. `place` finds a listed parameter's array.
    let outputs = |outcome: &Outcome, place: &dyn Fn(usize) -> usize| -> Vec<f64> {
        let arrays = (0..listed.len())
            .filter(|&position| is_output(listed[position]))
            .flat_map(|position| &outcome.arrays[place(position)]);
        outcome.results.iter().chain(arrays).copied().collect()
    };
    let same_effects = |outcome: &Outcome| {
        agree("the original's memory", &outcome.arrays[..count].concat(), &value.arrays.concat(), ROUNDING)
    };

    let slopes = differences(|step| Ok(outputs(&evaluate(&moved(step)), &|position| listed[position])))?;
    let tangents = forward.run(&[point, &direction].concat(), |outcome| {
        same_effects(outcome)?;
        agree("the tangent", &outputs(outcome, &|position| count + position), &slopes, DIFFERENCING)
    })?;

    let seeded = dot(&seeds.concat(), &tangents.arrays[count..].concat());
    let identity = |outcome: &Outcome, weight: f64| {
        let pulled_back = dot(&outcome.arrays[count..count + listed.len()].concat(), &direction.concat());
        let (found, expected) = (
            [pulled_back, tangents.results[0], seeded],
            [weight * tangents.results[0] + seeded, tangents.results[0], seeded],
        );
        same_effects(outcome).and(agree(
            "the adjoints' product with the direction",
            &found,
            &expected,
            ROUNDING,
        ))
    };
    let gradient = Versions::of(parsed, "gradient", tuning)?;
    gradient.run(&[point, &seeds].concat(), |outcome| identity(outcome, 1.0))?;
    let (_, module, functions, entry) = gradient.stages.last().expect("there is a stage");
    assert_round_trip(&print_generated(module, functions, *entry));

    // These cost as much again, so each is taken now and then.
    if random.u8(..3) == 0 {
        let weight = random.f64() + 0.5;
        Versions::of(parsed, "vector_jacobian_product", tuning)?.run(
            &[point, &seeds, &[vec![weight]]].concat(),
            |outcome| {
                agree("the result", &outcome.results, &value.results, ROUNDING).and(identity(outcome, weight))
            },
        )?;
    }
    if random.u8(..3) == 0 {
        let curvature = differences(|step| {
            Ok(gradient.run(&[moved(step), zeros.clone()].concat(), |_| Ok(()))?.arrays[count..].concat())
        })?;
        Versions::of(parsed, "hessian_vector_product", tuning)?.run(
            &[point, &direction, &zeros].concat(),
            |outcome| {
                same_effects(outcome)?;
                agree(
                    "the Hessian's product",
                    &outcome.arrays[count + listed.len()..].concat(),
                    &curvature,
                    DIFFERENCING,
                )
            },
        )?;
    }
    Ok(())
}

/// Central ones, if they are the same for two steps.
fn differences(at: impl Fn(f64) -> Result<Vec<f64>, Skipped>) -> Result<Vec<f64>, Skipped> {
    let central = |step: f64| {
        let (ahead, behind) = (at(step)?, at(-step)?);
        if ahead.iter().any(|number| number.abs() > 1e4) {
            return Err(Skipped::Rough);
        }
        Ok(ahead
            .iter()
            .zip(behind)
            .map(|(ahead, behind)| (ahead - behind) / (2.0 * step))
            .collect::<Vec<f64>>())
    };
    let (fine, coarse) = (central(STEP)?, central(3.0 * STEP)?);
    if are_close(&coarse, &fine, DIFFERENCING / 10.0) { Ok(fine) } else { Err(Skipped::Rough) }
}
