//! A line whose conflicts are known, with the place of each datum, and how threads move over it.

use std::borrow::Cow;

use hitm_recording::Nanos;
use hitm_recording::timeline::Location;

use super::place::Place;
use super::side::Side;
use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::names::data_names::{Named, Namer, name_by_neighbours};
use crate::names::objects::Visits;
use crate::verdicts::conflicts::{Datum, LineConflicts, Pair};

/// Threads sweep an array if so many of their writes go to another element than the one before.
const SWEEPING: f32 = 0.25;

pub(super) struct Line<'a> {
    pub location: Option<Location>,
    pub uses: Cow<'a, LineConflicts>,
    /// One for each datum.
    pub places: Vec<Place>,
    /// The share of all time that it stands for.
    pub weight: f64,
}

impl<'a> Line<'a> {
    pub fn new(
        context: Context,
        namer: &mut Namer,
        location: Location,
        uses: &'a LineConflicts,
    ) -> Self {
        let sites = uses.data.iter().flat_map(|datum| &datum.sites);
        let mut named = Vec::from_iter(sites.map(|&(code, data)| namer.name(code, data)));
        name_by_neighbours(&mut Vec::from_iter(&mut named));
        let visits = uses.data.iter().flat_map(|datum| {
            datum.sites.iter().map(|&(_, data)| Visits {
                last: Some(Nanos(datum.last).max(data.time)),
                ..Visits::at(data)
            })
        });
        namer.name_by_objects(visits.zip(&mut named));
        let mut rest = &named[..];
        let best = uses.data.iter().map(|datum| {
            let own = rest.split_off(..datum.sites.len()).unwrap_or_default();
            // The name with the largest object tells the most.
            let size = |named: &&Named| {
                named.name.as_ref()?.layout.as_ref().map(|it| (it.size(), it.is_struct()))
            };
            own.iter().rev().max_by_key(size).expect("a datum has a site")
        });
        let best = Vec::from_iter(best);
        let places = places(context, namer, uses.data[0].sites[0].1, &uses.data, &best);
        Self { location: Some(location), uses: Cow::Borrowed(uses), places, weight: uses.weight }
    }

    /// Where no line of a finding shows a conflict by itself, its two sides are one.
    pub fn of_sides(
        context: Context,
        namer: &mut Namer,
        line: ProcessAddress,
        sides: &[Side; 2],
    ) -> Self {
        let writers = sides.iter().filter(|side| side.writes).count().max(1);
        let data = Vec::from_iter(sides.iter().map(|side| Datum {
            bytes: side.offset() as u16..side.offset() as u16 + side.named.size.unwrap_or(1),
            writes: f32::from(side.writes) / writers as f32,
            ..Datum::default()
        }));
        let places = places(context, namer, line, &data, &sides.each_ref().map(|it| &it.named));
        let conflict = Pair { data: [0, 1], share: 1.0 };
        let conflicts = Vec::from_iter((data[0].bytes != data[1].bytes).then_some(conflict));
        let uses = LineConflicts { data, conflicts, ..LineConflicts::default() };
        Self { location: None, uses: Cow::Owned(uses), places, weight: 1.0 }
    }

    pub fn data(&self) -> impl Iterator<Item = (&Datum, &Place)> {
        self.uses.data.iter().zip(&self.places)
    }

    /// The share of its writes that go to some of its data.
    pub fn writes_to(&self, is_one: impl Fn(&Datum, &Place) -> bool) -> f64 {
        self.data().filter(|it| is_one(it.0, it.1)).map(|it| f64::from(it.0.writes)).sum()
    }

    /// Whether each datum is mostly written by one thread.
    pub fn is_owned(&self) -> bool {
        self.writes_to(|datum, _| datum.owner.is_some()) > 0.5
    }

    /// Whether a thread goes from element to element, where a thread or task with one of its own
    /// would keep to that. `are_apart` says whether two data are in different elements.
    pub fn is_swept(&self, are_apart: impl Fn(&Place, &Place) -> bool) -> bool {
        let moves = self.uses.successions.iter().filter(|Pair { data: [a, b], .. }| {
            a != b && are_apart(&self.places[*a], &self.places[*b])
        });
        moves.map(|pair| pair.share).sum::<f32>() >= SWEEPING
    }

    /// The nearest two data that conflict.
    pub fn closest_conflict(&self) -> Option<[&Place; 2]> {
        let pairs = self.uses.conflicts.iter().map(|pair| pair.data.map(|it| &self.places[it]));
        pairs.min_by_key(|[a, b]| a.bytes.start.abs_diff(b.bytes.start))
    }
}

fn places(
    context: Context,
    namer: &mut Namer,
    on_line: ProcessAddress,
    data: &[Datum],
    names: &[&Named],
) -> Vec<Place> {
    let line = on_line.address & !(context.line_size - 1);
    let globals = namer.globals(ProcessAddress { address: line, ..on_line });
    let place = |(datum, named): (&Datum, &&Named)| {
        Place::new(datum.bytes.clone(), named.offset, named.name.clone(), &globals, line)
    };
    let mut places = Vec::from_iter(data.iter().zip(names).map(place));
    let widest = places.iter().rev().max_by_key(|it| it.levels.first().map(|it| it.layout.size()));
    if let Some(widest) = widest.cloned() {
        places.iter_mut().for_each(|place| place.widen_by(&widest));
    }
    places
}
