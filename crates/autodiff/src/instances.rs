//! Gives each call its own copy of the callee, so that activity and aliasing are decided for that call.

use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use gradsmith_optimize::Obstacles;
use gradsmith_optimize::{CallEffects, optimize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Facts;
use crate::refusal::{self, Refusal};

/// Further calls share the last copy, which keeps a deep call tree from growing exponentially.
const COPIES_PER_FUNCTION: usize = 12;

pub(crate) struct Instances {
    pub functions: Functions,
    /// Nothing calls it: if the requested function is recursive, it calls a copy.
    pub root: FuncId,
    /// The first call of each instance.
    pub callers: SecondaryMap<FuncId, Option<(FuncId, Pos)>>,
    /// Of the rules and the functions that they stand in for, to see what those read and write.
    pub of_rules: FxHashMap<DeclId, Instances>,
}

struct Cloner<'a> {
    program: &'a Program,
    instances: Instances,
    copies: FxHashMap<FuncId, Vec<FuncId>>,
    in_progress: FxHashMap<FuncId, FuncId>,
}

impl Instances {
    pub fn new(program: &Program, request: &Request) -> Result<Instances, Vec<Diagnostic>> {
        let declaration = &program.module.declarations[request.function];
        let refuse = |refusal: Refusal| vec![refusal.diagnostic(&program.module, request, &[])];
        let original = declaration.body.clone().map_err(|_| {
            refuse(refusal::without_body(&program.module, request.function, Pos::at(request.at), false))
        })?;
        let returns_reference = declaration.result.ty.is_pointer()
            && !(declaration.makes_object() && matches!(request.recipe.form, Form::Derivative { .. }));
        if returns_reference
            && (declaration.result.passing == Passing::Value || !declaration.result.ty.pointee().is_float())
        {
            return Err(refuse(Refusal::new(
                Pos::at(request.at),
                format!("`{}` returns neither a number nor `void`", declaration.name),
                "return one number, or write the outputs through a pointer or reference parameter",
            )));
        }

        let mut root = program.functions[original].clone();
        if returns_reference {
            let Function { body, values, .. } = &mut root;
            let results = vec![values.add(declaration.result.ty.pointee(), None)];
            let args = std::mem::replace(&mut body.yields, results.clone());
            body.insts.push(Inst {
                op: Op::Load,
                args,
                results,
                blocks: Vec::new(),
                pos: Pos::at(declaration.at),
            });
        }
        let mut instances = Instances::from_root(program, root);
        let mut wanted: Vec<DeclId> = request.recipe.given_slopes.iter().map(|&(_, rule)| rule).collect();
        for (id, declaration) in &program.module.declarations {
            let Err(Missing::Replaced(rule)) = declaration.body else { continue };
            wanted.extend([id].into_iter().chain(crate::rules::derivative_of(rule)));
            if let Rule::Pullback { forward: RuleForward::Given(given), .. } = rule {
                wanted.push(given);
            }
        }
        for id in wanted {
            let Declaration { body, replaced_body, .. } = &program.module.declarations[id];
            let Some(body) = body.clone().ok().or(*replaced_body) else { continue };
            instances.of_rules.entry(id).or_insert_with(|| Instances::of_rule(program, body));
        }
        Ok(instances)
    }

    /// The request does not reach these functions, so nothing has optimised them.
    fn of_rule(program: &Program, body: FuncId) -> Instances {
        let mut instances = Instances::from_root(program, program.functions[body].clone());
        for function in instances.functions.values_mut() {
            *function = optimize(&program.module, function.clone(), &CallEffects::default());
        }
        instances
    }

    fn from_root(program: &Program, root: Function) -> Instances {
        let mut functions = Functions::new();
        let root = functions.push(root);
        let instances =
            Instances { functions, root, callers: SecondaryMap::new(), of_rules: FxHashMap::default() };
        let mut cloner =
            Cloner { program, instances, copies: FxHashMap::default(), in_progress: FxHashMap::default() };
        cloner.link(root);
        cloner.instances
    }

    pub fn callees_first(&self) -> Vec<FuncId> {
        callees_first(&self.functions, [self.root])
    }

    /// The instances that are derived, and those that are not but whose original cannot be called: it has no name, or
    /// the call would run a move constructor that the program does not.
    pub fn needing_code(&self, module: &Module, facts: &Facts) -> Vec<FuncId> {
        let (mut needed, mut seen) = (vec![self.root], FxHashSet::default());
        let obstacles = LazyCell::new(|| Obstacles::find(module, &self.functions, &self.callees_first()));
        let mut next = 0;
        while let Some(&id) = needed.get(next) {
            next += 1;
            let is_hidden = |callee: FuncId| {
                let (function, types) = (&self.functions[callee], &module.types);
                let declaration = &module.declarations[function.origin];
                declaration.syntax == CallSyntax::Unreachable
                    || (declaration.moved_objects(types).any(|(_, class)| !class.is_standard)
                        && obstacles.of(callee).is_none()
                        && !function.body.any(|inst| facts.is_forbidden(inst)))
            };
            let callees = self.functions[id].callees().into_iter();
            needed
                .extend(callees.filter(|&callee| {
                    (facts.is_derived(callee) || is_hidden(callee)) && seen.insert(callee)
                }));
        }
        needed
    }

    /// The calls that lead from the root to an instance, outermost first.
    pub fn chain(&self, id: FuncId) -> Vec<(DeclId, Pos)> {
        let Some((caller, pos)) = &self.callers[id] else { return Vec::new() };
        let mut chain = self.chain(*caller);
        chain.push((self.functions[id].origin, pos.clone()));
        chain
    }
}

impl Cloner<'_> {
    /// Points the calls of a fresh copy at instances.
    fn link(&mut self, id: FuncId) {
        crate::parallel::prepare(self.program, &mut self.instances.functions[id]);
        let mut body = std::mem::take(&mut self.instances.functions[id].body);
        body.walk_mut(&mut |inst| {
            if let Op::Call(original) = inst.op {
                inst.op = Op::Call(self.instance(original, (id, inst.pos.clone())));
            }
        });
        self.instances.functions[id].body = body;
    }

    fn instance(&mut self, original: FuncId, caller: (FuncId, Pos)) -> FuncId {
        let copies = self.copies.entry(original).or_default();
        if let Some(&shared) = self.in_progress.get(&original).or(copies.get(COPIES_PER_FUNCTION - 1)) {
            return shared;
        }
        let id = self.instances.functions.push(self.program.functions[original].clone());
        copies.push(id);
        self.instances.callers[id] = Some(caller);
        self.in_progress.insert(original, id);
        self.link(id);
        self.in_progress.remove(&original);
        id
    }
}
