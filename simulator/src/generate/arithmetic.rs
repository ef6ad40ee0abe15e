//! Steps on integers and on vectors of them, and the conversions between all types.

use bnum::types::U256;
use regcert_ir::{FloatPredicate, IntPredicate, Type};

use super::Feature;
use super::body::{Body, define, pool};
use super::constants::{self, splat};

impl Body<'_> {
    pub fn integer_arithmetic(&mut self) {
        let ty = self.integer_type(1);
        let op = self.random.pick(&["add", "add", "sub", "sub", "mul", "and", "or", "xor"]);
        let (a, b) = self.operands(ty);
        pool!(self, ty, "{op} {ty} {a}, {b}");
    }

    /// A shift count that is less than the width.
    fn count(&mut self, ty: Type) -> String {
        let width = ty.scalar().bits();
        if self.random.one_in(2) {
            return constants::draw(&mut self.random, ty, |random| {
                let any = random.below(width as usize) as u32;
                splat(ty.scalar(), random.pick(&[any, any, any % 4, width - 1]).into())
            });
        }
        let count = self.variable(ty);
        define!(self, "and {ty} {count}, {}", splat(ty, (1 << width.ilog2()) - 1))
    }

    pub fn shift(&mut self) {
        let (ty, op) = (self.integer_type(1), self.random.pick(&["shl", "lshr", "ashr"]));
        let (value, count) = (self.operand(ty), self.count(ty));
        pool!(self, ty, "{op} {ty} {value}, {count}");
    }

    pub fn divide(&mut self) {
        let (ty, op) = (self.integer_type(3), self.random.pick(&["udiv", "sdiv", "urem", "srem"]));
        let (dividend, width, signed) = (self.operand(ty), ty.scalar().bits(), op.starts_with('s'));
        let divisor = if self.random.one_in(2) {
            constants::draw(&mut self.random, ty, |random| {
                let number = constants::integer(random, width);
                let bad = number.is_zero() || signed && number.count_ones() == width;
                constants::spell_integer(if bad { U256::THREE } else { number }, width)
            })
        } else {
            // Neither 0 nor, for a signed division, -1.
            let any = self.variable(ty);
            let any = if signed { define!(self, "and {ty} {any}, {}", splat(ty, -3)) } else { any };
            define!(self, "or {ty} {any}, {}", splat(ty, 1))
        };
        pool!(self, ty, "{op} {ty} {dividend}, {divisor}");
        if self.random.one_in(4) {
            pool!(self, ty, "{}rem {ty} {dividend}, {divisor}", &op[..1]);
        }
    }

    /// Shapes that instruction selectors and peepholes look for, and their near misses.
    pub fn idiom(&mut self) {
        let ty = self.integer_type(4);
        let (a, b, width) = (self.variable(ty), self.variable(ty), ty.scalar().bits());
        let (truth, constant) = (ty.with_scalar(Type::I1), constants::any(&mut self.random, ty));
        let predicate = self.random.pick(IntPredicate::ALL).name();
        match self.random.below(7) {
            0 => {
                let scaled = define!(self, "shl {ty} {a}, {}", splat(ty, self.random.below(4) as i128));
                let sum = define!(self, "add {ty} {b}, {scaled}");
                pool!(self, ty, "add {ty} {sum}, {constant}")
            }
            1 => {
                let left = 1 + self.random.below(width as usize - 1) as i128;
                let high = define!(self, "shl {ty} {a}, {}", splat(ty, left));
                let source = if self.random.one_in(4) { &b } else { &a };
                let low = define!(self, "lshr {ty} {source}, {}", splat(ty, i128::from(width) - left));
                pool!(self, ty, "or {ty} {high}, {low}")
            }
            2 | 3 => {
                let op = self.random.pick(&["and", "and", "add", "sub", "xor", "or"]);
                let result = pool!(self, ty, "{op} {ty} {a}, {}", self.random.pick(&[&b, &constant]));
                let other = self.random.pick(&[splat(ty, 0), splat(ty, 0), splat(ty, -1), a]);
                pool!(self, truth, "icmp {predicate} {ty} {result}, {other}")
            }
            4 => {
                let condition = define!(self, "icmp {predicate} {ty} {a}, {b}");
                pool!(self, ty, "select {truth} {condition}, {ty} {a}, {ty} {b}")
            }
            5 => {
                let (count, back) = (self.count(ty), self.random.pick(&["lshr", "ashr"]));
                let raised = define!(self, "shl {ty} {a}, {count}");
                pool!(self, ty, "{back} {ty} {raised}, {count}")
            }
            _ => {
                let condition = define!(self, "icmp {predicate} {ty} {a}, {constant}");
                let mask = define!(self, "{} {truth} {condition} to {ty}", self.random.pick(&["zext", "sext"]));
                pool!(self, ty, "{} {ty} {b}, {mask}", self.random.pick(&["add", "sub", "and"]))
            }
        };
    }

    /// Instructions with flags that hold.
    pub fn promise(&mut self) {
        let ty = self.integer_type(4);
        let (a, b) = (self.variable(ty), self.variable(ty));
        let (prepare, op) = self.random.pick(&[
            (["lshr", "lshr"], "add nuw"),
            (["ashr", "ashr"], "add nsw"),
            (["ashr", "ashr"], "sub nsw"),
            (["shl", "and"], "or disjoint"),
            (["shl", "and"], "lshr exact"),
            (["shl", "and"], "ashr exact"),
            (["lshr", "and"], "shl nuw"),
            (["ashr", "and"], "shl nsw"),
        ]);
        let a = define!(self, "{} {ty} {a}, {}", prepare[0], splat(ty, 1));
        let b = define!(self, "{} {ty} {b}, {}", prepare[1], splat(ty, 1));
        if prepare[0] == "shl" && self.unit.has(Feature::Division) && self.random.one_in(2) {
            pool!(self, ty, "{} exact {ty} {a}, {}", self.random.pick(&["sdiv", "udiv"]), splat(ty, 2));
        }
        let result = define!(self, "{op} {ty} {a}, {b}");
        match self.random.below(3) {
            0 => _ = pool!(self, ty, "freeze {ty} {result}"),
            1 if ty == Type::I32 => _ = self.cast(&result, ty, Type::I64),
            _ => self.offer(result, ty),
        }
    }

    /// The text of a comparison of two values of type `ty`.
    pub fn comparison(&mut self, ty: Type) -> String {
        let (a, b) = self.operands(ty);
        if ty.scalar().is_float() {
            format!("fcmp {} {ty} {a}, {b}", self.random.pick(FloatPredicate::ALL).name())
        } else {
            format!("icmp {} {ty} {a}, {b}", self.random.pick(IntPredicate::ALL).name())
        }
    }

    pub fn scalar_comparison(&mut self) -> String {
        let ty = self.type_where(|ty| !ty.is_vector() && ty != Type::I1).unwrap_or(Type::I32);
        self.comparison(ty)
    }

    pub fn compare(&mut self, allow_vector: bool) -> String {
        let ty = self.any_type();
        if ty.is_vector() && allow_vector {
            return pool!(self, ty.with_scalar(Type::I1), "{}", self.comparison(ty));
        }
        pool!(self, Type::I1, "{}", self.scalar_comparison())
    }

    pub fn select(&mut self) {
        let ty = if self.random.one_in(12) { Type::Ptr } else { self.any_type() };
        let (a, b) = (self.operand_with(ty, 4), self.operand_with(ty, 4));
        let (truth, condition) = match self.random.below(4) {
            0 => (Type::I1, self.variable(Type::I1)),
            1 | 2 if ty.is_vector() => (ty.with_scalar(Type::I1), define!(self, "{}", self.comparison(ty))),
            _ => (Type::I1, define!(self, "{}", self.scalar_comparison())),
        };
        pool!(self, ty, "select {truth} {condition}, {ty} {a}, {ty} {b}");
    }

    pub fn convert(&mut self) {
        let from = self.any_type();
        let common = |ty: Type| matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Float | Type::Double);
        let to = match self.random.one_in(3) {
            true => Type::Int(self.random.pick(&[8, 16, 32, 64])),
            false => self.random.pick(&self.unit.palette).scalar(),
        };
        let to = if from.is_vector() && !common(to) { Type::I32 } else { to };
        let value = self.operand_with(from, 20);
        self.cast(&value, from, from.with_scalar(to));
    }

    /// Converts `value`, lane by lane. The result is the newest value of the pool.
    pub fn cast(&mut self, value: &str, from: Type, to: Type) -> String {
        let grows = to.bits() > from.bits();
        let op = match (from.scalar().is_float(), to.scalar().is_float()) {
            _ if from == to => return pool!(self, to, "freeze {from} {value}"),
            // LLVM 19 gets these wrong past 128 bits, unless the float is a `double` and nothing saturates.
            (true, false) | (false, true)
                if from.bits().max(to.bits()) > 128 && !to.is_vector() && ![from, to].contains(&Type::Double) =>
            {
                let value = self.cast(value, from, Type::Double);
                return self.cast(&value, Type::Double, to);
            }
            (true, false) => return self.float_to_integer(value, from, to),
            (true, true) if grows => "fpext",
            (true, true) => "fptrunc",
            (false, true) => self.random.pick(&["sitofp", "uitofp"]),
            (false, false) if grows => self.random.pick(&["sext", "zext"]),
            (false, false) => "trunc",
        };
        pool!(self, to, "{op} {from} {value} to {to}")
    }

    pub fn reinterpret(&mut self) {
        let from = self.any_type();
        let mut choices = vec![Type::I8, Type::I16, Type::I32, Type::I64];
        choices.extend(self.unit.palette.iter().filter(|&&ty| ty != Type::Fp80));
        choices.retain(|&to| to != from && to.bits() == from.bits());
        let Some(&to) = choices.get(self.random.below(choices.len())) else { return self.convert() };
        let value = self.variable(from);
        let value = self.without_nan(&value, from);
        let result = define!(self, "bitcast {from} {value} to {to}");
        let result = self.without_nan(&result, to);
        self.offer(result, to);
    }

    pub fn integer_intrinsic(&mut self) {
        let ty = self.integer_type(2);
        let ((a, b), truth) = (self.operands(ty), ty.with_scalar(Type::I1));
        let sign = self.random.pick(&["s", "u"]);
        let result = match self.random.below(16) {
            0..3 => {
                let name = format!("{sign}{}", self.random.pick(&["min", "max", "add.sat", "sub.sat"]));
                self.uniform_intrinsic(&name, ty, &[&a, &b])
            }
            3 => self.intrinsic(&format!("{sign}cmp"), &[ty, ty], ty, &[(ty, &a), (ty, &b)]),
            4 => self.intrinsic("abs", &[ty], ty, &[(ty, &a), (Type::I1, "false")]),
            5..8 => {
                let (name, flag) = (self.random.pick(&["ctlz", "cttz"]), self.random.pick(&["false", "true"]));
                let count = self.intrinsic(name, &[ty], ty, &[(ty, &a), (Type::I1, flag)]);
                if flag == "false" {
                    return self.offer(count, ty);
                }
                let zero = define!(self, "icmp eq {ty} {a}, {}", splat(ty, 0));
                define!(self, "select {truth} {zero}, {ty} {b}, {ty} {count}")
            }
            8 if ty.scalar().bits().is_multiple_of(16) => self.uniform_intrinsic("bswap", ty, &[&a]),
            8 | 9 => {
                let name = self.random.pick(&["ctpop", "bitreverse"]);
                self.uniform_intrinsic(name, ty, &[&a])
            }
            10..13 => {
                let (name, low) = (self.random.pick(&["fshl", "fshr"]), self.random.pick(&[&a, &b]));
                let count = self.operand_with(ty, 2);
                self.uniform_intrinsic(name, ty, &[&a, low, &count])
            }
            _ => {
                let name = format!("{sign}{}.with.overflow", self.random.pick(&["add", "sub", "mul"]));
                let pair_type = format!("{{ {ty}, {truth} }}");
                let pair = self.intrinsic(&name, &[ty], &pair_type, &[(ty, &a), (ty, &b)]);
                pool!(self, truth, "extractvalue {pair_type} {pair}, 1");
                define!(self, "extractvalue {pair_type} {pair}, 0")
            }
        };
        self.offer(result, ty);
    }
}
