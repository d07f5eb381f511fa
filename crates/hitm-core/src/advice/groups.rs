//! Divides a struct's members into the fewest groups that leave almost no conflict inside one.

use std::collections::{BTreeMap, BTreeSet};

use crate::verdicts::conflicts::Rate;

/// Of the cost on a type's lines, so much may stay inside a group: less is noise.
const TOLERANCE: f64 = 0.03;
/// Between data that several threads write, which of them made a miss is more of a guess.
const TOLERANCE_IF_PASSED_AROUND: f64 = 0.1;
/// Data that threads pass around together would each miss if they were parted. So a conflict
/// between them must be worth this much of what they already pay as true sharing.
const PRICE_OF_PARTING: f64 = 0.25;
/// Two threads that each read what the other writes, as a ring's do without copies of its indices,
/// miss on both lines once those are parted. On one line, either gets several turns for one miss.
const PRICE_OF_PARTING_PARTNERS: f64 = 1.5;
/// With fewer reads than this for each write, the other thread works from a copy.
const WATCHED: f32 = 0.25;
/// A member with less than this share of the writes is as good as only read.
const RARE_WRITES: f64 = 0.005;

/// How a member is used, on all lines and in all objects.
#[derive(Clone, Default)]
pub(super) struct MemberUse {
    /// Whether it lay on a line that was looked at.
    pub is_seen: bool,
    pub is_used: bool,
    pub writes: f64,
    /// The part of those by threads that have it to themselves.
    pub owned_writes: f64,
    /// Whether a thread uses it that does not own it.
    pub has_guests: bool,
    pub true_cost: f64,
}

/// How the members of one type are used. Costs are shares of all time.
#[derive(Clone, Default)]
pub(super) struct StructUse {
    pub members: Vec<MemberUse>,
    /// What the first member pays because of the second.
    pub conflicts: BTreeMap<[usize; 2], f64>,
    /// On how many lines one thread owns both, less those on which two do.
    pub same_owner: BTreeMap<[usize; 2], i64>,
    /// For some objects, how often each thread uses each member.
    pub objects: Vec<Vec<(usize, Rate)>>,
    /// Members that share bytes, as bit-fields do.
    pub tied: Vec<[usize; 2]>,
}

type Group = Vec<usize>;

impl StructUse {
    /// Each member's group, numbered in the order of their first members.
    pub fn divide(&self) -> Vec<Option<usize>> {
        let used = (0..self.members.len()).filter(|&member| self.members[member].is_used);
        let mut groups = Vec::from_iter(used.map(|member| vec![member]));
        for pair in &self.tied {
            if let [Some(a), Some(b)] = pair.map(|it| groups.iter().position(|g| g.contains(&it))) {
                merge(&mut groups, a.min(b), a.max(b));
            }
        }
        // Members that are used alike join first: a reader that hits for free, behind another's
        // miss, shows no conflict of its own.
        for only_alike in [true, false] {
            while let Some((a, b)) = self.cheapest_merge(&groups, only_alike) {
                merge(&mut groups, a, b);
            }
        }
        self.keep_private_reads(&mut groups);
        if groups.len() > 1 {
            // What was on no line that was looked at may be hot, so it must not slide onto a written one.
            let unseen =
                self.members.iter().enumerate().filter(|it| !it.1.is_seen && !it.1.is_used);
            let unseen = Vec::from_iter(unseen.map(|it| it.0));
            match groups.iter_mut().find(|group| !self.is_written(group)) {
                Some(read) => read.extend(unseen),
                None => groups.extend((!unseen.is_empty()).then_some(unseen)),
            }
        }
        groups.sort_by_key(|group| group.iter().min().copied());
        let group_of = |member| groups.iter().position(|group| group.contains(&member));
        (0..self.members.len()).map(group_of).collect()
    }

    /// What only one thread reads stays behind a member that the same thread writes. It costs nothing
    /// there, and its own writes may just be too rare to have been sampled.
    fn keep_private_reads(&self, groups: &mut Vec<Group>) {
        for (before, member) in (1..self.members.len()).map(|member| (member - 1, member)) {
            let is_private = self.members[member].writes == 0.0 && !self.members[member].has_guests;
            let has_same_owner = self.same_owner.get(&[before, member]).is_some_and(|&it| it > 0);
            let group = groups.iter().position(|it| it.contains(&before) && self.is_written(it));
            if let Some(group) =
                group.filter(|&it| is_private && has_same_owner && self.is_owned(&groups[it]))
                && !self.tied.as_flattened().contains(&member)
            {
                groups.iter_mut().for_each(|group| group.retain(|&it| it != member));
                groups[group].push(member);
            }
        }
        groups.retain(|group| !group.is_empty());
    }

