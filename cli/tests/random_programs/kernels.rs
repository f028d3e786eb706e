//! Random numerical kernels: nests of loops over a few arrays, shaped to tempt each speed pass, and often overlapping
//! in a way that forbids it.

use crate::program::Program;
use crate::random::Random;

/// Each array has `2 * m + 8` elements, with `m` from 14 to 23. `near` overlaps `u`; `p` and `q` take turns.
const HEAD: &str = "  const int m = 3 * n + 5;
  std::vector<real> first(2 * m + 12), second(2 * m + 8), third(2 * m + 8), fourth(2 * m + 8);
  real *u = first.data(), *v = second.data(), *p = third.data(), *q = fourth.data(), *near = u + n % 4;
  std::vector<int> order(2 * m + 8);
  for (int i = 0; i < 2 * m + 8; i++) {
    order[i] = (i * i + 3 * i + n) % m;
    u[i] = x[i % 6] * (0.9 - 0.013 * i);
    v[i] = x[(i + 2) % 5] * data[i % 6] + 0.021 * i * b;
    p[i] = a * data[i % 4] - 0.017 * i;
  }
  real s = 0.1 * a, t = 0.2 * b, total = 0;
";
const ARRAYS: [&str; 7] = ["u", "u", "v", "v", "p", "q", "near"];

pub fn generate(seed: u64) -> Program {
    let writer = Writer { random: Random::new(seed) };
    let mut body = String::from(if writer.random.one_in(4) { "  if (n < 0) return a;\n" } else { "" }) + HEAD;
    for _ in 0..writer.random.between(1, 3) {
        body += &writer.phase();
    }
    if !writer.random.one_in(4) {
        body += &format!(
            "  for (int i = 2; i < m + 2; i++) total += 0.1 * {} * {};\n",
            writer.element(),
            writer.element()
        );
    }
    let namespace = format!("kernel{seed}");
    let text = format!(
        "namespace {namespace} {{\n\nreal carry;\n\nreal f(real a, real b, const real* x, const real* data, int n) {{\n\
         {body}  return total + s - t;\n}}\n\n}}\n\n"
    );
    Program { seed, namespace, forward_entry: "f", text }
}

struct Writer {
    random: Random,
}

impl Writer {
    fn phase(&self) -> String {
        let nests: String = (0..self.random.between(1, 2)).map(|_| self.nest()).collect();
        let pragma = if self.random.one_in(3) { "#pragma clad checkpoint loop\n" } else { "" };
        let swap = if self.random.one_in(2) { "  std::swap(p, q);\n" } else { "" };
        match self.random.below(4) {
            0 => format!("{pragma}  for (int step = 0; step < n - 1; step++) {{\n{nests}{swap}  }}\n"),
            1 => {
                format!("{pragma}  for (int step = 1; step % 5 != n % 5; step += 2) {{\n{nests}{swap}  }}\n")
            }
            _ => nests,
        }
    }

    fn nest(&self) -> String {
        let header = self.random.pick(&[
            "for (int i = 2; i < m; i++)",
            "for (int i = 2; i < m; i++)",
            "for (long i = m + 1; i >= 2; i--)",
            "for (int i = n; i < 2 * n; i++)",
        ]);
        let body = match self.random.below(6) {
            0 => self.row(),
            1 => self.scratch(),
            _ => (0..self.random.between(1, 3)).map(|_| self.statement()).collect(),
        };
        format!("  {header} {{\n{body}  }}\n")
    }

    /// A product of a matrix and a vector, or a step of a factorisation.
    fn row(&self) -> String {
        let (limit, own) = (self.random.pick(&["i", "m", "i + 1", "order[i]"]), self.element());
        let inner =
            || format!("{}[{}]", self.array(), self.random.pick(&["j", "j", "i + j", "order[j]", "i"]));
        if self.random.one_in(3) {
            return format!(
                "    for (int j = 0; j < {limit}; j++) {}[j] += 0.01 * sin({own}) * {};\n",
                self.array(),
                inner()
            );
        }
        format!(
            "    real sum = {own};\n    for (int j = 0; j < {limit}; j++) sum -= 0.05 * {} * {};\n    {} = tanh(sum);\n",
            inner(),
            inner(),
            self.element()
        )
    }

    fn scratch(&self) -> String {
        let declaration = self.random.pick(&["std::vector<real> work(m);", "real work[23];"]);
        format!(
            "    {declaration}\n    for (int j = 0; j < m; j++) work[j] = {}[j] * {};\n    \
             for (int j = 1; j < m; j++)\n      for (int k = 0; k < j; k++) total += 0.002 * work[j] * work[k];\n",
            self.array(),
            self.value(1)
        )
    }

    fn statement(&self) -> String {
        let (value, scalar) =
            (self.value(self.random.between(1, 3)), self.random.pick(&["s", "t", "total", "total"]));
        let test = format!("{} > 0.0{}", self.element(), self.random.between(101, 999));
        let text = match self.random.below(8) {
            0 | 1 => format!("{} = {value};", self.element()),
            2 => format!("{} += 0.2 * {value};", self.element()),
            3 => format!("if ({test}) {} = {value};", self.element()),
            4 => format!("{{ const real y = {value}; if (y > 0.01357) {scalar} += 0.1 * sqrt(y) * y * b; }}"),
            5 => format!("{{ const real y = {} - 0.001 * i; if (y > s + 0.00713) s = y; }}", self.element()),
            _ => format!("{scalar} += 0.05 * {value};"),
        };
        format!("    {text}\n")
    }

    fn array(&self) -> &'static str {
        ARRAYS[self.random.below(ARRAYS.len())]
    }

    fn element(&self) -> String {
        let index = if self.random.one_in(4) {
            self.random.pick(&["order[i]", "2 * i", "2 * i + 1", "m + i", "m + 3 - i", "n"])
        } else {
            self.random.pick(&["i", "i", "i", "i - 1", "i + 1", "i - 2"])
        };
        format!("{}[{index}]", self.array())
    }

    /// It stays near the range of its operands, so that repeating it is not chaotic.
    fn value(&self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.below(8) {
                0 => self.random.pick(&["a", "b", "t", "x[i % 6]", "real(0.03 * i)"]).to_string(),
                _ => self.element(),
            };
        }
        let (one, other) = (self.value(depth - 1), self.value(self.random.below(depth)));
        match self.random.below(10) {
            0 => format!("sin({one})"),
            1 => format!("(0.5 * cos({one}) * {other})"),
            2 => format!("log(1 + 0.5 * square({one}))"),
            3 => format!("({one} / sqrt(2 + square({other})))"),
            4 => format!("({one} * exp(-square({other})))"),
            5 => format!("fmax({one}, 0.9 * {other} + 0.0317)"),
            6 | 7 => format!("(0.5 * {one} * tanh({other}))"),
            _ => format!("(0.5 * ({one} - {other}))"),
        }
    }
}
