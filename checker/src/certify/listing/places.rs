//! From locations and anchors to real registers and addresses.
//!
//! Link 1 knows slots, but not the memory that instructions address for themselves, nor that a call or a move of `rsp`
//! disturbs the outgoing area. So the two are kept apart here: an incoming slot lies in the word of a value parameter,
//! which the code does not address; and an outgoing slot is filled only for the next call of its block.

use regcert_model::x64::reg::{self, RBP, RSP, bit};
use regcert_model::x64::{Address, Anchor, Size, Stage, Virtual};
use regcert_model::{Area, Class, Loc, Reg, Slot};

use super::forms::Touch;
use super::frame::near;
use super::{Builder, Site};
use crate::certify::abi;
use crate::certify::fault::{Checked, ensure, reject};

/// A location as the `.ra` format writes it.
pub(super) fn name(location: Loc) -> String {
    match location {
        Loc::None => "none".to_owned(),
        Loc::Reg(register) => reg::name(register, Size::Qword).map_or_else(|| format!("{register:?}"), str::to_owned),
        Loc::Slot(Slot { area, offset, size }) => format!("{area:?}[{offset}:{size}]").to_lowercase(),
    }
}

/// The first `count` bytes of `slot`, as offsets in its area.
pub(super) fn bytes_of(slot: Slot, count: u32) -> std::ops::Range<u64> {
    slot.offset.into()..u64::from(slot.offset) + u64::from(count)
}

impl Site<'_> {
    /// The position of the operand that `register` names, unless that is `rsp`.
    #[inline]
    pub(super) fn operand(&self, register: Virtual) -> Checked<Option<usize>> {
        match register {
            Virtual::Operand(position) if usize::from(position) < self.operands.len() => Ok(Some(position.into())),
            Virtual::StackPointer => Ok(None),
            _ => reject!("effects", "the instruction has no {register:?}"),
        }
    }
}

