//! Latency by source, transfers over time, and user node against home node.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hitm_core::report::{Route, SourceUse, Usage};
use hitm_support::text::wording::{count, percent, share, thousands};
use maud::{Markup, html};

use crate::phrases::recording::duration;
use crate::phrases::{subject, tables};

/// Enough for every pair of 16 nodes.
const MOST_ROUTES: usize = 256;

pub fn bar(fraction: f64) -> Markup {
    let width = format!("width:{:.1}%", fraction.min(1.0) * 100.0);
    html! { span.bar { @if fraction > 0.0 { i style=(width) {} } } }
}

pub fn sources(sources: &[SourceUse]) -> Markup {
    let slowest = sources.iter().map(|entry| entry.mean_cycles).max().unwrap_or(0);
    html! {
        @if !sources.is_empty() {
            figure.sources {
                figcaption { "Latency by source" }
                table {
                    thead { tr {
                        th scope="col" { "served by" }
                        th.number scope="col" { "loads" }
                        @if slowest > 0 { th scope="col" colspan="2" { "mean cycles" } }
                    } }
                    tbody { @for entry in sources { (source(entry, slowest)) } }
                }
            }
        }
    }
}

fn source(entry: &SourceUse, slowest: u64) -> Markup {
    html! {
        tr {
            td { (subject::source_name(entry)) }
            td.number title=(count(entry.count, "sample")) { (percent(entry.share)) }
            @if entry.mean_cycles > 0 {
                td.number { (thousands(entry.mean_cycles)) }
                td.wide { (bar(share(entry.mean_cycles, slowest))) }
            }
        }
    }
}

/// A column for each count, as high as its part of the greatest.
pub fn columns(counts: &[u64]) -> Markup {
    let peak = counts.iter().copied().max().unwrap_or(0);
    let shapes = counts.iter().enumerate().filter(|it| *it.1 > 0).map(|(slice, &count)| {
        format!("M{slice} 100v-{:.0}h.8V100z", (share(count, peak) * 100.0).ceil())
    });
    html! {
        svg viewBox={ "0 0 " (counts.len()) " 100" } preserveAspectRatio="none" role="img"
            aria-label={ "Transfers over time, at most " (peak) " in a slice" } {
            path d=(String::from_iter(shapes)) {}
        }
    }
}

pub fn over_time(transfers: &[u64], seconds: Option<f64>) -> Markup {
    html! {
        @if let (Some(&peak @ 1..), Some(seconds)) = (transfers.iter().max(), seconds) {
            figure.time {
                figcaption { "Transfers over time" }
                p.axis { "peak: " (thousands(peak)) " in " (duration(seconds / transfers.len() as f64)) }
                (columns(transfers))
                p.axis { span { "0" } span { (duration(seconds)) } }
            }
        }
    }
}

pub fn routes(usage: &Usage) -> Markup {
    let mut routes = Vec::from_iter(&usage.routes);
    routes.sort_by_key(|route| Reverse(route.samples));
    routes.truncate(MOST_ROUTES);
    let users = BTreeSet::from_iter(routes.iter().map(|route| route.user_node));
    let homes = BTreeSet::from_iter(routes.iter().map(|route| route.home_node));
    let find = |ends| routes.iter().find(|route| (route.user_node, route.home_node) == ends);
    html! {
        @if users.iter().chain(&homes).any(Option::is_some) {
            figure.routes {
                figcaption { "Samples by node" }
                table {
                    thead { tr {
                        th scope="col" { "user" }
                        @for &home in &homes { th scope="col" { "home: " (tables::node(home)) } }
                    } }
                    tbody { @for &user in &users { tr {
                        th scope="row" { (tables::node(user)) }
                        @for &home in &homes { (route(find((user, home)).copied(), routes[0].samples)) }
                    } } }
                }
                @if let (Some(home), true) = (usage.home_node, usage.home_node_inferred) {
                    p.axis { "The home is inferred to be node " (home.0) "." }
                }
                @if routes.len() < usage.routes.len() {
                    p.axis { "The " (MOST_ROUTES) " busiest pairs of " (usage.routes.len()) "." }
                }
            }
        }
    }
}

fn route(route: Option<&Route>, busiest: u64) -> Markup {
    let Some(route) = route else { return html! { td {} } };
    let is_remote = route.user_node.zip(route.home_node).is_some_and(|(user, home)| user != home);
    html! {
        td.remote[is_remote] style=(format!("--heat:{:.2}", share(route.samples, busiest)))
            title=(count(route.cycles, "cycle")) {
            (thousands(route.samples)) @if is_remote { " " small { "remote" } }
        }
    }
}
