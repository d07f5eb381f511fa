//! One column of a row group, from cells to compressed pages.

use bytes::Bytes;
use hitm_support::tables::numbering::Numbering;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::encodings::{self, is_run};
use super::texts::{Place, Texts};
use crate::export::column::{Cell, Column};

const PAGE_ROWS: usize = 16 << 10;
const ZSTD_LEVEL: i32 = 1;

/// A finished chunk's pages, and what the footer says of them.
pub type Encoded = (Bytes, ColumnCloseResult);

/// What the chunks of one thread share.
pub struct Tools {
    compressor: zstd::bulk::Compressor<'static>,
    /// The values of the rows that are being added.
    words: Vec<u64>,
    /// A page before compression.
    page: Vec<u8>,
}

impl Tools {
    pub fn new() -> Self {
        let compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("the level is valid");
        Self { compressor, words: Vec::new(), page: Vec::new() }
    }

    /// Empties `page`.
    fn compress(&mut self, header: impl FnOnce(Bytes) -> Page) -> CompressedPage {
        let packed = self.compressor.compress(&self.page).expect("it has room for the worst case");
        let page = CompressedPage::new(header(Bytes::copy_from_slice(&packed)), self.page.len());
        self.page.clear();
        page
    }
}

pub struct Chunk<'a, R> {
    cell: &'a Cell<'a, R>,
    column: ColumnDescPtr,
    encoding: Encoding,
    /// The open page: whether each place has a value, and whether it continues a list.
    is_present: Vec<bool>,
    continues: Vec<bool>,
    /// Its values, or else their numbers in the dictionary.
    values: Vec<u64>,
    numbers: Vec<u32>,
    words: Numbering<u64>,
    texts: Texts<'a>,
    pages: Vec<CompressedPage>,
    nulls: u64,
    /// The least and greatest value, each with [`Self::sign`] flipped.
    bounds: Option<(u64, u64)>,
}

impl<'a, R> Chunk<'a, R> {
    pub fn new(Column(name, cell): &'a Column<'a, R>, column: ColumnDescPtr) -> Self {
        let encoding = match (*name, cell) {
            ("time_ns" | "timestamp", _) => Encoding::DELTA_BINARY_PACKED,
            // Most of these values occur only once, so a dictionary would only cost time.
            ("address" | "mapping_offset" | "physical_address", _) => Encoding::PLAIN,
            (_, Cell::Bool(_)) => Encoding::PLAIN,
            _ => Encoding::RLE_DICTIONARY,
        };
        let (is_present, continues, values, numbers, words, texts, pages) = Default::default();
        let (nulls, bounds) = (0, None);
        Self {
            cell,
            column,
            encoding,
            is_present,
            continues,
            values,
            numbers,
            words,
            texts,
            pages,
            nulls,
            bounds,
        }
    }

    pub fn add(&mut self, rows: &[R], tools: &mut Tools) {
        let Self { is_present, texts, .. } = self;
        let words = &mut tools.words;
        match *self.cell {
            Cell::Bool(get) => gather(rows, is_present, words, |row| get(row).map(u64::from)),
            Cell::Int(get) => gather(rows, is_present, words, |row| Some(get(row)? as u64)),
            Cell::Long(get) | Cell::Address(get) => gather(rows, is_present, words, get),
            Cell::Double(get) => gather(rows, is_present, words, |row| get(row).map(f64::to_bits)),
            Cell::Text(get) => gather(rows, is_present, words, |row| Some(texts.copy(get(row)?))),
            Cell::Name(get) => {
                gather(rows, is_present, &mut texts.adding, |row| get(row).map(Place));
                texts.number_names(words);
            }
            Cell::Constant(text) => {
                gather(rows, is_present, &mut texts.adding, |_| text.map(Place));
                texts.number_names(words);
            }
            Cell::List(get) => {
                words.clear();
                for list in rows.iter().map(get) {
                    words.extend(list.iter().map(|text| texts.copy(text)));
                    // An empty list takes one place, which holds no value.
                    for place in 0..list.len().max(1) {
                        is_present.push(!list.is_empty());
                        self.continues.push(place > 0);
                    }
                }
            }
        }
        if self.encoding != Encoding::RLE_DICTIONARY {
            self.values.extend_from_slice(words);
        } else if self.column.physical_type() == Type::BYTE_ARRAY {
            self.numbers.extend(words.iter().map(|&number| number as u32));
        } else if let Some(&word) = words.first().filter(|_| is_run(words)) {
            self.numbers.resize(self.numbers.len() + words.len(), self.words.number(word) as u32);
        } else {
            self.words.prepare(words);
            self.numbers.extend(words.iter().map(|&word| self.words.number(word) as u32));
        }
        if self.is_present.len() >= PAGE_ROWS {
            self.close_page(tools);
        }
    }

