//! What the header and the bindings say of a plain function.

use gradsmith_ir::{DerivativeSpec, Matrix};

use crate::function::{PlainFunction, Role};

impl PlainFunction {
    /// One sentence for those who call it.
    pub fn summary(&self, success: &str) -> String {
        let names = |is_meant: fn(Role) -> bool| {
            let meant = self.parameters.iter().filter(|one| is_meant(one.role));
            meant.map(|one| format!("`{}`", one.name)).collect::<Vec<_>>().join(", ")
        };
        let (original, directions) = (&self.signature.name, names(|role| matches!(role, Role::Direction(_))));
        let (adjoints, weight) =
            (names(|role| matches!(role, Role::Adjoint(_))), names(|role| matches!(role, Role::Weight)));
        if let Some(matrix) = self.kind.matrix() {
            let (entries, pattern) =
                (names(|role| matches!(role, Role::Entries(_))), names(|role| matches!(role, Role::Pattern)));
            let whole =
                format!("the {} of `{original}`", if matrix.is_hessian() { "Hessian" } else { "Jacobian" });
            return match matrix {
                _ if entries.is_empty() => {
                    format!("Puts the pattern of {whole} in {pattern}. The caller frees its arrays.")
                }
                _ if matrix.is_sparse() => format!(
                    "Assigns {whole} to {entries}, in the order of {pattern}. Returns {success} if it fits that."
                ),
                Matrix::Hessian { is_diagonal: true } => {
                    format!("Adds the diagonal of {whole} to {entries}.")
                }
                Matrix::Hessian { .. } => format!("Adds {whole} to {entries}."),
                _ => format!("Assigns {whole} to {entries}, by rows. A null block is left out."),
            };
        }
        match (self.kind, &self.result) {
            (DerivativeSpec { is_reversed: false, .. }, Some(_)) => {
                format!("Returns the derivative of `{original}` along {directions}.")
            }
            (DerivativeSpec { is_reversed: false, .. }, None) => {
                format!(
                    "Of {directions}, those of the outputs of `{original}` get their derivatives along the others."
                )
            }
            (DerivativeSpec { order: 1.., returns_value: true, .. }, _) => {
                let products = names(|role| matches!(role, Role::Product(_)));
                format!(
                    "Adds the gradient of `{original}` to {adjoints} and its Hessian times {directions} to {products}, and returns its value."
                )
            }
            (DerivativeSpec { order: 1.., .. }, _) => {
                format!("Adds the Hessian of `{original}` times {directions} to {adjoints}.")
            }
            (DerivativeSpec { takes_weight: true, .. }, Some(_)) => {
                format!(
                    "Adds {weight} times the gradient of `{original}` to {adjoints}, and returns its value."
                )
            }
            (_, Some(_)) => {
                format!("Adds the gradient of `{original}` to {adjoints}, and returns its value.")
            }
            (_, None) => format!("Adds the gradient of `{original}` to {adjoints}."),
        }
    }
}
