//! Lowers the exported tree to IR. References, constructors, destructors, lambdas, `switch` and early exits
//! all end here.

mod bit_fields;
mod callables;
mod calls;
mod complex;
mod conflicts;
mod containers;
mod cuda;
mod dispatch;
mod exceptions;
mod expressions;
mod forms;
mod given;
mod guards;
mod hooks;
mod inputs;
mod jumps;
mod library;
mod lifetimes;
mod marks;
mod member_pointers;
mod nested;
mod numbers;
mod objects;
mod openmp;
mod operands;
mod requests;
mod root;
mod rule_lengths;
mod rules;
mod solvers;
mod sorting;
mod stand_ins;
mod state;
mod statements;
mod tables;
mod tasks;
mod threads;
mod types;

use std::collections::BTreeSet;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::link::Linked;
use crate::tree;
use gradsmith_analysis::Footprints;
use lifetimes::Cleanup;
use statements::ExitFlags;
use tables::Translation;

#[derive(Clone, Copy, Debug)]
pub struct LowerOptions<'a> {
    /// The symbols for which central differences may stand in, if they have no definition.
    pub numerical: &'a BTreeSet<String>,
    pub tuning: Tuning,
}

pub fn lower(linked: &Linked, options: LowerOptions) -> Result<Program, Box<Diagnostic>> {
    let (mut module, translations) = tables::module(linked);
    module.tuning = options.tuning;
    let linked_count = module.declarations.len();
    let mut request = requests::resolve(linked, &module, &translations[REQUESTER])?;
    request.recipe.nested = nested::find(linked, &module, &translations);
    rules::apply(linked, &mut module, &translations, nested::deepest(&request.recipe), options.numerical);
    rule_lengths::apply(linked, &mut module, &translations)?;
    request.recipe.hooks = hooks::declare(&mut module, &request);
    request.recipe.containers =
        containers::declare(linked.target().expect("it was read"), &mut module, &request)
            .map_err(|fault| requests::diagnostic(&module, request.at, fault))?;
    let recipe = &request.recipe;
    let requested = request.function;
    if root::is_needed(linked, &module, &request) {
        let wrapper = Declaration {
            body: Err(Missing::Definition),
            home: REQUESTER,
            ..module.declarations[requested].clone()
        };
        request.function = module.declarations.push(wrapper);
    }
    let mut added = Added::default();
    let mut lower_body = |id: DeclId| match &module.declarations[id].body {
        _ if id != requested && id == request.function => {
            Lowerer::new(linked, &module, &translations, recipe, requested, &mut added).wrapper(&request)
        }
        Err(Missing::Definition | Missing::Replaced(_)) if (id.as_u32() as usize) < linked_count => {
            Lowerer::new(linked, &module, &translations, recipe, id, &mut added).function()
        }
        replaced => Err(replaced.clone().expect_err("nothing has been lowered yet")),
    };
    let mut bodies: Vec<(DeclId, Lowered<Function>)> =
        module.declarations.keys().map(|id| (id, lower_body(id))).collect();

    threads::adapt(&module, linked, &translations, &request, &mut bodies);

    let mut functions = Functions::new();
    for (id, body) in bodies {
        let body = body.map(|function| functions.push(function));
        match &mut module.declarations[id].body {
            Err(Missing::Replaced(_)) => module.declarations[id].replaced_body = body.ok(),
            own => *own = body,
        }
    }
    for signature in added.signatures {
        module.declarations.push(signature);
    }
    for function in functions.values_mut() {
        function.body.walk_mut(&mut |inst| {
            if let Op::CallOriginal(callee) = inst.op
                && let Ok(body) = module.declarations[callee].body
            {
                inst.op = Op::Call(body);
            }
        });
    }
    examine_effects(&mut module, &request, &functions);
    functions.values_mut().for_each(|function| conflicts::remove_marks(&mut function.body));
    exceptions::follow(&mut module, &mut functions, added.tries);
    solvers::detach_solvers(&mut module, &mut functions);
    solvers::refuse_residuals_with_messages(&mut module, &mut functions);
    solvers::rank_probes(&mut functions);
    guards::drop_needless_guards(&module, &request, &mut functions);
    Ok(Program { module, functions, request })
}