    /// Whether some members have more than a trifle of the writes, or are one thread's own.
    fn is_written(&self, group: &[usize]) -> bool {
        let all: f64 = self.members.iter().map(|member| member.writes).sum();
        let has_guests = group.iter().any(|&member| self.members[member].has_guests);
        self.sum(group, |member| member.writes) > if has_guests { RARE_WRITES * all } else { 0.0 }
    }

    fn sum(&self, group: &[usize], amount: fn(&MemberUse) -> f64) -> f64 {
        group.iter().map(|&member| amount(&self.members[member])).sum()
    }

    fn is_owned(&self, group: &Group) -> bool {
        2.0 * self.sum(group, |it| it.owned_writes) > self.sum(group, |it| it.writes)
    }

    fn are_alike(&self, a: &Group, b: &Group) -> bool {
        match [a, b].map(|group| (self.is_written(group), self.is_owned(group))) {
            [(false, _), (false, _)] | [(true, false), (true, false)] => true,
            [(true, true), (true, true)] => between(&self.same_owner, a, b) > 0,
            _ => false,
        }
    }

    /// Whether each has a writer of its own, and the same two threads keep using both.
    fn are_partners(&self, a: &Group, b: &Group) -> bool {
        let is_watched = |group: &Group| {
            let rates = self.objects.iter().flatten().filter(|it| group.contains(&it.0));
            let watching = rates.clone().filter(|it| it.1.writes == 0.0).map(|it| it.1.uses);
            watching.sum::<f32>() >= WATCHED * rates.map(|it| it.1.writes).sum::<f32>()
        };
        let is_passed = |group: &Group| {
            self.is_written(group)
                && is_watched(group)
                && self.is_owned(group)
                && group.iter().any(|&it| self.members[it].has_guests)
        };
        let has_two_threads = |rates: &Vec<(usize, Rate)>| {
            let used = rates.iter().filter(|it| a.contains(&it.0) || b.contains(&it.0));
            BTreeSet::from_iter(used.map(|it| it.1.thread)).len() <= 2
        };
        is_passed(a)
            && is_passed(b)
            && !self.are_alike(a, b)
            && self.objects.iter().all(has_two_threads)
    }

    fn cheapest_merge(&self, groups: &[Group], only_alike: bool) -> Option<(usize, usize)> {
        let true_cost: f64 = self.members.iter().map(|member| member.true_cost).sum();
        let all = true_cost + self.conflicts.values().sum::<f64>();
        let tolerated_misses = TOLERANCE * self.misses(&groups.concat());
        let adds_no_misses = |a: &[usize], b: &[usize]| {
            self.misses(&[a, b].concat()) - self.misses(a) - self.misses(b) <= tolerated_misses
        };
        let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let merges = pairs.filter_map(|(a, b)| {
            let (first, second) = (&groups[a], &groups[b]);
            let are_alike = self.are_alike(first, second);
            let paid = self.sum(first, |it| it.true_cost) + self.sum(second, |it| it.true_cost);
            let price = match self.are_partners(first, second) {
                true => PRICE_OF_PARTING_PARTNERS,
                false if are_alike => PRICE_OF_PARTING,
                false if only_alike => return None,
                false => 0.0,
            };
            let is_passed_around = are_alike && self.is_written(first) && !self.is_owned(first);
            let tolerance = if is_passed_around { TOLERANCE_IF_PASSED_AROUND } else { TOLERANCE };
            let conflict = between(&self.conflicts, first, second);
            // Who reads a thread's data misses as often if its private data is elsewhere.
            let is_private = |group: &Group| group.iter().all(|&it| !self.members[it].has_guests);
            let rides_along = are_alike
                && !self.objects.is_empty()
                && self.is_owned(first)
                && (is_private(first) || is_private(second))
                && adds_no_misses(first, second);
            // Neighbours in the source come first, since they need no padding between them.
            // An empty sum is -0.0, whose bits would sort last.
            (rides_along || conflict <= tolerance * all + price * paid)
                .then(|| ((conflict.abs().to_bits(), first[0].abs_diff(second[0])), (a, b)))
        });
        let mut merges = Vec::from_iter(merges);
        merges.sort_unstable();
        let mut pairs = merges.into_iter().map(|(_, pair)| pair);
        pairs.find(|&(a, b)| only_alike || adds_no_misses(&groups[a], &groups[b]))
    }

