//! The derivatives that the build can request.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Gradient,
    ValueAndGradient,
    JacobianVector,
    VectorJacobian,
    HessianVector,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Gradient,
        Self::ValueAndGradient,
        Self::JacobianVector,
        Self::VectorJacobian,
        Self::HessianVector,
    ];

    /// What a request calls it, and what is added to the original's name.
    pub fn word(self) -> &'static str {
        match self {
            Self::Gradient => "grad",
            Self::ValueAndGradient => "value_and_grad",
            Self::JacobianVector => "jvp",
            Self::VectorJacobian => "vjp",
            Self::HessianVector => "hvp",
        }
    }

    /// The function with which a source requests it.
    pub fn in_source(self) -> &'static str {
        match self {
            Self::Gradient => "gradient",
            Self::ValueAndGradient => "value_and_gradient",
            Self::JacobianVector => "jacobian_vector_product",
            Self::VectorJacobian => "vector_jacobian_product",
            Self::HessianVector => "hessian_vector_product",
        }
    }

    pub fn takes_directions(self) -> bool {
        matches!(self, Self::JacobianVector | Self::HessianVector)
    }

    pub fn takes_adjoints(self) -> bool {
        self != Self::JacobianVector
    }

    /// Whether it has a result where the original has one.
    pub fn returns(self) -> bool {
        !matches!(self, Self::Gradient | Self::HessianVector)
    }

    /// Whether the original may give all its outputs through parameters.
    pub fn allows_void(self) -> bool {
        !matches!(self, Self::ValueAndGradient | Self::HessianVector)
    }
}
