//! The JUnit report: a suite for each file and a test case for each function. `unknown` is a skipped test.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use regcert_checker::{Report, Verdict};

use super::{Results, printable, text};

type Xml = Writer<Vec<u8>>;

pub fn render(results: &Results) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attribute(("name", "regcert")).write_inner_content(|xml| {
        results.functions.chunk_by(|a, b| a.0 == b.0).try_for_each(|functions| suite(xml, results, functions))
    })?;
    Ok(xml.into_inner())
}

fn suite(xml: &mut Xml, results: &Results, functions: &[(String, Report)]) -> io::Result<()> {
    let failures = functions.iter().filter(|(_, report)| results.fails(report)).count();
    let unproved = functions.iter().filter(|(_, report)| report.verdict != Verdict::Proved).count();
    xml.create_element("testsuite")
        .with_attribute(("name", &*printable(&functions[0].0)))
        .with_attribute(("tests", &*functions.len().to_string()))
        .with_attribute(("failures", &*failures.to_string()))
        .with_attribute(("errors", "0"))
        .with_attribute(("skipped", &*(unproved - failures).to_string()))
        .write_inner_content(|xml| functions.iter().try_for_each(|(file, report)| case(xml, results, file, report)))?;
    Ok(())
}

fn case(xml: &mut Xml, results: &Results, file: &str, report: &Report) -> io::Result<()> {
    let (class, name) = (printable(file), printable(&report.name));
    let case = xml.create_element("testcase").with_attributes([("classname", &*class), ("name", &*name)]);
    if report.verdict == Verdict::Proved && report.findings.is_empty() {
        return case.write_empty().map(drop);
    }
    let tag = match report.verdict {
        Verdict::Proved => "system-out",
        _ if results.fails(report) => "failure",
        _ => "skipped",
    };
    let details: String = report.findings.iter().map(|finding| text::describe(file, report, finding)).collect();
    case.write_inner_content(|xml| {
        let mut element = xml.create_element(tag);
        if let Some(cause) = report.findings.iter().find(|finding| !finding.warning) {
            element = element.with_attribute(("message", &*printable(&cause.message)));
        }
        element.write_text_content(BytesText::new(&details)).map(drop)
    })?;
    Ok(())
}
