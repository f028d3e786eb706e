//! Functions: nested blocks of instructions over SSA values.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{DeclId, GlobalId, Op, Pos, Relocate, Table, Ty};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FuncId(u32);
entity_impl!(FuncId, "fn");

/// Names an instruction, for side tables. No two in a function share one, and a rewrite keeps it where it can.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

pub type Functions = PrimaryMap<FuncId, Function>;
pub type Name = Arc<str>;

/// A value that no instruction defines, and that is in scope everywhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    /// Also a `bool`, an enumerator or a null pointer.
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    /// The digits of a `long double` that no `f64` equals.
    Digits(Name),
    /// What a variable holds before its first assignment.
    Undefined,
    String(Arc<[u8]>),
    Global(GlobalId),
    Function(DeclId),
}

#[derive(Clone, Debug, Hash)]
struct ValueInfo {
    ty: Ty,
    name: Option<Name>,
    constant: Option<Const>,
}

#[derive(Clone, Debug, Default)]
pub struct Values {
    infos: PrimaryMap<Value, ValueInfo>,
    constants: FxHashMap<(Ty, Const), Value>,
}

impl Hash for Values {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.infos.hash(hasher);
    }
}

impl Relocate for Values {
    fn relocate(&mut self, new: &mut impl FnMut(Table, u32) -> u32) {
        self.constants.clear();
        for (value, ValueInfo { ty, name: _, constant }) in &mut self.infos {
            ty.relocate(new);
            if let Some(constant) = constant {
                constant.relocate(new);
                self.constants.insert((*ty, constant.clone()), value);
            }
        }
    }
}

impl Values {
    pub fn add(&mut self, ty: Ty, name: Option<Name>) -> Value {
        self.infos.push(ValueInfo { ty, name: name.filter(|name| !name.is_empty()), constant: None })
    }

    pub fn intern(&mut self, ty: Ty, constant: Const) -> Value {
        *self
            .constants
            .entry((ty, constant.clone()))
            .or_insert_with(|| self.infos.push(ValueInfo { ty, name: None, constant: Some(constant) }))
    }

    /// The one that will be added next.
    pub fn next_value(&self) -> Value {
        self.infos.next_key()
    }

    pub fn all(&self) -> impl Iterator<Item = Value> + use<> {
        self.infos.keys()
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.infos[value].ty
    }

    /// The user's name for it, or one made from that.
    pub fn name(&self, value: Value) -> Option<&Name> {
        self.infos[value].name.as_ref()
    }

    /// Names a value that has no name yet.
    pub fn suggest_name(&mut self, value: Value, name: Option<Name>) {
        let info = &mut self.infos[value];
        if info.name.is_none() && info.constant.is_none() {
            info.name = name;
        }
    }

    pub fn rename(&mut self, value: Value, name: Option<Name>) {
        self.infos[value].name = None;
        self.suggest_name(value, name);
    }

    pub fn constant(&self, value: Value) -> Option<&Const> {
        self.infos[value].constant.as_ref()
    }

    pub fn is_constant(&self, value: Value) -> bool {
        self.constant(value).is_some()
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.constant(value) == Some(&Const::Undefined)
    }

    pub fn as_int(&self, value: Value) -> Option<i64> {
        match self.constant(value)? {
            Const::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self, value: Value) -> Option<f64> {
        match self.constant(value)? {
            Const::Float(bits) => Some(f64::from_bits(*bits)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub id: InstId,
    pub op: Op,
    pub args: Vec<Value>,
    pub results: Vec<Value>,
    pub blocks: Vec<Block>,
    pub pos: Pos,
}

/// Ids are no part of a fingerprint.
impl Hash for Inst {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.op, &self.args, &self.results, &self.blocks, &self.pos).hash(hasher);
    }
}

impl Inst {
    pub fn result(&self) -> Value {
        self.results[0]
    }

    /// Where a loop's carried values start among its arguments, its block's parameters, and its yields.
    pub fn carried_start(&self) -> (usize, usize, usize) {
        match self.op {
            Op::For { .. } => (2, 1, 0),
            Op::Loop { .. } => (0, 0, 1),
            Op::Team => (1, 1, 0),
            _ => (self.args.len(), 0, 0),
        }
    }

    pub fn initial(&self) -> &[Value] {
        &self.args[self.carried_start().0..]
    }

    pub fn carried(&self) -> &[Value] {
        &self.blocks[0].params[self.carried_start().1..]
    }

    /// What one of the blocks yields for each result. A guard's yields nothing.
    pub fn yielded<'a>(&self, block: &'a Block) -> &'a [Value] {
        &block.yields[self.carried_start().2..]
    }

    /// Visits it and everything nested in it, in the order of the text.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        for block in &self.blocks {
            block.walk(visit);
        }
    }

    pub fn replace_uses(&mut self, replace: &impl Fn(Value) -> Value) {
        self.args.iter_mut().for_each(|value| *value = replace(*value));
        self.blocks.iter_mut().for_each(|block| block.replace_uses(replace));
    }

    /// Visits every use of a value in it and in its blocks.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        self.walk(&mut |inst| {
            inst.args
                .iter()
                .chain(inst.blocks.iter().flat_map(|block| &block.yields))
                .copied()
                .for_each(&mut *visit)
        });
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub yields: Vec<Value>,
}

