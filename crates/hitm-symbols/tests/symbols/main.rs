//! Names and operands from programs that the tests compile.

mod aarch64;
mod damage;
mod debuginfod;
mod frames;
mod go;
mod instructions;
mod jit;
mod kernel;
mod naming;
mod program;
mod search;
mod shorten;
mod steps;
mod table;
