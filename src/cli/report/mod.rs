//! Prints the verdicts of `check` and `audit` as text, JSON, SARIF or JUnit.
