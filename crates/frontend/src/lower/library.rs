//! The functions of the C and C++ library that are operations of the IR.

use gradsmith_ir::*;

use super::Lowerer;
use crate::tree::Passing;

/// The pointer before its cast to `void*` or `void**`, which is how such functions are meant to be called.
pub(super) fn as_written(b: &Builder, pointer: Value) -> Value {
    let is_deep = |value| b.ty(value).pointee().is_pointer();
    match b.definition(pointer) {
        Some((Op::Convert, &[typed]))
            if b.ty(pointer).innermost() == Ty::VOID
                && b.ty(typed).is_pointer()
                && is_deep(typed) >= is_deep(pointer) =>
        {
            typed
        }
        _ => pointer,
    }
}

impl Lowerer<'_> {
    /// None if this is an ordinary call; otherwise its result, if it has one.
    pub(super) fn library_call(&mut self, function: DeclId, args: &[Value]) -> Option<Option<Value>> {
        let callee = self.linked.function(self.linked.entity(function).defined);
        let name = callee.library_name.as_deref()?;
        let ty = self.b.module.declarations[function].result.ty;
        if let Some(result) =
            name.strip_prefix("gradsmith::").and_then(|name| self.of_stand_in(name, args, ty))
        {
            return Some(result);
        }
        match (name, args) {
            (
                "move" | "forward" | "move_if_noexcept" | "forward_like" | "as_const" | "addressof"
                | "__addressof" | "launder",
                &[value],
            )
            | ("expect" | "expect_with_probability" | "assume_aligned", &[value, ..]) => {
                let same = if ty == Ty::VOID { value } else { self.b.convert(value, ty) };
                return Some(Some(same));
            }
            ("unreachable" | "assume" | "prefetch", _) => return Some(None),
            ("constant_p" | "is_constant_evaluated", _) => return Some(Some(self.b.int(ty, 0))),
            _ => {}
        }
        if callee.parameters.iter().any(|parameter| parameter.passing != Passing::Value) {
            return None;
        }
        let name = super::cuda::plain_name(name);
        let known = self.thread_query(name, ty).or_else(|| self.cuda_call(name, args, ty));
        known.or_else(|| self.memory_call(name, args, ty)).or_else(|| {
            let unsuffixed = name.strip_suffix(['f', 'l']);
            [Some(name), unsuffixed]
                .into_iter()
                .flatten()
                .find_map(|name| self.math_call(function, name, args, ty))
        })
    }

    fn memory_call(&mut self, name: &str, args: &[Value], ty: Ty) -> Option<Option<Value>> {
        let b = &mut self.b;
        let block = Ty::VOID.pointer();
        let is_size = |value: &Value| matches!(b.types().def(b.ty(*value)), Some(TypeDef::Int { .. }));
        let heap = if name.ends_with("[]") { Allocator::NewArray } else { Allocator::New };
        Some(Some(match (name, args) {
            ("malloc", &[bytes]) => b.value(Op::Allocate(Allocator::Malloc), &[bytes], block),
            ("aligned_alloc", &[alignment, bytes]) => {
                b.value(Op::Allocate(Allocator::Malloc), &[bytes, alignment], block)
            }
            ("posix_memalign", &[out, alignment, bytes]) => {
                let aligned = b.value(Op::Allocate(Allocator::Malloc), &[bytes, alignment], block);
                let out = as_written(b, out);
                let failed = b.convert(aligned, Ty::BOOL);
                let failed = b.not(failed);
                let status = b.convert(failed, ty);
                self.assign(out, aligned);
                status
            }
            ("alloca", &[bytes]) => b.value(Op::Allocate(Allocator::Tape), &[bytes], block),
            ("calloc", &[count, size]) => {
                let (bytes, zero) = (b.mul(count, size), b.int(Ty::INT, 0));
                let allocated = b.value(Op::Allocate(Allocator::Malloc), &[bytes], block);
                b.effect(Op::FillBytes, &[allocated, zero, bytes]);
                allocated
            }
            ("realloc", &[old, bytes]) => b.value(Op::Reallocate, &[old, bytes], block),
            ("operator new" | "operator new[]" | "operator_new", &[bytes]) => {
                b.value(Op::Allocate(heap), &[bytes], block)
            }
            ("operator new" | "operator_new", &[bytes, alignment])
                if b.types().integer(b.ty(alignment)).is_some() =>
            {
                let alignment = b.convert(alignment, Ty::SIZE);
                b.value(Op::Allocate(heap), &[bytes, alignment], block)
            }
            ("operator delete" | "operator_delete", &[pointer, .., alignment])
                if !is_size(&alignment) && b.types().integer(b.ty(alignment)).is_some() =>
            {
                let alignment = b.convert(alignment, Ty::SIZE);
                b.effect(Op::Free(heap), &[pointer, alignment]);
                return Some(None);
            }
            // It may align a block by arithmetic on its address.
            ("Eigen::aligned_malloc", &[bytes]) => b.value(Op::Allocate(Allocator::Eigen), &[bytes], block),
            ("Eigen::aligned_free", &[pointer]) => {
                b.effect(Op::Free(Allocator::Eigen), &[pointer]);
                return Some(None);
            }
            ("free", &[pointer]) => {
                b.effect(Op::Free(Allocator::Malloc), &[pointer]);
                return Some(None);
            }
            ("operator delete" | "operator delete[]" | "operator_delete", [pointer, rest @ ..])
                if rest.iter().all(is_size) =>
            {
                b.effect(Op::Free(heap), &[*pointer]);
                return Some(None);
            }
            ("memcpy" | "memmove", &[to, _, _]) => {
                b.effect(Op::CopyBytes { may_overlap: name == "memmove" }, args);
                to
            }
            ("memset", &[to, _, _]) => {
                b.effect(Op::FillBytes, args);
                to
            }
            _ => return None,
        }))
    }

    pub(super) fn math(&mut self, math: Math, args: &[Value], ty: Ty) -> Value {
        let kinds = math.parameters().chars();
        let args: Vec<Value> = args
            .iter()
            .zip(kinds)
            .map(|(&arg, kind)| if kind == 'x' { self.b.convert(arg, ty) } else { arg })
            .collect();
        self.b.value(Op::Math(math), &args, ty)
    }

    /// As comparisons, these no longer look like calls that may do anything.
    fn classification(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        if let &[x, y] = args {
            let quiet = [
                ("isgreater", Comparison::Gt),
                ("isgreaterequal", Comparison::Ge),
                ("isless", Comparison::Lt),
                ("islessequal", Comparison::Le),
            ];
            let (_, comparison) = quiet.into_iter().find(|&(own, _)| own == name)?;
            return (self.b.ty(x).is_float() && self.b.ty(x) == self.b.ty(y))
                .then(|| self.b.compare(comparison, x, y));
        }
        let &[x] = args else { return None };
        let ty = Some(self.b.ty(x)).filter(|ty| ty.is_float())?;
        let [zero, one, infinity] = [0.0, 1.0, f64::INFINITY].map(|number| self.b.float(ty, number));
        let (comparison, left, right) = match name {
            "isnan" => (Comparison::Ne, x, x),
            "isinf" => (Comparison::Eq, self.math(Math::Fabs, args, ty), infinity),
            "isfinite" => (Comparison::Lt, self.math(Math::Fabs, args, ty), infinity),
            "isnormal" if ty != Ty::LONG_DOUBLE => {
                let least = self
                    .b
                    .float(ty, if ty == Ty::FLOAT { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE });
                let size = self.math(Math::Fabs, args, ty);
                let [is_large, is_finite] = [(Comparison::Ge, least), (Comparison::Lt, infinity)]
                    .map(|(own, bound)| self.b.compare(own, size, bound));
                return Some(self.b.binary(BinaryOp::And, is_large, is_finite));
            }
            "signbit" => (Comparison::Lt, self.math(Math::Copysign, &[one, x], ty), zero),
            _ => return None,
        };
        Some(self.b.compare(comparison, left, right))
    }

    fn math_call(&mut self, function: DeclId, name: &str, args: &[Value], ty: Ty) -> Option<Option<Value>> {
        if let ("sincos", &[angle, sine, cosine]) = (name, args) {
            for (math, address) in [(Math::Sin, sine), (Math::Cos, cosine)] {
                let value = self.math(math, &[angle], self.b.ty(angle));
                self.assign(address, value);
            }
            return Some(None);
        }
        if let ("abs" | "labs" | "llabs", &[value]) = (name, args)
            && self.b.types().is_signed(ty)
        {
            let value = self.b.convert(value, ty);
            let (zero, negated) = (self.b.int(ty, 0), self.b.negate(value));
            let is_negative = self.b.compare(Comparison::Lt, value, zero);
            return Some(Some(self.b.select(is_negative, negated, value)));
        }
        if let ("fpclassify", &[nan, infinite, normal, subnormal, zero, x]) = (name, args) {
            let nothing = self.b.number(self.b.ty(x), 0);
            let is_zero = self.b.compare(Comparison::Eq, x, nothing);
            let mut class = self.b.select(is_zero, zero, subnormal);
            for (test, own) in [("isnormal", normal), ("isinf", infinite), ("isnan", nan)] {
                let is_so = self.classification(test, &[x])?;
                class = self.b.select(is_so, own, class);
            }
            return Some(Some(class));
        }
        if !ty.is_float() {
            let truth = self.classification(name, args)?;
            return Some(Some(self.b.convert(truth, ty)));
        }
        // The original is called only for the integer that it stores.
        if matches!(name, "frexp" | "remquo" | "lgamma_r") {
            self.emit_call(Op::CallOriginal, function, args.to_vec());
        }
        Some(Some(match (name, args) {
            ("abs", &[_]) => self.math(Math::Fabs, args, ty),
            ("nexttoward", &[_, _]) => self.math(Math::Nextafter, args, ty),
            ("remquo", &[x, y, _]) => self.math(Math::Remainder, &[x, y], ty),
            ("lgamma_r", &[x, _]) => self.math(Math::Lgamma, &[x], ty),
            ("rsqrt" | "rcbrt", &[_]) => {
                let root = self.math(if name == "rsqrt" { Math::Sqrt } else { Math::Cbrt }, args, ty);
                let one = self.b.number(ty, 1);
                self.b.binary(BinaryOp::Div, one, root)
            }
            ("exp10", &[x]) => {
                let ten = self.b.number(ty, 10);
                self.math(Math::Pow, &[ten, x], ty)
            }
            ("j0" | "j1" | "y0" | "y1", &[x]) => {
                let order = self.b.int(Ty::INT, i64::from(name.ends_with('1')));
                self.math(if name.starts_with('j') { Math::Jn } else { Math::Yn }, &[order, x], ty)
            }
            ("frexp", &[x, exponent]) => {
                let exponent = self.b.load(exponent);
                let down = self.b.negate(exponent);
                self.math(Math::Ldexp, &[x, down], ty)
            }
            ("modf", &[x, whole_out]) => {
                let whole = self.math(Math::Trunc, &[x], ty);
                self.assign(whole_out, whole);
                self.b.sub(x, whole)
            }
            _ => self.math(Math::named(name, args.len())?, args, ty),
        }))
    }
}
