//! Refuses a number that is read from text which may have been printed from a differentiated value. Text that only
//! goes out, as logging does, is free.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{OUTSIDE, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::program::scope::{Node, Scope, Site, Step};
use crate::refusal::{self, Refusal};

const TERMINALS: [&str; 8] = ["cout", "cerr", "clog", "wcout", "wcerr", "cin", "stdout", "stderr"];
const STRING_STREAMS: [&str; 3] = ["basic_stringstream", "basic_ostringstream", "basic_istringstream"];
const STREAM_BUFFERS: [&str; 3] = ["basic_streambuf", "basic_stringbuf", "basic_filebuf"];

/// Where printed text may be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    /// A character, or a pointer to such or to a stream's buffer.
    Value(Node),
    /// An integer that is computed from a character's value as a digit.
    Digits(Node),
    Object(ObjectId),
    /// All the caller's memory is one object, so there only the same type counts.
    Outside(Ty),
    /// And the streams that are not the function's own.
    Files,
    /// What functions with no definition keep.
    Libraries,
    /// What the C library keeps and gives back as a string, as `setenv` and `strtok` do.
    Kept,
    /// It can be read back only from a buffer that has been put in the stream.
    Terminal,
}

pub fn numbers_read_back(scope: &Scope, pointers: &Pointers, activity: &Activity) -> Vec<(FuncId, Refusal)> {
    if !scope.sites().any(|site| callee(scope, site).is_some() && activity.is_given_varied(site.inst)) {
        return Vec::new();
    }
    let made =
        scope.sites().filter(|site| site.inst.results.len() == 1).map(|site| (scope.result(site), site));
    let mut text =
        Text { scope, pointers, activity, definitions: made.collect(), printed: FxHashSet::default() };
    loop {
        let before = text.printed.len();
        scope.steps.iter().for_each(|step| text.follow(step));
        if text.printed.len() == before {
            break;
        }
    }
    let refusal = |site: Site| {
        let message = "cannot differentiate a number that is read from text, which may have been printed from a differentiated value";
        let help = "keep the value as a number; if it is meant to have no derivative, read it in a function marked `CLAD_NONDIFFERENTIABLE`";
        let undefined = callee(scope, site).and_then(refusal::undefined_symbol);
        (site.function, Refusal::new(site.inst.pos.clone(), message, help).unless_defined(undefined))
    };
    scope.sites().filter(|&site| text.makes_number(site)).map(refusal).collect()
}

fn callee<'a>(scope: &'a Scope, site: Site) -> Option<&'a Declaration> {
    let (Op::CallOriginal(id) | Op::CallVirtual(id)) = site.inst.op else { return None };
    let is_opaque = scope.module.rule(site.inst.op).is_none() && !scope.module.is_fallback(site.inst.op);
    Some(&scope.module.declarations[id]).filter(|callee| is_opaque && !callee.never_returns)
}

struct Text<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    activity: &'a Activity,
    definitions: FxHashMap<Node, Site<'a>>,
    printed: FxHashSet<Holder>,
}

