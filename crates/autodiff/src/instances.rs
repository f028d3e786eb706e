//! Gives each call its own copy of the callee, so that activity and aliasing are decided for that call.

use cranelift_entity::SecondaryMap;
use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::refusal::{self, Refusal};
use gradsmith_analysis::{Instances, impossible_tests};

/// Further calls share the last copy, which keeps a deep call tree from growing exponentially.
const COPIES_PER_FUNCTION: usize = 12;

struct Cloner<'a> {
    program: &'a Program,
    instances: Instances,
    copies: FxHashMap<FuncId, Vec<FuncId>>,
    in_progress: FxHashMap<FuncId, FuncId>,
}

pub(crate) fn instantiate(program: &Program, request: &Request) -> Result<Instances, Vec<Diagnostic>> {
    let declaration = &program.module.declarations[request.function];
    let refuse = |refusal: Refusal| vec![refusal.diagnostic(&program.module, request, &[])];
    let original = declaration.body.clone().map_err(|_| {
        refuse(refusal::without_body(&program.module, request.function, Pos::at(request.at), false))
    })?;
    let returns_reference = declaration.result.ty.is_pointer()
        && !(declaration.makes_object() && request.recipe.spec.picks_numbers());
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
        body.insts.push(program.module.inst(Op::Load, args, results, Pos::at(declaration.at)));
    }
    let mut instances = from_root(program, root);
    let mut wanted: Vec<DeclId> = request.recipe.given_slopes.iter().map(|&(_, rule)| rule).collect();
    for (id, declaration) in &program.module.declarations {
        let Err(Missing::Replaced(rule)) = declaration.body else { continue };
        wanted.extend([id].into_iter().chain(rule.derivative()));
        if let Rule::Pullback { forward: RuleForward::Given(given), .. } = rule {
            wanted.push(given);
        }
    }
    for id in wanted {
        let Declaration { body, replaced_body, .. } = &program.module.declarations[id];
        let Some(body) = body.clone().ok().or(*replaced_body) else { continue };
        instances.of_rules.entry(id).or_insert_with(|| of_rule(program, body));
    }
    drop_impossible_targets(&program.module, request, &mut instances);
    Ok(instances)
}

/// The request does not reach these functions, so nothing has optimised them.
fn of_rule(program: &Program, body: FuncId) -> Instances {
    let mut instances = from_root(program, program.functions[body].clone());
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

/// A call through a pointer tests for every function of its type. This drops those that the pointer cannot be.
fn drop_impossible_targets(module: &Module, request: &Request, instances: &mut Instances) {
    loop {
        let impossible = impossible_tests(module, request, instances);
        if impossible.is_empty() {
            return;
        }
        for id in impossible.iter().map(|&(id, _)| id).collect::<FxHashSet<_>>() {
            let mut function = instances.functions[id].clone();
            let yes = function.values.intern(Ty::BOOL, Const::Int(1));
            function.body.walk_mut(&mut |inst| {
                if inst.results.first().is_some_and(|&result| impossible.contains(&(id, result))) {
                    (inst.op, inst.args) = (Op::Not, vec![yes]);
                }
            });
            instances.functions[id] = optimize(module, function, &CallEffects::default());
        }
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
        self.program.module.renumber(&mut body);
        self.instances.functions[id].body = body;
    }

    fn instance(&mut self, original: FuncId, caller: (FuncId, Pos)) -> FuncId {
        let copies = self.copies.entry(original).or_default();
        // Each call of a primitive is answered by itself, and it calls nothing that could be copied in turn.
        let is_primitive =
            self.program.module.declarations[self.program.functions[original].origin].primitive().is_some();
        let last = copies.get(COPIES_PER_FUNCTION - 1).filter(|_| !is_primitive);
        if let Some(&shared) = self.in_progress.get(&original).or(last) {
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
