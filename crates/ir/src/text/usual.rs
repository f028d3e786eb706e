//! What the text leaves out. The printer writes whatever differs from this, so nothing here bears on what can be said.

use crate::*;

pub(super) const BUILT_IN_TYPES: [(&str, Ty); 14] = [
    ("void", Ty::VOID),
    ("bool", Ty::BOOL),
    ("char", Ty::CHAR),
    ("int", Ty::INT),
    ("long", Ty::LONG),
    ("size", Ty::SIZE),
    ("float", Ty::FLOAT),
    ("double", Ty::DOUBLE),
    ("long_double", Ty::LONG_DOUBLE),
    ("lanes", Ty::LANES),
    ("lane_mask", Ty::LANE_MASK),
    ("range", Ty::RANGE),
    ("float_lanes", Ty::FLOAT_LANES),
    ("float_mask", Ty::FLOAT_MASK),
];

/// The name that a label stands for.
pub(super) fn stem(label: &str) -> &str {
    label.split('.').next().unwrap_or_default().trim_start_matches(['%', '@'])
}

#[derive(Clone, Copy)]
pub(super) struct Usual<'a> {
    pub module: &'a Module,
    pub functions: &'a Functions,
}

impl Usual<'_> {
    /// The type that a literal takes among an operation's arguments, given the types of those that are no literals.
    pub fn argument(self, op: Op, index: usize, known: &[Option<Ty>]) -> Option<Ty> {
        let first_known = |from: usize| known.iter().skip(from).flatten().next().copied();
        match (op, index) {
            (Op::Binary(_) | Op::Compare(_) | Op::Chain | Op::Distance, _) => first_known(0),
            (Op::Math(math), _) if math.parameters().as_bytes().get(index) == Some(&b'x') => {
                known.iter().flatten().copied().find(|ty| ty.is_float())
            }
            (Op::Select, 1..) => first_known(1),
            (Op::Store | Op::Accumulate | Op::ATOMIC_ADD | Op::ADD_SHARED, 1) => pointee(known[0]?),
            (Op::Index, 1) | (Op::Reserve, 0) => Some(Ty::LONG),
            (Op::Allocate(_), _)
            | (Op::Reallocate | Op::Regrow, 1)
            | (Op::CopyBytes { .. } | Op::FillBytes, 2) => Some(Ty::SIZE),
            (Op::Call(callee), _) => {
                let callee = self.functions.get(callee)?;
                Some(callee.values.ty(*callee.body.params.get(index)?))
            }
            (Op::CallOriginal(callee) | Op::CallVirtual(callee), _) => {
                Some(self.module.declarations[callee].all_parameters().get(index)?.ty)
            }
            _ => None,
        }
    }

    pub fn result(
        self,
        op: Op,
        index: usize,
        args: &[Value],
        blocks: &[Block],
        values: &Values,
    ) -> Option<Ty> {
        let arg = |index: usize| args.get(index).map(|&arg| values.ty(arg));
        let types = &self.module.types;
        match op {
            Op::Binary(_)
            | Op::Negate
            | Op::Not
            | Op::Chain
            | Op::Detach
            | Op::Graft
            | Op::SPOIL
            | Op::Index
            | Op::Redirect(_) => arg(0),
            Op::Compare(_) => Some(arg(0)?.truth()),
            Op::Select | Op::ATOMIC_ADD | Op::TableSlot { .. } => arg(1),
            Op::Math(math) => arg(math.parameters().find('x')?),
            Op::Field(field) => {
                let fields = &types.record(pointee(arg(0)?)?)?.fields;
                Some(arg(0)?.pointer_to_part(fields.get(field as usize)?.ty))
            }
            Op::Decay => Some(arg(0)?.pointer_to_part(types.array(pointee(arg(0)?)?)?.0)),
            Op::Load | Op::Sync(SyncOp::LoadAdjoint | SyncOp::TakeAdjoint) => pointee(arg(0)?),
            Op::Allocate(_) | Op::Reallocate | Op::Regrow | Op::Mark => Some(Ty::VOID.pointer()),
            Op::Notes(NoteOp::Begins | NoteOp::Finish) => Some(Ty::BOOL),
            Op::Notes(NoteOp::Rewind | NoteOp::First | NoteOp::End) => Some(Ty::LONG),
            Op::BlockSize => Some(Ty::SIZE),
            Op::Distance
            | Op::Lanes(
                LaneOp::Whole | LaneOp::Most | LaneOp::Count | LaneOp::CountOfFloats | LaneOp::Live,
            ) => Some(Ty::LONG),
            Op::Guard | Op::Lanes(LaneOp::IsClear | LaneOp::AreFinite | LaneOp::Apart) | Op::SIDE => {
                Some(Ty::BOOL)
            }
            Op::Lanes(LaneOp::Sum | LaneOp::Lane | LaneOp::Largest) => arg(0)?.lane().or(Some(Ty::DOUBLE)),
            Op::Lanes(LaneOp::With) => arg(0),
            Op::Lanes(_) => Some(Ty::LANES),
            Op::Sync(SyncOp::TeamSize | SyncOp::Thread | SyncOp::Threads) => Some(Ty::INT),
            Op::Call(callee) => {
                let callee = self.functions.get(callee)?;
                Some(callee.values.ty(*callee.body.yields.get(index)?))
            }
            Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee) => {
                self.module.declarations[callee].returned()
            }
            _ => match loop_head(op) {
                Some(head) => Some(values.ty(*blocks.first()?.params.get(head.indexes + index)?)),
                None => Some(values.ty(*blocks.first()?.yields.get(index)?)),
            },
        }
    }
}

