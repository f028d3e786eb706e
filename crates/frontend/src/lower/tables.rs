//! Turns the tree's tables into a module.

use gradsmith_ir::*;

use super::spot;
use crate::tree::{self, Tree, Type};

/// The module, and the IR's type for each of the tree's.
pub(super) fn module(tree: &Tree) -> (Module, Vec<Ty>) {
    let (table, types) = types(tree);
    let global = |global: &tree::Global| Global {
        name: global.name.clone(),
        spelling: global.spelling.clone(),
        address: types[global.address],
        constant: global.constant,
        initialiser: global.initialiser.clone(),
        static_local: global.static_local,
    };
    let module = Module {
        types: table,
        files: tree
            .files
            .iter()
            .map(|file| SourceFile { path: file.path.clone(), system: file.system })
            .collect(),
        spots: tree.positions.iter().map(|&(file, line, column)| Spot { file, line, column }).collect(),
        globals: tree.globals.iter().map(global).collect(),
        declarations: tree.functions.iter().map(|function| declaration(function, &types)).collect(),
    };
    (module, types)
}

fn types(tree: &Tree) -> (Types, Vec<Ty>) {
    let mut table = Types::default();
    // Types refer to each other in cycles, so each gets its place before any is described.
    let places: Vec<Option<Ty>> = tree.types.iter().map(|ty| place(ty, &mut table)).collect();
    let types: Vec<Ty> = (0..places.len()).map(|index| resolve(index, tree, &places)).collect();
    for (source, &ty) in tree.types.iter().zip(&types) {
        let def = match source {
            Type::Int { name, bytes, signed } => {
                TypeDef::Int { name: name.clone(), bytes: *bytes, signed: *signed }
            }
            Type::LongDouble(bytes) => TypeDef::Float { name: "long double", bytes: *bytes },
            Type::Enum { spelling, underlying } => {
                TypeDef::Enum { spelling: spelling.clone(), underlying: types[*underlying] }
            }
            Type::Array { of, length } => TypeDef::Array { of: types[*of], length: *length },
            Type::Function(spelling) => TypeDef::Function(spelling.clone()),
            Type::Record(source) => TypeDef::Record(record(source, &types)),
            Type::Other(name) => TypeDef::Other(name.clone()),
            Type::Void | Type::Bool | Type::Float | Type::Double | Type::Pointer { .. } => continue,
        };
        table.redefine(ty, def);
    }
    (table, types)
}

fn place(ty: &Type, table: &mut Types) -> Option<Ty> {
    Some(match ty {
        Type::Pointer { .. } => return None,
        Type::Void => Ty::VOID,
        Type::Bool => Ty::BOOL,
        Type::Float => Ty::FLOAT,
        Type::Double => Ty::DOUBLE,
        Type::LongDouble(_) => Ty::LONG_DOUBLE,
        Type::Int { name, bytes, signed } => table.named_integer(name, *bytes, *signed),
        _ => table.add(TypeDef::Void),
    })
}

fn resolve(index: tree::TypeIndex, tree: &Tree, places: &[Option<Ty>]) -> Ty {
    match tree.types[index] {
        Type::Pointer { to, constant, volatile } => {
            resolve(to, tree, places).qualified_pointer(constant, volatile)
        }
        _ => places[index].expect("every other type has a place"),
    }
}

fn record(source: &tree::Record, types: &[Ty]) -> Record {
    let field = |field: &tree::Field| Field {
        name: field.name.clone(),
        ty: types[field.ty],
        offset: field.offset,
        reachable: field.reachable,
    };
    Record {
        name: source.name.clone(),
        spelling: source.spelling.clone(),
        fields: source.fields.iter().map(field).collect(),
        size: source.size.max(1),
        align: source.align,
        is_union: source.is_union,
        is_irregular: source.has_bit_fields || source.is_dynamic,
        has_mutable: source.has_mutable,
        copies_bitwise: source.copies_bitwise,
        is_plain: source.is_plain,
    }
}

fn declaration(function: &tree::Function, types: &[Ty]) -> Declaration {
    let declared = |declared: &tree::Parameter| {
        let local = &function.locals[declared.local];
        parameter(&local.name, types[local.ty], declared.passing)
    };
    Declaration {
        name: function.name.clone(),
        qualified_name: function.qualified_name.clone(),
        at: spot(function.at),
        system: function.system,
        syntax: match &function.syntax {
            tree::Syntax::Free(name) => CallSyntax::Free(name.clone()),
            tree::Syntax::Method(name) => CallSyntax::Method(name.clone()),
            tree::Syntax::RvalueMethod(name) => CallSyntax::RvalueMethod(name.clone()),
            tree::Syntax::Constructor => CallSyntax::Constructor,
            tree::Syntax::Destructor => CallSyntax::Destructor,
            tree::Syntax::Unreachable => CallSyntax::Unreachable,
        },
        overloaded: function.overloaded,
        never_returns: function.never_returns,
        pointer: types[function.pointer],
        this: function.this.map(|ty| types[ty]),
        parameters: function.parameters.iter().map(declared).collect(),
        result: parameter("result", types[function.result], function.result_passing),
        body: Err(Missing::Definition),
    }
}

pub(super) fn parameter(name: &str, ty: Ty, passing: tree::Passing) -> Parameter {
    let (ty, passing) = match passing {
        tree::Passing::Value => (ty, Passing::Value),
        tree::Passing::Reference => (ty, Passing::Reference),
        tree::Passing::RvalueReference => (ty, Passing::RvalueReference),
        tree::Passing::Object => (ty.pointer(), Passing::Object),
    };
    Parameter { name: name.into(), ty, passing }
}
