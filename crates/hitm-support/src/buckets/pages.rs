//! Deals the values of some buckets among pages, each of which can be opened as buckets again.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{BucketWriter, Buckets, Plain, Result};
use crate::budget;
use crate::parallel::share_tasks;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct InBucket<T>(T, u32);

/// The values, by page.
pub struct Paged<T>(Buckets<InBucket<T>>);

impl<T: Plain> Paged<T> {
    /// Deals the first `count` buckets, on all threads of the current rayon pool. `dealer` gives for
    /// each what tells a value's page, if it has one.
    pub fn deal<D: Fn(&T) -> Option<usize>, E: From<super::TemporaryFileError> + Send>(
        buckets: &Buckets<T>,
        count: usize,
        dealer: impl Fn(usize) -> std::result::Result<D, E> + Sync,
    ) -> std::result::Result<Self, E> {
        let pages = Buckets::packed(budget::SHORT_LIST);
        let writers = share_tasks(count, BucketWriter::default, |writer, bucket| {
            let page_of = dealer(bucket)?;
            buckets.read(bucket, |block| {
                for value in block {
                    if let Some(page) = page_of(value) {
                        pages.push(writer, page, InBucket(*value, bucket as u32));
                    }
                }
            })?;
            Ok::<_, E>(())
        })?;
        writers.into_iter().try_for_each(|writer| pages.finish(writer))?;
        Ok(Self(pages))
    }

    /// The values of one page, in the buckets that they came from.
    pub fn open(&self, page: usize) -> Result<Buckets<T>> {
        let (buckets, mut writer) = (Buckets::new(budget::LIST), BucketWriter::default());
        self.0.read(page, |block| {
            block.iter().for_each(|&InBucket(value, bucket)| {
                buckets.push(&mut writer, bucket as usize, value)
            });
        })?;
        buckets.finish(writer).map(|()| buckets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buckets::TemporaryFileError;

    #[test]
    fn a_page_has_only_its_own_values_in_their_buckets() {
        let (buckets, mut writer) = (Buckets::new(1 << 20), BucketWriter::default());
        (0..9000u64).for_each(|value| buckets.push(&mut writer, value as usize % 3, value));
        buckets.finish(writer).unwrap();
        let dealer = |_| Ok::<_, TemporaryFileError>(|&value: &u64| Some(value as usize / 1000));
        let page = Paged::deal(&buckets, 3, dealer).unwrap().open(6).unwrap();
        let mut values = Vec::<u64>::new();
        page.read(1, |block| values.extend(block)).unwrap();
        assert_eq!(values, Vec::from_iter((6001..7000).step_by(3)));
    }
}
