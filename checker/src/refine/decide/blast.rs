//! What each kind of term means, bit by bit.

use rustc_hash::FxHashMap;

use super::bdd::{Bit, Diagrams, ONE, ZERO};
use super::cone::{Member, position_of};
use crate::refine::term::{Function, Logic, Memory, Node, Shift, Term, Terms};

/// A term's bits, lowest first.
type Word = Vec<Bit>;

/// One bit about which nothing is known. Loads that overlap share theirs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    Of(Term, u32),
    Loaded(Term, Memory, i64),
}

impl Variable {
    pub fn of(terms: &Terms, term: Term, index: u32) -> Self {
        match terms.node(term) {
            Node::Load { base, memory, bit } => Self::Loaded(base, memory, bit + i64::from(index)),
            _ => Self::Of(term, index),
        }
    }
}

pub(super) struct Blaster<'a> {
    terms: &'a Terms,
    pub bdd: Diagrams,
    /// The open terms.
    words: FxHashMap<Term, Word>,
    /// The position of each variable, and its diagram once it has one.
    variables: FxHashMap<Variable, (i32, Option<Bit>)>,
    applications: FxHashMap<(Function, Word, Word, u32), Word>,
    /// Each bit of a product, with a number of its own: by the number of the bit below, and the factors' bits there.
    products: FxHashMap<(usize, Bit, Bit), (usize, Bit)>,
}

impl<'a> Blaster<'a> {
    /// Gives each open member of a cone its bits.
    pub fn new(terms: &'a Terms, cone: &[Member], bdd: Diagrams) -> Self {
        let (words, variables, applications, products) = Default::default();
        let mut this = Self { terms, bdd, words, variables, applications, products };
        let is_open = |term| cone.binary_search_by_key(&term, |member| member.term).is_ok_and(|at| cone[at].is_open);
        for member in cone.iter().filter(|member| member.is_open) {
            let node = member.node;
            for (index, operand) in node.operands().enumerate().filter(|&(_, operand)| !is_open(operand)) {
                let bits = match node {
                    Node::Slice(_, low) => low..low + terms.width(member.term),
                    _ => 0..terms.width(operand),
                };
                let position = position_of(terms, node, index, member.position);
                bits.for_each(|bit| {
                    this.place(Variable::of(terms, operand, bit), position.saturating_add_unsigned(bit))
                });
            }
        }
        for member in cone.iter().filter(|member| member.is_open) {
            if this.bdd.is_exhausted() {
                break;
            }
            let word = this.meaning(*member);
            this.words.insert(member.term, word);
        }
        this
    }

    fn place(&mut self, variable: Variable, position: i32) {
        let known = &mut self.variables.entry(variable).or_insert((position, None)).0;
        *known = position.max(*known);
    }

    pub fn word(&mut self, term: Term) -> Word {
        self.bits(term, 0, self.terms.width(term))
    }

    fn bits(&mut self, term: Term, low: u32, width: u32) -> Word {
        if let Some(word) = self.words.get(&term) {
            return word[low as usize..][..width as usize].to_vec();
        }
        let variable = |index| {
            let (position, bit) = self.variables.entry(Variable::of(self.terms, term, index)).or_default();
            *bit.get_or_insert_with(|| self.bdd.variable(*position))
        };
        (low..low + width).map(variable).collect()
    }

    fn meaning(&mut self, Member { term, node, position, .. }: Member) -> Word {
        let width = self.terms.width(term);
        if let Node::Slice(whole, low) = node {
            return self.bits(whole, low, width);
        }
        let mut operands = node.operands();
        let [a, b, c] = [(); 3].map(|()| operands.next().map(|operand| self.word(operand)).unwrap_or_default());
        let mut word = match node {
            Node::Number(bits) => constant(bits, width),
            Node::Sealed(_) => a,
            Node::Join(..) => [a, b].concat(),
            Node::Fill(_) => vec![a[0]; width as usize],
            Node::Not(_) => self.inverted(&a),
            Node::Logic(Logic::And, ..) => self.pairwise(&a, &b, Diagrams::and),
            Node::Logic(Logic::Or, ..) => self.pairwise(&a, &b, Diagrams::or),
            Node::Logic(Logic::Xor, ..) => self.pairwise(&a, &b, Diagrams::xor),
            Node::Choose(..) => self.pairwise(&b, &c, |bdd, yes, no| bdd.choose(a[0], yes, no)),
            Node::Add(..) => self.sum(&a, &b),
            Node::Scale(_, factor) => self.multiple(a, factor, position),
            Node::Equal(..) => {
                let differences = self.pairwise(&a, &b, Diagrams::xor);
                vec![differences.into_iter().fold(ONE, |equal, differs| self.bdd.choose(differs, ZERO, equal))]
            }
            Node::Below(..) => vec![self.is_less(&a, &b, false)],
            Node::Less(..) => vec![self.is_less(&a, &b, true)],
            Node::Shift(shift, ..) => self.shifted(shift, a, &b),
            Node::Highest(_) => self.find_one(&a, width, true),
            Node::Lowest(_) => self.find_one(&a, width, false),
            Node::Apply(function, ..) => self.apply(function, a, b, width, position),
            Node::Slice(..) | Node::Undefined | Node::Unknown(_) | Node::Place(_) | Node::Load { .. } => Word::new(),
        };
        // Only a term whose operands do not fit can come out short.
        word.resize_with(width as usize, || self.bdd.variable(position));
        word
    }