impl Text<'_> {
    fn follow(&mut self, step: &Step) {
        let scope = self.scope;
        let site = match *step {
            Step::Pass { from, to } => {
                self.printed.extend(self.has_digits(from).then_some(Holder::Digits(to)));
                return self.printed.extend(self.is_text(from).then_some(Holder::Value(to)));
            }
            Step::Run(site) => site,
        };
        let (inst, arg) = (site.inst, |index| scope.arg(site, index));
        let result = inst.results.first().map(|_| scope.result(site));
        if matches!(inst.op, Op::Binary(_) | Op::Negate | Op::Convert)
            && (self.takes_digit(site) || (0..inst.args.len()).any(|index| self.has_digits(arg(index))))
        {
            self.printed.extend(result.map(Holder::Digits));
        }
        let (is_printed, holders) = match (inst.op, callee(scope, site)) {
            (Op::Load, _) => (self.holds_text(arg(0)), self.if_textual(result)),
            (Op::Store, _) => (self.is_text(arg(1)), self.holders(arg(0))),
            (Op::CopyBytes { .. }, _) => (self.holds_text(arg(1)), self.holders(arg(0))),
            (Op::Binary(_) | Op::Negate | Op::Convert, _) => (
                (0..inst.args.len()).any(|index| self.is_text(arg(index))),
                Vec::from_iter(result.map(Holder::Value)),
            ),
            (op, _) if op.is_address() => (self.is_text(arg(0)), Vec::from_iter(result.map(Holder::Value))),
            (_, Some(callee)) => (
                self.activity.is_given_varied(inst) || self.is_given_text(site, callee),
                [self.written_by(site, callee), self.if_textual(result)].concat(),
            ),
            _ => return,
        };
        self.printed.extend(holders.into_iter().filter(|_| is_printed));
    }

    fn makes_number(&self, site: Site) -> bool {
        let Text { scope, pointers, activity, .. } = *self;
        let gives_number = site.inst.results.first().is_some_and(|_| {
            scope.types[scope.result(site)].is_float() && activity.is_useful(scope.result(site))
        });
        if self.takes_digit(site) {
            return gives_number;
        }
        if site.inst.op == Op::Convert {
            return gives_number
                && !scope.types[scope.arg(site, 0)].is_float()
                && self.has_digits(scope.arg(site, 0));
        }
        // A call that is given the value itself has an error of its own.
        let Some(callee) = callee(scope, site).filter(|_| !activity.flows_through(site.inst)) else {
            return false;
        };
        let is_useful = |&cell: &usize| {
            pointers.memory.cells[cell].kinds.overlaps(Access::FLOATS) && activity.is_write_useful(cell)
        };
        let takes_numbers = |arg: Node| scope.module.types.reaches_float(scope.types[arg]);
        let writes_number = self.writable(site, callee).any(takes_numbers)
            && activity.carrier(scope, site).is_some_and(|call| activity.is_useful(call))
            && pointers.footprint(site.inst).writes.iter().any(is_useful);
        (gives_number || writes_number) && self.is_given_text(site, callee)
    }

    fn is_text(&self, value: Node) -> bool {
        self.printed.contains(&Holder::Value(value))
    }

    fn has_digits(&self, value: Node) -> bool {
        self.printed.contains(&Holder::Digits(value))
    }

    /// `c - '0'` or `c & 15`. Any other use of a `char` as a number is that of a small integer, as in a mask.
    fn takes_digit(&self, site: Site) -> bool {
        let operand = match site.inst.op {
            Op::Binary(BinaryOp::Sub) => i64::from(b'0'),
            Op::Binary(BinaryOp::Add) => -i64::from(b'0'),
            Op::Binary(BinaryOp::And) => 15,
            _ => return false,
        };
        // In `10 * number + c - '0'` it is taken from a floating-point sum.
        let (values, other) = (self.scope.values(site), site.inst.args[1]);
        self.is_text(self.scope.arg(site, 0))
            && (values.as_int(other) == Some(operand) || values.as_float(other) == Some(operand as f64))
    }

    fn is_buffer(&self, value: Node) -> bool {
        let class = self.scope.module.types.record(self.scope.types[value].innermost());
        class.is_some_and(|class| class.is_standard && STREAM_BUFFERS.contains(&&*class.name))
    }

    fn holds_text(&self, pointer: Node) -> bool {
        self.is_text(pointer) || self.holders(pointer).iter().any(|holder| self.printed.contains(holder))
    }

    fn if_textual(&self, value: Option<Node>) -> Vec<Holder> {
        let is_textual =
            |&value: &Node| self.scope.types[value].innermost() == Ty::CHAR || self.is_buffer(value);
        Vec::from_iter(value.filter(is_textual).map(Holder::Value))
    }

    fn holders(&self, pointer: Node) -> Vec<Holder> {
        let ty = self.scope.types[pointer].innermost();
        let holder = |object| match object {
            OUTSIDE => Some(Holder::Outside(if ty == Ty::VOID { Ty::CHAR } else { ty })),
            _ => Some(Holder::Object(object))
                .filter(|_| self.pointers.memory.origin(object) != Origin::Constant),
        };
        self.pointers.objects(self.origin(pointer)).filter_map(holder).collect()
    }

    /// Goes back through `stream << a << b` and `text.append(a).append(b)`, which return what they are given.
    fn origin(&self, mut pointer: Node) -> Node {
        while let Some(&site) = self.definitions.get(&pointer) {
            let returns_first = |callee: &Declaration| {
                let first = callee.all_parameters().first().map(|first| first.ty);
                callee.standard
                    && callee.result.passing == Passing::Reference
                    && first == Some(callee.result.ty)
            };
            let is_view = site.inst.op.is_address() || site.inst.op == Op::Convert;
            if !(is_view || callee(self.scope, site).is_some_and(returns_first))
                || !self.scope.types[self.scope.arg(site, 0)].is_pointer()
            {
                break;
            }
            pointer = self.scope.arg(site, 0);
        }
        pointer
    }

    fn pointer_args(&self, site: Site) -> impl Iterator<Item = (usize, Node)> {
        let args = (0..site.inst.args.len()).map(move |index| (index, self.scope.arg(site, index)));
        args.filter(|&(_, arg)| self.scope.types[arg].is_pointer())
    }

    /// Of what follows a format, only `scanf` and its kin write to any.
    fn writable(&self, site: Site, callee: &Declaration) -> impl Iterator<Item = Node> {
        let (parameters, only_prints) = (callee.all_parameters(), callee.effect.is_output());
        let is_writable = move |&(index, arg): &(usize, Node)| match parameters.get(index) {
            Some(parameter) => !parameter.ty.points_to_const(),
            None => !only_prints && !self.scope.types[arg].points_to_const(),
        };
        self.pointer_args(site).filter(is_writable).map(|(_, arg)| arg)
    }

    fn is_given_text(&self, site: Site, callee: &Declaration) -> bool {
        let hidden = match callee.effect {
            Effect::Unknown | Effect::Observes => Some(Holder::Libraries),
            Effect::Reads | Effect::Writes if self.uses_files(site) => Some(Holder::Files),
            _ => None,
        };
        let gives_string =
            callee.standard && callee.result.ty.is_pointer() && callee.result.ty.innermost() == Ty::CHAR;
        let redirects = self.pointer_args(site).any(|(_, arg)| self.is_buffer(arg))
            && self.pointer_args(site).any(|(_, arg)| self.is_terminal(site, arg));
        let hidden = [hidden, gives_string.then_some(Holder::Kept), redirects.then_some(Holder::Terminal)];
        hidden.iter().flatten().any(|holder| self.printed.contains(holder))
            || (0..site.inst.args.len()).any(|index| self.is_text(self.scope.arg(site, index)))
            || self.pointer_args(site).any(|(_, arg)| !self.is_terminal(site, arg) && self.holds_text(arg))
    }

    fn written_by(&self, site: Site, callee: &Declaration) -> Vec<Holder> {
        let hidden: &[Holder] = match callee.effect {
            Effect::Unknown if callee.standard => &[Holder::Libraries, Holder::Files, Holder::Kept],
            Effect::Unknown => &[Holder::Libraries, Holder::Files],
            Effect::Draws => &[Holder::Kept],
            Effect::Reads | Effect::Writes if self.uses_files(site) => &[Holder::Files],
            _ => &[],
        };
        let holders =
            |arg| if self.is_terminal(site, arg) { vec![Holder::Terminal] } else { self.holders(arg) };
        self.writable(site, callee).flat_map(holders).chain(hidden.iter().copied()).collect()
    }

    fn uses_files(&self, site: Site) -> bool {
        let is_string_stream = |object: ObjectId| {
            let class = self.pointers.memory.objects[object]
                .element
                .and_then(|ty| self.scope.module.types.record(ty));
            class.is_some_and(|class| class.is_standard && STRING_STREAMS.contains(&&*class.name))
        };
        let is_no_file = |(_, arg)| {
            self.is_terminal(site, arg) || self.pointers.objects(self.origin(arg)).all(is_string_stream)
        };
        let is_class = |&(_, arg): &(usize, Node)| {
            self.scope.module.types.record(self.scope.types[arg].pointee()).is_some()
        };
        !self.pointer_args(site).filter(is_class).any(is_no_file)
    }

    fn is_terminal(&self, site: Site, stream: Node) -> bool {
        let Scope { module, .. } = self.scope;
        let mut stream = self.origin(stream);
        if let Some(&load) = self.definitions.get(&stream).filter(|site| site.inst.op == Op::Load) {
            stream = self.origin(self.scope.arg(load, 0));
        }
        let value = Value::from_u32((stream - self.scope.first_node[site.function]) as u32);
        matches!(self.scope.values(site).constant(value), Some(&Const::Global(id))
            if TERMINALS.contains(&&*module.globals[id].name)
                && module.types.record(module.globals[id].address.innermost()).is_some_and(|class| class.is_standard))
    }
}
