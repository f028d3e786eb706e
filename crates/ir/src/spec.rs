//! Every kind of request, as a composition of sweeps and a way to seed them.

/// The function is linearised `order` times. If `is_reversed`, the result is linearised once more, and transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DerivativeSpec {
    /// As `gradsmith::Mode` has it.
    pub name: &'static str,
    /// What the derivative adds to the function's name.
    pub suffix: &'static str,
    pub order: u8,
    pub is_reversed: bool,
    pub directions: Directions,
    /// The caller gives the adjoint of the result, which is otherwise 1.
    pub takes_weight: bool,
    /// It returns the original's result.
    pub returns_value: bool,
    /// Each rounding reports its adjoint.
    pub estimates_error: bool,
    pub accepts: Accepts,
    pub interface: Interface,
}

/// Where the tangents of the inputs come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Directions {
    /// There is no forward sweep.
    None,
    /// The list picks one number, whose tangent is 1.
    Picked,
    /// The caller.
    Given,
    /// One sweep stands for a direction along each number, and fills a matrix.
    Columns(Matrix),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// A `clad::matrix` for each pointer or reference, whose rows tell its length.
    JacobianByOutput,
    /// A block for each input.
    JacobianByInput,
    SparseJacobian,
    Hessian {
        is_diagonal: bool,
    },
    SparseHessian,
}

impl Matrix {
    pub fn is_hessian(self) -> bool {
        matches!(self, Matrix::Hessian { .. } | Matrix::SparseHessian)
    }

    pub fn is_sparse(self) -> bool {
        matches!(self, Matrix::SparseJacobian | Matrix::SparseHessian)
    }

    /// Its request has a second list.
    pub fn lists_outputs(self) -> bool {
        matches!(self, Matrix::JacobianByInput | Matrix::SparseJacobian)
    }
}

/// What the function may return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accepts {
    Number,
    NumberOrNothing,
    NoObject,
    Anything,
}

/// How `execute` takes what follows the original's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interface {
    /// Nothing follows.
    Arguments,
    /// An address for each listed parameter, an integer too, as `clad::gradient` has it.
    Adjoints,
    /// One list of addresses.
    List,
    /// The same for Clad's `vector_mode`, which is forward mode to its user and has no part for the object.
    Vector,
}

impl DerivativeSpec {
    pub const GRADIENT: DerivativeSpec = DerivativeSpec {
        name: "gradient",
        suffix: "grad",
        order: 0,
        is_reversed: true,
        directions: Directions::None,
        takes_weight: false,
        returns_value: false,
        estimates_error: false,
        accepts: Accepts::Anything,
        interface: Interface::Adjoints,
    };

    pub fn named(name: &str) -> Option<DerivativeSpec> {
        Self::all().find(|spec| spec.name == name)
    }

    /// `differentiate` is given in its first order.
    pub fn all() -> impl Iterator<Item = DerivativeSpec> {
        let reverse = |name, suffix| Self {
            name,
            suffix,
            accepts: Accepts::Number,
            interface: Interface::List,
            ..Self::GRADIENT
        };
        let forward = |name, suffix, directions| Self {
            order: 1,
            is_reversed: false,
            directions,
            ..reverse(name, suffix)
        };
        let second =
            |name, suffix, directions| Self { is_reversed: true, ..forward(name, suffix, directions) };
        let matrix = |name, suffix, matrix| forward(name, suffix, Directions::Columns(matrix));
        let jacobian = |name, suffix, own| Self {
            returns_value: true,
            accepts: Accepts::Anything,
            ..matrix(name, suffix, own)
        };
        let all = [
            Self::GRADIENT,
            Self { returns_value: true, ..reverse("value_and_gradient", "value_and_grad") },
            Self {
                accepts: Accepts::NumberOrNothing,
                ..forward("jacobian_vector_product", "jvp", Directions::Given)
            },
            Self {
                takes_weight: true,
                returns_value: true,
                accepts: Accepts::NumberOrNothing,
                ..reverse("vector_jacobian_product", "vjp")
            },
            Self { estimates_error: true, accepts: Accepts::Anything, ..reverse("estimate_error", "grad") },
            Self { interface: Interface::Vector, ..reverse("vector", "dvec") },
            Self { interface: Interface::Arguments, ..forward("differentiate", "darg", Directions::Picked) },
            second("hessian_vector_product", "hvp", Directions::Given),
            Self {
                returns_value: true,
                ..second("value_gradient_and_hessian_product", "value_grad_and_hvp", Directions::Given)
            },
            Self { accepts: Accepts::NoObject, ..matrix("jacobian", "jac", Matrix::JacobianByOutput) },
            jacobian("block_jacobian", "jacobian", Matrix::JacobianByInput),
            jacobian("sparse_jacobian", "sparse_jacobian", Matrix::SparseJacobian),
            matrix("hessian", "hessian", Matrix::Hessian { is_diagonal: false }),
            matrix("hessian_diagonal", "hessian_diagonal", Matrix::Hessian { is_diagonal: true }),
            Self { returns_value: true, ..matrix("sparse_hessian", "sparse_hessian", Matrix::SparseHessian) },
        ];
        all.into_iter()
    }

    /// Each differentiates the result of the one before.
    pub fn sweeps(self) -> Vec<Mode> {
        std::iter::repeat_n(Mode::Forward, self.order.into())
            .chain(self.is_reversed.then_some(Mode::Reverse))
            .collect()
    }

    /// The order of the derivative.
    pub fn degree(self) -> usize {
        self.sweeps().len() + usize::from(self.matrix().is_some_and(Matrix::is_hessian))
    }

    pub fn is_higher_order(self) -> bool {
        self.degree() > 1
    }

    /// It is a Hessian, or a product of one.
    pub fn is_of_hessian(self) -> bool {
        self.is_higher_order() && self.directions != Directions::Picked
    }

    pub fn matrix(self) -> Option<Matrix> {
        match self.directions {
            Directions::Columns(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// A Hessian's product comes with the gradient, which is the adjoint of its direction.
    pub fn gives_all_orders(self) -> bool {
        self.is_reversed && self.order > 0 && self.returns_value
    }

    /// Its list names single numbers, and not whole parameters.
    pub fn picks_numbers(self) -> bool {
        self.directions == Directions::Picked
            || self.matrix().is_some_and(|own| own != Matrix::JacobianByOutput)
    }

    /// The caller gives the shadows of all that is listed, so their lengths need not be known.
    pub fn takes_shadows(self) -> bool {
        matches!(self.directions, Directions::None | Directions::Given)
    }

    /// The caller reads the tangents of what the function writes to its parameters.
    pub fn returns_tangents(self) -> bool {
        !self.is_reversed && self.directions != Directions::Picked && !self.is_higher_order()
    }
}

impl Default for DerivativeSpec {
    fn default() -> DerivativeSpec {
        DerivativeSpec::GRADIENT
    }
}

/// The direction of one sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Forward,
    Reverse,
}
