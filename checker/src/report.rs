//! What the checker concludes about one function.

use serde::Serialize;

/// The outcome for one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every rule holds on every path.
    Proved,
    /// Some rule is broken; the findings say where.
    Violated,
    /// The code could not be followed; the findings say why.
    Unknown,
}

/// One broken rule, reason for doubt, or warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's stable name, such as `callee-saved`.
    pub rule: &'static str,
    /// What is wrong, in one line.
    pub message: String,
    /// The line of the input, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The address of the instruction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// The register concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub register: Option<String>,
    /// Further lines of explanation, such as the write that destroyed a value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// A way to the fault from the function's entry: block names or disassembled instructions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// Whether this is only a warning, which changes no verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub warning: bool,
}

impl Finding {
    /// A finding with no place yet.
    pub fn new(rule: &'static str, message: impl Into<String>) -> Self {
        let (notes, path) = (Vec::new(), Vec::new());
        Self { rule, message: message.into(), line: None, address: None, register: None, notes, path, warning: false }
    }
}

/// A function's verdict, with the findings behind it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The function's name.
    pub name: String,
    /// The outcome.
    pub verdict: Verdict,
    /// Empty, or warnings only, when the verdict is [`Verdict::Proved`].
    pub findings: Vec<Finding>,
}

impl Report {
    /// A report on the function `name`.
    pub fn new(name: impl Into<String>, verdict: Verdict, findings: Vec<Finding>) -> Self {
        Self { name: name.into(), verdict, findings }
    }
}
