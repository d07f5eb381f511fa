//! Names cut to a width.

use hitm_symbols::shorten;
use proptest::prelude::*;

#[test]
fn the_least_telling_parts_go_first() {
    let vector = "std::vector<db::Row<db::Key>, std::allocator<db::Row<db::Key> > >::push_back";
    let arc = "alloc::sync::Arc<core::cell::UnsafeCell<u64>, alloc::alloc::Global>";
    for (name, width, short) in [
        (vector, 80, "std::vector<db::Row<db::Key>>::push_back"),
        (vector, 35, "std::vector<Row<Key>>::push_back"),
        (vector, 30, "std::vector<Row<…>>::push_back"),
        (vector, 25, "std::vector<…>::push_back"),
        (vector, 20, "vector<…>::push_back"),
        (vector, 10, "push_back"),
        (vector, 5, "push…"),
        (arc, 40, "alloc::sync::Arc<UnsafeCell<u64>>"),
        ("<app::Pool<T> as core::ops::Drop>::drop", 20, "app::Pool<T>::drop"),
        ("app::pool::work::{{closure}}", 20, "work::{{closure}}"),
        ("db::(anonymous namespace)::Log<int>::operator<<", 20, "Log<…>::operator<<"),
        ("db::Ptr<db::Row>::operator->", 24, "db::Ptr<Row>::operator->"),
        ("example.com/x/yaml%2ev3.(*Map[go.shape.int]).Get", 40, "yaml.v3.(*Map[int]).Get"),
        ("JS:*handle /srv/app.js:3", 40, "JS:*handle /srv/app.js:3"),
    ] {
        assert_eq!(shorten(name, width), short);
    }
}

proptest! {
    #[test]
    fn any_name_comes_to_fit(
        name in r"(::|[<>\[\]a/é ]| as |operator|, std::less<){0,30}",
        width in 0_usize..40,
    ) {
        prop_assert!(shorten(&name, width).chars().count() <= width);
    }
}

#[test]
fn a_function_keeps_its_class_and_loses_no_part_of_a_word() {
    for (name, wanted) in [
        ("leveldb::MemTable::Ref", "MemTable::Ref"),
        ("app::Sharded<std::pair<int, long>, (unsigned long)8>::add", "Sharded::add"),
        ("a::b::Grid<int>::operator[]", "Grid::operator[]"),
        ("a::b::Log::operator<<", "Log::operator<<"),
        ("a::b::run::{lambda(x::y)#1}::operator()", "run::{lambda}"),
        ("a::Pool::start::{{closure}}::{{closure}}", "Pool::start::{closure}"),
        ("<alloc::sync::Arc<T, A> as core::ops::drop::Drop>::drop", "Arc::drop"),
        ("app::pool::spawn::<u8>::{{closure}}", "spawn::{closure}"),
        ("example.org/kv/store.(*Shard[go.shape.int]).Get", "(*Shard).Get"),
        ("main.main.func1", "main.main.func1"),
        ("org.shop.Till.<init>", "Till.<init>"),
        ("Till$$Lambda$1/0x08.run", "Till$$Lambda$1/0x08.run"),
        ("hash_find.constprop.0", "hash_find.constprop.0"),
        ("libQt5Core.so.5+0x1324e0", "libQt5Core.so.5+0x1324e0"),
    ] {
        assert_eq!(hitm_symbols::brief(name), wanted);
    }
}