    /// How often threads would miss on a line that held just these members, by their rates alone.
    /// It counts the conflicts that are hidden today, behind a worse one or a line's end.
    fn misses(&self, group: &[usize]) -> f64 {
        let on_object = |rates: &Vec<(usize, Rate)>| {
            // A thread comes to the line about as often as it uses its busiest member.
            let mut visits = BTreeMap::<u64, [f32; 2]>::new();
            for (_, rate) in rates.iter().filter(|(member, _)| group.contains(member)) {
                let [uses, writes] = visits.entry(rate.thread).or_default();
                (*uses, *writes) = (uses.max(rate.uses), writes.max(rate.writes));
            }
            let [all_uses, all_writes] =
                [0, 1].map(|kind| visits.values().map(|it| it[kind]).sum::<f32>());
            let misses = |&[uses, writes]: &[f32; 2]| {
                uses.min(all_writes - writes).max(writes.min(all_uses - uses))
            };
            f64::from(visits.values().map(misses).sum::<f32>())
        };
        self.objects.iter().map(on_object).sum()
    }
}

fn between<T: Copy + std::iter::Sum>(amounts: &BTreeMap<[usize; 2], T>, a: &Group, b: &Group) -> T {
    let pairs = a.iter().flat_map(|&a| b.iter().flat_map(move |&b| [[a, b], [b, a]]));
    pairs.filter_map(|pair| amounts.get(&pair).copied()).sum()
}

/// `first` is not after `second`.
fn merge(groups: &mut Vec<Group>, first: usize, second: usize) {
    if first != second {
        let joined = groups.remove(second);
        groups[first].extend(joined);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of two threads writes its own member and reads the other's.
    fn ring(true_share: f64) -> StructUse {
        let (true_cost, conflict) = (true_share / 2.0, (1.0 - true_share) / 2.0);
        let member = MemberUse {
            is_seen: true,
            is_used: true,
            writes: 1.0,
            owned_writes: 1.0,
            has_guests: true,
            true_cost,
        };
        StructUse {
            members: vec![member; 2],
            conflicts: BTreeMap::from([([0, 1], conflict), ([1, 0], conflict)]),
            same_owner: BTreeMap::from([([0, 1], -1)]),
            ..StructUse::default()
        }
    }

    #[test]
    fn indices_are_parted_only_if_each_thread_rarely_needs_the_others() {
        assert_eq!(ring(0.2).divide(), [Some(0), Some(1)]);
        assert_eq!(ring(0.5).divide(), [Some(0), Some(0)]);
    }

    #[test]
    fn an_index_is_parted_from_the_other_if_a_copy_serves_and_the_copy_stays_with_it() {
        let mut ring = ring(0.5);
        let copy = MemberUse { has_guests: false, true_cost: 0.0, ..ring.members[0].clone() };
        ring.members.push(copy);
        ring.conflicts.insert([2, 1], 0.01);
        ring.same_owner.extend([([0, 2], 1), ([1, 2], -1)]);
        let rate = |thread, uses, writes| Rate { thread, uses, writes };
        let own = [(0, rate(1, 200.0, 100.0)), (1, rate(2, 200.0, 100.0)), (2, rate(1, 99.0, 3.0))];
        let others = [(0, rate(2, 40.0, 0.0)), (1, rate(1, 3.0, 0.0))];
        ring.objects = vec![[&own[..], &others].concat()];
        assert_eq!(ring.divide(), [Some(0), Some(1), Some(0)]);

        // Once the indices are apart, the copy is the only rival that is left.
        ring.conflicts = BTreeMap::from([([0, 2], 0.5)]);
        assert_eq!(ring.divide(), [Some(0), Some(1), Some(0)]);
    }
}
