//! What the reader takes, and how it refuses the rest.

use regcert_rules::{BUILT_IN, Var, read};

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let plain = format!("{:?}", read(BUILT_IN).unwrap());
    let windows = format!("\u{feff}{}", BUILT_IN.replace('\n', "\r\n"));
    for text in [&windows, &BUILT_IN.replace('\n', "\r"), &BUILT_IN.replace(' ', "\t"), BUILT_IN.trim_end()] {
        assert!(format!("{:?}", read(text).unwrap()) == plain);
    }
    assert_eq!(read("größer_als: not a:8 => not a:8  # ü").unwrap()[0].name, "größer_als");
}

#[test]
fn choices_multiply_but_those_in_step_do_not() {
    let text =
        "let W = 32 | 64\nr: OP a:W, X => UNDO a:W, X  for OP / UNDO = add / sub | sub / add  for X = b:W | $k | 1";
    let forms = &read(text).unwrap()[0].forms;
    assert_eq!(forms.len(), 2 * 2 * 3);
    assert!(forms.iter().all(|form| form.pattern[0].op != form.replacement[0].op));
}

#[test]
fn operators_bind_as_in_rust() {
    for (text, value) in [
        ("1 + 2 * 3 << 1", 14),
        ("7 - 2 - 1", 4),
        ("1 | 6 ^ 3 & 2", 5),
        ("-ctz(8) + ~0", -4),
        ("sext(0xff, 8) >> 1", -1),
    ] {
        let rule = format!("r: not a:64 => mov a:64, {text}");
        let imm = read(&rule).unwrap()[0].forms[0].replacement[0].imm.clone().unwrap();
        assert_eq!(imm.value(&[0; Var::LIMIT]), value, "{text}");
    }
}

#[test]
fn errors_name_line_and_cause() {
    let deep = format!("r: mov a:8, {}1 => nothing", "(".repeat(100_000));
    let wide = "let A = 1|2|3|4|5|6|7\nlet B = 1|2|3|4|5|6|7\nlet C = 1|2|3|4|5|6|7\nlet D = 1|2|3|4|5|6|7\nr: mov a:64, A+B+C+D => nothing";
    let empty =
        format!("let A = {}\nlet B = {}\nlet C =\nr: not a:8 A => nothing", "B ".repeat(9999), "C ".repeat(9999));
    let many: String = (0..400).map(|number| format!("r{number}: mov a:64, A+B+C => nothing\n")).collect();
    let many = format!("{}{many}", &wide[..wide.find("let D").unwrap()]);
    for (text, line, cause) in [
        (&*empty, 2, "longer than"),
        (&many, 295, "more than 100000 forms"),
        ("mov a:8, b:8 => nothing", 1, "a rule's name"),
        ("  r: not a:8 => nothing", 1, "continues no rule"),
        ("r: not a:8 => nothing\nr: not a:8 => nothing", 2, "already a rule"),
        ("r: not a:8\n  => frob a:8", 2, "expected a mnemonic, found `frob`"),
        ("r: not a => nothing", 1, "a width"),
        ("r: not a:W => nothing", 1, "defines `W`"),
        ("r: not a:W => nothing for W = W", 1, "contains itself"),
        ("r: not a:W => nothing for W / V = 8", 1, "one part for each name"),
        ("r: add a:8, $k + 1 => nothing", 1, "`$k` is used before"),
        ("r: not a:8 => mov a:8, [@m]:8", 1, "`@m` is used before"),
        ("r: not a:8 => nothing if dead(b)", 1, "a register of the pattern"),
        ("r: not a:8 => nothing if apart(a, [b])", 1, "`b` is used before"),
        ("r: not a:8 => nothing if 1", 1, "a comparison"),
        ("r: movd a:128, a:32 => nothing", 1, "both a general and an SSE"),
        ("r: add a:64, 0x80000000 => nothing", 1, "cannot be encoded"),
        ("r: lea a:64, [b * 3] => nothing", 1, "the scale 3"),
        ("r: jcc(e) => nothing", 1, "last instruction of both sides"),
        ("r: mov a:8, 99999999999999999999 => nothing", 1, "not a number"),
        ("r: not a:8 → nothing", 1, "unexpected character '→'"),
        (&deep, 1, "longer than"),
        (wide, 5, "more than 2000 forms"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{error}, not {cause}");
    }
}

#[test]
fn a_rule_with_any_character_missing_is_read_or_refused() {
    let choices = &BUILT_IN[..BUILT_IN.find("\n\n# Work").unwrap()];
    let mut refused = 0;
    for line in BUILT_IN[choices.len()..].lines().filter(|line| line.contains("=>")).step_by(3) {
        for at in 0..line.len() {
            refused += usize::from(read(&format!("{choices}\n{}{}", &line[..at], &line[at + 1..])).is_err());
        }
    }
    assert!(refused > 1000, "only {refused} were refused");
}

/// A certificate names a rule, and the checker takes its first form that matches. So forms may be added, at the end.
#[test]
fn released_rules_keep_their_forms() {
    let released = read(include_str!("../../../../corpus/rules/released-v1.rules")).unwrap();
    assert!(released.len() > 100);
    for old in released {
        let new = regcert_rules::built_in().iter().find(|rule| rule.name == old.name).expect(old.name);
        assert_eq!(format!("{:?}", new.forms.get(..old.forms.len())), format!("{:?}", Some(&old.forms)));
    }
}

/// The prover reads the whole file; the rewriter and the checker read one rule at a time.
#[test]
fn a_rule_read_alone_is_the_rule_that_is_proved() {
    for rule in regcert_rules::built_in() {
        assert_eq!(format!("{:?}", regcert_rules::built_in_rule(rule.name).unwrap()), format!("{rule:?}"));
    }
    assert!(regcert_rules::built_in_rule("W").is_none());
}
