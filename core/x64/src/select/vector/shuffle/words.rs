//! Shuffles of words and bytes with SSE2 alone, which can only permute the doublewords, and the words of each half.

use regcert_model::x64::Op;

use super::Picks;
use crate::select::Selection;
use crate::select::draft::Register;

/// For each word of a result, the word of one register that it is; or nothing if any will do.
type Words = [Option<usize>; 8];
/// An instruction, and where it takes each of its four lanes from.
type Step = (Op, [usize; 4]);

const IN_PLACE: [usize; 4] = [0, 1, 2, 3];

/// Gives `item` the first of `slots` that has it or is free, trying `preferred` first.
fn allot<T: Copy + PartialEq>(slots: &mut [Option<T>; 2], item: T, preferred: usize) -> Option<usize> {
    let taken = slots.iter().position(|&slot| slot == Some(item));
    let slot = taken.or_else(|| [preferred, 1 - preferred].into_iter().find(|&slot| slots[slot].is_none()))?;
    slots[slot] = Some(item);
    Some(slot)
}

/// Brings to each half the two doublewords that it needs, and then orders its words.
fn doublewords_first(words: Words) -> Option<[Step; 3]> {
    let (mut doublewords, mut within) = (IN_PLACE, [IN_PLACE; 2]);
    for half in 0..2 {
        let mut slots = [None; 2];
        for (place, word) in (0..4).filter_map(|place| Some((place, words[4 * half + place]?))) {
            let slot = allot(&mut slots, word / 2, word / 2 % 2)?;
            (doublewords[2 * half + slot], within[half][place]) = (word / 2, 2 * slot + word % 2);
        }
    }
    Some([(Op::Pshufd, doublewords), (Op::Pshuflw, within[0]), (Op::Pshufhw, within[1])])
}

/// Makes each doubleword in the half that has its words, and then moves it.
fn words_first(words: Words) -> Option<[Step; 3]> {
    let (mut doublewords, mut within, mut slots) = (IN_PLACE, [IN_PLACE; 2], [[None; 2]; 2]);
    for (place, pair) in words.chunks(2).enumerate() {
        let Some(any) = pair[0].or(pair[1]) else { continue };
        let (half, pair) = (any / 4, [pair[0].unwrap_or(any), pair[1].unwrap_or(any)]);
        let slot = allot(&mut slots[half], pair, place % 2).filter(|_| pair[0] / 4 == pair[1] / 4)?;
        doublewords[place] = 2 * half + slot;
        within[half][2 * slot..][..2].copy_from_slice(&pair);
    }
    let within = within.map(|half| half.map(|word| word % 4));
    Some([(Op::Pshuflw, within[0]), (Op::Pshufhw, within[1]), (Op::Pshufd, doublewords)])
}

fn steps(words: Words) -> Option<Vec<Step>> {
    let plans = [doublewords_first(words), words_first(words)].into_iter().flatten();
    plans.map(|plan| plan.into_iter().filter(|step| step.1 != IN_PLACE).collect()).min_by_key(Vec::len)
}

/// Some bytes of the result that come from one register, by one shuffle of words and one shift.
struct Class {
    input: usize,
    words: Words,
    /// How far they then move up within their words: -1, 0 or 1.
    shift: isize,
    /// A bit for each.
    places: u16,
}

fn classes(picks: Picks) -> Vec<Class> {
    let mut classes: Vec<Class> = Vec::new();
    for (place, byte) in (0..16).filter_map(|place| Some((place, picks.0[place]?))) {
        let (input, word, shift) = (byte / 16, byte % 16 / 2, (place % 2) as isize - (byte % 2) as isize);
        let admits = |class: &Class| {
            (class.input, class.shift) == (input, shift) && class.words[place / 2].is_none_or(|it| it == word)
        };
        let position = classes.iter().position(admits).unwrap_or_else(|| {
            classes.push(Class { input, words: [None; 8], shift, places: 0 });
            classes.len() - 1
        });
        classes[position].words[place / 2] = Some(word);
        classes[position].places |= 1 << place;
    }
    classes
}

impl Selection<'_> {
    /// Moves each class of bytes apart, and joins them.
    pub(super) fn by_classes(&mut self, inputs: [Register; 2], picks: Picks) -> Option<Register> {
        let classes = classes(picks);
        let plans = classes.iter().map(|class| steps(class.words)).collect::<Option<Vec<_>>>()?;
        let needed = classes.iter().fold(0, |needed, class| needed | class.places);
        let (mut shuffled, mut result) = (Vec::new(), None);
        for (class, plan) in classes.iter().zip(&plans) {
            let same = classes.iter().zip(&shuffled).find(|(it, _)| (it.input, it.words) == (class.input, class.words));
            let words = same.map(|(_, &words)| words).unwrap_or_else(|| {
                plan.iter().fold(inputs[class.input], |words, &(op, lanes)| self.permuted_by(op, words, lanes))
            });
            shuffled.push(words);
            let (moved, filled) = match class.shift {
                0 => (words, 0xffff),
                1 => (self.shifted(Op::Psllw, words, 8), 0xaaaa),
                _ => (self.shifted(Op::Psrlw, words, 8), 0x5555),
            };
            let is_apart = filled & needed & !class.places == 0;
            let own = if is_apart { moved } else { self.masked(moved, |byte| class.places >> byte & 1 == 1) };
            result = Some(result.map_or(own, |others| self.combined(Op::Por, others, own)));
        }
        result
    }
}
