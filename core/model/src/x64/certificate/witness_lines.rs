//! The lines of a witness. They follow all the other lines of their function.

use std::fmt::{self, Write};

use super::read::Line;
use super::words::{Parsed, Word, expected, number, numbered};
use super::write::PER_LINE;
use super::{Counted, Counter, Holder, Home, Merge, Variable, Witness};
use crate::{Block, Inst, Value, source};

impl Witness {
    pub(super) fn write(&self, out: &mut String) -> fmt::Result {
        out.push_str("witness ");
        self.abi.write(out)?;
        writeln!(out)?;
        lines("starts", &self.starts, out, |(start, block), out| write!(out, "B{}=b{}", block.0, start.0))?;
        lines("variables", &self.variables, out, |variable, out| match variable.home {
            Home::Promoted => write!(out, "%{}", variable.address.0),
            Home::Object { object, rounding, offset } => {
                write!(out, "%{}={object}:{rounding}:{offset}", variable.address.0)
            }
        })?;
        lines("claims", &self.claims, out, |(value, holder), out| write!(out, "%{}={holder}", value.0))?;
        lines("merges", &self.merges, out, |merge, out| {
            write!(out, "B{}:%{}:{}", merge.block.0, merge.variable.0, merge.bits)?;
            merge.holder.iter().try_for_each(|holder| write!(out, "={holder}"))
        })?;
        lines("counters", &self.counters, out, |counter, out| {
            match counter.counted {
                Counted::Phi(phi, offset) => write!(out, "B{}:%{}+{offset}", counter.block.0, phi.0)?,
                Counted::Parameter(parameter) => write!(out, "B{}:v{}", counter.block.0, parameter.0)?,
            }
            write!(out, "={}", counter.step)?;
            counter.stride.iter().try_for_each(|stride| write!(out, "*v{}", stride.0))
        })?;
        lines("totals", &self.totals, out, |(value, holder), out| write!(out, "%{}={holder}", value.0))?;
        lines("helpers", &self.helpers, out, |inst, out| write!(out, "{}", inst.0))?;
        lines("intrinsics", &self.intrinsics, out, |inst, out| write!(out, "{}", inst.0))?;
        lines("assumes", &self.assumptions, out, |name, out| out.write_str(name))
    }

    pub(super) fn line(&mut self, keyword: &str, line: &mut Line<'_>) -> Parsed<()> {
        loop {
            let word = line.word();
            let (subject, object) = word.split_once('=').map_or((word, None), |(left, right)| (left, Some(right)));
            match (keyword, object) {
                ("starts" | "variables" | "claims" | "merges" | "counters" | "totals", _)
                | ("helpers" | "intrinsics" | "assumes", _)
                    if word.is_empty() =>
                {
                    return Ok(());
                }
                ("starts", Some(start)) => self.starts.push((Block(numbered('b', start)?), block(subject)?)),
                ("variables", _) => self.variables.push(Variable { address: value(subject)?, home: home(object)? }),
                ("claims", Some(held)) => self.claims.push((value(subject)?, holder(held)?)),
                ("merges", _) => {
                    let [at, variable, bits] = fields(subject, "a merge such as `B2:%5:32`")?;
                    let holder = object.map(holder).transpose()?;
                    self.merges.push(Merge {
                        block: block(at)?,
                        variable: value(variable)?,
                        bits: number(bits)?,
                        holder,
                    });
                }
                ("counters", Some(increase)) => self.counters.push(counter(subject, increase)?),
                ("totals", Some(held)) => self.totals.push((value(subject)?, holder(held)?)),
                ("helpers", _) => self.helpers.push(Inst(number(word)?)),
                ("intrinsics", _) => self.intrinsics.push(Inst(number(word)?)),
                ("assumes", _) => self.assumptions.push(word.into()),
                ("starts" | "claims" | "counters" | "totals", None) => {
                    return expected("two names with `=` between them", word);
                }
                _ => return expected("a line of the witness, or `end`", keyword),
            }
        }
    }
}

fn lines<T>(
    keyword: &str,
    items: &[T],
    out: &mut String,
    word: impl Fn(&T, &mut String) -> fmt::Result,
) -> fmt::Result {
    for items in items.chunks(PER_LINE) {
        out.push_str(keyword);
        for item in items {
            out.push(' ');
            word(item, out)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// `v7:32`, with `+OFFSET`, `*STRIDE` and `<ZEROS` where they are not the usual ones.
impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}:{}", self.value.0, self.bits)?;
        if self.offset != 0 {
            write!(f, "+{}", self.offset)?;
        }
        if self.stride != 1 {
            write!(f, "*{}", self.stride)?;
        }
        self.zero_from.iter().try_for_each(|zeros| write!(f, "<{zeros}"))
    }
}

fn holder(word: &str) -> Parsed<Holder> {
    let mut rest = word;
    let mut last = |mark| rest.rsplit_once(mark).map(|(before, after)| (rest = before, after).1);
    let (zeros, stride, offset) = (last('<'), last('*'), last('+'));
    let [name, bits] = fields(rest, "a holder such as `v7:32`")?;
    Ok(Holder {
        value: Value(numbered('v', name)?),
        offset: offset.map_or(Ok(0), number)?,
        bits: number(bits)?,
        stride: stride.map_or(Ok(1), number)?,
        zero_from: zeros.map(number).transpose()?,
    })
}

fn counter(subject: &str, increase: &str) -> Parsed<Counter> {
    let [at, name] = fields(subject, "a counter such as `B2:v7`")?;
    let counted = match name.split_once('+') {
        Some((phi, offset)) => Counted::Phi(value(phi)?, number(offset)?),
        None => Counted::Parameter(Value(numbered('v', name)?)),
    };
    let (step, stride) = increase.split_once('*').map_or((increase, None), |(step, stride)| (step, Some(stride)));
    let stride = stride.map(|stride| numbered('v', stride).map(Value)).transpose()?;
    Ok(Counter { block: block(at)?, counted, step: number(step)?, stride })
}

fn home(word: Option<&str>) -> Parsed<Home> {
    let Some(word) = word else { return Ok(Home::Promoted) };
    let [object, rounding, offset] = fields(word, "an object, a rounding and an offset")?.map(number);
    Ok(Home::Object { object: object?, rounding: rounding?, offset: offset? })
}

fn fields<'a, const N: usize>(word: &'a str, what: &str) -> Parsed<[&'a str; N]> {
    word.split(':').collect::<Vec<_>>().try_into().or_else(|_| expected(what, word))
}

fn value(word: &str) -> Parsed<source::Value> {
    numbered('%', word).map(source::Value)
}

fn block(word: &str) -> Parsed<source::Block> {
    numbered('B', word).map(source::Block)
}
