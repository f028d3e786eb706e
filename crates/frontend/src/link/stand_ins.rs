//! Which stand-ins a request gets: the sealed ones of Eigen's decompositions, and those for BLAS and LAPACK.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use gradsmith_ir::{CallSyntax, DeclId, REQUESTER, SourceId};

use super::{FunctionRef, Linked};
use crate::exporter::read_export;
use crate::tree::{Function, Mention, Passing, Tree, Type, TypeIndex};

/// Exported by the build script, from `stand_ins/libraries.h`.
static LIBRARIES: LazyLock<Arc<Tree>> = LazyLock::new(|| {
    let export = read_export(include_bytes!(concat!(env!("OUT_DIR"), "/libraries.json")));
    let mut tree = export.ok().and_then(|export| export.tree).expect("the build script has made it");
    // The user's sources may declare the routines in any way, or not at all.
    for function in
        tree.functions.iter_mut().filter(|own| own.part.is_some() && !own.qualified_name.contains("::"))
    {
        function.syntax = CallSyntax::Linked { symbol: function.name.clone(), is_variadic: false };
    }
    Arc::new(tree)
});

/// What C passes alike.
#[derive(PartialEq)]
enum Shape {
    Void,
    Float,
    Double,
    Integer(u64),
    Pointer(Box<Shape>),
    Other,
}

fn shape(tree: &Tree, ty: TypeIndex) -> Shape {
    match &tree.types[ty] {
        Type::Void => Shape::Void,
        Type::Float => Shape::Float,
        Type::Double => Shape::Double,
        Type::Int { bytes, .. } => Shape::Integer(*bytes),
        Type::Enum { underlying, .. } => shape(tree, *underlying),
        Type::Pointer { to, .. } => Shape::Pointer(Box::new(shape(tree, *to))),
        _ => Shape::Other,
    }
}

fn parameter_shapes(tree: &Tree, function: &Function) -> Vec<Shape> {
    let own = |parameter: &crate::tree::Parameter| match parameter.passing {
        Passing::Object => Shape::Other,
        _ => shape(tree, function.locals[parameter.local].ty),
    };
    function.parameters.iter().map(own).collect()
}

/// A Fortran routine may be declared with the lengths of its strings at the end, and with a result that it has not.
fn is_declared_alike(tree: &Tree, declared: &Function, stand_in: &Function) -> bool {
    let (own, wanted) = (parameter_shapes(tree, declared), parameter_shapes(&LIBRARIES, stand_in));
    let results = (shape(tree, declared.result), shape(&LIBRARIES, stand_in.result));
    own.strip_prefix(&wanted[..])
        .is_some_and(|rest| rest.iter().all(|shape| matches!(shape, Shape::Integer(_))))
        && (results.0 == results.1 || matches!(results, (Shape::Integer(_), Shape::Void | Shape::Integer(_))))
}

impl Linked {
    /// The source in whose unit the code of this one goes.
    pub(crate) fn with_unit(&self, source: SourceId) -> SourceId {
        if source < self.keys.len() { source } else { REQUESTER }
    }

    pub(super) fn sealed(&self, function: FunctionRef) -> Option<FunctionRef> {
        let seal = self.function(function).seal.as_ref()?;
        (!self.exposed.contains(&seal.class)).then_some((function.0, seal.function))
    }

    /// The classes that have been taken as sealed, and whose factors something exposes.
    pub(super) fn broken_seals(&self) -> BTreeSet<Option<String>> {
        let seals: BTreeSet<_> =
            self.ids.keys().filter_map(|&own| Some(&self.function(own).seal.as_ref()?.class)).collect();
        let exposed = self.entities.iter().flat_map(|entity| &self.function(entity.defined).exposes);
        exposed.filter(|class| seals.contains(class)).cloned().collect()
    }

    pub(super) fn add_library_stand_ins(&mut self) {
        let (source, count) = (self.keys.len(), self.entities.len());
        for id in 0..count {
            let defined = self.entities[id].defined;
            let (tree, function) = (&self.trees[defined.0], self.function(defined));
            let is_routine = function.body.is_none() && gradsmith_ir::is_named_as_blas(&function.name);
            let definition = function
                .symbol
                .as_deref()
                .filter(|_| is_routine)
                .and_then(|symbol| LIBRARIES.definition(symbol));
            let Some(index) = definition.and_then(|definition| definition.function) else { continue };
            if is_declared_alike(tree, function, &LIBRARIES.functions[index]) {
                self.trees.resize(source + 1, Arc::clone(&LIBRARIES));
                let stand_in = self.add((source, index), Some(id));
                self.stand_ins.insert(DeclId::from_u32(id as u32), DeclId::from_u32(stand_in as u32));
            }
        }
        let mut next = count;
        while let Some(entity) = self.entities.get_mut(next) {
            entity.stays_with_requester = true;
            for mention in &LIBRARIES.functions[entity.defined.1].mentions {
                if let Mention::Function(callee) = *mention {
                    self.add((source, callee), Some(next));
                }
            }
            next += 1;
        }
    }
}
