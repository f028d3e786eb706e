//! Kernels, their launches, and the functions of CUDA that are operations of the IR.

use gradsmith_ir::*;

use super::library::as_written;
use super::{Lowered, Lowerer};
use crate::tree::{Expr, FunctionIndex, Order};

/// An object that is passed to a launched kernel goes as its scalars, so that each has its own adjoint.
const MOST_SCALARS: usize = 256;

/// The offset and type of each scalar. None if there are too many, or some cannot be told.
fn scalars(types: &Types, ty: Ty) -> Option<Vec<(u64, Ty)>> {
    let parts: Vec<(u64, Ty)> = match types.def(ty) {
        _ if types.is_scalar(ty) => return Some(vec![(0, ty)]),
        Some(&TypeDef::Array { of, length }) if length as usize <= MOST_SCALARS => {
            (0..length).map(|index| (index * types.size(of), of)).collect()
        }
        Some(TypeDef::Record(record)) if !record.is_union && !record.is_irregular => {
            record.fields.iter().map(|field| (field.offset, field.ty)).collect()
        }
        _ => return None,
    };
    let mut found = Vec::new();
    for (start, part) in parts {
        found.extend(scalars(types, part)?.into_iter().map(|(offset, scalar)| (start + offset, scalar)));
    }
    (found.len() <= MOST_SCALARS).then_some(found)
}

/// The function of the C library that a quicker or exactly rounded one of CUDA's stands for.
pub(super) fn plain_name(name: &str) -> &str {
    match name {
        "__expf" | "__exp10f" | "__logf" | "__log2f" | "__log10f" | "__sinf" | "__cosf" | "__tanf"
        | "__powf" | "__sincosf" => &name[2..],
        "__fmaf_rn" | "__fma_rn" => "fma",
        "__fsqrt_rn" | "__dsqrt_rn" => "sqrt",
        "__frsqrt_rn" => "rsqrt",
        _ => name,
    }
}

impl<'a> Lowerer<'a> {
    /// Returns the value of each declared parameter. For a kernel that is launched, objects leave `params`.
    pub(super) fn start_kernel(&mut self, params: &mut Vec<Value>) -> Lowered<Vec<Value>> {
        if self.origin.as_u32() == 0 {
            return Ok(params.clone());
        }
        let mut values = std::mem::take(params);
        for (value, declared) in values.iter_mut().zip(&self.b.module.declarations[self.origin].parameters) {
            if declared.passing != Passing::Object {
                params.push(*value);
                continue;
            }
            *value = self.b.local(declared.ty.pointee(), self.name(&declared.name));
            for address in self.scalars_of(*value)? {
                params.push(self.b.values.add(self.b.ty(address).pointee(), self.name(&declared.name)));
                self.b.store(address, params[params.len() - 1]);
            }
        }
        Ok(values)
    }

    fn scalars_of(&mut self, object: Value) -> Lowered<Vec<Value>> {
        let Some(scalars) = scalars(self.b.types(), self.b.ty(object).pointee()) else {
            return self
                .unsupported("a kernel's parameter that holds a union, bit-fields or more than 256 values");
        };
        Ok(scalars.into_iter().map(|(offset, ty)| self.b.view(object, offset as i64, ty)).collect())
    }

    pub(super) fn launch(
        &mut self,
        kernel: FunctionIndex,
        configuration: &'a [Expr],
        arguments: &'a [Expr],
    ) -> Lowered<()> {
        let (kernel, mut args, mut launch) = (self.callee(kernel), Vec::new(), Vec::new());
        if kernel.as_u32() == 0 {
            return self.unsupported("a kernel that launches itself");
        }
        for value in self.operands(configuration, Order::Forward)? {
            if launch.len() < 6 {
                launch.extend(self.scalars_of(value)?.into_iter().map(|axis| self.b.load(axis)));
            } else {
                launch.push(value);
            }
        }
        launch.push(self.b.int(Ty::VOID.pointer(), 0));
        for (value, declared) in self
            .operands(arguments, Order::Open)?
            .into_iter()
            .zip(&self.b.module.declarations[kernel].parameters)
        {
            let value = self.b.convert(value, declared.ty);
            if declared.passing == Passing::Object {
                args.extend(self.scalars_of(value)?.into_iter().map(|address| self.b.load(address)));
            } else {
                args.push(value);
            }
        }
        self.b.effect(Op::CallOriginal(kernel), &[args, launch].concat());
        Ok(())
    }

    pub(super) fn block_shared(&mut self, global: usize, ty: Ty) -> Value {
        let variable = self.translation.globals[&global];
        let op = Op::Gpu(GpuOp::Shared { variable, is_shadow: false });
        let address = self.b.value(op, &[], self.b.module.globals[variable].address);
        self.b.convert(address, ty)
    }