fn examine_effects(module: &mut Module, request: &Request, functions: &Functions) {
    let Ok(root) = module.declarations[request.function].body else { return };
    let mut footprints = Footprints::new(module, functions);
    let conflicts = conflicts::find(&mut footprints, root);
    let keepers = if request.recipe.spec.matrix().is_some() {
        state::find_keepers(&mut footprints, root)
    } else {
        Vec::new()
    };
    for (id, conflict) in conflicts {
        module.declarations[id].order_conflict.get_or_insert(conflict);
    }
    keepers.into_iter().for_each(|id| module.declarations[id].keeps_state = true);
}

type Lowered<T> = Result<T, Missing>;

/// What lowering functions leaves beside their bodies.
#[derive(Default)]
struct Added {
    /// Declarations made up for calls through pointers and of the runtime. They follow the module's own.
    signatures: Vec<Declaration>,
    tries: exceptions::Tries,
}

struct Lowerer<'a> {
    linked: &'a Linked,
    /// The source that holds the body.
    source_id: SourceId,
    translation: &'a Translation,
    translations: &'a [Translation],
    types: &'a [Ty],
    hooks: &'a Hooks,
    spec: DerivativeSpec,
    /// By this request, or by one that it executes.
    is_reversed: bool,
    /// What is being stored is a copy of a variable for the caller, and so adds no rounding error.
    is_exact: bool,
    source: &'a tree::Function,
    origin: DeclId,
    added: &'a mut Added,
    b: Builder<'a>,
    addresses: FxHashMap<tree::LocalIndex, Value>,
    this: Option<Value>,
    /// Where `return` puts its value.
    result: Option<Value>,
    exits: ExitFlags,
    jumps: jumps::Jumps<'a>,
    /// What ends with the current full expression, and the depth of the block that this started in.
    temporaries: Vec<Cleanup>,
    expression_depth: usize,
    /// What the current statement has added to its scope.
    scoped: Vec<Cleanup>,
    shared: FxHashMap<usize, Value>,
    /// The marked place whose number is being read or assigned.
    minded: Option<&'a tree::Expr>,
    aggregate: Option<Value>,
    element_index: Option<Value>,
    /// In an OpenMP region: the thread's number, and the size of its team.
    team: Option<[Value; 2]>,
    /// For a thread's copy of some elements of an array: its block, the index of the first, and their number.
    array_copies: FxHashMap<tree::LocalIndex, [Value; 3]>,
}

