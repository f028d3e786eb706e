//! What an entry does around its derivative. It is added after the last passes, which have no work there.

use cranelift_entity::EntityRef;
use gradsmith_analysis::statics_of;
use gradsmith_ir::*;

use crate::derivative::Derivative;
use crate::editing::build_block;
use crate::merge::merge_equal_functions;

impl Derivative {
    pub fn finish_entry(&mut self, module: &Module, request: &Request) {
        self.add_scouts(module, request);
        self.add_pattern(module, request);
        self.prepend(module, request, |b, params| check_lengths(b, request, params));
        let reached = callees_first(&self.functions, [self.entry]);
        let has_statics = reached.iter().any(|&id| !statics_of(module, &self.functions[id]).is_empty());
        let mut steps = Vec::new();
        for &id in &reached {
            self.functions[id].body.walk(&mut |inst| steps.extend(module.message_step(inst.op)));
        }
        let mut at_end = Vec::new();
        if !steps.is_empty() {
            let (spec, has_pairs) = (
                request.recipe.spec,
                steps.iter().any(|own| matches!(own, MessageStep::Send | MessageStep::Receive)),
            );
            self.prepend(module, request, |b, _| {
                let args = [b.int(Ty::INT, 1 << spec.order), b.bool(spec.is_reversed), b.bool(has_pairs)];
                b.runtime("messages::begin", true, &args, Ty::VOID);
            });
            at_end.push(Op::Runtime { name: "messages::end", takes_tape: false });
        }
        if has_statics {
            let fence = Op::Runtime { name: "statics::fence", takes_tape: false };
            self.prepend(module, request, |b, _| b.effect(fence, &[]));
            at_end.push(fence);
        }
        at_end.extend(
            module.starts_threads.then_some(Op::Runtime { name: "team::require_joined", takes_tape: true }),
        );
        let last = at_end.into_iter().map(|op| module.inst(op, Vec::new(), Vec::new(), Pos::at(request.at)));
        self.functions[self.entry].body.insts.extend(last);
    }

    /// Returns the new id of the last of them.
    pub(crate) fn take_in_scouts(&mut self, scouts: Functions) -> FuncId {
        let (first, mut last) = (self.functions.len(), self.entry);
        for (_, mut function) in scouts {
            function.body.walk_mut(&mut |inst| {
                if let Op::Call(callee) = &mut inst.op {
                    *callee = FuncId::new(first + callee.index());
                }
            });
            last = self.functions.push(function);
            self.roles[last] = Role::Scout;
        }
        merge_equal_functions(&mut self.functions, last);
        last
    }

    /// `fill` gets the entry's parameters.
    pub(crate) fn prepend(
        &mut self,
        module: &Module,
        request: &Request,
        fill: impl FnOnce(&mut Builder, &[Value]),
    ) {
        let Function { body, values, .. } = &mut self.functions[self.entry];
        let start = build_block(module, values, Vec::new(), |b| {
            b.pos = Pos::at(request.at);
            fill(b, &body.params);
            Vec::new()
        });
        let after_locals = locals_of(body);
        body.insts.splice(after_locals..after_locals, start.insts);
    }

    /// A call with no place for a status asks for the pattern.
    fn add_pattern(&mut self, module: &Module, request: &Request) {
        let Some(scouts) = self.pattern.take() else { return };
        let scout = self.take_in_scouts(scouts);
        let Function { body, values, .. } = &mut self.functions[self.entry];
        let rest = Block {
            params: Vec::new(),
            insts: body.insts.split_off(locals_of(body)),
            yields: body.yields.clone(),
        };
        let choice = build_block(module, values, Vec::new(), |b| {
            b.pos = Pos::at(request.at);
            let wants_values = b.convert(*body.params.last().expect("it takes a status"), Ty::BOOL);
            let find = b.block(|b| {
                let (run, name) = (
                    b.int(Ty::VOID.pointer(), 0),
                    b.string(module.declarations[request.function].name.as_bytes()),
                );
                b.runtime("patterns::name", true, &[name], Ty::VOID);
                b.effect(Op::Call(scout), &[&[run], &body.params[..]].concat());
                rest.yields.iter().map(|&result| b.number(b.ty(result), 0)).collect()
            });
            b.branch(wants_values, rest, find)
        });
        body.insts.extend(choice.insts);
        body.yields = choice.yields;
    }
}

fn locals_of(body: &Block) -> usize {
    body.insts.iter().take_while(|inst| matches!(inst.op, Op::Local { .. })).count()
}

/// Stops at a stated length that is negative, or for which an adjoint or a direction is known to be too short.
fn check_lengths(b: &mut Builder, request: &Request, params: &[Value]) {
    let (Recipe { spec, inputs, outputs, venue, .. }, listed) = (&request.recipe, &request.parameters);
    let function = &b.module.declarations[request.function];
    let declared = function.all_parameters();
    for Input { parameter, length, .. } in inputs.iter().chain(outputs) {
        let Length::Stated { elements, .. } = length else { continue };
        let (count, zero) = (elements.build(b, params), b.int(Ty::LONG, 0));
        let message = format!(
            "in the derivative of `{}`, the length of `{}` is negative",
            function.name, declared[*parameter].name
        );
        let (is_negative, message) = (b.compare(Comparison::Lt, count, zero), b.string(message.as_bytes()));
        if !b.values.is_constant(count) {
            b.when(is_negative, |b| b.effect(Op::Fail, &[message]));
        }

        let position = listed
            .iter()
            .position(|own| own == parameter)
            .filter(|_| spec.takes_shadows() && *venue == Venue::Host);
        let groups = params[declared.len()..]
            .chunks_exact(listed.len())
            .take(spec.degree() + usize::from(spec.gives_all_orders()));
        for shadow in groups.filter_map(|group| Some(group[position?])) {
            b.runtime("lengths::require", false, &[shadow, count], Ty::VOID);
            if spec.interface == Interface::Vector {
                b.runtime("numbers::clear", false, &[shadow, count], Ty::VOID);
            }
        }
    }
}
