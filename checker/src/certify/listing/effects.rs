//! An instruction's real reads and writes are those that link 1 assumed.
//!
//! Reads and writes are matched with operands by what the machine function says (an argument, a `reuse`, a fixed
//! register), never by where the solution happens to put them. So it means the same under every solution.

use regcert_model::x64::reg::{RCX, RSP, bit};
use regcert_model::x64::{Address, Anchor, Arg, Instr, Op, Size, Virtual};
use regcert_model::{Class, Constraint, Loc, Reg};

use super::forms::{Form, Implicit, Touch};
use super::places::name;
use super::{Builder, Site, demand};
use crate::certify::abi;
use crate::certify::fault::{Checked, ensure, reject};
use crate::certify::shape::has_signed_immediate;

/// One instruction under examination.
struct Examination<'a> {
    site: Site<'a>,
    real: &'a Instr<Reg>,
    form: &'a Form,
    /// The registers that link 1 took to be destroyed.
    clobbered: u32,
    /// How many low bytes of what it computes are kept.
    result_bytes: u32,
    /// The results, by position, that it has not yet been seen to write.
    unwritten: u32,
    /// The registers that it writes.
    written: u32,
    /// Whether junk above the type of an input can reach the flags.
    flags_are_junk: bool,
}

impl Builder<'_> {
    /// Emits an instruction that is no transfer of control.
    pub(super) fn ordinary(&mut self, site: Site<'_>) -> Checked {
        self.checked(site).map(drop)
    }

    /// The registers that link 1 took `site` to destroy.
    #[inline]
    pub(super) fn clobbered(&self, site: Site<'_>) -> u32 {
        site.clobbers.map_or(0, |entry| {
            let clobbers = &self.problem.clobbers[entry as usize];
            let of_class = |class| u32::from(clobbers.regs.mask(class) as u16);
            let listed = of_class(Class::Int) | of_class(Class::Float) << 16;
            if clobbers.caller_saved { listed | abi::volatile(self.abi) } else { listed }
        })
    }

    /// As `ordinary`, and says whether the instruction reads or writes a flag.
    pub(super) fn checked(&mut self, site: Site<'_>) -> Checked<bool> {
        ensure!(site.operands.len() <= 32, "effects", "no instruction has so many operands");
        let (mut unwritten, mut result_bytes) = (0, 0);
        for (position, operand) in site.operands.iter().enumerate().filter(|(_, operand)| operand.role.writes()) {
            unwritten |= 1 << position;
            result_bytes = result_bytes.max(operand.ty.bytes());
        }
        if let Arg::Mem(size) | Arg::Reg(Virtual::StackPointer, size) = site.code.args[0] {
            result_bytes = result_bytes.max(size.bytes());
        }
        let address_bytes = match (site.code.op, site.code.args[0]) {
            (Op::Lea, Arg::Reg(_, size)) => result_bytes.min(size.bytes()),
            _ => 8,
        };
        let real = self.resolve(site, address_bytes)?;
        let clobbered = self.clobbered(site);
        let Some(form) = self.kept.forms.get(&real) else { reject!("effects", "x86-64 has no instruction `{real}`") };
        let mut examination = Examination {
            site,
            real: &real,
            form,
            clobbered,
            result_bytes,
            unwritten,
            written: 0,
            flags_are_junk: false,
        };
        examination.run().map_err(|finding| super::noted(finding, format!("the real instruction is `{real}`")))?;

        let Examination { written, flags_are_junk, .. } = examination;
        let Form { args, flags_read, flags_set, flags_spoiled, feature, .. } = *form;
        feature.into_iter().for_each(|feature| self.kept.features.set(feature, true));
        self.overwrite(written)?;
        if real.args.iter().any(|arg| matches!(arg, Arg::Mem(_))) || self.function.frame_pointer {
            self.check_memory(site, &real, args)?;
        }
        self.flags.read(flags_read)?;
        self.flags.write(flags_set, if flags_are_junk { flags_set | flags_spoiled } else { flags_spoiled });
        self.emit(real);
        Ok(flags_read | flags_set | flags_spoiled != 0)
    }

    /// `site` with its real registers and address. The registers of the address must hold `significant` bytes.
    #[inline]
    pub(super) fn resolve(&self, site: Site<'_>, significant: u32) -> Checked<Instr<Reg>> {
        let code = site.code;
        let mut real = Instr::new(code.op, &[]);
        (real.cond, real.access) = (code.cond, code.access);
        let mut addresses = 0;
        let mut set_address = |real: &mut Instr<Reg>, address: Address<Reg>| {
            real.address = address;
            addresses += 1;
        };
        for (position, &arg) in code.args.iter().enumerate() {
            real.args[position] = match arg {
                Arg::None => Arg::None,
                Arg::St(number) => Arg::St(number),
                Arg::Imm => {
                    real.imm = code.imm;
                    Arg::Imm
                }
                Arg::Mem(size) => {
                    set_address(&mut real, self.address(site, significant)?);
                    Arg::Mem(size)
                }
                Arg::Reg(register, size) => match site.operand(register)?.map(|operand| site.locations[operand]) {
                    None => Arg::Reg(self.stack_pointer()?, size),
                    Some(Loc::Reg(register)) => Arg::Reg(self.value_register(register)?, size),
                    Some(Loc::Slot(slot)) => {
                        set_address(&mut real, self.slot_address(slot, size.bytes())?);
                        Arg::Mem(size)
                    }
                    Some(Loc::None) => reject!("effects", "argument {position} is nowhere"),
                },
                _ => reject!("effects", "argument {position} cannot be {arg:?}"),
            };
        }
        ensure!(addresses <= 1, "effects", "two of its arguments are in memory");
        Ok(real)
    }

    /// Checks the argument that is in memory, or is `rsp`.
    #[inline]
    fn check_memory(&mut self, site: Site<'_>, real: &Instr<Reg>, touches: [Touch; 3]) -> Checked {
        for ((&arg, &real_arg), &touch) in site.code.args.iter().zip(&real.args).zip(&touches) {
            match (arg, real_arg) {
                (Arg::Mem(_), _) if real.op == Op::Lea => {
                    let is_plain =
                        !matches!(real.address.anchor, Anchor::Thread | Anchor::Got(_) | Anchor::ThreadOffset(_));
                    ensure!(is_plain, "effects", "`lea` cannot take the address of {:?}", real.address.anchor);
                }
                (Arg::Mem(size), _) => self.access(&site.code.address, size.bytes(), touch)?,
                (Arg::Reg(Virtual::Operand(operand), size), Arg::Mem(_)) => {
                    let location = site.locations[usize::from(operand)];
                    let may_fault = size == Size::Xmmword && real.op != Op::Movups;
                    let is_aligned = matches!(location, Loc::Slot(slot) if self.is_vector_aligned(slot));
                    ensure!(!may_fault || is_aligned, "frame", "`{real}` needs {} aligned", name(location));
                    self.touch(location, size.bytes(), touch.reads, touch.writes)?;
                }
                (Arg::Reg(Virtual::StackPointer, _), _) if touch.writes => {
                    ensure!(self.kept.outgoing.is_empty(), "frame", "it moves rsp away from a filled outgoing slot");
                    let rounds =
                        (real.op, real.args[0], real.args[1]) == (Op::And, Arg::Reg(RSP, Size::Qword), Arg::Imm);
                    self.kept.stack_rounding = if rounds { 1 << real.imm.trailing_zeros().min(63) } else { 0 };
                    self.kept.strays |= rounds;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Examination<'_> {
    #[inline]
    fn run(&mut self) -> Checked {
        let (code, form) = (self.site.code, self.form);
        // With a count above 16 the result is undefined, and processors differ.
        let is_narrow = matches!(code.args[1], Arg::Reg(_, Size::Word)) && matches!(code.op, Op::Shld | Op::Shrd);
        ensure!(!is_narrow, "effects", "a double shift of 16 bits has no defined result for some counts");
        let is_idiom = demand::cancels_out(code.op) && code.args[0] == code.args[1];
        for (position, (arg, touch)) in code.args.iter().zip(&form.args).enumerate() {
            match *arg {
                Arg::Reg(Virtual::Operand(operand), size) => {
                    let operand = usize::from(operand);
                    if let Arg::Reg(register, _) = self.real.args[position] {
                        let agrees = (register.class() == Class::Int) == self.site.operands[operand].ty.is_int();
                        ensure!(
                            agrees,
                            "effects",
                            "the type of operand {operand} is of another class than its register"
                        );
                    } else {
                        self.slot_means_the_same(position, size)?;
                    }
                    if touch.reads && !is_idiom {
                        self.read(position, operand, size)?;
                    }
                    if touch.writes {
                        self.write(operand, size, touch.conditional)?;
                    }
                }
                Arg::Imm => self.immediate_fits()?,
                _ => {}
            }
        }
        if let Some(position) = form.count_in_cl {
            ensure!(self.real.args[position] == Arg::Reg(RCX, Size::Byte), "effects", "the count must be in cl");
        }
        let explicit = self.written;
        for &implicit in &form.implicit {
            self.implicit(implicit, explicit)?;
        }
        ensure!(self.unwritten == 0, "effects", "it does not write operand {}", self.unwritten.trailing_zeros());
        Ok(())
    }

    /// A few instructions do something else with memory than with a register.
    fn slot_means_the_same(&self, position: usize, size: Size) -> Checked {
        let differs = match (self.real.op, position) {
            (Op::Bt | Op::Bts | Op::Btr | Op::Btc, 0) => self.real.args[1] != Arg::Imm,
            (Op::Movss | Op::Movsd, 1) => self.result_bytes > size.bytes(),
            (op, _) => op == Op::Lea,
        };
        ensure!(!differs, "effects", "argument {position} is in a slot, which changes what the instruction does");
        Ok(())
    }

    fn immediate_fits(&self) -> Checked {
        let Instr { op, args, imm, .. } = *self.real;
        let fits = match args[0] {
            _ if !has_signed_immediate(op) => u8::try_from(imm).is_ok(),
            Arg::Reg(_, Size::Qword) if op == Op::Mov => true,
            Arg::Reg(_, Size::Byte) | Arg::Mem(Size::Byte) => i8::try_from(imm).is_ok(),
            Arg::Reg(_, Size::Word) | Arg::Mem(Size::Word) => i16::try_from(imm).is_ok(),
            _ => i32::try_from(imm).is_ok(),
        };
        ensure!(fits, "effects", "the immediate {imm} does not fit the instruction");
        Ok(())
    }

    /// The argument at `position`, which names `operand`, is read.
    #[inline]
    fn read(&mut self, position: usize, operand: usize, size: Size) -> Checked {
        let declared = self.site.operands[operand];
        let held = if declared.role.writes() { 0 } else { declared.ty.bytes() };
        let is_integer = declared.ty.is_int();
        if held >= if is_integer { size.bytes() } else { 16 } {
            return Ok(());
        }
        let needed = |result| match is_integer {
            true => demand::of_integer(self.real, position, size.bytes(), result),
            false => demand::of_vector(self.real, position, self.form.source_bytes, result),
        };
        let bytes = needed(self.result_bytes);
        ensure!(bytes <= held, "effects", "it depends on {bytes} bytes of operand {operand}, which supplies {held}");
        self.flags_are_junk |= needed(demand::EVERYTHING) > held;
        Ok(())
    }

    /// An argument that names `operand` is written.
    fn write(&mut self, operand: usize, size: Size, conditional: bool) -> Checked {
        let Site { operands, locations, .. } = self.site;
        let (declared, location) = (operands[operand], locations[operand]);
        let mask = if let Loc::Reg(register) = location { bit(register) } else { 0 };
        ensure!(self.written & mask == 0, "effects", "it writes {} twice", name(location));
        self.written |= mask;

        let is_same_place = |other: Loc| match (other, location) {
            (Loc::Slot(other), Loc::Slot(slot)) => {
                (other.area, other.offset) == (slot.area, slot.offset) && u32::from(other.size) >= size.bytes()
            }
            _ => other == location,
        };
        let is_tied = |&other: &usize| {
            let constraint = operands[other].constraint;
            let shares_register = matches!(constraint, Constraint::Fixed(_)) && constraint == declared.constraint;
            let shares = other == operand || constraint == Constraint::Reuse(operand as u16) || shares_register;
            operands[other].role.writes() && shares && is_same_place(locations[other])
        };
        let Some(result) = (0..operands.len()).find(is_tied) else {
            ensure!(self.clobbered & mask != 0, "effects", "it overwrites operand {operand}, which is only an input");
            return Ok(());
        };
        let size = size.bytes();
        let defined = match location {
            Loc::Reg(register) if register.class() != Class::Int => 16,
            Loc::Reg(_) if size == 4 && !conditional => 8,
            _ => size,
        };
        // What it leaves alone is right only if an input was there. Only 8 and 16 bits merge alike in any place.
        let kept = if declared.role.writes() { 0 } else { declared.ty.bytes() };
        let valid = match (conditional, size < 4) {
            (false, false) => defined,
            (false, true) => defined.max(kept),
            (true, _) => defined.min(kept),
        };
        self.define(result, valid)
    }

    #[inline]
    fn define(&mut self, result: usize, valid: u32) -> Checked {
        let bytes = self.site.operands[result].ty.bytes();
        ensure!(bytes <= valid, "effects", "operand {result} has {bytes} bytes, of which it defines {valid}");
        self.unwritten &= !(1 << result);
        Ok(())
    }

    /// `explicit` is the registers that its arguments write.
    fn implicit(&mut self, Implicit { reg, bytes, touch }: Implicit, explicit: u32) -> Checked {
        let operands = self.site.operands;
        let is_fixed =
            |position: usize| operands.get(position).is_some_and(|it| it.constraint == Constraint::Fixed(reg));
        let inputs = (0..operands.len()).filter(|&position| !operands[position].role.writes() && is_fixed(position));
        let held = inputs.map(|position| operands[position].ty.bytes()).max().unwrap_or(0);
        let name = || name(Loc::Reg(reg));
        ensure!(!touch.reads || held >= bytes, "effects", "it reads {bytes} bytes of {}, but lists {held}", name());
        if !touch.writes {
            return Ok(());
        }
        ensure!(explicit & bit(reg) == 0, "effects", "it writes {} twice", name());
        self.written |= bit(reg);
        let is_result = |&position: &usize| {
            let reuses = matches!(operands[position].constraint, Constraint::Reuse(input) if is_fixed(input.into()));
            operands[position].role.writes() && (is_fixed(position) || reuses)
        };
        match (0..operands.len()).find(is_result) {
            // A write that may not happen does not clear the upper half.
            Some(result) if touch.conditional => self.define(result, held.min(self.form.source_bytes)),
            Some(result) => self.define(result, bytes),
            None if self.clobbered & bit(reg) != 0 => Ok(()),
            None => reject!("effects", "it writes {}, which is neither a result nor a clobber", name()),
        }
    }
}
