//! Gives the derivative of the requested function the parameters that its caller passes, and seeds it.

use gradsmith_ir::*;

use crate::context::Context;
use crate::editing::{declare_like, inline};
use crate::overlap::check_pointers;
use crate::shadows::{add_floats, derivative_name, for_each_scalar, local_shadow};

/// `core` takes the original's parameters, and the duals that it needs of them. In reverse mode the adjoint of the
/// result follows, and it returns the adjoints of numbers in place of taking their tangents.
pub(crate) fn around<'a>(context: Context<'a>, core: &'a Function) -> Function {
    let Context { module, request, instances, .. } = context;
    let (old, mut b) = (&instances.functions[instances.root], Builder::new(module));
    b.pos = Pos::at(module.declarations[request.function].at);
    let arguments = declare_like(&mut b, old, &old.body.params);
    let mut entry = Entry { context, b, old, core, params: arguments.clone(), arguments };
    let results = if context.is_reverse() { entry.reverse() } else { entry.forward() };
    entry.b.finish(request.name.clone(), old.origin, old.kind, entry.params, results)
}

struct Entry<'a> {
    context: Context<'a>,
    b: Builder<'a>,
    old: &'a Function,
    core: &'a Function,
    arguments: Vec<Value>,
    params: Vec<Value>,
}

