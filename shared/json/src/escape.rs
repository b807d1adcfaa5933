//! Escapes text for a JSON string. Long text is processed 16 bytes at a time, without a branch for
//! each byte that needs a backslash.

use crate::simd::SpecialBytes;
use wide::u8x16;

/// Shorter text is escaped byte by byte, which avoids initializing the scratch buffer.
const MIN_SIMD_BYTES: usize = 128;
/// Input bytes processed between two copies from the scratch buffer to the output.
const BATCH_BYTES: usize = 1024;
/// The SIMD path writes only two-byte escape sequences, so a batch at most doubles in size.
const SCRATCH_BYTES: usize = 2 * BATCH_BYTES;

/// For each control character below 16, the letter of its two-byte escape sequence, or 0 if it needs
/// the `\u00XX` form.
const ESCAPE_LETTERS: u8x16 = u8x16::from_array(*b"\0\0\0\0\0\0\0\0btn\0fr\0\0");

/// Shuffle indexes that expand 8 input bytes, leaving a gap before each byte that needs a backslash.
/// The table is indexed by the bitmask of those bytes. A gap is the index 0x80, which selects zero.
static EXPANSION_SHUFFLES: [u8x16; 256] = build_expansion_shuffles();

#[expect(clippy::indexing_slicing, reason = "evaluated at compile time")]
const fn build_expansion_shuffles() -> [u8x16; 256] {
    let mut table = [u8x16::ZERO; 256];
    let mut mask = 0;
    while mask < 256 {
        let mut indexes = [0x80; 16];
        let mut input_index = 0;
        let mut output_index = 0;
        while input_index < 8 {
            output_index += mask >> input_index & 1;
            indexes[output_index] = input_index as u8;
            input_index += 1;
            output_index += 1;
        }
        table[mask] = u8x16::from_array(indexes);
        mask += 1;
    }
    table
}

/// Appends `text` to `output` as a JSON string, escaped and in quotes.
pub fn write_quoted(text: &str, output: &mut Vec<u8>) {
    output.push(b'"');
    write_escaped(text, output);
    output.push(b'"');
}

/// Appends `text` to `output`, escaped for a JSON string but without the enclosing quotes.
pub fn write_escaped(text: &str, output: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    if bytes.len() >= MIN_SIMD_BYTES {
        escape_with_simd(bytes, output);
    } else if bytes.iter().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
        escape_bytewise(bytes, output);
    } else {
        output.extend_from_slice(bytes);
    }
}

#[inline(never)]
fn escape_with_simd(bytes: &[u8], output: &mut Vec<u8>) {
    /// Not a 16-bit mask: marks a block that has a character which needs the `\u00XX` form.
    const NEEDS_FALLBACK: u32 = u32::MAX;
    let special_bytes = SpecialBytes::load();
    // `black_box` keeps the vectors in registers, as in `SpecialBytes::load`.
    let [escape_letters, high_half_offset] =
        *std::hint::black_box(&[ESCAPE_LETTERS, u8x16::from_array([8; 16])]);
    // With 16 spare bytes, a store at `length % SCRATCH_BYTES` needs no bounds check.
    let mut scratch = [0; SCRATCH_BYTES + 16];
    for batch in bytes.chunks(BATCH_BYTES) {
        let (blocks, tail) = batch.as_chunks::<16>();
        let mut length = 0;
        for (index, bytes) in blocks.iter().enumerate() {
            let mut block = u8x16::from_array(*bytes);
            // One bit for each byte that needs a backslash.
            let mut mask = (block.simd_eq(special_bytes.quote)
                | block.simd_eq(special_bytes.backslash))
            .to_bitmask();
            let is_control = special_bytes.match_controls(block);
            if is_control.any() {
                let letters = escape_letters.shuffle_zeroing(block);
                if (is_control & letters.simd_eq(u8x16::ZERO)).any() {
                    mask = NEEDS_FALLBACK;
                } else {
                    block = is_control.select(letters, block);
                    mask |= is_control.to_bitmask();
                }
            }
            if mask == NEEDS_FALLBACK {
                output.extend_from_slice(scratch.get(..length).unwrap_or_default());
                let remaining_blocks = batch.get(index * 16..blocks.len() * 16);
                escape_bytewise(remaining_blocks.unwrap_or_default(), output);
                length = 0;
                break;
            }
            // XOR with a backslash before and after the shuffle restores each input byte, and turns
            // each gap, which the shuffle sets to zero, into a backslash.
            let xored_block = block ^ special_bytes.backslash;
            let mut write_half = |half_mask: u8, indexes: u8x16| {
                let expanded = xored_block.shuffle_zeroing(indexes) ^ special_bytes.backslash;
                if let Some(target) = scratch
                    .get_mut(length % SCRATCH_BYTES..)
                    .and_then(|rest| rest.first_chunk_mut::<16>())
                {
                    *target = expanded.to_array();
                }
                length += 8 + half_mask.count_ones() as usize;
            };
            let get_shuffle = |half_mask: u8| {
                EXPANSION_SHUFFLES.get(usize::from(half_mask)).copied().unwrap_or_default()
            };
            let low_mask = mask as u8;
            let high_mask = (mask >> 8) as u8;
            write_half(low_mask, get_shuffle(low_mask));
            write_half(high_mask, get_shuffle(high_mask) + high_half_offset);
        }
        output.extend_from_slice(scratch.get(..length).unwrap_or_default());
        escape_bytewise(tail, output);
    }
}

#[inline(never)]
fn escape_bytewise(bytes: &[u8], output: &mut Vec<u8>) {
    for byte in bytes {
        escape_byte(*byte, output);
    }
}

fn escape_byte(byte: u8, output: &mut Vec<u8>) {
    let to_hex = |digit: u8| if digit < 10 { b'0' + digit } else { b'a' + digit - 10 };
    match (byte, ESCAPE_LETTERS.to_array().get(usize::from(byte))) {
        (b'"' | b'\\', _) => output.extend([b'\\', byte]),
        (0x20.., _) => output.push(byte),
        (_, Some(letter @ 1..)) => output.extend([b'\\', *letter]),
        _ => output.extend([b'\\', b'u', b'0', b'0', to_hex(byte >> 4), to_hex(byte & 15)]),
    }
}