    fn close_page(&mut self, tools: &mut Tools) {
        let out = &mut tools.page;
        if !self.continues.is_empty() {
            encodings::levels(&self.continues, out);
        }
        encodings::levels(&self.is_present, out);
        match self.encoding {
            Encoding::RLE_DICTIONARY => {
                let width = encodings::width(self.dictionary_len().saturating_sub(1) as u64);
                out.push(width as u8);
                encodings::hybrid(&self.numbers, width, out);
            }
            Encoding::DELTA_BINARY_PACKED => encodings::deltas(&self.values, out),
            _ => self.plain(&self.values, out),
        }
        self.pages.push(tools.compress(|buf| Page::DataPage {
            buf,
            num_values: self.is_present.len() as u32,
            encoding: self.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }));
        self.nulls += (self.is_present.len() - self.values.len() - self.numbers.len()) as u64;
        self.bounds = self.bounds_with(&self.values);
        self.is_present.clear();
        self.continues.clear();
        self.values.clear();
        self.numbers.clear();
    }

    fn dictionary_len(&self) -> usize {
        self.words.keys().len() + self.texts.len()
    }

    fn plain(&self, values: &[u64], out: &mut Vec<u8>) {
        match self.cell {
            Cell::Bool(_) => encodings::bit_packed(values, 1, out),
            Cell::Int(_) => out.extend(values.iter().flat_map(|&it| (it as u32).to_le_bytes())),
            _ => out.extend(values.iter().flat_map(|it| it.to_le_bytes())),
        }
    }

    /// The bit to flip so that values compare as unsigned ones.
    fn sign(&self) -> u64 {
        u64::from(matches!(self.cell, Cell::Int(_) | Cell::Long(_))) << 63
    }

    fn bounds_with(&self, values: &[u64]) -> Option<(u64, u64)> {
        let sign = self.sign();
        let each = values.iter().map(|value| (value ^ sign, value ^ sign));
        self.bounds.into_iter().chain(each).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    /// Texts have none: nearly every row group has nearly every name.
    fn statistics(&self) -> Option<Statistics> {
        let (bounds, nulls) = (self.bounds_with(self.words.keys()), Some(self.nulls));
        let (min, max) = bounds.map(|(min, max)| (min ^ self.sign(), max ^ self.sign())).unzip();
        match self.cell {
            Cell::Bool(_) => {
                let [min, max] = [min, max].map(|it| Some(it? != 0));
                Some(Statistics::boolean(min, max, None, nulls, false))
            }
            Cell::Int(_) => {
                let [min, max] = [min, max].map(|it| Some(it? as i32));
                Some(Statistics::int32(min, max, None, nulls, false))
            }
            Cell::Long(_) | Cell::Address(_) => {
                let [min, max] = [min, max].map(|it| Some(it? as i64));
                Some(Statistics::int64(min, max, None, nulls, false))
            }
            _ => None,
        }
    }

    /// Ends the chunk of `rows` rows, and starts the next.
    pub fn close(&mut self, rows: usize, tools: &mut Tools) -> Encoded {
        if !self.is_present.is_empty() {
            self.close_page(tools);
        }
        let statistics = self.statistics();
        if self.encoding == Encoding::RLE_DICTIONARY {
            let num_values = self.dictionary_len() as u32;
            self.plain(self.words.keys(), &mut tools.page);
            for text in self.texts.drain() {
                tools.page.extend((text.len() as u32).to_le_bytes());
                tools.page.extend_from_slice(text.as_bytes());
            }
            let (encoding, is_sorted) = (Encoding::PLAIN, false);
            let header = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted };
            self.pages.insert(0, tools.compress(header));
        }
        self.words.clear();
        (self.nulls, self.bounds) = (0, None);
        self.join_pages(rows, statistics).expect("memory takes any write")
    }

    fn join_pages(&mut self, rows: usize, statistics: Option<Statistics>) -> Result<Encoded> {
        const HEADER_ROOM: usize = 32;
        let room = self.pages.iter().map(|page| page.compressed_size() + HEADER_ROOM).sum();
        let mut sink = TrackedWrite::new(Vec::with_capacity(room));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let written = self.pages.drain(..).map(|page| writer.write_page(page));
        let written = written.collect::<Result<Vec<_>>>()?;
        let has_dictionary = self.encoding == Encoding::RLE_DICTIONARY;
        let data = &written[usize::from(has_dictionary)..];
        let mut metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(Compression::ZSTD(Default::default()))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.encoding])
            .set_total_compressed_size(sink.bytes_written() as i64)
            .set_total_uncompressed_size(written.iter().map(|it| it.uncompressed_size as i64).sum())
            .set_num_values(data.iter().map(|it| i64::from(it.num_values)).sum())
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data[0].offset as i64);
        if let Some(statistics) = statistics {
            metadata = metadata.set_statistics(statistics);
        }
        let closed = ColumnCloseResult {
            bytes_written: sink.bytes_written() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((sink.into_inner()?.into(), closed))
    }
}

/// Notes which rows have a value, and replaces `values` with those.
#[inline]
fn gather<R, T: Copy + Default>(
    rows: &[R],
    is_present: &mut Vec<bool>,
    values: &mut Vec<T>,
    mut get: impl FnMut(&R) -> Option<T>,
) {
    let start = is_present.len();
    is_present.resize(start + rows.len(), false);
    values.resize(rows.len(), T::default());
    let (room, mut count) = (&mut values[..], 0);
    for (row, is_present) in rows.iter().zip(&mut is_present[start..]) {
        let value = get(row);
        (room[count], *is_present) = (value.unwrap_or_default(), value.is_some());
        count += usize::from(value.is_some());
    }
    values.truncate(count);
}
