//! Rust. Every allocation gives a type its alignment, but a field cannot ask for one, and the
//! compiler chooses the order. So fields are parted by `repr(C)` and aligned fields without a size.

mod fields;
mod item;
mod statics;
mod uses;

use hitm_core::report::{Partition, Rules};
use hitm_core::symbols::naming::Layout;
pub use statics::{align_static, wrap_elements};

use self::item::Struct;
use crate::edits::Edits;
use crate::obstacle::{Obstacle, Result};
use crate::reason;
use crate::request::{Done, Request, bare};
use crate::source::{File, Syntax, Token};

const RULES: Rules = Rules { may_reorder: false, may_align: true };

pub fn lay_out<'a>(request: &Request<'a>, partition: &Partition) -> Result<Done<'a>> {
    let layout = &partition.layout;
    let item = find(request, layout)?;
    item.check_attributes()?;
    uses::check(request.folder, item.name)?;

    let (mut edits, new) = (Edits::default(), partition.arrange(RULES));
    if partition.divides_members() {
        fields::divide(request, &item, layout, &new, &mut edits)?;
    } else {
        let attribute = format!("#[repr(align({}))]", request.distance);
        edits.lines_before(
            item.visibility_or_keyword(),
            &[format!("// {}", reason::NEIGHBOURS), attribute],
        );
    }
    Ok(Done::laid_out(item.name, edits, layout.size(), &new, RULES))
}

fn declarations<'a>(request: &Request<'a>, layout: &Layout) -> Vec<Token<'a>> {
    let mut names = request.folder.mentions(Syntax::Rust, bare(layout.name().unwrap_or("?")));
    names.retain(|name| name.is_after("struct"));
    names
}

fn agrees(name: Token, layout: &Layout) -> bool {
    Struct::named(name).is_some_and(|item| item.agrees_with(layout))
}

fn find<'a>(request: &Request<'a>, layout: &Layout) -> Result<Struct<'a>> {
    let name = request.choose(&declarations(request, layout), |name| agrees(name, layout))?;
    let declares = |file: &File| {
        file.mentions(name.text()).into_iter().any(|it| it.is_after("struct") && agrees(it, layout))
    };
    request.forbid_outside(declares)?;
    Struct::named(name).ok_or_else(|| Obstacle::disagreement(&name.place()))
}

/// The crate's folder is the nearest with a manifest.
fn is_in_library(request: &Request, file: &File) -> bool {
    let package = file.path.ancestors().find(|it| request.folder.has(&it.join("Cargo.toml")));
    let is_program =
        ["bin", "examples", "benches", "tests", "main.rs"].iter().any(|it| file.is_in_folder(it));
    let mut folders = file
        .path
        .ancestors()
        .skip(1)
        .take_while(|it| package.is_none_or(|package| it.starts_with(package)));
    !is_program && folders.any(|it| request.folder.has(&it.join("lib.rs")))
}