impl Builder<'_> {
    /// `register`, if a value may be in it.
    #[inline]
    pub(super) fn value_register(&self, register: Reg) -> Checked<Reg> {
        let exists = register.number() < 16 && register.class() != Class::Vector;
        let holds_frame = register == RSP || (register == RBP && self.function.frame_pointer);
        ensure!(exists && !holds_frame, "effects", "no value can be in {}", name(Loc::Reg(register)));
        Ok(register)
    }

    /// `rsp`, if the current piece may name it.
    pub(super) fn stack_pointer(&self) -> Checked<Reg> {
        ensure!(self.function.frame_pointer, "frame", "it names rsp in a function with no frame pointer");
        self.needs_frame().map(|()| RSP)
    }

    #[inline]
    pub(super) fn needs_frame(&self) -> Checked {
        ensure!(self.stage != Stage::Bare, "frame", "it needs the frame, but stands before the prologue");
        Ok(())
    }

    /// Checks that the current piece may write the registers in `mask`.
    #[inline]
    pub(super) fn overwrite(&self, mask: u32) -> Checked {
        let bad = mask & self.untouchable;
        ensure!(bad == 0, "callee-saved", "it writes {}, which has not been saved here", abi::first_name(bad));
        Ok(())
    }

    /// The address for an access to the first `bytes` of `slot`.
    pub(super) fn slot_address(&self, slot: Slot, bytes: u32) -> Checked<Address<Reg>> {
        let name = || name(Loc::Slot(slot));
        ensure!(bytes <= slot.size.into(), "effects", "it touches {bytes} bytes at {}", name());
        let extent = bytes_of(slot, slot.size.into());
        let (is_inside, address) = match slot.area {
            Area::Stack => {
                self.needs_frame()?;
                let offset = i64::from(self.frame.spills) + i64::from(slot.offset);
                (extent.end <= self.geometry.spill_bytes, self.stack_address(offset))
            }
            Area::Incoming => (self.placements[0].values_cover(extent), self.stack_address(slot.offset.into())),
            Area::Outgoing => {
                self.needs_frame()?;
                (extent.end <= self.function.outgoing.into(), near(RSP, slot.offset.into()))
            }
        };
        ensure!(is_inside, "frame", "{} lies outside the bytes that its area has for values", name());
        address
    }

    /// Whether `slot` starts at a multiple of 16.
    pub(super) fn is_vector_aligned(&self, slot: Slot) -> bool {
        let area = if slot.area == Area::Stack { self.frame.spills } else { 0 };
        (i64::from(area) + i64::from(slot.offset)) % 16 == 0
    }

    /// Accounts for an access to `bytes` bytes of `location`.
    #[inline]
    pub(super) fn touch(&mut self, location: Loc, bytes: u32, reads: bool, writes: bool) -> Checked {
        match location {
            Loc::Reg(register) if writes => self.overwrite(bit(register))?,
            Loc::Slot(slot) if slot.area == Area::Outgoing => {
                let is_filled = bytes_of(slot, bytes).all(|byte| self.kept.outgoing.contains(&byte));
                ensure!(!reads || is_filled, "frame", "it reads {}, which may not have lasted", name(location));
                self.kept.outgoing.extend(bytes_of(slot, bytes));
            }
            _ => {}
        }
        Ok(())
    }

    /// The real form of the address that `site` names, whose registers must hold `significant` bytes each.
    pub(super) fn address(&self, site: Site<'_>, significant: u32) -> Checked<Address<Reg>> {
        let Address { anchor, base, index, scale, displacement } = site.code.address;
        let base = base.map(|base| self.address_register(site, base, significant)).transpose()?;
        let index = index.map(|index| self.address_register(site, index, significant)).transpose()?;
        let is_encodable = index != Some(RSP) && (scale == 1 || index.is_some() && matches!(scale, 2 | 4 | 8));
        ensure!(is_encodable, "effects", "no address has that index and scale");

        let function = self.function;
        let displaced = |offset: i32| i64::from(offset) + i64::from(displacement);
        let (entry, entries) = match anchor {
            Anchor::None | Anchor::Thread => return Ok(Address { anchor, base, index, scale, displacement }),
            Anchor::Object(_) | Anchor::Incoming | Anchor::Outgoing => {
                ensure!(base.is_none(), "effects", "an address in the frame has no base register");
                if anchor != Anchor::Incoming || displacement < -8 {
                    self.needs_frame()?;
                }
                let start = match anchor {
                    Anchor::Object(object) => match self.frame.objects.get(object as usize) {
                        Some(&offset) => self.stack_address(displaced(offset)),
                        None => reject!("frame", "the function has no {anchor:?}"),
                    },
                    Anchor::Incoming => self.stack_address(displacement.into()),
                    _ => near(RSP, displacement.into()),
                };
                return Ok(Address { index, scale, ..start? });
            }
            Anchor::Symbol(entry) | Anchor::Got(entry) | Anchor::ThreadOffset(entry) => (entry, function.symbols.len()),
            Anchor::Constant(entry) => (entry, function.constants.len()),
            Anchor::Table(entry) => (entry, function.tables.len()),
            _ => reject!("effects", "{anchor:?} cannot stand in a machine function"),
        };
        ensure!((entry as usize) < entries, "effects", "the function has no {anchor:?}");
        ensure!(base.is_none() && index.is_none(), "effects", "an address relative to rip has no register");
        Ok(Address::at(anchor, displacement))
    }

    #[inline]
    fn address_register(&self, site: Site<'_>, register: Virtual, significant: u32) -> Checked<Reg> {
        let Some(position) = site.operand(register)? else { return self.stack_pointer() };
        let operand = site.operands[position];
        let is_read = !operand.role.writes() && operand.ty.is_int() && operand.ty.bytes() >= significant;
        ensure!(is_read, "effects", "the address needs {significant} bytes of operand {position} as an input");
        match site.locations[position] {
            Loc::Reg(register) if register.class() == Class::Int => self.value_register(register),
            other => reject!("effects", "operand {position} is part of an address, but is in {}", name(other)),
        }
    }

    /// Checks an access to `bytes` bytes at an address that the machine function names.
    pub(super) fn access(&mut self, address: &Address<Virtual>, bytes: u32, touch: Touch) -> Checked {
        let (anchor, start) = (address.anchor, i64::from(address.displacement));
        let end = start + i64::from(bytes);
        let is_within = |size: u32| start >= 0 && end <= size.into();
        let is_allowed = match anchor {
            Anchor::Object(entry) if address.index.is_none() => {
                self.kept.strays |= !is_within(self.function.objects[entry as usize].size);
                true
            }
            Anchor::Constant(entry) => !touch.writes && is_within(self.function.constants[entry as usize].size.into()),
            Anchor::Got(_) | Anchor::ThreadOffset(_) => !touch.writes && start == 0 && bytes == 8,
            // The frame's own words may be looked at: the return address, and the caller's frame pointer.
            Anchor::Incoming if start < 0 => {
                let lowest = if self.function.frame_pointer { -16 } else { -8 };
                !touch.writes && start >= lowest && end <= 0
            }
            Anchor::Incoming => !self.placements[0].values_touch(start as u64..end as u64),
            Anchor::Outgoing => {
                is_within(self.function.outgoing) && self.kept.outgoing.range(start as u64..end as u64).next().is_none()
            }
            _ => true,
        };
        ensure!(is_allowed, "frame", "it may not touch bytes {start}..{end} of {anchor:?} in this way");
        Ok(())
    }
}
