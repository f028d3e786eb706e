//! The expressions for pure operations, conversions and addresses.

use gradsmith_ir::*;

use crate::expression::{Expr, Form, Precedence, list};
use crate::literals::NULL;
use crate::spelling::Speller;

impl Speller<'_> {
    pub fn pure(&self, op: Op, args: &[Expr], ty: Ty) -> Expr {
        match op {
            Op::Binary(op) if ty == Ty::BOOL => {
                let symbol = match op {
                    BinaryOp::And => "&&",
                    BinaryOp::Or => "||",
                    _ => "!=",
                };
                Expr::binary(&args[0], symbol, &args[1], ty)
            }
            Op::Binary(op) => self.narrowed(Expr::binary(&args[0], op.symbol(), &args[1], ty)),
            Op::Compare(comparison) => {
                let is_ordered = !matches!(comparison, Comparison::Eq | Comparison::Ne);
                let sides = self.in_common_type(&args[0], &args[1]);
                let [left, right] = sides.map(|side| if is_ordered { self.typed(side) } else { side });
                Expr::binary(&left, comparison.symbol(), &right, ty)
            }
            Op::Distance => {
                let [end, start] = self.in_common_type(&args[0], &args[1]).map(|pointer| self.typed(pointer));
                self.convert(&Expr::binary(&end, "-", &start, Ty::LONG), ty)
            }
            Op::Negate => self.narrowed(args[0].prefixed('-')),
            Op::Not if ty.lane().is_some() => Expr::atom(format!("lanes::others({})", list(args)), ty),
            Op::Select if args[0].ty.lane().is_some() => {
                Expr::atom(format!("lanes::select({})", list(args)), ty)
            }
            Op::Not => args[0].prefixed('!'),
            Op::Convert => self.convert(&args[0], ty),
            Op::Select => {
                let [then, otherwise] = self.in_common_type(&args[1], &args[2]);
                let then = if otherwise.text == NULL { self.typed(then) } else { then };
                let [condition, then_text, otherwise] =
                    [&args[0], &then, &otherwise].map(|part| part.operand(Precedence::Comparison));
                Expr::new(
                    format!("{condition} ? {then_text} : {otherwise}"),
                    Precedence::Conditional,
                    then.ty,
                )
            }
            Op::Math(math) if ty.lane().is_some() => {
                Expr::atom(format!("lanes::{}({})", math.name(), list(args)), ty)
            }
            Op::Chain if ty.lane().is_some() => Expr::atom(format!("lanes::chain({})", list(args)), ty),
            Op::Math(math) => Expr::atom(format!("{}({})", math.spelling(), list(args)), ty),
            Op::Chain => Expr::atom(format!("chain({})", list(args)), ty),
            Op::Index => self.index(&self.typed(args[0].clone()), &args[1]),
            Op::Field(index) => self.field(&self.typed(args[0].clone()), index),
            Op::Decay => {
                let array = self.typed(args[0].clone());
                let (element, _) = self.module.types.array(array.ty.pointee()).expect("it is an array");
                let ty = array.ty.pointer_to_part(element);
                self.by_accessor(&array, ty).unwrap_or_else(|| Expr {
                    ty,
                    form: Form::Array,
                    ..array.place()
                })
            }
            Op::View(bytes) => self.within(&self.typed(args[0].clone()), bytes.into(), ty),
            Op::Detach => args[0].clone(),
            Op::Gpu(op) => self.gpu_variable(op, ty),
            Op::Displace => {
                let (object, bytes) = (self.typed(args[0].clone()).text, args[1].bare());
                Expr::atom(format!("gradsmith::at<{}>({object}, {bytes})", self.pointee(ty)), ty)
            }
            _ => unreachable!("{op:?} is not pure"),
        }
    }

    /// Undoes the promotion to `int`.
    fn narrowed(&self, computed: Expr) -> Expr {
        if self.module.types.size(computed.ty) < 4 {
            self.cast("static_cast", &computed, computed.ty)
        } else {
            computed
        }
    }

    /// A null pointer with its type; anything else as it is.
    pub fn typed(&self, expr: Expr) -> Expr {
        if expr.text == NULL { self.cast("static_cast", &expr, expr.ty) } else { expr }
    }

    fn in_common_type(&self, left: &Expr, right: &Expr) -> [Expr; 2] {
        if !left.ty.is_pointer() {
            return [left.clone(), right.clone()];
        }
        let common = left.ty.pointee().qualified_pointer(
            left.ty.points_to_const() || right.ty.points_to_const(),
            left.ty.points_to_volatile() || right.ty.points_to_volatile(),
        );
        [left, right]
            .map(|pointer| match pointer.form {
                Form::Array => self.coerce(
                    &Expr::new(format!("&{}", pointer.place().text), Precedence::Prefix, pointer.ty),
                    common,
                ),
                _ => self.coerce(pointer, common),
            })
            .map(|pointer| Expr { ty: common, ..pointer })
    }

    pub fn cast(&self, keyword: &str, operand: &Expr, ty: Ty) -> Expr {
        Expr::atom(format!("{keyword}<{}>({})", self.ty(ty), operand.text), ty)
    }

    /// Something that converts implicitly to `ty`.
    pub fn coerce(&self, expr: &Expr, ty: Ty) -> Expr {
        if expr.ty == ty || expr.text == NULL {
            return Expr { ty, ..expr.clone() };
        }
        if !ty.is_pointer() || !expr.ty.is_pointer() {
            return self.convert(expr, ty);
        }
        let is_function = self.module.types.is_function(expr.ty.pointee());
        let keeps_pointee = expr.ty.pointee() == ty.pointee() || (ty.pointee() == Ty::VOID && !is_function);
        let drops_qualifier = (expr.ty.points_to_const() && !ty.points_to_const())
            || (expr.ty.points_to_volatile() && !ty.points_to_volatile());
        match (keeps_pointee && !drops_qualifier, expr.ty.unqualified() == ty.unqualified()) {
            (true, _) => expr.clone(),
            (false, true) => self.cast("const_cast", expr, ty),
            (false, false) => self.coerce(&self.convert(expr, ty), ty),
        }
    }

    pub fn convert(&self, expr: &Expr, ty: Ty) -> Expr {
        let types = &self.module.types;
        match (expr.ty.is_pointer(), ty.is_pointer()) {
            _ if expr.ty == ty => expr.clone(),
            _ if ty == Ty::RANGE => Expr::atom(format!("team::exactly({})", expr.bare()), ty),
            (false, false) => self.cast("static_cast", expr, ty),
            (true, false) => self.convert(&self.cast("reinterpret_cast", expr, Ty::SIZE), ty),
            (false, true) => self.cast("reinterpret_cast", &self.convert(expr, Ty::SIZE), ty),
            _ if types.is_function(expr.ty.pointee()) || types.is_function(ty.pointee()) => {
                Expr::atom(format!("gradsmith::function_cast<{}>({})", self.ty(ty), expr.text), ty)
            }
            _ if [expr.ty, ty].iter().any(|pointer| pointer.pointee() == Ty::VOID) => {
                self.cast("static_cast", expr, expr.ty.pointer_to_part(ty.pointee()))
            }
            _ => self.at_offset(&expr.text, 0, ty),
        }
    }

    /// `ty` is the type of the address.
    pub fn address_of(&self, place: Expr, ty: Ty) -> Expr {
        let form = Form::AddressOf(place.text.clone(), place.precedence);
        if self.module.types.record(ty.pointee()).is_some() {
            // The class may overload `&`.
            let function = if self.is_on_gpu.get() { "cuda::address_of" } else { "std::addressof" };
            return Expr { form, ..Expr::atom(format!("{function}({})", place.text), ty) };
        }
        Expr { form, ..Expr::new(format!("&{}", place.operand(Precedence::Prefix)), Precedence::Prefix, ty) }
    }

    fn index(&self, pointer: &Expr, offset: &Expr) -> Expr {
        let element = format!("{}[{}]", pointer.operand(Precedence::Postfix), offset.bare());
        if pointer.text.starts_with('"') {
            return self.address_of(Expr::atom(element, pointer.ty.pointee()), pointer.ty);
        }
        Expr {
            form: Form::AddressOf(element, Precedence::Postfix),
            ..Expr::binary(pointer, "+", offset, pointer.ty)
        }
    }

    fn field(&self, record: &Expr, index: u32) -> Expr {
        let field = self.module.types.field(record.ty.pointee(), index);
        let ty = record.ty.pointer_to_part(field.ty);
        // A sanitizer would look for the virtual table, which a shadow or a half-built object lacks.
        let is_dynamic = self.module.types.record(record.ty.pointee()).is_some_and(|class| class.is_dynamic);
        let is_librarys = field.name.starts_with("_M_") || field.name.starts_with("__");
        // Compilers warn of the address of a packed member.
        if field.reachable && !is_dynamic && !is_librarys && !self.module.types.is_packed(record.ty.pointee())
        {
            return self.address_of(Expr::atom(record.member(&field.name), field.ty), ty);
        }
        self.within(record, field.offset as i64, ty)
    }

    fn within(&self, object: &Expr, offset: i64, ty: Ty) -> Expr {
        self.relies_on_layout(object.ty.pointee());
        let (base, bytes, whole) = match &object.form {
            Form::Offset(base, bytes, whole) => (base, bytes + offset, whole.clone()),
            _ => (&object.text, offset, Some(Box::new(object.clone()))),
        };
        Expr { form: Form::Offset(base.clone(), bytes, whole), ..self.at_offset(base, bytes, ty) }
    }

    pub fn at_offset(&self, base: &str, bytes: i64, ty: Ty) -> Expr {
        let text = format!("gradsmith::at<{}>({base}, {bytes})", self.pointee(ty));
        Expr { form: Form::Offset(base.into(), bytes, None), ..Expr::atom(text, ty) }
    }
}
