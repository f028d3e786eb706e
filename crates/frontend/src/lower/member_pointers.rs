//! Pointers to members, which `exporter/member_pointers.cpp` lays out.

use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::link::Target;
use crate::tree::Expr;

/// The offset in a pointer to data that is null.
pub(super) const NO_MEMBER: i64 = -1;

/// The type of that offset.
pub(super) const MEMBER_OFFSET: &str = "gradsmith::Enumerator<std::ptrdiff_t>";

/// One way in which a member function can be called on an object.
pub(super) struct Candidate {
    pub callee: DeclId,
    /// Of the part that it belongs to.
    pub offset: i64,
    pub is_virtual: bool,
}

impl<'a> Lowerer<'a> {
    pub(super) fn words_of(&mut self, pointer: Value) -> Vec<Value> {
        let count = self.b.types().size(self.b.ty(pointer).pointee()) as u32 / 8;
        let word = |index| {
            let address = self.b.field(pointer, index);
            self.b.load(address)
        };
        (0..count).map(word).collect()
    }

    pub(super) fn members_equal(&mut self, left: &'a Expr, right: &'a Expr, shift: u8) -> Lowered<Value> {
        let [left, right] = [self.value(left)?, self.value(right)?].map(|pointer| self.words_of(pointer));
        let b = &mut self.b;
        let is_same = b.compare(Comparison::Eq, left[0], right[0]);
        let (&[code, one], &[_, other]) = (&left[..], &right[..]) else { return Ok(is_same) };
        // A null pointer may have any adjustment, but for the mark of a virtual function.
        let marks = b.binary(BinaryOp::Or, one, other);
        let marks = b.with_number(BinaryOp::And, marks, shift.into());
        let [has_code, is_virtual] = [code, marks].map(|word| b.convert(word, Ty::BOOL));
        let is_set = b.binary(BinaryOp::Or, has_code, is_virtual);
        let (is_null, moves_alike) = (b.not(is_set), b.compare(Comparison::Eq, one, other));
        let agree = b.binary(BinaryOp::Or, is_null, moves_alike);
        Ok(b.binary(BinaryOp::And, is_same, agree))
    }

    pub(super) fn move_member(&mut self, address: Value, pointer: &'a Expr, by: i64) -> Lowered<()> {
        let pointer = self.value(pointer)?;
        let mut words = self.words_of(pointer);
        let last = words.pop().expect("it has a word");
        let mut moved = self.b.with_number(BinaryOp::Add, last, by);
        if words.is_empty() {
            let none = self.b.int(self.b.ty(last), NO_MEMBER);
            let is_null = self.b.compare(Comparison::Eq, last, none);
            moved = self.b.select(is_null, none, moved);
        }
        for (index, word) in (0..).zip(words.into_iter().chain([moved])) {
            let field = self.b.field(address, index);
            self.assign(field, word);
        }
        Ok(())
    }

    /// A pointer may be to a member of a base of its class, or by a cast, of a class that derives from it.
    pub(super) fn candidates(&self, class: Ty, targets: &[&Target]) -> Vec<Candidate> {
        let (module, mut found) = (self.b.module, Vec::new());
        for target in targets {
            let own = module.declarations[target.callee].this.expect("it is a member").pointee();
            let is_virtual =
                self.linked.function(self.linked.entity(target.callee).declared).virtual_key.is_some();
            let up = offsets_of_base(&module.types, class, own);
            let down = offsets_of_base(&module.types, own, class).into_iter().filter(|_| own != class);
            let offsets = up.into_iter().chain(down.map(|offset| -offset));
            found.extend(offsets.map(|offset| Candidate { callee: target.callee, offset, is_virtual }));
        }
        found
    }

    /// `words` are the pointer's, and the object is among the arguments, at `this`.
    pub(super) fn dispatch_member(
        &mut self,
        (words, shift): (&[Value], u8),
        candidates: &[Candidate],
        (args, this): (&[Value], usize),
        fallback: (DeclId, Option<Ty>),
    ) -> Lowered<Vec<Value>> {
        let Some((&Candidate { callee, offset, is_virtual }, rest)) = candidates.split_first() else {
            let mut args = [&words[..1], args].concat();
            args[1 + this] = self.b.convert(args[1 + this], Ty::VOID.pointer());
            return Ok(self.b.inst(Op::CallIndirect(fallback.0), &args, fallback.1.as_slice(), Vec::new()));
        };
        let b = &mut self.b;
        let code = b.values.intern(b.ty(words[0]), Const::Function(callee));
        let adjustment = b.int(b.ty(words[1]), offset << shift | i64::from(is_virtual && shift > 0));
        let [is_code, is_part] = [(words[0], code), (words[1], adjustment)]
            .map(|(given, known)| b.compare(Comparison::Eq, given, known));
        let is_it = b.binary(BinaryOp::And, is_code, is_part);
        let call = |own: &mut Self| {
            let class = own.b.module.declarations[callee].this.expect("it is a member").pointee();
            let mut args = args.to_vec();
            args[this] = own.b.view(args[this], offset, class);
            let result =
                if is_virtual { own.call_virtual(callee, &args, false) } else { own.call_with(callee, args) };
            Ok(result?.into_iter().collect())
        };
        self.choose_list(is_it, call, |own| own.dispatch_member((words, shift), rest, (args, this), fallback))
    }
}

/// Bases are the fields with no name.
fn offsets_of_base(types: &Types, class: Ty, base: Ty) -> Vec<i64> {
    if class == base {
        return vec![0];
    }
    let bases = types.record(class).into_iter().flat_map(|own| &own.fields).filter(|own| own.name.is_empty());
    let within = |field: &Field| {
        let start = field.offset as i64;
        offsets_of_base(types, field.ty, base).into_iter().map(move |offset| start + offset)
    };
    bases.flat_map(within).collect()
}