impl Entry<'_> {
    /// A stage takes a dual for each listed parameter, and a plain derivative makes its own. Either returns the
    /// tangents of the results, and then the results themselves if the request wants them.
    fn forward(&mut self) -> Vec<Value> {
        let (request, mut duals) = (self.context.request, vec![None; self.arguments.len()]);
        for &index in &request.parameters {
            let ty = self.b.ty(self.arguments[index]).unqualified();
            duals[index] = Some(if request.recipe.stage.is_some() {
                self.new_param(ty, index)
            } else {
                self.unit_tangent(ty)
            });
        }
        let active = |index: usize| self.is_active(self.old.body.params[index]);
        let active: Vec<usize> = (0..duals.len()).filter(|&index| active(index)).collect();
        let mut shadows = vec![None; duals.len()];
        for index in active {
            shadows[index] = Some(duals[index].unwrap_or_else(|| self.shadow_of_copy(index, None)));
        }
        let mut values = self.run_core(&shadows, &[]);
        let mut results = values.split_off(self.old.body.yields.len()).into_iter();
        if request.recipe.probing().is_some() {
            return values;
        }

        let mut tangents = Vec::new();
        for &result in self.old.body.yields.iter().filter(|&&result| self.old.values.ty(result).is_float()) {
            let tangent = if self.is_active(result) { results.next() } else { None };
            tangents.push(tangent.unwrap_or_else(|| self.b.number(self.old.values.ty(result), 0)));
        }
        for value in values.into_iter().filter(|_| request.recipe.spec.returns_value) {
            tangents.push(self.b.value(Op::Detach, &[value], self.b.ty(value)));
        }
        tangents
    }

    /// It takes the address of an adjoint for each listed parameter, and then perhaps of a weight.
    fn reverse(&mut self) -> Vec<Value> {
        let Context { module, request, .. } = self.context;
        let declared = module.declarations[request.function].all_parameters();
        let (mut shadows, mut numbers, mut copies) = (vec![None; declared.len()], Vec::new(), Vec::new());
        let mut tabled = Vec::new();
        for (index, declared) in declared.iter().enumerate() {
            let adjoint = request
                .parameters
                .contains(&index)
                .then(|| self.new_param(adjoint_type(declared, &module.types), index));
            if let Some((container, adjoint)) = request.recipe.tabled(index).zip(adjoint) {
                let (number, finder) =
                    (self.b.int(Ty::INT, index as i64), Op::CallOriginal(container.finder));
                let finder = self.b.value(finder, &[], Ty::VOID.pointer());
                self.b.runtime(
                    "keyed::open",
                    true,
                    &[number, finder, self.arguments[index], adjoint],
                    Ty::VOID,
                );
                shadows[index] = self.is_active(self.old.body.params[index]).then_some(self.arguments[index]);
                tabled.push(number);
                continue;
            }
            match adjoint {
                _ if !self.is_active(self.old.body.params[index]) => {}
                Some(adjoint) if declared.ty.is_float() => numbers.push(adjoint),
                Some(adjoint) if declared.passing != Passing::Object => shadows[index] = Some(adjoint),
                // The function works on a copy, so the caller's adjoint is no seed. It is added to at the end.
                _ => {
                    shadows[index] = Some(self.shadow_of_copy(index, adjoint));
                    copies.extend(adjoint.zip(shadows[index]));
                }
            }
        }
        let seeds = self.seeds();
        let mut results = self.run_core(&shadows, &seeds);

        let add = if self.old.is_kernel() { Op::Gpu(GpuOp::AddOverThreads) } else { Op::Accumulate };
        let gradients = results.split_off(results.len() - numbers.len());
        numbers
            .into_iter()
            .zip(gradients)
            .for_each(|(adjoint, gradient)| self.b.effect(add, &[adjoint, gradient]));
        copies.into_iter().for_each(|(adjoint, shadow)| add_floats(&mut self.b, add, adjoint, shadow));
        tabled.into_iter().for_each(|number| _ = self.b.runtime("keyed::close", true, &[number], Ty::VOID));
        request.recipe.hooks.finish.into_iter().for_each(|hook| self.b.effect(Op::CallOriginal(hook), &[]));
        results
    }

    fn seeds(&mut self) -> Vec<Value> {
        let Some(&result) = self.old.body.yields.first() else { return Vec::new() };
        let ty = self.old.values.ty(result);
        let seed = if self.context.request.recipe.spec.takes_weight {
            let weight = self.b.values.add(ty.qualified_pointer(true, false), Some("weight".into()));
            self.params.push(weight);
            self.b.load(weight)
        } else {
            self.b.number(ty, 1)
        };
        Vec::from_iter(self.is_active(result).then_some(seed))
    }

    fn run_core(&mut self, duals: &[Option<Value>], seeds: &[Value]) -> Vec<Value> {
        let given =
            duals.iter().map(|dual| dual.filter(|dual| self.params[self.arguments.len()..].contains(dual)));
        check_pointers(self.context, &mut self.b, &self.arguments, &given.collect::<Vec<_>>());
        let args: Vec<Value> =
            self.arguments.iter().chain(duals.iter().flatten()).chain(seeds).copied().collect();
        let pos = self.b.pos.clone();
        let results = inline(&mut self.b, self.core, &args);
        self.b.pos = pos;
        results
    }

    fn is_active(&self, old: Value) -> bool {
        self.context.facts.is_active(self.context.instances.root, old)
    }

    fn new_param(&mut self, ty: Ty, index: usize) -> Value {
        let param = self.b.values.add(ty, derivative_name(self.b.values.name(self.arguments[index])));
        self.params.push(param);
        param
    }

    fn unit_tangent(&mut self, ty: Ty) -> Value {
        let one = self.b.number(ty.innermost(), 1);
        if !ty.is_pointer() {
            return one;
        }
        let shadow = local_shadow(&mut self.b, ty);
        self.b.store(shadow, one);
        shadow
    }

    /// For an object that is passed by value. It has the pointers of the adjoint, or else the object's own.
    fn shadow_of_copy(&mut self, index: usize, adjoint: Option<Value>) -> Value {
        let (object, b) = (self.arguments[index], &mut self.b);
        let shadow = local_shadow(b, b.ty(object));
        b.values.suggest_name(shadow, derivative_name(b.values.name(object)));
        for_each_scalar(b, [shadow, adjoint.unwrap_or(object)], Ty::is_pointer, |b, to, from| {
            b.copy_part(to, from)
        });
        shadow
    }
}

fn adjoint_type(parameter: &Parameter, types: &Types) -> Ty {
    match parameter.ty {
        ty if !ty.is_pointer() => ty.pointer(),
        ty if types.is_function(ty.pointee()) => Ty::VOID.pointer(),
        ty => ty.unqualified(),
    }
}
