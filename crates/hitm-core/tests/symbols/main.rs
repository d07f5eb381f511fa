//! Names and operands from programs that the tests compile.

mod damage;
mod frames;
mod instructions;
mod program;
mod search;
mod table;
