//! Divides a struct's members into the fewest groups that leave almost no conflict inside one.

use std::collections::BTreeMap;

/// Of the cost on a type's lines, so much may stay inside a group: less is noise.
const TOLERANCE: f64 = 0.03;
/// Data that threads pass around together would each miss if they were parted. So a conflict
/// between them must be worth this much of what they already pay as true sharing.
const PRICE_OF_PARTING: f64 = 0.25;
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

    /// Whether some members have more than a trifle of the writes.
    pub fn is_written(&self, group: &[usize]) -> bool {
        let all: f64 = self.members.iter().map(|member| member.writes).sum();
        self.sum(group, |member| member.writes) > RARE_WRITES * all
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

    fn cheapest_merge(&self, groups: &[Group], only_alike: bool) -> Option<(usize, usize)> {
        let true_cost: f64 = self.members.iter().map(|member| member.true_cost).sum();
        let tolerated = TOLERANCE * (true_cost + self.conflicts.values().sum::<f64>());
        let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let merges = pairs.filter_map(|(a, b)| {
            let (first, second) = (&groups[a], &groups[b]);
            let are_alike = self.are_alike(first, second);
            let paid = self.sum(first, |it| it.true_cost) + self.sum(second, |it| it.true_cost);
            let limit = tolerated + if are_alike { PRICE_OF_PARTING * paid } else { 0.0 };
            let conflict =
                (are_alike || !only_alike).then(|| between(&self.conflicts, first, second))?;
            // Neighbours in the source come first, since they need no padding between them.
            (conflict <= limit)
                .then(|| ((conflict.to_bits(), first[0].abs_diff(second[0])), (a, b)))
        });
        merges.min().map(|(_, pair)| pair)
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
