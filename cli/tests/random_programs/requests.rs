//! The derivatives that are asked of a program, as C++ on a `points::Call` named `call`.

use crate::random::Random;

/// How `f` takes `x`.
#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Pointer,
    Array,
    Vector,
    VectorByValue,
}

impl Passing {
    pub const CONTAINERS: [Passing; 4] = [Self::Array, Self::Vector, Self::Vector, Self::VectorByValue];

    pub fn parameter_type(self, is_written: bool) -> String {
        let qualifier = if is_written { "" } else { "const " };
        match self {
            Self::Pointer => format!("{qualifier}real*"),
            Self::Array => format!("{qualifier}std::array<real, 192>&"),
            Self::Vector => format!("{qualifier}std::vector<real>&"),
            Self::VectorByValue => "std::vector<real>".into(),
        }
    }

    /// The type in which the caller keeps `x`.
    pub fn storage(self) -> &'static str {
        match self {
            Self::Pointer | Self::Array => "points::Array<real>",
            Self::Vector | Self::VectorByValue => "points::Vector<real>",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Second {
    Product,
    Hessian,
    SparseHessian,
    /// `clad::differentiate<2>`, in the input of the forward derivative.
    Order,
}

impl Second {
    pub const ALL: [Second; 4] = [Self::Product, Self::Hessian, Self::SparseHessian, Self::Order];
}

/// The inputs are numbered: 0 for `a`, 1 for `b`, and then the elements of `x`.
#[derive(Clone)]
pub struct Requests {
    pub passing: Passing,
    /// Which of `a`, `b` and `x` the gradient is in. What is left out tests the activity analysis.
    pub listed: [bool; 3],
    pub forward_input: usize,
    pub second: Option<Second>,
}

impl Requests {
    pub fn draw(random: &Random, passing: Passing, second: Option<Second>) -> Self {
        let subset = if random.one_in(2) { 0b111 } else { random.between(1, 6) };
        // The elements of a container cannot be named one by one.
        let has_elements = passing == Passing::Pointer;
        let forward_input =
            if has_elements && random.one_in(3) { random.between(2, 7) } else { random.below(2) };
        Self { passing, listed: [1, 2, 4].map(|bit| subset & bit != 0), forward_input, second }
    }

    /// The numbers of the listed parameters.
    pub fn listed(&self) -> impl Iterator<Item = usize> {
        (0..3).filter(|&parameter| self.listed[parameter])
    }

    /// The inputs of the second derivative, unless that is a product.
    pub fn rows(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = self.listed().filter(|&parameter| parameter < 2).collect();
        if self.listed[2] && self.passing == Passing::Pointer {
            rows.extend([3, 4]);
        }
        match self.second {
            Some(Second::Hessian | Second::SparseHessian) if !rows.is_empty() => rows,
            Some(Second::Hessian | Second::SparseHessian | Second::Order) => vec![self.forward_input],
            Some(Second::Product) | None => Vec::new(),
        }
    }

    pub fn original(&self) -> String {
        format!("f({})", self.arguments())
    }

    /// A statement.
    pub fn gradient(&self) -> String {
        let (list, arguments, adjoints) = (self.list(), self.arguments(), self.pointers("adjoint"));
        format!("clad::gradient(f, \"{list}\").execute({arguments}{adjoints});")
    }

    pub fn forward(&self) -> String {
        format!(
            "clad::differentiate(f, \"{}\").execute({})",
            input_name(self.forward_input),
            self.arguments()
        )
    }

    /// A statement, or nothing.
    pub fn second_derivative(&self) -> String {
        let arguments = self.arguments();
        let rows: Vec<String> = self.rows().into_iter().map(input_name).collect();
        let rows = rows.join(", ").replace("], x[", ":");
        match self.second {
            None => String::new(),
            Some(Second::Product) => format!(
                "gradsmith::hessian_vector_product(f, \"{}\").execute({arguments}{}{});",
                self.list(),
                self.pointers("direction"),
                self.pointers("adjoint")
            ),
            Some(Second::Hessian) => {
                format!("clad::hessian(f, \"{rows}\").execute({arguments}, call.hessian);")
            }
            Some(Second::SparseHessian) => {
                format!(
                    "points::by_pattern(gradsmith::sparse_hessian(f, \"{rows}\"), call.hessian, {arguments});"
                )
            }
            Some(Second::Order) => {
                format!("call.hessian[0] = clad::differentiate<2>(f, \"{rows}\").execute({arguments});")
            }
        }
    }

    /// The initialiser of a `harness::Request`.
    pub fn for_harness(&self, number: usize, is_float: bool) -> String {
        let ([a, b, x], rows) = (self.listed, self.rows());
        let precision = if is_float { "float" } else { "double" };
        let second = match self.second {
            None => "none",
            Some(Second::Product) => "product",
            Some(Second::Hessian | Second::SparseHessian | Second::Order) => "hessian",
        };
        format!(
            "{{{number}, harness::of_{precision}, {{{a}, {b}, {x}}}, {}, harness::Second::{second}, {}, {{{}}}}}",
            self.forward_input,
            rows.len(),
            rows.iter().map(|row| format!("{row},")).collect::<String>()
        )
    }

    fn list(&self) -> String {
        self.listed().map(|parameter| ["a", "b", "x"][parameter]).collect::<Vec<_>>().join(", ")
    }

    fn arguments(&self) -> String {
        let x = if self.passing == Passing::Pointer { "x.data()" } else { "x" };
        format!("call.at.a, call.at.b, call.at.{x}, call.data, call.n")
    }

    /// To the listed parts of this member of the call, each after a comma.
    fn pointers(&self, member: &str) -> String {
        let x = if self.passing == Passing::Pointer { "x[0]" } else { "x" };
        self.listed().map(|parameter| format!(", &call.{member}.{}", ["a", "b", x][parameter])).collect()
    }
}

fn input_name(input: usize) -> String {
    match input {
        0 => "a".into(),
        1 => "b".into(),
        _ => format!("x[{}]", input - 2),
    }
}
