//! Link 3 rejects records that the rewriter would never write, and takes valid ones in any order.

use regcert_checker::rewrites::Rewrites;
use regcert_model::x64::{Listing, Rewrite};

use crate::{Dice, assembly, corpus, random, rewrite_and_check};

fn apply(listing: &str, records: &[(&'static str, u32, u32)]) -> Result<String, String> {
    let mut listing = assembly::parse(listing);
    let records: Vec<_> = records.iter().map(|&(rule, block, at)| Rewrite::new(rule, block, at)).collect();
    Rewrites::default().apply(&mut listing, &records).map_err(|finding| finding.message)?;
    Ok(assembly::print(&listing))
}

/// Among these listings are a zero between a comparison and its use, and an extension of a byte.
#[test]
fn no_rule_is_accepted_where_it_must_not_fire() {
    let text = std::fs::read_to_string(corpus("stays.txt")).unwrap();
    let mut link = Rewrites::default();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let listing = assembly::parse(line);
        let places =
            listing.blocks.iter().zip(0..).flat_map(|(block, index)| (0..=block.code.len()).map(move |at| (index, at)));
        for (block, at) in places {
            for rule in regcert_rules::built_in() {
                let outcome = link.apply(&mut listing.clone(), &[Rewrite::new(rule.name, block, at as u32)]);
                assert!(outcome.is_err(), "{} was accepted at {at} of block {block} in {line}", rule.name);
            }
        }
    }
}

#[test]
fn a_rejection_says_why() {
    let listing = "cmp rdi, rsi; mov eax, 0 | sete al; ret rax";
    for (records, reason) in [
        (&[("zero-by-xor", 0, 1)][..], "its guard does not hold there"),
        (&[("zero-by-xor", 0, 0)], "do not match its pattern"),
        (&[("zero-by-xor", 0, u32::MAX)], "do not match its pattern"),
        (&[("zero-by-xor", 2, 0)], "no such block"),
        (&[("anything-goes", 0, 1)], "no such rule"),
    ] {
        let message = apply(listing, records).unwrap_err();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn the_records_of_a_block_may_come_in_any_order() {
    let listing = "mov rax, rdi; add rax, 8; mov edx, 0; ret rax, rdx";
    let result = Ok("lea rax, [rdi+8]; xor edx, edx; ret rax, rdx".to_owned());
    assert_eq!(apply(listing, &[("lea-offset", 0, 0), ("zero-by-xor", 0, 1)]), result);
    assert_eq!(apply(listing, &[("zero-by-xor", 0, 2), ("lea-offset", 0, 0)]), result);
}

#[test]
fn a_rewrite_can_make_flags_live() {
    let listing = "add eax, 1; test eax, eax; sete dl; ret rax, rdx";
    assert!(apply(listing, &[("flags-of-sum", 0, 0)]).is_ok());
    let listing = "mov eax, edi; add eax, 8; test eax, eax; sete dl; ret rax, rdx";
    assert!(apply(listing, &[("lea-offset", 0, 0)]).is_ok());
    assert!(apply(listing, &[("flags-of-sum", 0, 1), ("lea-offset", 0, 0)]).is_err());
}

fn zeros(count: usize) -> Listing {
    let mut listing = assembly::parse("mov eax, 0; mov qword [rdi], rax; ret rax");
    let code = [listing.code[..2].repeat(count), vec![listing.code[2]]].concat();
    (listing.code, listing.blocks) = Default::default();
    assembly::push_block(&mut listing, &code);
    listing
}

#[test]
fn records_that_would_take_quadratic_time_are_rejected() {
    let count = 2000;
    let zigzag = (0..count / 2).flat_map(|step| [step, count - 1 - step]);
    let records: Vec<_> = zigzag.map(|pair| Rewrite::new("zero-by-xor", 0, 2 * pair)).collect();
    let finding = Rewrites::default().apply(&mut zeros(count as usize), &records).unwrap_err();
    assert!(finding.message.contains("to and fro"), "{}", finding.message);
}

#[test]
fn a_block_of_a_million_instructions_is_rewritten_and_checked() {
    assert!(rewrite_and_check(&zeros(500_000)).1.len() >= 500_000);
}

#[test]
fn damaged_records_are_mostly_rejected_and_never_panic() {
    let (mut dice, mut link) = (Dice::new(1), Rewrites::default());
    let mut rejected = 0;
    for _ in 0..3000 {
        let listing = random::listing(&mut dice, true);
        let mut records = rewrite_and_check(&listing).1;
        let Some(victim) = (!records.is_empty()).then(|| dice.below(records.len())) else { continue };
        match dice.below(4) {
            0 => records[victim].at = dice.number() as u32,
            1 => records[victim].block = dice.number() as u32,
            2 => records[victim].rule = regcert_rules::built_in()[dice.below(60)].name.into(),
            _ => records.swap(0, victim),
        }
        rejected += usize::from(link.apply(&mut listing.clone(), &records).is_err());
    }
    assert!(rejected > 1500, "only {rejected} were rejected");
}
