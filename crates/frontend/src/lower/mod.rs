//! Lowers the exported tree to IR. References, constructors, destructors, lambdas, `switch` and early exits
//! all end here.

mod calls;
mod expressions;
mod library;
mod objects;
mod requests;
mod statements;
mod tables;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::tree::{self, Tree};
use objects::Cleanup;
use statements::ExitFlags;

#[derive(Clone, Copy, Debug, Default)]
pub struct LowerOptions {
    /// C++ leaves the order open. Following the user's compiler keeps side effects in the original's order.
    pub arguments_right_to_left: bool,
}

/// Returns the program with its valid requests, and an error for each other request.
pub fn lower(tree: &Tree, options: LowerOptions) -> (Program, Vec<Diagnostic>) {
    let (mut module, types) = tables::module(tree);
    let mut signatures = Vec::new();
    let bodies: Vec<Lowered<Function>> = (0..tree.functions.len())
        .map(|index| Lowerer::new(tree, &module, &types, options, index, &mut signatures).function())
        .collect();

    let mut functions = Functions::new();
    for (index, body) in bodies.into_iter().enumerate() {
        module.declarations[declaration_id(index)].body = body.map(|function| functions.push(function));
    }
    for signature in signatures {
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
    let (requests, errors) = requests::resolve(tree, &module);
    (Program { module, functions, requests }, errors)
}

type Lowered<T> = Result<T, Missing>;

fn declaration_id(index: tree::FunctionIndex) -> DeclId {
    DeclId::from_u32(index as u32)
}

fn spot(index: tree::PositionIndex) -> SpotId {
    SpotId::from_u32(index as u32)
}

struct Lowerer<'a> {
    tree: &'a Tree,
    types: &'a [Ty],
    options: LowerOptions,
    source: &'a tree::Function,
    origin: DeclId,
    /// Declarations made up for calls through pointers. They follow the module's own.
    signatures: &'a mut Vec<Declaration>,
    b: Builder<'a>,
    addresses: FxHashMap<tree::LocalIndex, Value>,
    this: Option<Value>,
    /// Where `return` puts its value.
    result: Option<Value>,
    exits: ExitFlags,
    /// What ends with the current full expression, and the depth of the block that this started in.
    temporaries: Vec<Cleanup>,
    expression_depth: usize,
    /// What the current statement has added to its scope.
    scoped: Vec<Cleanup>,
    shared: FxHashMap<usize, Value>,
    aggregate: Option<Value>,
    element_index: Option<Value>,
}

impl<'a> Lowerer<'a> {
    fn new(
        tree: &'a Tree,
        module: &'a Module,
        types: &'a [Ty],
        options: LowerOptions,
        index: tree::FunctionIndex,
        signatures: &'a mut Vec<Declaration>,
    ) -> Lowerer<'a> {
        let source = &tree.functions[index];
        let mut b = Builder::new(module);
        b.pos = Pos::at(spot(source.at));
        Lowerer {
            exits: ExitFlags::new(&mut b, source.system),
            tree,
            types,
            options,
            source,
            origin: declaration_id(index),
            signatures,
            b,
            addresses: FxHashMap::default(),
            this: None,
            result: None,
            temporaries: Vec::new(),
            expression_depth: 0,
            scoped: Vec::new(),
            shared: FxHashMap::default(),
            aggregate: None,
            element_index: None,
        }
    }

    fn function(mut self) -> Lowered<Function> {
        if self.source.has_rule {
            return Err(Missing::CustomRule);
        }
        let body = self.source.body.as_ref().ok_or(Missing::Definition)?;
        let declaration = &self.b.module.declarations[self.origin];
        let mut params = Vec::new();
        for parameter in declaration.all_parameters() {
            self.require_known(parameter.ty)?;
            params.push(self.b.values.add(parameter.ty, self.name(&parameter.name)));
        }
        let mut remaining = params.iter().copied();
        if declaration.result.passing == Passing::Object {
            self.result = remaining.next();
        }
        self.this = declaration.this.and_then(|_| remaining.next());
        for (parameter, value) in self.source.parameters.iter().zip(remaining) {
            if parameter.passing == tree::Passing::Object {
                self.addresses.insert(parameter.local, value);
            } else {
                let address = self.local(parameter.local)?;
                self.b.store(address, value);
            }
        }
        let returned = declaration.returned().map(|ty| self.variable(ty, None)).transpose()?;
        self.result = self.result.or(returned);

        self.statements(std::slice::from_ref(body))?;
        let results = returned.map(|slot| self.b.load(slot)).into_iter().collect();
        Ok(self.b.finish(declaration.name.clone(), self.origin, params, results))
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

    /// Keeps what a variable held on an earlier trip of a loop from seeming to be needed.
    fn forget(&mut self, address: Value) {
        let ty = self.b.ty(address).pointee();
        if self.b.types().is_scalar(ty) {
            let undefined = self.b.undefined(ty);
            self.b.store(address, undefined);
        }
    }

    fn require_known(&self, ty: Ty) -> Lowered<()> {
        let types = self.b.types();
        let mut unknown = None;
        types.contains(if ty.is_pointer() { types.element(ty.innermost()) } else { ty }, &mut |part| {
            if let Some(TypeDef::Other(name)) = types.def(part) {
                unknown = Some(name);
            }
            ty.is_pointer()
        });
        unknown.map_or(Ok(()), |name| self.unsupported(&format!("the type `{name}`")))
    }

    fn unsupported<T>(&self, what: &str) -> Lowered<T> {
        Err(Missing::Construct { what: what.into(), at: self.b.pos.spot })
    }
}
