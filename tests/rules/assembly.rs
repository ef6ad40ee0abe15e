//! Listings as one line of Intel syntax.
//!
//! `;` parts instructions and `|` blocks. A jump names a block by number. `call` and `ret` list the registers that they
//! read, and a call destroys what System V lets it. `volatile` and `lock` are prefixes.

use regcert_model::x64::{Access, Address, Anchor, Arg, Boundary, Cond, Instr, Listing, ListingBlock, Op, Size, reg};
use regcert_model::{Class, Reg, Span};

const CALLER_SAVED: u32 = 0xffff_0fc7;

pub fn registers() -> impl Iterator<Item = Reg> {
    [Class::Int, Class::Float].into_iter().flat_map(|class| (0..16).map(move |number| Reg::new(class, number)))
}

fn register(name: &str) -> Option<(Reg, Size)> {
    let mut all = registers().flat_map(|register| Size::ALL.into_iter().rev().map(move |size| (register, size)));
    all.find(|&(register, size)| reg::name(register, size) == Some(name))
}

fn number(text: &str) -> i64 {
    let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16));
    value.unwrap_or_else(|_| panic!("`{text}` is no operand"))
}

fn address(text: &str) -> Address<Reg> {
    let mut address = Address::NONE;
    for term in text.replace('-', "+-").split('+') {
        let (name, scale) = term.split_once('*').unwrap_or((term, "1"));
        match (name, register(name)) {
            ("Symbol(0)", _) => address.anchor = Anchor::Symbol(0),
            ("Got(0)", _) => address.anchor = Anchor::Got(0),
            ("Thread", _) => address.anchor = Anchor::Thread,
            (_, None) => address.displacement = number(term) as i32,
            (_, Some((base, _))) if name == term && address.base.is_none() => address.base = Some(base),
            (_, Some((index, _))) => (address.index, address.scale) = (Some(index), number(scale) as u8),
        }
    }
    address
}

fn mnemonic(name: &str) -> Instr<Reg> {
    let mut conditional = [Op::Jcc, Op::Setcc, Op::Cmovcc].into_iter().flat_map(|op| Cond::ALL.map(|cond| (op, cond)));
    match conditional.find(|(op, cond)| op.name().replace("cc", cond.name()) == name) {
        Some((op, cond)) => Instr::new(op, &[]).with_cond(cond),
        None => Instr::new(Op::from_name(name).unwrap_or_else(|| panic!("`{name}` is no mnemonic")), &[]),
    }
}

pub fn instruction(text: &str, boundaries: &mut Vec<Boundary>) -> Instr<Reg> {
    let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
    if let "volatile" | "lock" = name {
        let mut instr = instruction(rest, boundaries);
        instr.access = if name == "lock" { Access::Locked } else { Access::Volatile };
        return instr;
    }
    let mut instr = mnemonic(name);
    let operands = rest.split(", ").filter(|operand| !operand.is_empty());
    if matches!(instr.op, Op::Call | Op::Ret) {
        let reads = operands.map(|name| reg::bit(register(name).unwrap().0)).sum();
        instr.boundary = boundaries.len() as u32;
        boundaries.push(Boundary { reads, writes: if instr.op == Op::Call { CALLER_SAVED } else { 0 } });
        return instr;
    }
    for (position, operand) in operands.enumerate() {
        instr.args[position] = if let Some((size, inside)) = operand.split_once('[') {
            instr.address = address(inside.trim_end_matches(']'));
            let first = if let Arg::Reg(_, size) = instr.args[0] { size } else { Size::Qword };
            Arg::Mem(Size::ALL.into_iter().find(|own| own.name() == size.trim()).unwrap_or(first))
        } else if let Some((register, size)) = register(operand) {
            Arg::Reg(register, size)
        } else if matches!(instr.op, Op::Jcc | Op::Jmp) {
            instr.address.anchor = Anchor::Label(number(operand) as u32);
            Arg::Target
        } else {
            instr.imm = number(operand);
            Arg::Imm
        };
    }
    instr
}

/// Appends a block, with the successors that its jumps imply.
pub fn push_block(listing: &mut Listing, code: &[Instr<Reg>]) {
    let (first, first_successor) = (listing.code.len(), listing.successors.len());
    listing.code.extend(code);
    for instr in code {
        if let Anchor::Label(target) = instr.address.anchor {
            listing.successors.push(target);
        }
    }
    if !code.last().is_some_and(|last| matches!(last.op, Op::Jmp | Op::Ret)) {
        listing.successors.push(listing.blocks.len() as u32 + 1);
    }
    let successors = Span::new(first_successor, listing.successors.len());
    listing.blocks.push(ListingBlock { code: Span::new(first, listing.code.len()), successors });
}

pub fn parse(line: &str) -> Listing {
    let mut listing = Listing::default();
    for block in line.split('|') {
        let texts = block.split(';').map(str::trim).filter(|text| !text.is_empty());
        let code: Vec<_> = texts.map(|text| instruction(text, &mut listing.boundaries)).collect();
        push_block(&mut listing, &code);
    }
    listing
}

pub fn print(listing: &Listing) -> String {
    let text = |instr: &Instr<Reg>| match instr.op {
        Op::Call | Op::Ret => {
            let reads =
                registers().filter(|&each| listing.boundaries[instr.boundary as usize].reads & reg::bit(each) != 0);
            let names: Vec<_> = reads.filter_map(|each| reg::name(each, Size::Qword)).collect();
            format!("{instr} {}", names.join(", ")).trim_end().to_owned()
        }
        Op::Jcc | Op::Jmp => instr.to_string().replace("Label(", "").replace(')', ""),
        _ if instr.access == Access::Volatile => format!("volatile {instr}"),
        _ => instr.to_string(),
    };
    let block = |block: &ListingBlock| listing.code[block.code.range()].iter().map(text).collect::<Vec<_>>().join("; ");
    listing.blocks.iter().map(block).collect::<Vec<_>>().join(" | ")
}
