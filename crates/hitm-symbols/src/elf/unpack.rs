//! Compressed sections and compressed files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Deref;

use hitm_support::packed::Packing;
use hitm_support::parallel::Spool;
use object::read::elf::CompressionHeader;
use object::{LittleEndian as LE, elf};

use crate::files::Mapped;

/// No section is believed to grow by more, unless it stays small. Real ones reach about 20.
const GREATEST_EXPANSION: u64 = 200;
const SMALL_SECTION: u64 = 16 << 20;

/// Kernel modules and embedded symbol tables are smaller.
const LARGEST_UNPACKED_FILE: u64 = 256 << 20;

/// A larger section is unpacked into a temporary file.
const LARGEST_HELD: u64 = 4 << 20;

/// The contents of a section that cannot be read where it is.
pub(crate) enum Unpacked {
    Held(Vec<u8>),
    /// Like those of any file, its pages can be released.
    Mapped(Mapped),
}

impl Deref for Unpacked {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Held(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

/// Is told of each part of the packed bytes that has been read.
type Done<'a> = &'a dyn Fn(&[u8]);

/// The contents of a section with the flag `SHF_COMPRESSED`.
pub(crate) fn section<H: CompressionHeader<Endian = LE>>(
    stored: &[u8],
    done: Done,
) -> io::Result<Unpacked> {
    let (header, packed) =
        object::pod::from_bytes::<H>(stored).map_err(|()| io::ErrorKind::UnexpectedEof)?;
    expand(header.ch_type(LE), packed, header.ch_size(LE).into(), done)
}

/// The contents of a `.zdebug_` section, as Go wrote them before 1.19.
pub(crate) fn gnu_section(stored: &[u8], done: Done) -> io::Result<Unpacked> {
    let sized = stored.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk);
    let (size, packed) = sized.ok_or(io::ErrorKind::InvalidData)?;
    expand(elf::ELFCOMPRESS_ZLIB, packed, u64::from_be_bytes(*size), done)
}

fn expand(
    method: elf::CompressionType,
    packed: &[u8],
    size: u64,
    done: Done,
) -> io::Result<Unpacked> {
    if size > (packed.len() as u64 * GREATEST_EXPANSION).max(SMALL_SECTION) {
        return Err(io::Error::other(format!("{} bytes claim to hold {size}", packed.len())));
    }
    let packed = Reading { rest: packed, unreported: packed, done };
    let unpacked: Box<dyn Read> = match method {
        elf::ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
        elf::ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(packed)?),
        _ => return Err(io::Error::other("unknown compression")),
    };
    let mut unpacked = unpacked.take(size + 1);
    // Without a folder for temporary files, names are worth the memory.
    let contents = match (size > LARGEST_HELD).then(tempfile::tempfile) {
        Some(Ok(file)) => Unpacked::Mapped(Mapped::new(&copy_to(file, unpacked)?)?),
        _ => {
            let mut contents = Vec::new();
            contents.try_reserve_exact(size as usize + 1)?;
            unpacked.read_to_end(&mut contents)?;
            Unpacked::Held(contents)
        }
    };
    if contents.len() as u64 != size {
        return Err(io::Error::other("the compressed data is not of the stated size"));
    }
    Ok(contents)
}

fn copy_to(file: File, mut from: impl Read) -> io::Result<File> {
    let mut spool = Spool::new(file, File::write_all)?;
    loop {
        let room = spool.piece.capacity() as u64;
        from.by_ref().take(room).read_to_end(&mut spool.piece)?;
        if spool.has_failed() || !spool.pass_on() {
            return spool.finish();
        }
    }
}

/// Packed bytes on their way to a decoder.
struct Reading<'a> {
    rest: &'a [u8],
    unreported: &'a [u8],
    done: Done<'a>,
}

impl Read for Reading<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest.read(buffer)
    }
}

impl BufRead for Reading<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.rest)
    }

    fn consume(&mut self, len: usize) {
        self.rest.consume(len);
        let read = self.unreported.len() - self.rest.len();
        if read as u64 > LARGEST_HELD {
            (self.done)(&std::mem::replace(&mut self.unreported, self.rest)[..read]);
        }
    }
}

/// An unnamed temporary file with the ELF file that `packed` holds in xz, zstd or gzip form.
pub(crate) fn elf_file(packed: impl Read) -> io::Result<File> {
    let mut packed = BufReader::new(packed);
    let mut unpacked = match Packing::of(packed.fill_buf()?) {
        Some(packing) => packing.unpack(packed)?,
        None => Box::new(io::empty()),
    };
    let mut magic = [0; 4];
    if unpacked.read_exact(&mut magic).is_err() || magic != elf::ELFMAG {
        return Err(io::Error::other("not an ELF file"));
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(&magic)?;
    io::copy(&mut unpacked.take(LARGEST_UNPACKED_FILE), &mut file)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_section_is_not_held_and_a_wrong_size_is_refused() {
        for (size, is_held) in [(LARGEST_HELD, true), (LARGEST_HELD + 1, false)] {
            let contents = vec![7; size as usize];
            let packed = zstd::bulk::compress(&contents, 1).unwrap();
            let expand = |size| expand(elf::ELFCOMPRESS_ZSTD, &packed, size, &|_| ());
            let unpacked = expand(size).unwrap();
            assert!(*unpacked == *contents && matches!(unpacked, Unpacked::Held(_)) == is_held);
            assert!(expand(size - 1).is_err() && expand(size + 1).is_err());
        }
    }
}
