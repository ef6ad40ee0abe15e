//! Steps on floats and on vectors of them. The bits of a NaN, and the sign of `minnum(0, -0)`, never reach a result.

use regcert_ir::Type;

use super::Feature;
use super::body::{Body, define, pool};
use super::constants::{by_lane, spell_float, splat};
use crate::interpret::format_of;

/// Plus or minus two to the power of `exponent`, in each lane.
fn power_of_two(ty: Type, sign: f64, exponent: u32) -> String {
    let spell = |format| spell_float(format, format_of(ty).map_or(0, |it| it.scale(it.of_host(sign), exponent as i32)));
    by_lane(ty, || format_of(ty).map(spell).unwrap_or_default())
}

impl Body<'_> {
    pub fn float_arithmetic(&mut self) {
        let ty = self.type_where(|ty| ty.scalar().is_float()).unwrap_or(Type::Double);
        if self.random.one_in(8) {
            pool!(self, ty, "fneg {ty} {}", self.variable(ty));
        } else {
            let (op, (a, b)) = (self.random.pick(&["fadd", "fsub", "fmul", "fdiv"]), self.operands(ty));
            pool!(self, ty, "{op} {ty} {a}, {b}");
        }
    }

    /// `value`, with 1 in place of any NaN.
    pub fn without_nan(&mut self, value: &str, ty: Type) -> String {
        if !ty.scalar().is_float() {
            return value.to_owned();
        }
        let ordered = define!(self, "fcmp ord {ty} {value}, {value}");
        define!(self, "select {} {ordered}, {ty} {value}, {ty} {}", ty.with_scalar(Type::I1), splat(ty, 1))
    }

    pub fn without_negative_zero(&mut self, value: &str, ty: Type) -> String {
        define!(self, "fadd {ty} {value}, {}", splat(ty, 0))
    }

    /// Whether `value` lies strictly between two bounds.
    fn is_between(&mut self, value: &str, ty: Type, low: &str, high: &str) -> String {
        let (above, below) =
            (define!(self, "fcmp ogt {ty} {value}, {low}"), define!(self, "fcmp olt {ty} {value}, {high}"));
        define!(self, "and {} {above}, {below}", ty.with_scalar(Type::I1))
    }

    pub fn float_to_integer(&mut self, value: &str, from: Type, to: Type) -> String {
        let (signed, width) = (self.random.one_in(2), to.scalar().bits());
        let op = if signed { "fptosi" } else { "fptoui" };
        if self.unit.has(Feature::Math) && width <= 128 && self.random.one_in(2) {
            let result = self.intrinsic(&format!("{op}.sat"), &[to, from], to, &[(from, value)]);
            self.offer(result.clone(), to);
            return result;
        }
        let low = power_of_two(from, -1.0, if signed { width - 1 } else { 0 });
        let fits = self.is_between(value, from, &low, &power_of_two(from, 1.0, width - u32::from(signed)));
        let result = define!(self, "{op} {from} {value} to {to}");
        pool!(self, to, "select {} {fits}, {to} {result}, {to} {}", to.with_scalar(Type::I1), splat(to, 5))
    }

    pub fn math(&mut self) {
        let ty = self
            .type_where(|ty| matches!(ty.scalar(), Type::Float | Type::Double | Type::Fp80))
            .unwrap_or(Type::Double);
        // A compiler may fold constants with another precision, or fuse.
        let (a, b) = (self.variable(ty), self.operand(ty));
        let result = match self.random.below(16) {
            0..4 => {
                let names = [
                    "fabs",
                    "fabs",
                    "sqrt",
                    "sqrt",
                    "floor",
                    "ceil",
                    "trunc",
                    "rint",
                    "nearbyint",
                    "round",
                    "roundeven",
                ];
                let name = self.random.pick(&names);
                self.uniform_intrinsic(name, ty, &[&a])
            }
            4 => {
                let sign = self.without_nan(&b, ty);
                self.uniform_intrinsic("copysign", ty, &[&a, &sign])
            }
            5 | 6 => {
                let (name, c) = (self.random.pick(&["fmuladd", "fmuladd", "fma"]), self.operand(ty));
                self.uniform_intrinsic(name, ty, &[&a, &b, &c])
            }
            7 => {
                let name = self.random.pick(&["minnum", "maxnum"]);
                let (a, b) = (self.without_negative_zero(&a, ty), self.without_negative_zero(&b, ty));
                self.uniform_intrinsic(name, ty, &[&a, &b])
            }
            8 => define!(self, "frem {ty} {a}, {b}"),
            9 => {
                let (truth, classes) = (ty.with_scalar(Type::I1), self.random.below(1024).to_string());
                let result = self.intrinsic("is.fpclass", &[ty], truth, &[(ty, &a), (Type::I32, &classes)]);
                return self.offer(result, truth);
            }
            _ if ty == Type::Fp80 => self.uniform_intrinsic("sqrt", ty, &[&a]),
            10 => {
                let name = self.random.pick(&["minimum", "maximum"]);
                self.uniform_intrinsic(name, ty, &[&a, &b])
            }
            _ if ty.is_vector() => self.uniform_intrinsic("fabs", ty, &[&a]),
            11 | 12 => {
                let names = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10 pow";
                match self.random.pick(&names.split(' ').collect::<Vec<_>>()) {
                    "pow" => self.uniform_intrinsic("pow", ty, &[&a, &b]),
                    name => self.uniform_intrinsic(name, ty, &[&a]),
                }
            }
            _ => return self.math_with_integers(&a, ty),
        };
        self.offer(result, ty);
    }

    fn math_with_integers(&mut self, value: &str, ty: Type) {
        match self.random.pick(&["lround", "lrint", "ldexp", "powi", "frexp"]) {
            "frexp" => {
                let pair_type = format!("{{ {ty}, i32 }}");
                let pair = self.intrinsic("frexp", &[ty, Type::I32], &pair_type, &[(ty, value)]);
                pool!(self, ty, "extractvalue {pair_type} {pair}, 0");
                let finite = self.is_between(value, ty, &power_of_two(ty, -1.0, 2000), &power_of_two(ty, 1.0, 2000));
                let exponent = define!(self, "extractvalue {pair_type} {pair}, 1");
                pool!(self, Type::I32, "select i1 {finite}, i32 {exponent}, i32 0");
            }
            name @ ("ldexp" | "powi") => {
                // Up to the second power, no order of multiplying changes the result.
                let count =
                    define!(self, "and i32 {}, {}", self.variable(Type::I32), if name == "powi" { 2 } else { 63 });
                let result = self.intrinsic(name, &[ty, Type::I32], ty, &[(ty, value), (Type::I32, &count)]);
                self.offer(result, ty);
            }
            name => {
                let fits = self.is_between(value, ty, &power_of_two(ty, -1.0, 62), &power_of_two(ty, 1.0, 62));
                let result = self.intrinsic(name, &[Type::I64, ty], Type::I64, &[(ty, value)]);
                pool!(self, Type::I64, "select i1 {fits}, i64 {result}, i64 0");
            }
        }
    }
}
