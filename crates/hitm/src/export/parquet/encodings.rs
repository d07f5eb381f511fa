//! The encodings of levels and values in a page, as Parquet's `Encodings.md` defines them.

/// Values are compared, and packed, in blocks of so many. It must be a multiple of 32.
const BLOCK: usize = 64;

/// How many bits a value takes.
pub fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Whether all values are the first. It has no early exit, so that it compares vectors.
#[inline]
pub fn is_run<T: Copy + Eq>(values: &[T]) -> bool {
    values.first() == values.last() && values.iter().fold(true, |all, &it| all & (it == values[0]))
}

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

/// Packs values of `width` bits from the lowest bit up, and pads them to a multiple of eight.
pub fn bit_packed<T: Copy + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let end = out.len() + values.len().div_ceil(8) * width as usize;
    let (mut word, mut used) = (0, 0);
    for &value in values {
        let value: u64 = value.into();
        word |= value << used;
        used += width;
        if used >= u64::BITS {
            out.extend_from_slice(&word.to_le_bytes());
            used -= u64::BITS;
            word = value.unbounded_shr(width - used);
        }
    }
    out.extend_from_slice(&word.to_le_bytes());
    out.resize(end, 0);
}

/// `RLE`: runs of one value, and bit-packed values between them.
pub fn hybrid<T: Copy + Eq + Into<u64>>(mut values: &[T], width: u32, out: &mut Vec<u8>) {
    while let Some(&first) = values.first() {
        let blocks = || values.chunks(BLOCK);
        let run: usize =
            blocks().take_while(|it| it[0] == first && is_run(it)).map(<[T]>::len).sum();
        if run > 0 {
            varint((run as u64) << 1, out);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
            values = &values[run..];
        } else {
            let mixed = blocks().take_while(|it| !is_run(it)).map(<[T]>::len).sum::<usize>();
            varint((mixed.div_ceil(8) as u64) << 1 | 1, out);
            bit_packed(&values[..mixed], width, out);
            values = &values[mixed..];
        }
    }
}

/// Levels of 0 and 1, behind their length.
pub fn levels(levels: &[bool], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    hybrid(levels, 1, out);
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

/// `DELTA_BINARY_PACKED`, for 64 bits.
pub fn deltas(values: &[u64], out: &mut Vec<u8>) {
    const MINIBLOCKS: usize = 4;
    [MINIBLOCKS * BLOCK, MINIBLOCKS, values.len()].iter().for_each(|&it| varint(it as u64, out));
    let (&(mut last), rest) = values.split_first().unwrap_or((&0, &[]));
    zigzag(last as i64, out);
    for block in rest.chunks(MINIBLOCKS * BLOCK) {
        let mut padded = [0; MINIBLOCKS * BLOCK];
        let deltas = &mut padded[..block.len()];
        for (delta, &value) in deltas.iter_mut().zip(block) {
            *delta = value.wrapping_sub(std::mem::replace(&mut last, value));
        }
        let least = deltas.iter().fold(i64::MAX, |least, &it| least.min(it as i64));
        deltas.iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least as u64));
        zigzag(least, out);
        let widths = out.len();
        out.extend([0; MINIBLOCKS]);
        for (number, miniblock) in padded.chunks(BLOCK).enumerate() {
            let width = width(miniblock.iter().fold(0, |all, it| all | it));
            out[widths + number] = width as u8;
            bit_packed(miniblock, width, out);
        }
    }
}