    /// For a name such as `threadIdx.x`.
    pub(super) fn coordinate(&mut self, name: &str, ty: Ty) -> Option<Value> {
        let mut all = Coordinate::ALL.into_iter().flat_map(|own| (0..3).map(move |axis| (own, axis)));
        let (coordinate, axis) = all.find(|&(own, axis)| own.spelling(axis) == name)?;
        Some(self.b.value(Op::Gpu(GpuOp::Coordinate(coordinate, axis)), &[], ty))
    }

    /// A call of the runtime that fails throws, so each gives `cudaSuccess`.
    pub(super) fn cuda_call(&mut self, name: &str, args: &[Value], ty: Ty) -> Option<Option<Value>> {
        let b = &mut self.b;
        let space = match name {
            "cudaMallocManaged" => Space::Managed,
            "cudaMallocHost" | "cudaFreeHost" => Space::Pinned,
            _ => Space::Device,
        };
        match (name, args) {
            ("cudaMalloc" | "cudaMallocManaged" | "cudaMallocHost", &[out, bytes, ..]) => {
                let (block, out) = (
                    b.value(Op::Allocate(Allocator::Cuda(space)), &[bytes], Ty::VOID.pointer()),
                    as_written(b, out),
                );
                self.assign(out, block);
            }
            ("cudaFree" | "cudaFreeHost", &[block]) => b.effect(Op::Free(Allocator::Cuda(space)), &[block]),
            ("cudaMemcpy" | "cudaMemcpyAsync", &[to, from, bytes, _, ref stream @ ..]) => b.effect(
                Op::Gpu(GpuOp::Copy),
                &[&[as_written(b, to), as_written(b, from), bytes], stream].concat(),
            ),
            ("cudaMemset" | "cudaMemsetAsync", &[to, ref rest @ ..]) => {
                b.effect(Op::Gpu(GpuOp::Fill), &[&[as_written(b, to)], rest].concat())
            }
            ("__syncthreads", []) => {
                b.effect(Op::BARRIER, &[]);
                return Some(None);
            }
            _ => return self.device_arithmetic(name, args, ty).map(Some),
        }
        Some(Some(self.b.int(ty, 0)))
    }

    fn device_arithmetic(&mut self, name: &str, args: &[Value], ty: Ty) -> Option<Value> {
        let b = &mut self.b;
        Some(match (name, args) {
            ("atomicAdd", &[_, _]) if ty.is_float() => b.value(Op::ATOMIC_ADD, args, ty),
            ("__ldg", &[address]) if b.types().is_scalar(ty) => b.load(address),
            ("min" | "max", &[_, _]) if ty.is_float() => {
                self.math(if name == "min" { Math::Fmin } else { Math::Fmax }, args, ty)
            }
            ("min" | "max", &[left, right]) if b.types().integer(ty).is_some() => {
                let [left, right] = [left, right].map(|value| b.convert(value, ty));
                let is_left =
                    b.compare(if name == "min" { Comparison::Lt } else { Comparison::Gt }, left, right);
                b.select(is_left, left, right)
            }
            ("__fadd_rn" | "__dadd_rn", &[left, right]) => b.add(left, right),
            ("__fsub_rn" | "__dsub_rn", &[left, right]) => b.sub(left, right),
            ("__fmul_rn" | "__dmul_rn", &[left, right]) => b.mul(left, right),
            ("__fdividef" | "__fdiv_rn" | "__ddiv_rn", &[left, right]) => {
                b.binary(BinaryOp::Div, left, right)
            }
            ("__frcp_rn" | "__drcp_rn", &[x]) => {
                let one = b.number(ty, 1);
                b.binary(BinaryOp::Div, one, x)
            }
            ("__double2float_rn", &[x]) => b.convert(x, ty),
            ("__saturatef", &[x]) => {
                let [zero, one] = [0, 1].map(|number| b.number(ty, number));
                let raised = self.math(Math::Fmax, &[x, zero], ty);
                self.math(Math::Fmin, &[raised, one], ty)
            }
            ("sinpi" | "sinpif" | "cospi" | "cospif", &[turns]) => {
                let pi = b.float(ty, std::f64::consts::PI);
                let angle = b.mul(pi, turns);
                self.math(if name.starts_with('s') { Math::Sin } else { Math::Cos }, &[angle], ty)
            }
            ("normcdf" | "normcdff", &[x]) => {
                let [scale, half] = [-std::f64::consts::FRAC_1_SQRT_2, 0.5].map(|number| b.float(ty, number));
                let scaled = b.mul(scale, x);
                let twice = self.math(Math::Erfc, &[scaled], ty);
                self.b.mul(half, twice)
            }
            ("norm3d" | "norm3df", &[x, y, z]) => {
                let in_plane = self.math(Math::Hypot, &[x, y], ty);
                self.math(Math::Hypot, &[in_plane, z], ty)
            }
            _ => return None,
        })
    }
}
