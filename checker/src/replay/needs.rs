//! The set of needs at one point of a backward walk, indexed by place and by value.
//!
//! An event changes only the needs of one value or of a few places, so it costs what it changes and not what is live.
//! Each need is a node on two chains. Taking it off one chain marks it dead, and the other chain drops it later.

use regcert_model::Value;

use super::event::{Before, Event, Need, destroyed};
use super::lower::Code;
use super::places::Place;
use super::refill;

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// Dead once it asks for no bytes.
    need: Need,
    next_in_place: u32,
    next_of_value: u32,
}

/// Some need was broken.
pub struct Broken;

#[derive(Default)]
pub struct Needs {
    nodes: Vec<Node>,
    first_in_place: Vec<u32>,
    first_of_value: Vec<u32>,
}

impl Needs {
    pub fn reset(&mut self, places: usize, values: usize) {
        self.nodes.clear();
        refill(&mut self.first_in_place, places, END);
        refill(&mut self.first_of_value, values, END);
    }

    /// Whether nothing has been added since the set was last drained.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Adds `need`. Of two needs for one value in one place, the wider stands for both.
    #[inline(always)]
    pub fn add(&mut self, need: Need) {
        if let Some(known) = self.find(need.value, need.place) {
            known.bytes = known.bytes.max(need.bytes);
            return;
        }
        let index = self.nodes.len() as u32;
        let next_in_place = std::mem::replace(&mut self.first_in_place[need.place.index()], index);
        let next_of_value = std::mem::replace(&mut self.first_of_value[need.value.index()], index);
        self.nodes.push(Node { need, next_in_place, next_of_value });
    }

    /// Removes the need, if any, that `other` implies.
    #[inline]
    pub fn remove_implied_by(&mut self, other: Need) {
        if let Some(need) = self.find(other.value, other.place).filter(|need| need.bytes <= other.bytes) {
            need.bytes = 0;
        }
    }

    /// Moves all needs to the end of `out`.
    pub fn drain_into(&mut self, out: &mut Vec<Need>) {
        for &Node { need, .. } in &self.nodes {
            self.first_in_place[need.place.index()] = END;
            self.first_of_value[need.value.index()] = END;
            if need.bytes > 0 {
                out.push(need);
            }
        }
        self.nodes.clear();
    }

    /// Turns the needs after `event` into those before it. A read adds its own only if `raise_reads`.
    #[inline(always)]
    pub fn undo(&mut self, event: &Event, raise_reads: bool, code: &Code) -> Result<(), Broken> {
        match *event {
            event @ Event::Define { value, place } => {
                self.undo_in_place(event, place, code)?;
                self.undo_of_value(event, value, code)
            }
            event @ Event::Forget { value } => self.undo_of_value(event, value, code),
            event @ Event::Equate { value, .. } => self.undo_of_value(event, value, code),
            event @ Event::Move { to, .. } => self.undo_in_place(event, to, code),
            event @ Event::Destroy { first, mask, .. } => {
                destroyed(first, mask).try_for_each(|place| self.undo_in_place(event, place, code))
            }
            Event::Read(need) if raise_reads => {
                self.add(need);
                Ok(())
            }
            Event::Read(_) | Event::Call { .. } => Ok(()),
        }
    }

    #[inline(always)]
    fn undo_in_place(&mut self, event: Event, place: Place, code: &Code) -> Result<(), Broken> {
        let mut index = std::mem::replace(&mut self.first_in_place[place.index()], END);
        while index != END {
            index = self.undo_node(event, index, code)?.next_in_place;
        }
        Ok(())
    }

    #[inline(always)]
    fn undo_of_value(&mut self, event: Event, value: Value, code: &Code) -> Result<(), Broken> {
        let mut index = std::mem::replace(&mut self.first_of_value[value.index()], END);
        while index != END {
            index = self.undo_node(event, index, code)?.next_of_value;
        }
        Ok(())
    }

    /// Replaces a node by the need before `event`, and returns it as it was.
    #[inline(always)]
    fn undo_node(&mut self, event: Event, index: u32, code: &Code) -> Result<Node, Broken> {
        let node = self.nodes[index as usize];
        if node.need.bytes > 0 {
            self.nodes[index as usize].need.bytes = 0;
            match event.undo(node.need) {
                Before::Broken => return Err(Broken),
                Before::Need(earlier) if !code.always_meets(earlier) => self.add(earlier),
                Before::Met | Before::Need(_) => {}
            }
        }
        Ok(node)
    }

    /// The need for `value` in `place`. Dead nodes are unlinked on the way, so none is passed twice.
    #[inline(always)]
    fn find(&mut self, value: Value, place: Place) -> Option<&mut Need> {
        let (mut previous, mut index) = (END, self.first_of_value[value.index()]);
        while index != END {
            let Node { need, next_of_value: next, .. } = self.nodes[index as usize];
            if need.bytes == 0 {
                match self.nodes.get_mut(previous as usize) {
                    Some(node) => node.next_of_value = next,
                    None => self.first_of_value[value.index()] = next,
                }
            } else if need.place == place {
                return Some(&mut self.nodes[index as usize].need);
            } else {
                previous = index;
            }
            index = next;
        }
        None
    }
}
