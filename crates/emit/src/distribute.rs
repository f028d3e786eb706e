//! Gives each function a unit, and routes what crosses between units through shared functions, whose types
//! every source can name.

use std::mem::take;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub source: SourceId,
    pub is_shared: bool,
}

pub(crate) type Places = SecondaryMap<FuncId, Place>;

pub(crate) fn distribute(module: &Module, functions: &mut Functions, entry: FuncId) -> Places {
    let (order, mut places) = (callees_first(functions, [entry]), Places::new());
    for &id in order.iter().filter(|&&id| id != entry) {
        places[id].source = module.declarations[functions[id].origin].home;
    }
    for id in order {
        let own = &mut functions[id];
        let old = Function { body: take(&mut own.body), values: take(&mut own.values), ..own.clone() };
        let mut router = Router {
            b: Builder::new(module),
            map: ValueMap::new(&old),
            source: places[id].source,
            functions,
            places: &mut places,
            addresses: FxHashMap::default(),
        };
        let mut crosses = old.body.any(|inst| router.other_source(inst).is_some());
        if old.values.all().any(|value| router.owner(value).is_some()) {
            old.body.for_each_use(&mut |value| crosses |= router.owner(value).is_some());
        }
        functions[id] = if crosses { router.run() } else { old };
    }
    places
}

struct Router<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    source: SourceId,
    functions: &'a mut Functions,
    places: &'a mut Places,
    /// The addresses that have been fetched from other units.
    addresses: FxHashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Router<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn get(&mut self, old: Value) -> Value {
        let (values, ty) = (&self.map.old.values, self.map.old.values.ty(old));
        let Some(constant) = values.constant(old) else { return self.map.get(old).expect("it is defined") };
        let Some((source, name)) = self.owner(old) else { return self.b.values.intern(ty, constant.clone()) };
        if let Some(&known) = self.addresses.get(&old) {
            return known;
        }
        let mut shared = Builder::new(self.b.module);
        let (address, portable) = (shared.values.intern(ty, constant.clone()), shared.types().portable(ty));
        let address = shared.convert(address, portable);
        let id = self.share(source, shared, format!("address_of_{name}"), Vec::new(), vec![address]);
        let fetched = self.b.at_depth(0, |b| {
            let address = b.value(Op::Call(id), &[], portable);
            b.convert(address, ty)
        });
        self.b
            .values
            .suggest_name(fetched, Some(format!("{}_address", crate::names::identifier(name)).into()));
        *self.addresses.entry(old).or_insert(fetched)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let Some((source, name)) = self.other_source(inst) else { return self.copy(inst) };
        let (old, types) = (&self.map.old.values, self.b.types());
        let mut shared = Builder::new(self.b.module);
        let (mut passed, mut params, mut args) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &arg) in inst.args.iter().enumerate() {
            let ty = match inst.op {
                Op::Call(callee) if index < self.functions[callee].body.params.len() => {
                    self.functions[callee].values.ty(self.functions[callee].body.params[index])
                }
                _ => old.ty(arg),
            };
            args.push(match old.constant(arg) {
                // The compiler wants to see a format.
                Some(text @ Const::String(_)) => shared.values.intern(old.ty(arg), text.clone()),
                _ => {
                    let (value, param) = (self.get(arg), shared.values.add(types.portable(ty), None));
                    passed.push(self.b.convert(value, types.portable(ty)));
                    params.push(param);
                    shared.convert(param, ty)
                }
            });
        }
        let returned: Vec<Ty> = inst.results.iter().map(|&result| old.ty(result)).collect();
        let portable: Vec<Ty> = returned.iter().map(|&ty| types.portable(ty)).collect();
        let results = shared.inst(inst.op, &args, &returned, Vec::new());
        let results =
            results.into_iter().zip(&portable).map(|(result, &ty)| shared.convert(result, ty)).collect();
        let id = self.share(source, shared, name, params, results);
        let results = self.b.inst(Op::Call(id), &passed, &portable, Vec::new());
        let results: Vec<Value> =
            results.into_iter().zip(returned).map(|(result, ty)| self.b.convert(result, ty)).collect();
        self.set_all(&inst.results, &results);
    }
}

impl<'a> Router<'a> {
    /// The source that alone can write the instruction, if it is another, and a name for the instruction.
    fn other_source(&self, inst: &Inst) -> Option<(SourceId, String)> {
        let module = self.b.module;
        let (source, name) = match inst.op {
            Op::Call(callee) => (self.places[callee].source, self.functions[callee].name.as_str()),
            Op::CallOriginal(id) | Op::CallVirtual(id) | Op::CallIndirect(id) => {
                match &module.declarations[id] {
                    Declaration { syntax: CallSyntax::Linked { .. }, .. } => return None,
                    callee => (callee.source, callee.name.as_str()),
                }
            }
            Op::Allocate(Allocator::Eigen) | Op::Own(Allocator::Eigen) | Op::Free(Allocator::Eigen) => {
                let user = module.declarations.values().find(|declaration| {
                    declaration.qualified_name.starts_with("Eigen::internal::aligned_")
                })?;
                let mut all =
                    module.declarations.values().filter(|other| other.qualified_name == user.qualified_name);
                (
                    if all.any(|other| other.source == self.source) { self.source } else { user.source },
                    "eigen_memory",
                )
            }
            Op::Throw { .. } if inst.args.len() == 1 => {
                let ty = self.map.old.values.ty(*inst.args.first()?);
                let source = module.types.sources_naming(ty).min_by_key(|&source| source != self.source)?;
                (source, "raise")
            }
            _ => return None,
        };
        (source != self.source).then(|| (source, name.to_owned()))
    }

    /// The source that alone can name a constant, if it is another, and the name.
    fn owner(&self, value: Value) -> Option<(SourceId, &'a str)> {
        let module = self.b.module;
        let (source, name) = match *self.map.old.values.constant(value)? {
            Const::Global(id)
                if matches!(
                    module.globals[id].access,
                    GlobalAccess::Named(_)
                        | GlobalAccess::Vtable { is_internal: true, .. }
                        | GlobalAccess::Static { is_internal: true, .. }
                ) =>
            {
                (module.globals[id].source, &module.globals[id].name)
            }
            Const::Function(id)
                if matches!(module.declarations[id].syntax, CallSyntax::Free(_))
                    || module.declarations[id].member_pointer.is_some() =>
            {
                (module.declarations[id].source, &module.declarations[id].name)
            }
            _ => return None,
        };
        (source != self.source).then_some((source, name))
    }

    fn share(
        &mut self,
        source: SourceId,
        b: Builder,
        name: String,
        params: Vec<Value>,
        results: Vec<Value>,
    ) -> FuncId {
        let id =
            self.functions.push(b.finish(name, self.map.old.origin, FunctionKind::Plain, params, results));
        self.places[id] = Place { source, is_shared: true };
        id
    }
}