impl Block {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            inst.walk(visit);
        }
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            for block in &mut inst.blocks {
                block.walk_mut(visit);
            }
        }
    }

    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        for inst in &self.insts {
            inst.for_each_use(visit);
        }
        self.yields.iter().copied().for_each(visit);
    }

    /// How often each value is an argument or is yielded, at any depth.
    pub fn count_uses(&self) -> SecondaryMap<Value, usize> {
        let mut uses = SecondaryMap::new();
        self.for_each_use(&mut |value| uses[value] += 1);
        uses
    }

    /// Visits the values that it and the blocks within it define.
    pub fn for_each_definition(&self, visit: &mut impl FnMut(Value)) {
        self.params.iter().copied().for_each(&mut *visit);
        self.walk(&mut |inst| {
            inst.results
                .iter()
                .chain(inst.blocks.iter().flat_map(|block| &block.params))
                .copied()
                .for_each(&mut *visit)
        });
    }

    pub fn replace_uses(&mut self, replace: &impl Fn(Value) -> Value) {
        self.yields.iter_mut().for_each(|value| *value = replace(*value));
        self.insts.iter_mut().for_each(|inst| inst.replace_uses(replace));
    }

    /// Replaces definitions as well as uses.
    pub fn rename(&mut self, rename: &impl Fn(Value) -> Value) {
        self.params.iter_mut().chain(&mut self.yields).for_each(|value| *value = rename(*value));
        for inst in &mut self.insts {
            inst.args.iter_mut().chain(&mut inst.results).for_each(|value| *value = rename(*value));
            inst.blocks.iter_mut().for_each(|block| block.rename(rename));
        }
    }

    /// Removes the instructions, at any depth, that fail the test.
    pub fn retain(&mut self, keep: &mut impl FnMut(&Inst) -> bool) {
        self.insts.retain(&mut *keep);
        self.insts.iter_mut().flat_map(|inst| &mut inst.blocks).for_each(|block| block.retain(keep));
    }

    /// The instruction that defines each result.
    pub fn definitions(&self) -> FxHashMap<Value, &Inst> {
        let mut definitions = FxHashMap::default();
        self.walk(&mut |inst| definitions.extend(inst.results.iter().map(|&result| (result, inst))));
        definitions
    }

    pub fn any(&self, mut test: impl FnMut(&Inst) -> bool) -> bool {
        fn search(block: &Block, test: &mut impl FnMut(&Inst) -> bool) -> bool {
            block.insts.iter().any(|inst| test(inst) || inst.blocks.iter().any(|inner| search(inner, test)))
        }
        search(self, &mut test)
    }

    /// The number of instructions, nested ones included.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    Plain,
    /// A call of it is a launch.
    Kernel,
    /// A part of a long function, which the compiler must not put back.
    Piece,
    /// It runs the original unseen. A call of it only tells the runtime how to, should a test be on its border.
    Scout,
    /// It runs the original unseen, on both sides of its branches, and finds the pattern of a sparse matrix.
    PatternScout,
}

#[derive(Clone, Debug, Hash)]
pub struct Function {
    pub name: String,
    /// The C++ function that it was made from.
    pub origin: DeclId,
    pub kind: FunctionKind,
    /// Its parameters and yields are the function's parameters and results.
    pub body: Block,
    pub values: Values,
}

impl Function {
    /// The instruction that defines each result.
    pub fn definitions(&self) -> FxHashMap<Value, &Inst> {
        self.body.definitions()
    }

    /// The functions that it calls, once for each call.
    pub fn callees(&self) -> Vec<FuncId> {
        self.body.callees()
    }
}

/// The functions that the roots reach, each after those that it calls, recursion aside.
pub fn callees_first(functions: &Functions, roots: impl IntoIterator<Item = FuncId>) -> Vec<FuncId> {
    fn visit(functions: &Functions, id: FuncId, seen: &mut FxHashSet<FuncId>, order: &mut Vec<FuncId>) {
        if seen.insert(id) {
            functions[id].callees().into_iter().for_each(|callee| visit(functions, callee, seen, order));
            order.push(id);
        }
    }
    let (mut seen, mut order) = (FxHashSet::default(), Vec::new());
    roots.into_iter().for_each(|root| visit(functions, root, &mut seen, &mut order));
    order
}

/// The functions that may call themselves, directly or not. `order` is from `callees_first`.
pub fn recursive_functions(functions: &Functions, order: &[FuncId]) -> FxHashSet<FuncId> {
    let calls_of = |&id: &FuncId| functions[id].callees().into_iter().map(move |callee| (id.0, callee.0));
    let calls = DiGraph::<(), ()>::from_edges(order.iter().flat_map(calls_of));
    let is_cycle = |group: &Vec<NodeIndex>| group.len() > 1 || calls.contains_edge(group[0], group[0]);
    tarjan_scc(&calls)
        .into_iter()
        .filter(is_cycle)
        .flatten()
        .map(|node| FuncId(node.index() as u32))
        .collect()
}

/// Those of `among` for which `test` holds, and those that call one of them, directly or not.
pub fn with_callers(
    functions: &Functions,
    among: &[FuncId],
    test: impl Fn(FuncId) -> bool,
) -> FxHashSet<FuncId> {
    let mut callers: FxHashMap<FuncId, Vec<FuncId>> = FxHashMap::default();
    for &id in among {
        functions[id].callees().into_iter().for_each(|callee| callers.entry(callee).or_default().push(id));
    }
    let (mut found, mut pending): (_, Vec<_>) =
        (FxHashSet::default(), among.iter().copied().filter(|&id| test(id)).collect());
    while let Some(id) = pending.pop() {
        found.insert(id);
        pending.extend(callers.remove(&id).into_iter().flatten());
    }
    found
}
