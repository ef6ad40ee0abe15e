//! The reader of rules, and the recipes for division.

mod division;
mod reader;
