//! An IR interpreter, a Unicorn executor and a program generator that find and shrink miscompiles.