fn pointee(ty: Ty) -> Option<Ty> {
    ty.is_pointer().then(|| ty.pointee())
}

/// What a loop or a team has ahead of its carried values: among its arguments, its parameters and its yields.
#[derive(Clone, Copy)]
pub(super) struct LoopHead {
    pub bounds: usize,
    pub indexes: usize,
    pub conditions: usize,
}

pub(super) fn loop_head(op: Op) -> Option<LoopHead> {
    match op {
        Op::For { .. } => Some(LoopHead { bounds: 2, indexes: 1, conditions: 0 }),
        Op::Team => Some(LoopHead { bounds: 1, indexes: 1, conditions: 0 }),
        Op::Loop { .. } => Some(LoopHead { bounds: 0, indexes: 0, conditions: 1 }),
        _ => None,
    }
}

impl LoopHead {
    pub fn yields(self, params: &[Value], values: &Values) -> Vec<Ty> {
        let carried = params.iter().skip(self.indexes).map(|&param| values.ty(param));
        std::iter::repeat_n(Ty::BOOL, self.conditions).chain(carried).collect()
    }
}

/// A constant as it is written.
#[derive(Clone)]
pub(super) enum Literal {
    Truth(bool),
    Null,
    Other(Const),
}

impl Literal {
    pub fn of(constant: &Const, ty: Ty) -> Literal {
        match *constant {
            Const::Int(truth @ (0 | 1)) if ty == Ty::BOOL => Literal::Truth(truth == 1),
            Const::Int(0) if ty.is_pointer() => Literal::Null,
            _ => Literal::Other(constant.clone()),
        }
    }

    /// A whole number may stand for a floating-point one.
    pub fn constant(self, ty: Ty) -> Const {
        let real = |number: f64| {
            Const::Float(if ty == Ty::FLOAT { f64::from(number as f32) } else { number }.to_bits())
        };
        match self {
            Literal::Truth(truth) => Const::Int(truth.into()),
            Literal::Null => Const::Int(0),
            Literal::Other(Const::Int(number)) if ty.is_float() => real(number as f64),
            Literal::Other(Const::Float(bits)) => real(f64::from_bits(bits)),
            Literal::Other(constant) => constant,
        }
    }

    pub fn ty(&self, module: &Module, wanted: Option<Ty>) -> Ty {
        let wanted_or =
            |fits: &dyn Fn(Ty) -> bool, otherwise| wanted.filter(|&ty| fits(ty)).unwrap_or(otherwise);
        match *self {
            Literal::Truth(_) => Ty::BOOL,
            Literal::Null => wanted_or(&Ty::is_pointer, Ty::VOID.pointer()),
            Literal::Other(Const::Int(_)) => {
                wanted_or(&|ty| ty != Ty::BOOL && !ty.is_pointer() && module.types.is_scalar(ty), Ty::INT)
            }
            Literal::Other(Const::Float(_)) => wanted_or(&Ty::is_float, Ty::DOUBLE),
            Literal::Other(Const::Digits(_)) => Ty::LONG_DOUBLE,
            Literal::Other(Const::Undefined) => wanted.unwrap_or(Ty::DOUBLE),
            Literal::Other(Const::String(_)) => Ty::CHAR.qualified_pointer(true, false),
            Literal::Other(Const::Global(id)) => module.globals[id].address,
            Literal::Other(Const::Function(id)) => module.declarations[id].pointer,
        }
    }
}

pub(super) fn global(name: &str, address: Ty) -> Global {
    let access = GlobalAccess::Named(name.into());
    Global { name: name.into(), source: REQUESTER, access, address, constant: false, static_local: false }
}

pub(super) fn unnamed(ty: Ty) -> Parameter {
    Parameter { name: String::new(), ty, passing: Passing::Value }
}

pub(super) fn declaration(
    name: &str,
    at: SpotId,
    parameters: Vec<Parameter>,
    result: Parameter,
) -> Declaration {
    Declaration {
        syntax: CallSyntax::Free(name.into()),
        ..Declaration::made_up(name, at, REQUESTER, parameters, result)
    }
}

/// That of a function which has none in the text.
pub(super) fn implied_declaration(id: FuncId, function: &Function, at: SpotId) -> Declaration {
    let Function { name, body, values, .. } = function;
    let parameter = |&param: &Value| Parameter {
        name: values.name(param).map_or(String::new(), |name| name.to_string()),
        ..unnamed(values.ty(param))
    };
    let result = unnamed(body.yields.first().map_or(Ty::VOID, |&result| values.ty(result)));
    Declaration { body: Ok(id), ..declaration(name, at, body.params.iter().map(parameter).collect(), result) }
}

/// It comes after the earlier fields, at its own alignment.
pub(super) fn field(types: &Types, earlier: &[Field], name: &str, ty: Ty) -> Field {
    let end = earlier.last().map_or(0, |last| last.offset + types.size(last.ty));
    Field { name: name.into(), ty, offset: end.next_multiple_of(types.align(ty).max(1)), reachable: true }
}

/// A plain C structure.
pub(super) fn record(types: &Types, name: &str, fields: Vec<Field>) -> Record {
    let align = fields.iter().map(|field| types.align(field.ty)).fold(1, u64::max);
    let end = fields.iter().map(|field| field.offset + types.size(field.ty)).fold(1, u64::max);
    Record {
        name: name.into(),
        spelling: Some(name.into()),
        fields,
        size: end.next_multiple_of(align),
        align,
        copies_bitwise: true,
        is_plain: true,
        ..Record::default()
    }
}