impl<'a> Lowerer<'a> {
    fn new(
        linked: &'a Linked,
        module: &'a Module,
        translations: &'a [Translation],
        recipe: &'a Recipe,
        origin: DeclId,
        added: &'a mut Added,
    ) -> Lowerer<'a> {
        let defined = linked.entity(origin).defined;
        let (source, translation) = (linked.function(defined), &translations[defined.0]);
        let mut b = Builder::new(module);
        b.pos = Pos::at(translation.spot(source.at));
        Lowerer {
            exits: ExitFlags::new(&mut b, source.system),
            jumps: jumps::Jumps::default(),
            linked,
            source_id: defined.0,
            translation,
            translations,
            types: &translation.types,
            hooks: &recipe.hooks,
            spec: nested::deepest(recipe),
            is_reversed: recipe.spec.is_reversed
                || recipe.nested.iter().any(|own| own.recipe.spec.is_reversed),
            is_exact: false,
            source,
            origin,
            added,
            b,
            addresses: FxHashMap::default(),
            this: None,
            result: None,
            temporaries: Vec::new(),
            expression_depth: 0,
            scoped: Vec::new(),
            shared: FxHashMap::default(),
            minded: None,
            aggregate: None,
            element_index: None,
            team: None,
            array_copies: FxHashMap::default(),
        }
    }

    fn function(mut self) -> Lowered<Function> {
        let rivals = &self.linked.entity(self.origin).rivals;
        if !rivals.is_empty() {
            return Err(Missing::Choice(rivals.clone()));
        }
        if !self.matches_declaration() {
            return self.unsupported("a definition whose parameters or result differ from its declaration's");
        }
        let body = self.source.body.as_ref().ok_or(Missing::Definition)?;
        let marked = self.marked_parameters()?;
        let declaration = &self.b.module.declarations[self.origin];
        let mut params = Vec::new();
        for parameter in declaration.all_parameters() {
            self.require_known(parameter.ty)?;
            params.push(self.b.values.add(parameter.ty, self.name(&parameter.name)));
        }
        let mut remaining = match self.source.threading.is_kernel {
            true => self.start_kernel(&mut params)?.into_iter(),
            false => params.clone().into_iter(),
        };
        if declaration.result.passing == Passing::Object {
            self.result = remaining
                .next()
                .map(|result| self.b.convert(result, self.types[self.source.result].pointer()));
        }
        self.this = self.source.this.and_then(|ty| Some(self.b.convert(remaining.next()?, self.types[ty])));
        for (index, (parameter, value)) in self.source.parameters.iter().zip(remaining).enumerate() {
            if parameter.passing == tree::Passing::Object {
                let address =
                    self.b.convert(value, self.types[self.source.locals[parameter.local].ty].pointer());
                self.addresses.insert(parameter.local, address);
            } else {
                let (address, value) =
                    (self.local(parameter.local)?, self.detached_if(marked.contains(&index), value));
                self.assign(address, value);
            }
        }
        let returned = declaration.returned().map(|ty| self.variable(ty, None)).transpose()?;
        self.result = self.result.or(returned);

        self.declare_labels(body);
        self.statements(std::slice::from_ref(body))?;
        let results = returned.map(|slot| self.b.load(slot)).into_iter().collect();
        let kind = if self.source.threading.is_kernel { FunctionKind::Kernel } else { FunctionKind::Plain };
        Ok(self.b.finish(declaration.name.clone(), self.origin, kind, params, results))
    }

    fn callee(&self, index: tree::FunctionIndex) -> DeclId {
        self.linked.id((self.source_id, index))
    }

    fn pos(&self, index: tree::PositionIndex) -> Pos {
        Pos::at(self.translation.spot(index))
    }

    /// The linker's name of a C function says nothing of its types.
    fn matches_declaration(&self) -> bool {
        let declaration = &self.b.module.declarations[self.origin];
        let kind = |ty: Ty| (ty.is_float().then_some(ty), ty.is_pointer(), ty == Ty::VOID);
        let own = self.source.parameters.iter().map(|own| (self.source.locals[own.local].ty, own.passing));
        let own = own.chain([(self.source.result, self.source.result_passing)]);
        own.map(|(ty, passing)| kind(tables::parameter("", self.types[ty], passing).ty)).eq(declaration
            .parameters
            .iter()
            .chain([&declaration.result])
            .map(|declared| kind(declared.ty)))
    }

    /// The library's own names would only clutter the user's code.
    fn name(&self, name: &str) -> Option<Name> {
        (!name.is_empty() && !self.source.system).then(|| name.into())
    }

    fn local(&mut self, index: tree::LocalIndex) -> Lowered<Value> {
        if let Some(&address) = self.addresses.get(&index) {
            return Ok(address);
        }
        let local = &self.source.locals[index];
        self.require_known(self.types[local.ty])?;
        let address = self.b.local(self.types[local.ty], self.name(&local.name));
        self.addresses.insert(index, address);
        Ok(address)
    }

    /// New storage whose lifetime starts here.
    fn variable(&mut self, ty: Ty, name: Option<Name>) -> Lowered<Value> {
        self.require_known(ty)?;
        let address = self.b.local(ty, name);
        self.forget(address);
        Ok(address)
    }

    /// Keeps what a variable held on an earlier iteration of a loop from seeming to be needed.
    fn forget(&mut self, address: Value) {
        let ty = self.b.ty(address).pointee();
        if self.b.types().is_scalar(ty) {
            let undefined = self.b.undefined(ty);
            self.b.store(address, undefined);
        }
    }

    /// An unknown type may be a member of something, or pointed to, as long as no value of it is used.
    fn require_known(&self, ty: Ty) -> Lowered<()> {
        match self.b.types().def(self.b.types().element(ty)) {
            Some(TypeDef::Other { name, .. }) => self.unsupported(&format!("the type `{name}`")),
            _ => Ok(()),
        }
    }

    fn unsupported<T>(&self, what: &str) -> Lowered<T> {
        Err(Missing::Construct { what: what.into(), at: self.b.pos.spot })
    }
}