    fn pairwise(&mut self, a: &[Bit], b: &[Bit], op: impl Fn(&mut Diagrams, Bit, Bit) -> Bit) -> Word {
        a.iter().zip(b).map(|(&a, &b)| op(&mut self.bdd, a, b)).collect()
    }

    fn inverted(&mut self, word: &[Bit]) -> Word {
        word.iter().map(|&bit| self.bdd.not(bit)).collect()
    }

    fn sum(&mut self, a: &[Bit], b: &[Bit]) -> Word {
        let mut carry = ZERO;
        let add = |(&a, &b): (&Bit, &Bit)| {
            let differs = self.bdd.xor(a, b);
            let bit = self.bdd.xor(differs, carry);
            carry = self.bdd.choose(differs, carry, a);
            bit
        };
        a.iter().zip(b).map(add).collect()
    }

    /// The factor is taken as a sign, a power of two, and a number that is 1 modulo 4. That form is the same at every
    /// width. Only the first two are spelled out: the diagram of most other products is huge.
    fn multiple(&mut self, word: Word, factor: i64, position: i32) -> Word {
        let (width, zeros) = (word.len() as u32, factor.trailing_zeros());
        let is_negated = factor >> zeros & 2 != 0;
        let odd = if is_negated { -(factor >> zeros) } else { factor >> zeros };
        // Below the next one of `odd`, it is a product by 1.
        let plain = (odd - 1).trailing_zeros().min(width) as usize;
        let mut shifted = [&constant(0, zeros), &word[..plain]].concat();
        if plain < word.len() {
            let position = position.saturating_add_unsigned(zeros);
            shifted.extend(&self.apply(Function::Product, word, constant(odd as u64, width), width, position)[plain..]);
        }
        shifted.truncate(width as usize);
        if !is_negated {
            return shifted;
        }
        let inverted = self.inverted(&shifted);
        self.sum(&inverted, &constant(1, width))
    }

    /// The highest bit in which they differ decides.
    fn is_less(&mut self, a: &[Bit], b: &[Bit], signed: bool) -> Bit {
        a.iter().zip(b).enumerate().fold(ZERO, |less, (index, (&own, &other))| {
            let differs = self.bdd.xor(own, other);
            self.bdd.choose(differs, if signed && index + 1 == a.len() { own } else { other }, less)
        })
    }

    fn shifted(&mut self, shift: Shift, word: Word, count: &[Bit]) -> Word {
        let fill = if shift == Shift::Arithmetic { word[word.len() - 1] } else { ZERO };
        count.iter().enumerate().fold(word, |word, (power, &is_set)| {
            let step = 1 << power.min(30);
            let from = |index: usize| if shift == Shift::Left { index.checked_sub(step) } else { Some(index + step) };
            let moved = |index| from(index).and_then(|from| word.get(from)).copied().unwrap_or(fill);
            (0..word.len()).map(|index| self.bdd.choose(is_set, moved(index), word[index])).collect()
        })
    }

    fn find_one(&mut self, word: &[Bit], width: u32, is_highest: bool) -> Word {
        let (mut found, mut is_first) = (constant(0, width), ONE);
        for (index, &bit) in (0..).zip(word) {
            let wins = if is_highest { bit } else { self.bdd.and(bit, is_first) };
            found = self.pairwise(&constant(index, width), &found, |bdd, new, old| bdd.choose(wins, new, old));
            is_first = self.bdd.choose(bit, ZERO, is_first);
        }
        found
    }

    fn apply(&mut self, function: Function, a: Word, b: Word, width: u32, position: i32) -> Word {
        let (a, b) = if function.commutes() && b < a { (b, a) } else { (a, b) };
        if function == Function::Product {
            return self.product(&a, &b, position);
        }
        let fresh = || (0..width).map(|bit| self.bdd.variable(position.saturating_add_unsigned(bit))).collect();
        self.applications.entry((function, a, b, width)).or_insert_with(fresh).clone()
    }

    /// All that is known of a product is that each bit is a function of the factors' bits up to there. So one that is
    /// computed wide and cut is the narrow one. It is zero as far as either factor is.
    fn product(&mut self, a: &[Bit], b: &[Bit], position: i32) -> Word {
        let zeros = |word: &[Bit]| word.iter().take_while(|&&bit| bit == ZERO).count() as u32;
        let (mut below, zeros) = (0, zeros(a).max(zeros(b)));
        let bit = |(index, (&a, &b)): (u32, (&Bit, &Bit))| {
            let next = self.products.len() + 1;
            let fresh = || (next, self.bdd.variable(position.saturating_add_unsigned(index)));
            let bit;
            (below, bit) = *self.products.entry((below, a, b)).or_insert_with(fresh);
            if index < zeros { ZERO } else { bit }
        };
        (0..).zip(a.iter().zip(b)).map(bit).collect()
    }
}

fn constant(bits: u64, width: u32) -> Word {
    (0..width).map(|index| if bits.unbounded_shr(index) & 1 == 1 { ONE } else { ZERO }).collect()
}
