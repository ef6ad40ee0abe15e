//! The compiler's public stages, run one by one so that a test can plant a fault between any two.

use regcert::alloc::Context;
use regcert::ir::{self, Convention, Module, Symbol};
use regcert::x64::rewrite::Rewriter;
use regcert::x64::{self, Encoded, ObjectFunction, Selected, Selector};
use regcert::{Abi, Allocator};
use regcert_checker::Report;
use regcert_checker::certify::check;
use regcert_model::x64::certificate::{Certificate, FunctionCertificate};
use regcert_model::x64::{Instr, Listing, Op, Rewrite};
use regcert_model::{Edit, Inst, Loc, Reg, Slot};

use crate::support::{assert_proved, corpus, is_rejected, violations};

/// One function of `faults.ll`, compiled up to its layout.
#[derive(Clone)]
pub struct Staged {
    module: Module,
    symbol: Symbol,
    selected: Selected,
    pub claim: FunctionCertificate,
}

/// The rest of the compilation, with the certificate that goes with it.
pub struct Listed {
    staged: Staged,
    pub listing: Listing,
}

impl Staged {
    /// Compiles the function `name`, and sees that it is proved as it stands.
    pub fn new(name: &str) -> Self {
        let text = corpus("faults.ll");
        let wanted = |part: &&str| !part.contains("define ") || part.contains(&format!("@{name}("));
        let mut module = ir::parse(&text.split("\n\n").filter(wanted).collect::<Vec<_>>().join("\n")).unwrap();
        let function = module.functions.pop().unwrap();
        let symbol = function.symbol;
        let function = ir::legalize(&module, ir::promote(function), Convention::SysV).unwrap();
        let selected = Selector::default().select(&module, &function, Abi::SysV).unwrap();
        let mut claim = FunctionCertificate::default();
        claim.function = selected.function.clone();
        claim.solution = Context::default().allocate(&claim.function.problem, Allocator::default()).unwrap();
        let mut staged = Self { module, symbol, selected, claim };
        staged.lay_out();
        assert_proved(&staged.list().rewritten().check());
        staged
    }

    /// Plans the frame and the layout afresh, for the function and the solution as they now are.
    pub fn lay_out(&mut self) {
        self.selected.function = self.claim.function.clone();
        self.claim.frame = x64::plan_frame(&self.selected, &self.claim.solution).unwrap();
        self.claim.layout = x64::arrange(&self.selected, &self.claim.solution, &self.claim.frame).layout;
    }

    pub fn list(&self) -> Listed {
        let FunctionCertificate { function, solution, frame, layout, .. } = &self.claim;
        Listed { listing: x64::list(function, solution, frame, layout).unwrap(), staged: self.clone() }
    }

    /// Lets the compiler finish from here, so that the certificate and the bytes agree, and checks the two.
    pub fn finish(mut self) -> Vec<Report> {
        self.lay_out();
        self.list().check()
    }

    /// Each instruction with this opcode.
    pub fn all(&self, op: Op) -> Vec<Inst> {
        self.claim.function.code.iter().enumerate().filter(|(_, it)| it.op == op).map(|(at, _)| Inst::new(at)).collect()
    }

    pub fn first(&self, op: Op) -> Inst {
        self.all(op)[0]
    }

    /// The positions of the operands of `inst` among all of the function's.
    pub fn operands(&self, inst: Inst) -> std::ops::Range<usize> {
        self.claim.function.problem.insts[inst.index()].operands.range()
    }

    /// Adds `edits` directly before `inst`.
    pub fn insert(&mut self, inst: Inst, edits: impl IntoIterator<Item = Edit>) {
        let all = &mut self.claim.solution.edits;
        let at = all.partition_point(|&(before, _)| before <= inst);
        all.splice(at..at, edits.into_iter().map(|edit| (inst, edit)));
    }

    /// Each edit that stores a register of `class` in a slot, with that slot.
    pub fn spills(&mut self, class: regcert_model::Class) -> Vec<(&mut Edit, Slot)> {
        let spill = |edit: &Edit| match *edit {
            Edit::Move { to: Loc::Slot(slot), from: Loc::Reg(from), .. } if from.class() == class => Some(slot),
            _ => None,
        };
        self.claim.solution.edits.iter_mut().filter_map(|(_, edit)| spill(edit).map(|slot| (edit, slot))).collect()
    }
}

impl Listed {
    pub fn rewritten(mut self) -> Self {
        Rewriter::default().rewrite(&mut self.listing, &mut self.staged.claim.rewrites);
        self
    }

    pub fn claim(&mut self) -> &mut FunctionCertificate {
        &mut self.staged.claim
    }

    /// The position of the first instruction that is `wanted`.
    pub fn find(&self, wanted: impl Fn(&Instr<Reg>) -> bool) -> usize {
        self.listing.code.iter().position(wanted).expect("the compiler's code has changed; plant the fault elsewhere")
    }

    /// Records that `rule` explains the change made from the instruction at `position` on.
    pub fn claim_rule(&mut self, rule: &'static str, position: usize) {
        let block = self.listing.blocks.iter().position(|block| block.code.range().contains(&position)).unwrap();
        let at = position as u32 - self.listing.blocks[block].code.start;
        self.staged.claim.rewrites.push(Rewrite::new(rule, block as u32, at));
    }

    pub fn check(&self) -> Vec<Report> {
        self.check_bytes(|_| {})
    }

    /// Encodes the listing, lets `spoil` at the bytes, and checks the object against the certificate's text.
    pub fn check_bytes(&self, spoil: impl FnOnce(&mut Encoded)) -> Vec<Report> {
        let Staged { module, symbol, selected, claim } = &self.staged;
        let mut encoded = x64::encode(&claim.function, &claim.frame, &self.listing, &[]).unwrap();
        spoil(&mut encoded);
        let object = x64::write_object(module, &[ObjectFunction::new(*symbol, selected, encoded)]).unwrap();
        let mut certificate = Certificate::default();
        certificate.functions.push(claim.clone());
        check(&Certificate::parse(&certificate.to_text()).unwrap().functions, Some(&object))
    }
}

#[track_caller]
pub fn assert_rejected(reports: &[Report], rule: &str, cause: &str) {
    assert!(is_rejected(reports, rule, cause), "expected {rule}: {cause}, but found {:#?}", violations(reports));
}
